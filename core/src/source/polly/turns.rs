//! Turn audits: how a root turn ended, the retries within it, and the only clock for its replies.

use foldhash::HashMap;

use super::instant;
use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::{PROVIDER_RETRY, TURN, layer};
use crate::source::failures::layer_of;
use crate::source::texts::detail;

json_record!(Audit {
    id,
    input_turn_id,
    started_at,
    run_finished_at,
    status,
    error,
    interruption_origin,
    attempts,
    retries
});
json_record!(Retry { at, waiting, delay_ms, error, wait_error });

/// When each request ended and which model it went to, by the display id of the reply it produced.
pub type Attempts = HashMap<String, (Option<i64>, Option<String>)>;

pub fn collect_attempts(audit: Json, attempts: &mut Attempts) {
    for attempt in audit.get("attempts").items() {
        let [id, started, finished, model] = attempt.pick(["id", "started_at", "finished_at", "model"]);
        attempts.insert(id.tag().to_owned(), (instant(finished).or(instant(started)), model.filled().map(Into::into)));
    }
}

pub fn read(audit: Json, emit: &mut dyn FnMut(Event)) {
    let audit = Audit::from(audit);
    let (start, end) = (instant(audit.started_at), instant(audit.run_finished_at));
    let of_turn = Event {
        call_id: Some(audit.id.tag()),
        task_id: Some(audit.input_turn_id.tag()).filter(|id| !id.is_empty()),
        status: Some(audit.status.tag()),
        ..Event::of(TURN, end.or(start))
    };
    let error = audit.error.filled();
    let reason = itertools::join([audit.interruption_origin.filled(), error.clone()].into_iter().flatten(), ": ");
    let reason = Some(detail(&reason)).filter(|reason| !reason.is_empty());
    emit(Event {
        duration_ms: end.zip(start).map(|(end, start)| (end - start) / 1000),
        detail: reason.as_deref(),
        layer: (audit.status.tag() != "completed").then(|| layer_of_turn(&audit, error.as_deref().unwrap_or_default())),
        ..of_turn
    });

    // Each wait is recorded at both ends, so only its start counts.
    let retries: Vec<Retry> = audit.retries.items().into_iter().map(Retry::from).collect();
    for (index, retry) in retries.iter().enumerate().filter(|(_, retry)| retry.waiting.is_true()) {
        let start = instant(retry.at);
        let cut_short = retries.get(index + 1).filter(|end| end.wait_error.is_set()).and_then(|end| instant(end.at));
        let waited = cut_short.zip(start).map(|(end, start)| (end - start).max(0) / 1000);
        let error = retry.error.filled().map(|error| detail(&error));
        emit(Event {
            timestamp: start,
            subtype: Some(PROVIDER_RETRY.subtype),
            duration_ms: [retry.delay_ms.amount(), waited].into_iter().flatten().min(),
            detail: error.as_deref(),
            layer: Some(layer::PROVIDER),
            ..of_turn
        });
    }
}

/// Only `interactive_stop` is known to be the user's doing; a deadline or a signal is not.
fn layer_of_turn(audit: &Audit, error: &str) -> &'static str {
    let last_request_failed =
        || audit.attempts.items().last().is_some_and(|attempt| attempt.get("error").filled().is_some());
    match (audit.interruption_origin.tag(), audit.status.tag()) {
        ("interactive_stop", _) => layer::USER,
        ("session_lease_lost" | "session_store_closed", _) => layer::STORAGE,
        (_, "retry_exhausted") => layer::RETRY_POLICY,
        ("", "failed") if last_request_failed() => layer::PROVIDER,
        ("", "failed") => layer_of(error),
        _ => layer::UNKNOWN,
    }
}
