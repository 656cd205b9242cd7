//! Derives spawns and outcomes from `task` and `subagent` calls, and from the notices about those in the background.

use foldhash::HashMap;

use super::part::State;
use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::{failure, status};
use crate::source::calls::Call;
use crate::source::texts::{detail, tagged};
use crate::source::workers::Worker;

#[derive(Default)]
pub struct Delegation {
    workers: HashMap<String, Worker>,
}

impl Delegation {
    pub fn saw_call(&mut self, call: &Call, state: &State, result: Option<&Event>, emit: &mut dyn FnMut(Event)) {
        let [child, child_v2, background, progress] =
            state.metadata.pick(["sessionId", "sessionID", "background", "status"]);
        let [resumed, resumed_v2, kind, kind_v2, task] =
            state.input.pick(["task_id", "sessionID", "subagent_type", "agent", "description"]);
        let resumed = resumed.or(resumed_v2);
        let in_output = result.and_then(|result| child_in_output(result.text?));
        let child = child.or(child_v2).filled().or(in_output.map(Into::into)).or(resumed.filled());
        let Some(child) = child.filter(|_| result.is_none_or(|result| result.failure != Some(failure::NOT_RUN))) else {
            return;
        };
        let worker = self.workers.entry(child.to_string()).or_insert_with(|| {
            let mut worker = Worker::new(&call.id, kind.or(kind_v2).text().as_deref(), task.text().as_deref());
            worker.session_id = Some(child.to_string());
            if resumed.tag() != child {
                emit(worker.spawn(call.timestamp));
            }
            worker
        });
        worker.running = true;
        let Some(result) = result else { return };
        if result.status == Some(status::ERROR) {
            worker.running = false;
            emit(worker.failure(result.timestamp, result.detail.unwrap_or_default()));
        } else if !background.is_true() && progress.tag() != "running" {
            // For one in the background, `completed` only means that it started.
            worker.running = false;
            emit(worker.success(result.timestamp));
        }
    }

    /// 2.x says in `metadata` whose notice it is. 1.x opens its text with `<task id="…" state="…">`.
    pub fn saw_notice(&mut self, metadata: Json, text: Json, time: Option<i64>, emit: &mut dyn FnMut(Event)) {
        let [source, child, state] = metadata.pick(["source", "childID", "state"]);
        if source.tag() != "subagent" && !text.tag().starts_with("<task id=") {
            return;
        }
        let text = text.text().unwrap_or_default();
        let (opening, body) = text.split_once('\n').unwrap_or((&text, ""));
        let in_opening = || Some((child_in_output(opening)?, opening.split_once("state=\"")?.1.split('"').next()?));
        let Some((child, state)) = child.is_string().then(|| (child.tag(), state.tag())).or_else(in_opening) else {
            return;
        };
        let Some(worker) = self.workers.get_mut(child) else { return };
        if !matches!(state, "completed" | "error" | "cancelled") || !worker.finishes(Some(&text)) {
            return;
        }
        if state == "completed" {
            return emit(worker.success(time));
        }
        let reason = detail(tagged(body, "task_error").unwrap_or(body.trim_end().trim_end_matches("</subagent>")));
        emit(worker.failure(time, if reason.is_empty() { state } else { &reason }));
    }
}

/// The id in `task_id: ses_…` or `<task id="ses_…"`.
fn child_in_output(output: &str) -> Option<&str> {
    let rest = output.strip_prefix("task_id: ").or_else(|| output.strip_prefix("<task id=\""))?;
    rest.split([' ', '"', '\n']).next().filter(|id| !id.is_empty())
}
