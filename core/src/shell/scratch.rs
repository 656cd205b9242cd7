//! Tells the files that an agent makes for its own use from those of its project.

use foldhash::HashSet;

use super::{Command, has};
use crate::paths;

/// What a session's commands have shown of its files, which go by their names alone.
#[derive(Default)]
pub struct Scratch {
    named: HashSet<String>,
    /// Those that a tool made, or that a redirection wrote before any command had named them.
    created: HashSet<String>,
}

impl Scratch {
    pub fn saw(&mut self, command: &Command) {
        let names = |words: &[String]| -> Vec<String> {
            let files = words.iter().filter(|word| word.contains('.') && !word.contains(char::is_whitespace));
            files.map(|file| paths::last_part(file.split("::").next().unwrap_or(file)).into()).collect()
        };
        self.created.extend(names(&command.outputs).into_iter().filter(|name| !self.named.contains(name)));
        self.named.extend(names(&command.words));
    }

    /// Notes a file that an editing tool has made.
    pub fn saw_created(&mut self, file: &str) {
        self.created.insert(paths::last_part(file).into());
    }

    /// True for a file that the session made, and for a pattern that starts as one of those does.
    pub fn has_created(&self, file: &str) -> bool {
        match paths::last_part(file).split_once('*') {
            Some((start, _)) => !start.is_empty() && self.created.iter().any(|name| name.starts_with(start)),
            None => self.created.contains(paths::last_part(file)),
        }
    }

    /// `file` is relative to `directory`, unless it is absolute.
    pub fn holds(&self, file: &str, directory: Option<&str>) -> bool {
        let whole = paths::resolve(directory, file);
        let is_at_home = directory.is_some_and(|it| paths::is_temporary(it) && paths::is_within(&whole, it));
        is_by_product(file) || paths::is_temporary(&whole) && !is_at_home || self.is_experiment(&whole, directory)
    }

    /// A script at the top of the project that tries something out.
    pub fn is_experiment(&self, file: &str, directory: Option<&str>) -> bool {
        let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
        let is_at_top = folder.is_empty() || Some(folder) == directory || folder.rfind('/') == Some(0);
        let starts_as = |starts: &str| starts.split(' ').any(|start| name.starts_with(start));
        let is_named_so = starts_as("reproduce repro_ repro. debug_ scratch");
        // A project's own files have such names too.
        let may_be_one = starts_as("test_ verify_ check_ fix_ apply_ analyze_") || name.contains("_test.py");
        is_at_top
            && !has("test tests spec __tests__", paths::last_part(folder))
            && (is_named_so || may_be_one && self.has_created(name))
    }
}

pub fn extension_of(file: &str) -> &str {
    paths::last_part(file).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Logs, backups, patches, caches, and what a build or a package manager makes.
fn is_by_product(file: &str) -> bool {
    const FOLDERS: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .cache node_modules .venv venv .git";
    let is_scratch_variable = |part: &str| {
        part.starts_with('$') && ["tmp", "temp", "log"].iter().any(|word| part.to_lowercase().contains(word))
    };
    has(
        "log pid pyc tmp bak backup orig original old rej patch diff egg-info",
        extension_of(file).trim_end_matches(char::is_numeric),
    ) || has("nohup.out patch.txt build dist target", paths::last_part(file))
        || ["/dev", "/proc", "/sys"].iter().any(|folder| paths::is_within(file, folder))
        || file.split('/').any(|part| has(FOLDERS, part) || is_scratch_variable(part))
}
