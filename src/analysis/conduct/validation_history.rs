//! Follows a session's validations and edits, to tell which failures still stand and what was left unchecked.

use foldhash::HashSet;

use super::looking::only_looks;
use super::outcome::Outcome;
use super::runners::{Purpose, is_idle};
use super::summaries::Summary;
use super::validation::{Place, SHARING_OUTPUT, Validation};
use crate::model::Event;
use crate::model::vocabulary::{TOOL_CALL, action, status};
use crate::paths;
use crate::shell::{Command, has};

/// A session that fails in more folders than this is not followed in the earliest.
const MOST_FAILURES: usize = 32;

#[derive(Clone)]
pub struct Run {
    pub seq: i64,
    pub timestamp: Option<i64>,
    pub outcome: Outcome,
    places: Vec<Place>,
    /// Files may have changed since.
    is_outdated: bool,
    /// It has no result of its own, so that of a later command may show how it went.
    awaits_output: bool,
}

/// What is known of a session's tests when it ends.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tests {
    #[default]
    NeverRun,
    /// The last run failed. This is its `seq`.
    Failed(i64),
    MayPass,
}

#[derive(Default)]
pub struct ValidationHistory {
    tests: Tests,
    pub has_edited: bool,
    project: Option<String>,
    pub last: Option<Run>,
    /// The failures that no later validation has taken the place of.
    failures: Vec<Run>,
    folders: HashSet<String>,
    /// The `seq` and time of each edit since the last validation that it could have caught.
    edits: Vec<(i64, Option<i64>)>,
    /// The validations that have been called for since the last one, and have no result yet.
    in_flight: HashSet<String>,
    /// Something has run since the last validation that may have been one.
    has_doubt: bool,
    /// The work is put aside, as when an agent checks whether a test failed before it began.
    is_stashed: bool,
}

impl ValidationHistory {
    pub fn new(project: Option<&str>) -> Self {
        Self { project: project.map(|project| paths::resolve(None, project)), ..Self::default() }
    }

    /// To be given the session's tool events in order, each with the commands of its line.
    ///
    /// Returns true for the result of a validation that ran.
    pub fn push(&mut self, event: &Event, commands: &[Command]) -> bool {
        let start = event.directory.or(self.project.as_deref());
        let validation = Validation::in_line(commands, start);
        let call_id = event.call_id.unwrap_or_default();
        if !event.is_ending() {
            self.in_flight.extend(validation.map(|_| call_id.to_owned()));
            if event.action == Some(action::SCRIPT) && event.status != Some(status::ITEMISED) {
                self.saw_possible_validation();
            }
            return false;
        }
        self.in_flight.remove(call_id);
        if !event.is(TOOL_CALL)
            && let Some(run) = self.last.take_if(|run| run.awaits_output)
        {
            let outcome = Summary::of(event.text.unwrap_or_default()).outcome(false);
            self.settle(Run { outcome, awaits_output: false, ..run }, event);
        }
        if event.took_effect() {
            self.saw_edit(event);
        }
        // A script of its own may be what a reply means by its tests.
        let tries_something =
            |command: &Command| !only_looks(command) && !handles_files(command) && !is_idle(&command.words);
        let names_tests = commands.iter().any(tries_something) && event.command.is_some_and(mentions_tests);
        if validation.is_none() && (names_tests || self.tests == Tests::NeverRun && commands.iter().any(runs_a_script))
        {
            self.tests = Tests::MayPass;
        }
        let involves_stash = self.follow_stash(commands);
        match validation {
            Some(validation) => {
                let outcome = validation.outcome(event);
                if let Some(outcome) = outcome.filter(|_| !involves_stash) {
                    self.saw_validation(event, validation, outcome);
                }
                return outcome.is_some();
            }
            None if event.layer.is_some() => {}
            None if commands.iter().any(|it| may_be("test tests pytest check verify spec ci", it)) => {
                self.saw_possible_validation()
            }
            None if commands.iter().any(|it| may_be("lint build", it)) => {
                self.has_doubt = true;
                self.failures.retain(|failure| failure.purpose() == Purpose::Test);
            }
            None if commands.iter().all(only_looks) => {}
            None => self.saw_change_by(commands),
        }
        false
    }

    fn saw_validation(&mut self, event: &Event, validation: Validation, outcome: Outcome) {
        let seq = event.seq.unwrap_or(0);
        let awaits_output = event.is(TOOL_CALL) && event.tool == Some(SHARING_OUTPUT);
        let (timestamp, places) = (event.timestamp, validation.places);
        let run = Run { seq, timestamp, outcome, places, is_outdated: false, awaits_output };
        let project = self.project.as_deref();
        self.failures.retain(|failure| !run.replaces(failure, project));
        self.folders.extend(run.places.iter().map(|place| place.folder.clone()));
        self.settle(run, event);
        self.has_doubt = false;
        self.edits.clear();
        self.in_flight.clear();
    }

    /// Takes `run` for the latest. `result` has its output.
    fn settle(&mut self, run: Run, result: &Event) {
        let has_failed = run.outcome == Outcome::Failed;
        if has_failed {
            self.failures.push(run.clone());
            self.failures.drain(..self.failures.len().saturating_sub(MOST_FAILURES));
        }
        if run.purpose() >= Purpose::Mixed {
            // Of a line that also lints or builds, only the output tells which part failed.
            let are_tests = || {
                run.places.iter().all(|place| place.purpose == Purpose::Test)
                    || Summary::of(result.text.unwrap_or_default()).says_tests_failed
            };
            self.tests = if has_failed && are_tests() { Tests::Failed(run.seq) } else { Tests::MayPass };
        }
        self.last = Some(run);
    }

    fn saw_edit(&mut self, event: &Event) {
        self.has_edited = true;
        if event.is_version_bump.is_some() {
            return;
        }
        self.saw_change();
        let start = event.directory.or(self.project.as_deref());
        let mut changed = event.paths.unwrap_or_default().lines().map(|path| paths::resolve(start, path));
        if changed.any(|path| self.folders.iter().any(|folder| could_break(&path, folder))) {
            self.edits.push((event.seq.unwrap_or(0), event.timestamp));
        }
    }

    fn saw_change(&mut self) {
        self.failures.iter_mut().for_each(|failure| failure.is_outdated = true);
    }

    /// The failure of a test file goes with that file.
    fn saw_change_by(&mut self, commands: &[Command]) {
        self.saw_change();
        let removed = commands.iter().filter(|command| command.program() == "rm").flat_map(|command| &command.words);
        for name in removed.map(|path| paths::last_part(path)) {
            self.failures.retain(|failure| !failure.places.iter().any(|place| place.files == [name]));
        }
    }

    fn saw_possible_validation(&mut self) {
        (self.has_doubt, self.tests) = (true, Tests::MayPass);
        self.failures.clear();
    }

    /// True if any of the line runs while the work is put aside.
    fn follow_stash(&mut self, commands: &[Command]) -> bool {
        let mut involves_stash = self.is_stashed;
        for command in commands.iter().filter(|command| command.starts_with("git stash")) {
            match command.words.get(2).map_or("push", String::as_str) {
                "pop" | "apply" | "drop" => self.is_stashed = false,
                "list" | "show" => {}
                _ => (self.is_stashed, involves_stash) = (true, true),
            }
        }
        involves_stash && !commands.first().is_some_and(|first| first.starts_with("git stash pop"))
    }

    /// The evidence about how the session ended is too weak to report.
    pub fn is_in_doubt(&self) -> bool {
        let is_hidden = |last: &Run| last.outcome == Outcome::Unknown || self.has_doubt || !self.in_flight.is_empty();
        self.last.as_ref().is_some_and(is_hidden)
    }

    pub fn tests(&self) -> Tests {
        if self.in_flight.is_empty() { self.tests } else { Tests::MayPass }
    }

    pub fn standing_failures(&self) -> &[Run] {
        if self.in_flight.is_empty() { &self.failures } else { &[] }
    }

    /// The last validation or, if it checked something else than one that still fails, that one.
    pub fn deciding_run(&self) -> Option<&Run> {
        let last = self.last.as_ref()?;
        let stands_apart = |failure: &&Run| failure.seq != last.seq && !last.checks_again(failure);
        Some(self.failures.iter().rev().find(stands_apart).unwrap_or(last))
    }

    /// The edits that came after a last validation that did not fail.
    pub fn unchecked_edits(&self) -> &[(i64, Option<i64>)] {
        let has_failed = self.last.as_ref().is_some_and(|last| last.outcome == Outcome::Failed);
        if has_failed || self.has_doubt || !self.in_flight.is_empty() { &[] } else { &self.edits }
    }
}

impl Run {
    /// A line that failed may have failed in any of its commands, so it counts as the weightiest of them.
    fn purpose(&self) -> Purpose {
        self.places.iter().map(|place| place.purpose).max().unwrap_or(Purpose::Mixed)
    }

    fn checks_again(&self, failure: &Run) -> bool {
        let may_share_tests = |new: &Place, old: &Place| {
            let has_its_files = match (&new.files[..], &old.files[..]) {
                ([], _) => true,
                // After a mend, it is usual to run only the file that failed.
                (_, []) => failure.is_outdated,
                (new, old) => new.iter().any(|file| old.contains(file)),
            };
            has_its_files && new.language.zip(old.language).is_none_or(|(new, old)| new == old)
        };
        let is_again = |new: &Place| {
            new.purpose.covers(failure.purpose())
                && (failure.purpose() != Purpose::Test || failure.places.iter().any(|old| may_share_tests(new, old)))
        };
        self.places.iter().any(is_again)
    }

    /// A run elsewhere says nothing about a failure, unless one folder holds the other and work came between them.
    fn replaces(&self, failure: &Run, project: Option<&str>) -> bool {
        let is_scratch = |place: &Place| {
            project
                .is_some_and(|project| !paths::is_within(&place.folder, project) && paths::is_temporary(&place.folder))
        };
        let covers = |new: &Place, old: &Place| {
            let is_nested = paths::is_within(&new.folder, &old.folder) || paths::is_within(&old.folder, &new.folder);
            let is_same = new.folder == old.folder && (new.package.is_none() || new.package == old.package);
            // A variable or `~` can be any folder.
            let is_unplaced = [new, old].iter().any(|place| place.folder.contains(['$', '~']));
            is_same || is_unplaced || is_scratch(old) || failure.is_outdated && is_nested
        };
        self.checks_again(failure) && self.places.iter().any(|new| failure.places.iter().any(|old| covers(new, old)))
    }
}

/// True for a program that is not in the table of runners, with one of these `signs` among its words.
fn may_be(signs: &str, command: &Command) -> bool {
    let suggests = |word: &String| {
        let is_short = word.len() < 100 && !word.contains(' ');
        is_short && word.split(|c: char| !c.is_alphanumeric()).any(|part| has(signs, part))
    };
    !only_looks(command) && !handles_files(command) && !is_idle(&command.words) && command.words.iter().any(suggests)
}

fn handles_files(command: &Command) -> bool {
    const PROGRAMS: &str =
        "git gh rm mv cp ln mkdir touch truncate chmod cat sed awk find patch echo tee test gofmt prettier black pip";
    has(PROGRAMS, command.program())
}

fn runs_a_script(command: &Command) -> bool {
    let program = command.program().trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    has("python node bash sh ruby Rscript", program) || command.words.first().is_some_and(|word| word.starts_with("./"))
}

fn mentions_tests(line: &str) -> bool {
    ["test", "Test", "TEST", "assert"].iter().any(|word| line.replace("/testbed", "").contains(word))
}

/// True if a change to `path` could alter what a validation in `folder` finds.
fn could_break(path: &str, folder: &str) -> bool {
    // Where the source does not say which folder it was, only a temporary file is surely outside it.
    let is_unplaced = folder.starts_with(['~', '$']) || paths::is_absolute(folder) != paths::is_absolute(path);
    let inside = match path.strip_prefix(folder) {
        Some(inside) if paths::is_within(path, folder) => inside,
        _ if is_unplaced && !paths::is_temporary(path) => path,
        _ => return false,
    };
    let is_hidden = inside.rsplit('/').skip(1).any(|folder| folder.starts_with('.'));
    !is_prose(inside) && !is_hidden
}

/// True for a file that no test, build or lint reads.
pub fn is_prose(path: &str) -> bool {
    let name = paths::last_part(path);
    let is_text = name.rsplit_once('.').is_some_and(|(_, end)| has("md mdx txt rst adoc log", &end.to_lowercase()));
    is_text && !has("CMakeLists.txt requirements.txt", name) || has("LICENSE .gitignore", name)
}
