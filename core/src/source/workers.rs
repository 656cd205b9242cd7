//! Follows the workers that a session starts, so that each run gives one outcome however often it is reported.

use std::sync::LazyLock;

use regex::Regex;

use super::failures::layer_of;
use super::texts::detail;
use crate::model::vocabulary::{SUBTASK_FAILED, SUBTASK_SUCCESS, WORKER_SPAWNED, status};
use crate::model::{Event, identity};

#[derive(Debug, Default)]
pub struct Worker {
    /// The call that started it.
    pub call_id: String,
    pub session_id: Option<String>,
    /// Its type and the name of its task.
    pub label: String,
    /// It has been given work whose outcome has not been seen.
    pub running: bool,
    /// Runs that have ended.
    pub runs: u32,
    successes: u32,
    last_report: Option<i64>,
}

impl Worker {
    pub fn new(call_id: &str, kind: Option<&str>, task: Option<&str>) -> Self {
        let label = detail(&itertools::join([kind, task].into_iter().flatten(), ": "));
        Self { call_id: call_id.to_owned(), label, running: true, ..Self::default() }
    }

    pub fn spawn(&self, timestamp: Option<i64>) -> Event<'_> {
        self.describing(Event { detail: Some(&self.label), ..Event::of(WORKER_SPAWNED, timestamp) })
    }

    /// Takes in a report that a run ended. Returns false if it only repeats the last one.
    pub fn finishes(&mut self, report: Option<&str>) -> bool {
        let report = report.map(|text| identity(&[text]));
        let is_new = self.running || report.zip(self.last_report).is_some_and(|(new, last)| new != last);
        self.last_report = if is_new { report } else { report.or(self.last_report) };
        self.running = false;
        self.runs += u32::from(is_new);
        is_new
    }

    pub fn success(&mut self, timestamp: Option<i64>) -> Event<'_> {
        static REVIEW: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(?i:(^|[^a-z])review)|[a-z]Review").expect("valid"));
        self.successes += 1;
        let is_review = self.successes == 1 && REVIEW.is_match(&self.label);
        let status = is_review.then_some(status::NAMES_REVIEW);
        self.describing(Event { status, detail: Some(&self.label), ..Event::of(SUBTASK_SUCCESS, timestamp) })
    }

    pub fn failure<'a>(&'a self, timestamp: Option<i64>, reason: &'a str) -> Event<'a> {
        let layer = Some(layer_of(reason));
        self.describing(Event { detail: Some(reason), layer, ..Event::of(SUBTASK_FAILED, timestamp) })
    }

    fn describing<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        let peer_id = self.session_id.as_deref();
        Event { call_id: Some(&self.call_id), peer_id, task_id: peer_id.or(Some(&self.call_id)), ..event }
    }
}
