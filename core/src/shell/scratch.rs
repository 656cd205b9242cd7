//! Tells the files that an agent makes for its own use from those of its project.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use super::{Command, has};
use crate::model::Event;
use crate::model::vocabulary::TOOL_CALL;
use crate::paths;

/// What a session's commands have shown of its files, which go by their names alone.
#[derive(Default)]
pub struct Scratch {
    named: HashSet<String>,
    /// Those that a tool made, or that a redirection wrote before anything had named them.
    created: HashSet<String>,
}

impl Scratch {
    pub fn saw(&mut self, command: &Command) {
        let names = |words: &[String]| -> Vec<String> {
            let files = words.iter().filter(|word| word.contains('.') && !word.contains(char::is_whitespace));
            files.map(|file| paths::last_part(file.split("::").next().unwrap_or(file)).into()).collect()
        };
        if !command.appends {
            self.created.extend(names(&command.outputs).into_iter().filter(|name| !self.named.contains(name)));
        }
        self.named.extend(names(&command.words));
    }

    /// Notes the file that a tool other than the shell has made, and any test that one was asked to read.
    pub fn saw_tool(&mut self, event: &Event) {
        let text = event.text.unwrap_or_default().trim_start_matches("OBSERVATION:\n");
        match event.paths {
            Some(file) if event.took_effect() && (event.tool == Some("create") || text.starts_with("File created")) => {
                self.created.insert(paths::last_part(file).into());
            }
            None if event.is(TOOL_CALL) => self.saw_tests_in(text),
            _ => {}
        }
    }

    /// A listing or a failure shows which tests the project has.
    pub fn saw_output(&mut self, result: &Event) {
        if result.is_error() || result.command.is_some_and(|line| line.starts_with("ls") || line.contains("& ls")) {
            self.saw_tests_in(result.text.unwrap_or_default());
        }
    }

    fn saw_tests_in(&mut self, text: &str) {
        static TEST: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)\b(test_\w+|\w+_test)\.py\b").expect("valid"));
        if text.contains(".py") {
            self.named.extend(TEST.find_iter(text).map(|name| name.as_str().into()));
        }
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
