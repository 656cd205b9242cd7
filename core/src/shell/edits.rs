//! The files that a session changes through its shell, apart from scratch files.

use foldhash::HashMap;
use itertools::Itertools;

use super::programs::{Effect, Written, effect_of};
use super::scratch::{Scratch, extension_of};
use super::scripts::before_the_exception;
use super::{Command, Then, commands, folders, has};
use crate::model::Event;
use crate::model::vocabulary::action;
use crate::paths;

/// How many shell scripts are followed for one line, since one may run itself.
const MOST_SCRIPTS: usize = 16;
/// The tools of Terminus and OpenHands, in which a `cd` lasts beyond its line.
const STAYING_OPEN: &str = "bash_command execute_bash";

/// True for one of an event's `paths` that a shell would expand, and that so names no one file.
///
/// An editing tool expands nothing, so its `$id.tsx` is a name.
pub fn is_unnamed(event_action: Option<&str>, path: &str) -> bool {
    event_action == Some(action::SHELL) && path.contains(['*', '?', '$', '{'])
}

/// Follows the commands of some sessions, since one may run a script that an earlier one wrote.
#[derive(Default)]
pub struct ShellEdits {
    by_fragment: HashMap<i64, Shell>,
}

#[derive(Default)]
struct Shell {
    written: Written,
    scratch: Scratch,
    /// Where earlier lines have left a shell that stays open, if the source does not say.
    folder: Option<String>,
}

impl ShellEdits {
    /// To be given the tool events. For the end of a shell command that changed files, it gives its `paths`.
    pub fn paths_of(&mut self, event: &Event) -> Option<String> {
        let Shell { written, scratch, folder } = self.by_fragment.entry(event.fragment.unwrap_or(0)).or_default();
        let Some(line) = event.command.filter(|_| event.action == Some(action::SHELL) && event.paths.is_none()) else {
            scratch.saw_tool(event);
            return None;
        };
        if !event.is_ending() || event.layer.is_some() && !event.was_stopped() {
            return None;
        }
        let mut walk = Walk { written, scratch, scripts_left: MOST_SCRIPTS, files: Vec::new() };
        let end = walk.line(line, folder.as_deref(), event.is_error().then(|| event.text.unwrap_or_default()));
        if event.directory.is_none() && event.tool.is_some_and(|tool| has(STAYING_OPEN, tool)) {
            *folder = Some(end);
        }
        let mut files = walk.files.into_iter().filter(|file| !scratch.holds(file, event.directory)).unique();
        let paths = files.join("\n");
        scratch.saw_output(event);
        Some(paths).filter(|paths| !paths.is_empty())
    }

    /// True for an editing tool's result, once [`Self::paths_of`] has seen it, if its files only try something out.
    pub fn is_scratch_edit(&self, event: &Event) -> bool {
        let Some(Shell { scratch, .. }) = self.by_fragment.get(&event.fragment.unwrap_or(0)) else { return false };
        let is_scratch = |file: &str| {
            scratch.has_created(file) && scratch.is_experiment(&paths::resolve(event.directory, file), event.directory)
        };
        event.action == Some(action::EDIT)
            && event.took_effect()
            && event.paths.is_some_and(|it| it.lines().all(is_scratch))
    }

    /// Forgets the sessions so far.
    pub fn clear(&mut self) {
        self.by_fragment.clear();
    }
}

struct Walk<'a> {
    written: &'a mut Written,
    scratch: &'a mut Scratch,
    scripts_left: usize,
    /// Relative to where the line started.
    files: Vec<String>,
}

impl Walk<'_> {
    /// Returns the folder in which the line ends. With the output of a `failure`, its last program did not finish.
    fn line(&mut self, line: &str, start: Option<&str>, failure: Option<&str>) -> String {
        let commands = commands(line);
        let (mut piped, mut folders) = (String::new(), folders(&commands, start));
        for (index, (command, folder)) in commands.iter().zip(&folders).enumerate() {
            let input = self.input_of(command, std::mem::take(&mut piped));
            let failure = failure.filter(|_| index + 1 == commands.len());
            let finished = failure.and_then(|output| before_the_exception(&input, output));
            let mut files = redirected_by(command);
            self.scratch.saw(command);
            match effect_of(&command.words, finished.as_deref().unwrap_or(&input), self.written) {
                _ if failure.is_some() && finished.is_none() => {}
                // Clearing up its own files changes nothing that was there before.
                Effect::Changes(removed) if command.program() == "rm" => {
                    files.extend(removed.into_iter().filter(|file| !self.scratch.has_created(file)));
                }
                Effect::Changes(changed) => files.extend(changed),
                Effect::Runs(script) if self.scripts_left > 0 => {
                    self.scripts_left -= 1;
                    self.line(&String::from(script), Some(folder), None);
                }
                Effect::Runs(_) => {}
            }
            if has("cat tee", command.program()) {
                files.iter().for_each(|file| self.remember(file, &input));
                piped = if command.then == Then::Pipe { input } else { String::new() };
            }
            let named = files.iter().filter(|file| !file.is_empty() && !file.contains('\n'));
            self.files.extend(named.map(|file| paths::resolve(Some(folder), file)).filter(|file| !file.is_empty()));
        }
        folders.pop().unwrap_or_default()
    }

    fn input_of(&self, command: &Command, piped: String) -> String {
        let printed = command.words.get(1).filter(|_| command.program() == "cat");
        let file = command.input_file.as_ref().or(printed).and_then(|file| self.written.get(paths::last_part(file)));
        command.document.as_ref().or(file).cloned().unwrap_or(piped)
    }

    fn remember(&mut self, file: &str, text: &str) {
        if has("py js mjs cjs rb sh patch diff", extension_of(file)) {
            self.written.insert(paths::last_part(file).into(), text.into());
        }
    }
}

fn redirected_by(command: &Command) -> Vec<String> {
    // In `[[ a > b ]]`, or in a line that was typed into an interpreter, `>` only compares.
    let is_file = |target: &&String| {
        let has_letters = target.contains(char::is_alphabetic);
        command.program() != "[["
            && !target.starts_with('=')
            && has_letters
            && (has("cat echo printf :", command.program()) || target.contains(['.', '/', '$']))
    };
    // A patch is a by-product, whatever it is called.
    command.outputs.iter().filter(|_| !command.starts_with("git diff")).filter(is_file).cloned().collect()
}
