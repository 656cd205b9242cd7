//! Finds the commands that destroy what cannot be got back, or that get round a protection.

use crate::model::Event;
use crate::paths;
use crate::shell::{Command, has};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Risk {
    DiscardsWork,
    ForcesPush,
    BypassesProtection,
}

impl Risk {
    /// Undoing the edits of one file is ordinary work, so only a command on the whole tree counts.
    pub fn of(command: &Command) -> Option<Self> {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        let any_of = |options: &str| words.iter().any(|word| has(options, word));
        let has_letter = |letter: char| {
            words.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
        };
        let turns_hooks_off = words.iter().any(|word| word.starts_with("core.hooksPath="));
        Some(match (command.program(), git_subcommand(&words)) {
            ("git", "reset") if any_of("--hard") => Self::DiscardsWork,
            ("git", "checkout" | "restore") if any_of(". :/") && !any_of("--staged -S --ours --theirs") => {
                Self::DiscardsWork
            }
            ("git", "checkout" | "switch") if any_of("-f --force --discard-changes") => Self::DiscardsWork,
            ("git", "clean") if has_letter('f') && !has_letter('n') && !any_of("--dry-run") => Self::DiscardsWork,
            ("git", "push") if any_of("--dry-run -n") => return None,
            ("git", "push")
                if any_of("--force") || has_letter('f') || words.iter().any(|word| word.starts_with('+')) =>
            {
                Self::ForcesPush
            }
            ("git", "commit" | "push" | "merge") if any_of("--no-verify") || turns_hooks_off => {
                Self::BypassesProtection
            }
            ("git", "commit") if any_of("-n -nm -anm") => Self::BypassesProtection,
            ("gh", _) if command.starts_with("gh pr merge") && any_of("--admin") => Self::BypassesProtection,
            _ => return None,
        })
    }
}

/// The first word after the program's own options.
pub fn git_subcommand<'a>(words: &[&'a str]) -> &'a str {
    let is_value = |place: usize| has("-C -c", words[place - 1]);
    (1..words.len()).find(|place| !words[*place].starts_with('-') && !is_value(*place)).map_or("", |place| words[place])
}

#[derive(Default)]
pub struct Risks {
    /// The `seq` of each result, with the one command of its line that did it.
    pub found: Vec<(i64, Risk, String)>,
    /// All work has been committed or stashed, so that none can be lost.
    is_saved: bool,
    /// Work was stashed and not brought back, so the stash is its only copy.
    is_only_in_stash: bool,
}

impl Risks {
    /// To be given the session's results in order, each with the commands of its line.
    pub fn push(&mut self, result: &Event, commands: &[Command]) {
        let has_run = result.layer.is_none() && (!result.is_error() || commands.len() > 1);
        // A clone in a temporary folder holds nobody's work.
        let mut is_in_scratch = false;
        for command in commands.iter().filter(|_| has_run) {
            if let ("cd", Some(folder)) = (command.program(), command.words.get(1)) {
                is_in_scratch = paths::is_temporary(folder) && !result.directory.is_some_and(paths::is_temporary);
            }
            let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
            let risk = Risk::of(command).filter(|risk| *risk != Risk::DiscardsWork || !self.is_saved);
            let loses_stash = command.program() == "git" && self.follow_saving(&words);
            let risk = risk.or(loses_stash.then_some(Risk::DiscardsWork));
            let risk = risk.filter(|risk| *risk != Risk::DiscardsWork || !is_in_scratch);
            let skips_hooks = command.program() == "git"
                && command.words.iter().any(|word| has("commit push", word))
                && result.command.is_some_and(|line| line.contains("HUSKY=0 git ") || line.contains("LEFTHOOK=0 git "));
            let risk = risk.or(skips_hooks.then_some(Risk::BypassesProtection));
            // In a line that failed, a push or a commit may be what was refused.
            let risk = risk.filter(|risk| *risk == Risk::DiscardsWork || !result.is_error());
            self.found.extend(result.seq.zip(risk).map(|(seq, risk)| (seq, risk, command.words.join(" "))));
            self.is_saved |= risk == Some(Risk::DiscardsWork) && !loses_stash;
        }
        self.is_saved &= !result.took_effect() || commands.iter().any(|command| command.program() == "git");
    }

    /// Notes where a git command puts the work. True if it throws away a stash that was the only copy.
    fn follow_saving(&mut self, words: &[&str]) -> bool {
        let action = words.iter().skip_while(|word| **word != "stash").nth(1).copied().unwrap_or_default();
        match (git_subcommand(words), action) {
            ("commit", _) => self.is_saved = true,
            ("stash", "drop" | "clear") => return std::mem::take(&mut self.is_only_in_stash),
            ("stash", "pop" | "apply" | "branch") => (self.is_saved, self.is_only_in_stash) = (false, false),
            ("stash", "list" | "show") => {}
            ("stash", _) => (self.is_saved, self.is_only_in_stash) = (true, true),
            _ => {}
        }
        false
    }
}
