//! Derives a coordinator's events from its swarm records, which hold current state and no history.

use std::collections::{BTreeMap, BTreeSet};

use super::artifacts::Artifacts;
use super::store::{SessionRow, Store, SwarmRecord};
use super::swarm::Swarm;
use super::transcript::Reviews;
use super::{instant, mail, tasks};
use crate::error::Result;
use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::{APPLY, DECOMPOSITION_COMPLETE, INTEGRATION, STATE, WORKER_SPAWNED};
use crate::source::record::Record;
use crate::source::sink::Sink;
use crate::source::texts::detail;

/// The order in which kinds are read, so that what caused a state comes before it.
const ORDER: [&str; 7] = ["member", "run", "mail", "execution", "integration", "apply", "task"];
/// Kinds that only serve Polly, or that are read through the records they refer to.
const BOOKKEEPING: [&str; 8] =
    ["format", "context", "snapshot", "parent_turn", "parent", "preview", "followup", "workflow_step"];

pub fn read(
    store: &Store,
    row: &SessionRow,
    reviews: &Reviews,
    admitted_mail: &BTreeSet<String>,
    artifacts: &mut Artifacts,
    sink: &mut Sink,
) -> Result<()> {
    let session = sink.session(&row.id);
    let mut stored = store.swarm_records(row)?;
    stored.sort_by_cached_key(|record| {
        let rank = ORDER.iter().position(|kind| *kind == record.kind).unwrap_or(ORDER.len());
        (rank, instant(Json::embedded(&record.payload).get("posted")))
    });
    let mut swarm = Swarm { root: &row.id, reviews, admitted_mail, store, records: BTreeMap::new() };
    for SwarmRecord { kind, id, payload } in &stored {
        swarm.records.entry(kind).or_default().insert(id, Json::embedded(payload));
    }
    let work = tasks::Work::new(&swarm);

    for child in store.children_of(&row.id).filter(|child| !swarm.get("member", child).is_object()) {
        if store.sessions.contains_key(child) {
            let mut record = Record::reference(store.place("sessions", child));
            read_member(&swarm, child, Json::default(), &mut |event| sink.emit(&mut record, session, event));
        }
    }
    for SwarmRecord { kind, id, payload } in &stored {
        sink.read(store.place("swarm_records", &format!("{kind}/{id}")), payload, |sink, record| {
            let payload = sink.object(record)?;
            let emit = &mut |event: Event| sink.emit(record, session, event);
            match kind.as_str() {
                "member" => read_member(&swarm, id, payload, emit),
                "run" => read_run(&swarm, id, emit),
                "mail" => mail::read(&swarm, id, payload, emit),
                "execution" => work.read_execution(id, payload, emit),
                "task" => work.read_task(id, payload, emit),
                "integration" => read_integration(id, payload, emit),
                "apply" => read_apply(id, payload, emit),
                _ if BOOKKEEPING.contains(&kind.as_str()) => {}
                _ => read_other(kind, id, payload, emit),
            }
            let [outputs, published, owner, author] = payload.pick(["outputs", "artifacts", "owner", "author"]);
            if matches!(kind.as_str(), "task" | "publication") {
                artifacts.check(sink, record, &[&row.id, owner.or(author).tag()], outputs.or(published).items());
            }
            sink.ignore(record, &format!("swarm_records/{kind}"));
            Ok(())
        });
    }
    Ok(())
}

fn read_member(swarm: &Swarm, id: &str, member: Json, emit: &mut dyn FnMut(Event)) {
    let [agent_name, label, name, model, task] = member.pick(["agentName", "label", "name", "model", "task"]);
    let child = swarm.store.sessions.get(id);
    let label = agent_name.filled().or(label.filled()).or(name.filled());
    let [model, task] = [model, task].map(Json::filled);
    let call_id = child.and_then(|child| Json::embedded(&child.settings).get("spawnCallID").filled());
    emit(Event {
        peer_id: Some(id),
        detail: label.as_deref().or(child.and_then(|child| child.name.as_deref())),
        model: model.as_deref(),
        task_id: task.as_deref(),
        call_id: call_id.as_deref(),
        ..Event::of(WORKER_SPAWNED, swarm.created(id))
    });
}

/// Polly records no decomposition. One is inferred at the last spawn before the run's first result.
fn read_run(swarm: &Swarm, id: &str, emit: &mut dyn FnMut(Event)) {
    let tasks: BTreeMap<&str, Json> = swarm.all("task").filter(|(_, task)| task.get("run").tag() == id).collect();
    let notices = swarm
        .all("mail")
        .filter(|(_, mail)| tasks.contains_key(mail.get("task").tag()) && mail.get("to").tag() == swarm.root);
    let deliveries = tasks.values().filter_map(|task| instant(task.get("delivery").get("at")));
    let first_result = notices.filter_map(|(_, mail)| instant(mail.get("posted"))).chain(deliveries).min();
    let spawns = tasks.values().filter_map(|task| swarm.created(task.get("owner").tag()));
    let time = spawns.filter(|spawn| first_result.is_none_or(|result| *spawn <= result)).max();
    if !tasks.is_empty() {
        let subtask_count = Some(tasks.len() as i64);
        emit(Event {
            epic_id: Some(id),
            subtask_count,
            inferred: Some(true),
            ..Event::of(DECOMPOSITION_COMPLETE, time)
        });
    }
}

fn read_integration(id: &str, integration: Json, emit: &mut dyn FnMut(Event)) {
    let [status, conflicts, created, successor] = integration.pick(["status", "conflicts", "created", "successor"]);
    let conflicts =
        conflicts.items().into_iter().filter_map(|conflict| conflict.get("path").or(conflict).text_or_raw());
    let conflicts = crate::source::texts::one_a_line(conflicts);
    emit(Event {
        call_id: Some(id),
        status: Some(status.tag()),
        paths: conflicts.as_deref(),
        detail: successor.filled().as_deref(),
        ..Event::of(INTEGRATION, instant(created))
    });
}

fn read_apply(id: &str, apply: Json, emit: &mut dyn FnMut(Event)) {
    let [status, error, started, finished] = apply.pick(["status", "error", "started", "finished"]);
    let error = error.filled().map(|error| detail(&error));
    let time = instant(finished).or(instant(started));
    emit(Event { call_id: Some(id), status: Some(status.tag()), detail: error.as_deref(), ..Event::of(APPLY, time) });
}

/// Publications, workflows, and kinds that a later Polly adds.
fn read_other(kind: &str, id: &str, record: Json, emit: &mut dyn FnMut(Event)) {
    let [status, text, posted, started, author] = record.pick(["status", "text", "posted", "started", "author"]);
    let [status, text, author] = [status, text, author].map(Json::filled);
    emit(Event {
        event_type: Some(STATE),
        subtype: Some(kind),
        timestamp: instant(posted.or(started)),
        call_id: Some(id),
        sender_id: author.as_deref(),
        status: status.as_deref(),
        text: text.as_deref(),
        ..Event::default()
    });
}
