//! Mail between a family's sessions, and the reviews that only a rejection mail records.

use super::instant;
use super::swarm::Swarm;
use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::{MAIL_DELIVERED, MAIL_SENT, REVIEW_COMPLETED, mail, status};
use crate::source::texts::detail;

json_record!(Mail { from, to, kind, text, posted, delivered, task, revision, workflow, start, reply_to = "replyTo" });

pub fn read(swarm: &Swarm, id: &str, payload: Json, emit: &mut dyn FnMut(Event)) {
    let mail = Mail::from(payload);
    let class = classify(swarm, id, &mail);
    let time = instant(mail.posted);
    let [text, task, reply_to] = [mail.text, mail.task, mail.reply_to].map(Json::filled);
    let preview = text.as_deref().map(detail);
    let has_admitting_row = swarm.admitted_mail.contains(id);
    emit(Event {
        call_id: Some(id),
        sender_id: Some(mail.from.tag()),
        peer_id: Some(mail.to.tag()),
        reply_to: reply_to.as_deref(),
        task_id: task.as_deref(),
        action: Some(class),
        status: Some(if has_admitting_row || mail.delivered.is_true() { status::ADMITTED } else { status::QUEUED }),
        detail: preview.as_deref(),
        text: text.as_deref(),
        ..Event::of(MAIL_SENT, time)
    });
    if mail.delivered.is_true() && !has_admitting_row {
        emit(Event { call_id: Some(id), peer_id: Some(mail.to.tag()), ..Event::of(MAIL_DELIVERED, None) });
    }
    // A rejection mail carries the revision after the one that was reviewed.
    let reviewed = (mail.task.tag().to_owned(), mail.revision.integer().map(|revision| revision.saturating_sub(1)));
    let is_in_transcript = swarm
        .reviews
        .keys()
        .any(|(task, revision)| *task == reviewed.0 && (reviewed.1.is_none() || *revision == reviewed.1));
    if class == mail::REJECTION && !is_in_transcript {
        let status = Some(status::NEEDS_CHANGES);
        emit(Event {
            task_id: task.as_deref(),
            status,
            detail: preview.as_deref(),
            ..Event::of(REVIEW_COMPLETED, time)
        });
    }
}

fn classify<'a>(swarm: &Swarm, id: &str, mail: &Mail<'a>) -> &'a str {
    let (is_from_root, is_to_root) = (mail.from.tag() == swarm.root, mail.to.tag() == swarm.root);
    let has_task = mail.task.filled().is_some();
    match () {
        () if swarm.get("followup", id).is_set() || mail.start.is_set() && mail.start.boolean() != Some(false) => {
            mail::FOLLOW_UP
        }
        () if mail.workflow.filled().is_some() => mail::WORKFLOW_NOTICE,
        () if has_task && is_from_root => mail::REJECTION,
        () if has_task && is_to_root => mail::TASK_NOTICE,
        () if is_from_root && is_to_root => mail::HARNESS_NOTICE,
        () => Some(mail.kind.tag()).filter(|kind| !kind.is_empty()).unwrap_or("info"),
    }
}
