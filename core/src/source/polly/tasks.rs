//! Tasks and their executions. Completed, delivered, accepted and applied are four separate facts.

use std::collections::BTreeMap;

use super::instant;
use super::swarm::Swarm;
use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::{
    EXECUTION, Kind, REVIEW_COMPLETED, SUBTASK_FAILED, SUBTASK_RETRY, SUBTASK_SUCCESS, TASK, TASK_ACCEPTED,
    TASK_APPLIED, TASK_COMPLETED, TASK_DELIVERED, failure, layer, status,
};
use crate::source::failures::layer_of;
use crate::source::texts::detail;

json_record!(Task { run, description, owner, status, requirement, execution, delivery, revision, accepted = "acceptedRevision" });
json_record!(Execution { run, member, status, request, error, stop_reason = "stopReason", retry_pause = "retryPause" });

/// What ties an execution to the other records.
#[derive(Default, Clone, Copy)]
struct Links<'a> {
    task: Option<&'a str>,
    /// When the follow-up that started it was posted. A task's first execution has none.
    started: Option<i64>,
    /// When the root was told how it ended.
    notified: Option<i64>,
}

pub struct Work<'a> {
    swarm: &'a Swarm<'a>,
    links: BTreeMap<&'a str, Links<'a>>,
}

fn named(id: Json<'_>) -> Option<&str> {
    Some(id.tag()).filter(|id| !id.is_empty())
}

impl<'a> Work<'a> {
    pub fn new(swarm: &'a Swarm<'a>) -> Self {
        let mut links: BTreeMap<&str, Links> = BTreeMap::new();
        for (id, execution) in swarm.all("execution") {
            let [result, request] = execution.pick(["result", "request"]);
            let step = swarm.get("workflow_step", request.get("callID").tag());
            let task = named(result.get("task")).or(named(request.get("taskID")));
            links.insert(id, Links { task, started: None, notified: instant(step.get("finished")) });
        }
        for (id, followup) in swarm.all("followup") {
            let [execution, task, operation] = followup.pick(["execution", "task", "operation"]);
            if let Some(links) = links.get_mut(execution.tag()) {
                links.task = links.task.or(named(task));
                let posted = instant(swarm.get("mail", id).get("posted")).filter(|_| operation.tag() != "steer");
                links.started = links.started.or(posted);
            }
        }
        for (id, task) in swarm.all("task") {
            if let Some(links) = links.get_mut(task.get("execution").tag()) {
                links.task = links.task.or(Some(id));
            }
        }
        for (_, mail) in swarm.all("mail").filter(|(_, mail)| mail.get("to").tag() == swarm.root) {
            if let Some(links) = links.get_mut(mail.get("execution").tag()) {
                links.notified = links.notified.max(instant(mail.get("posted")));
            }
        }
        Self { swarm, links }
    }

    pub fn read_execution(&self, id: &str, payload: Json, emit: &mut dyn FnMut(Event)) {
        let execution = Execution::from(payload);
        let links = self.links.get(id).copied().unwrap_or_default();
        let error = execution
            .error
            .filled()
            .or(execution.retry_pause.get("reason").filled())
            .or(execution.stop_reason.filled());
        let reason = error.as_deref().map(detail);
        let layer = match execution.stop_reason.tag() {
            _ if execution.retry_pause.is_set() => layer::RETRY_POLICY,
            "max_iterations" => layer::SCHEDULER,
            _ => layer_of(error.as_deref().unwrap_or_default()),
        };
        let of_kind = |kind: Kind, time| Event {
            call_id: Some(id),
            epic_id: named(execution.run),
            task_id: links.task,
            peer_id: named(execution.member),
            ..Event::of(kind, time)
        };
        let failed =
            |kind: Kind| Event { detail: reason.as_deref(), layer: Some(layer), ..of_kind(kind, links.notified) };
        let status = Some(execution.status.tag());
        let brief = execution.request.get("task").filled();
        // A pause by interruption is an ordinary stop; one by a limit is work that could not go on.
        let is_stalled = status == Some("paused") && matches!(layer, layer::RETRY_POLICY | layer::SCHEDULER);
        let state = if is_stalled {
            Event { failure: Some(failure::STALLED), ..failed(EXECUTION) }
        } else {
            of_kind(EXECUTION, None)
        };
        emit(Event { status, text: brief.as_deref(), ..state });
        if links.task.is_some_and(|task| self.first_execution(task) != Some(id)) {
            emit(of_kind(SUBTASK_RETRY, links.started));
        }
        if status == Some("failed") {
            emit(failed(SUBTASK_FAILED));
        }
    }

    fn first_execution(&self, task: &str) -> Option<&str> {
        let latest = self.swarm.get("task", task).get("execution").tag();
        let executions = self.links.iter().filter(|(_, links)| links.task == Some(task));
        executions.min_by_key(|(id, links)| (**id == latest, links.started, links.notified)).map(|(id, _)| *id)
    }

    pub fn read_task(&self, id: &str, payload: Json, emit: &mut dyn FnMut(Event)) {
        let task = Task::from(payload);
        let description = task.description.filled();
        let label = description.as_deref().map(detail);
        let of_kind = |kind: Kind, time| Event {
            epic_id: named(task.run),
            task_id: Some(id),
            peer_id: named(task.owner),
            detail: label.as_deref(),
            ..Event::of(kind, time)
        };
        let execution = Execution::from(self.swarm.get("execution", task.execution.tag()));
        let requirement = named(task.requirement).or(execution.request.get("review").is_true().then_some("reviewed"));
        let status = task.status.tag();
        emit(Event { status: Some(status), action: requirement, text: description.as_deref(), ..of_kind(TASK, None) });

        if execution.status.tag() == "completed" {
            emit(of_kind(TASK_COMPLETED, self.links.get(task.execution.tag()).and_then(|links| links.notified)));
        }
        let delivered_at = instant(task.delivery.get("at"));
        if task.delivery.is_set() {
            emit(of_kind(TASK_DELIVERED, delivered_at));
        }
        let lists_task = |list: Json| list.items().iter().any(|entry| entry.get("task").tag() == id);
        let applies: Vec<Json> =
            self.swarm.all("apply").map(|(_, apply)| apply).filter(|apply| lists_task(apply.get("tasks"))).collect();
        let accepted = task.accepted.integer().filter(|revision| *revision > 0);
        let review = self.swarm.reviews.get(&(id.to_owned(), accepted));
        let reviewed_at = review.copied().flatten();
        if accepted.is_some() {
            // Integrating a task accepts it too, which is not a review.
            let is_integrated = !applies.is_empty()
                || requirement == Some("applied") && status == "done"
                || self.swarm.all("integration").any(|(_, integration)| lists_task(integration.get("inputs")));
            let is_review = review.is_some() || !is_integrated;
            if is_review && review.is_none() {
                emit(Event { status: Some(status::APPROVED), ..of_kind(REVIEW_COMPLETED, None) });
            }
            if status == "done" || accepted >= task.revision.integer() {
                emit(Event {
                    status: Some(if is_review { "by_review" } else { "by_integration" }),
                    ..of_kind(TASK_ACCEPTED, reviewed_at)
                });
            }
        }
        let applied = applies.iter().find(|apply| apply.get("status").tag() == "applied");
        let applied_at = applied.and_then(|apply| instant(apply.get("finished")));
        if applied.is_some() {
            emit(of_kind(TASK_APPLIED, applied_at));
        }
        if status == "done" {
            let time = match requirement {
                Some("applied") => applied_at.or(reviewed_at),
                Some("reviewed") => reviewed_at,
                _ => None,
            };
            emit(of_kind(SUBTASK_SUCCESS, time.or(delivered_at).or(applied_at).or(reviewed_at)));
        }
    }
}
