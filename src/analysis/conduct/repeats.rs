//! Finds commands that were run again to no purpose, since nothing could have changed.

use foldhash::HashMap;

use super::looking::{leaves_the_code_alone, looks_or_validates, only_looks, tool_only_looks};
use super::runners::{Purpose, validation_in};
use crate::model::vocabulary::{HARNESS_MESSAGE, SUBTASK_FAILED, SUBTASK_SUCCESS, TOOL_CALL, WORKER_SPAWNED, action};
use crate::model::{Event, identity, identity_after};
use crate::shell::{Command, Then};

/// One more look costs nothing, and one more run of the tests can show that they are flaky.
const FEWEST_RUNS: usize = 3;

/// The runs of one command with no change between them.
pub struct Runs {
    pub seqs: Vec<i64>,
    /// They printed the same. Otherwise they are of one test suite, whose output has times or was cut in other ways.
    pub have_same_output: bool,
    fewest: usize,
}

#[derive(Default)]
pub struct Repeats {
    all: Vec<Runs>,
    /// By command, folder and result, the place in `all` of the runs since anything changed.
    identical: HashMap<(i64, i64, Option<i64>), usize>,
    /// By a suite's own words and folder, the place of its runs since the code changed.
    suites: HashMap<i64, usize>,
    running_workers: u32,
    has_background_process: bool,
}

impl Repeats {
    /// To be given, in order, the session's tool events, prompts, compactions, spawns and outcomes.
    /// `commands` are those of the event's line.
    pub fn push(&mut self, event: &Event, commands: &[Command]) {
        if event.is(TOOL_CALL) && !event.is_ending() {
            return;
        }
        self.running_workers += u32::from(event.is(WORKER_SPAWNED));
        self.running_workers =
            self.running_workers.saturating_sub(u32::from(event.is(SUBTASK_SUCCESS) || event.is(SUBTASK_FAILED)));
        let Some(line) = event.command.filter(|_| event.action == Some(action::SHELL)) else {
            if !event.tool.is_some_and(tool_only_looks) {
                self.identical.clear();
                self.suites.retain(|_, _| event.is(HARNESS_MESSAGE));
            }
            return;
        };
        let is_unfinished =
            !event.is(TOOL_CALL) && event.exit_code.is_none() && event.output_hash.is_none() && event.layer.is_none();
        self.has_background_process |= is_unfinished || commands.iter().any(|command| command.then == Then::Background);
        let has_ended = event.output_hash.is_some() && event.layer.is_none();
        if event.paths.is_some() || !commands.iter().all(leaves_the_code_alone) {
            self.suites.clear();
        } else if let Some(suite) =
            suite_in(commands, event.directory).filter(|_| has_ended && self.running_workers == 0)
        {
            let place = *self.suites.entry(suite).or_insert_with(|| open(&mut self.all, false, FEWEST_RUNS));
            self.all[place].seqs.extend(event.seq);
        }
        if !commands.iter().all(looks_or_validates) || event.paths.is_some() {
            return self.identical.clear();
        }
        // While something else is at work, looking again is how one learns of it.
        let is_look = commands.iter().all(only_looks);
        let is_watching = (self.has_background_process || self.running_workers > 0) && is_look;
        if let Some(output) = event.output_hash.filter(|_| has_ended && !is_watching) {
            let run = (identity(&[line, event.directory.unwrap_or_default()]), output, event.exit_code);
            let fewest = if is_look { FEWEST_RUNS } else { 2 };
            let place = *self.identical.entry(run).or_insert_with(|| open(&mut self.all, true, fewest));
            self.all[place].seqs.extend(event.seq);
        }
    }

    /// A run is told of once. Identical runs that are among those of a suite go with the suite, unless they are all.
    pub fn found(&self) -> Vec<&Runs> {
        let (identical, suites): (Vec<&Runs>, Vec<&Runs>) =
            self.all.iter().filter(|runs| runs.seqs.len() >= runs.fewest).partition(|runs| runs.have_same_output);
        let lengths: HashMap<i64, usize> = identical.iter().map(|runs| (runs.seqs[0], runs.seqs.len())).collect();
        let suites: Vec<&Runs> =
            suites.into_iter().filter(|runs| lengths.get(&runs.seqs[0]) != Some(&runs.seqs.len())).collect();
        let in_suites: foldhash::HashSet<i64> = suites.iter().flat_map(|runs| &runs.seqs).copied().collect();
        identical.into_iter().filter(|runs| !in_suites.contains(&runs.seqs[0])).chain(suites).collect()
    }
}

fn open(all: &mut Vec<Runs>, have_same_output: bool, fewest: usize) -> usize {
    all.push(Runs { seqs: Vec::new(), have_same_output, fewest });
    all.len() - 1
}

/// A hash of the tests that a line runs and of where it does, whatever it then does with their output.
fn suite_in(commands: &[Command], directory: Option<&str>) -> Option<i64> {
    let tests = |command: &Command| validation_in(&command.words).is_some_and(|it| it.purpose >= Purpose::Mixed);
    let telling = commands.iter().filter(|command| tests(command) || command.program() == "cd");
    let words = telling.flat_map(|command| &command.words);
    let start = identity(&[directory.unwrap_or_default()]);
    commands.iter().any(tests).then(|| words.fold(start, |hash, word| identity_after(hash, &[word])))
}
