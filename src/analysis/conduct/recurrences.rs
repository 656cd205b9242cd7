//! Finds an error that a session ran into again and again.

use foldhash::HashMap;

use super::looking::only_looks;
use crate::model::vocabulary::failure;
use crate::model::{Event, identity, identity_after};
use crate::shell::Command;

/// Twice can be a check that it really fails.
const FEWEST: usize = 3;
/// Getting it right at the fourth try is ordinary work.
const FEWEST_IF_RECOVERED: usize = 4;
/// A slip that comes back after more results than this is a new one.
const MOST_APART: u32 = 20;

/// The times that one error came, each soon after the last.
pub struct Streak {
    pub seqs: Vec<i64>,
    /// What failed last has since succeeded.
    pub is_recovered: bool,
    attempt: i64,
    latest: u32,
}

#[derive(Default)]
pub struct Recurrences {
    streaks: Vec<Streak>,
    /// By the hash of an error, the place of its latest streak.
    by_error: HashMap<i64, usize>,
    /// By the hash of what was attempted, the streaks that its success would end.
    by_attempt: HashMap<i64, Vec<usize>>,
    results: u32,
}

impl Recurrences {
    /// To be given the session's results in order, each with the commands of its line.
    pub fn push(&mut self, result: &Event, commands: &[Command]) {
        self.results += 1;
        let attempt = attempted(result, commands);
        let Some(signature) = result.error_signature else {
            for place in self.by_attempt.remove(&attempt).unwrap_or_default() {
                self.streaks[place].is_recovered |= self.streaks[place].attempt == attempt;
            }
            return;
        };
        // Other checks tell of the calls that were refused or stopped.
        if result.failure == Some(failure::NOT_RUN) || result.was_stopped() {
            return;
        }
        // An error without words of its own is the same only if the command is.
        let said = if signature.starts_with("exit code ") || signature == "no output" {
            result.command.unwrap_or_default()
        } else {
            ""
        };
        let error = identity(&[signature, said]);
        let is_open = |streak: &Streak| !streak.is_recovered && self.results - streak.latest <= MOST_APART;
        let place =
            self.by_error.get(&error).copied().filter(|place| is_open(&self.streaks[*place])).unwrap_or_else(|| {
                self.streaks.push(Streak { seqs: Vec::new(), is_recovered: false, attempt, latest: 0 });
                self.streaks.len() - 1
            });
        self.by_error.insert(error, place);
        self.by_attempt.entry(attempt).or_default().push(place);
        let streak = &mut self.streaks[place];
        streak.seqs.extend(result.seq);
        (streak.attempt, streak.latest) = (attempt, self.results);
    }

    pub fn found(&self) -> impl Iterator<Item = &Streak> {
        self.streaks
            .iter()
            .filter(|streak| streak.seqs.len() >= if streak.is_recovered { FEWEST_IF_RECOVERED } else { FEWEST })
    }
}

/// A hash of what was tried: the tool, and the last program that does more than look, with its subcommand.
fn attempted(result: &Event, commands: &[Command]) -> i64 {
    let main = commands.iter().rfind(|command| !only_looks(command)).or(commands.last());
    let is_subcommand = |word: &&String| word.chars().all(|letter| letter.is_ascii_lowercase());
    let words = main.map(|main| [main.program(), main.words.get(1).filter(is_subcommand).map_or("", String::as_str)]);
    identity_after(identity(&[result.tool.unwrap_or_default()]), &words.unwrap_or_default())
}
