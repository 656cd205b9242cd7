//! One sample at one epoch.

use super::log::Log;
use super::transcript::Transcript;
use super::usage::{spend_failed_tries, usage_by_model};
use crate::json::{Json, json_record};
use crate::model::vocabulary::{GRADE, ending, problem};
use crate::model::{Address, Briefing, Details, Event, identity, identity_after};
use crate::source::Sink;
use crate::source::briefings::{targets_in, tools_in};
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::addresses::{local_task, session_id};
use crate::source::runs::attempt::labels::{describe, describe_all};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{content_of, owned, time_of};

json_record!(Sample {
    id,
    epoch,
    uuid,
    input,
    target,
    messages,
    message_refs,
    events,
    events_data,
    attachments,
    output,
    scores,
    metadata,
    model_usage,
    error_retries,
    error,
    limit,
    started_at,
    completed_at,
});

pub fn read(sink: &mut Sink, record: &mut Record, log: &Log, json: Json) -> Result<(), Malformed> {
    let sample = Sample::from(json);
    let id: String = owned(sample.id).ok_or_else(|| Malformed::shape("it is not a sample: it has no `id`"))?;
    let (task, epoch) = (format!("{}/{id}", log.task), sample.epoch.integer().unwrap_or(1));
    let name = format!("{task}/{epoch}");
    let session_id = owned(sample.uuid).unwrap_or_else(|| session_id(&name, identity(&[&log.eval_ids])));
    let local_task = local_task(&task, &id, None, question_digest(sample.input));
    let address = Some(Address { key: Some(name.as_str().into()), local_task, ..log.run.clone() });
    let mut details = Details { task: Some(task.into()), address, ..log.details.clone() };
    details.given.attempt = Some(epoch);
    let fault = log.headline.set_scores(&mut details, sample.scores).err();
    describe(&mut details, "target", sample.target);
    describe_all(&mut details, sample.metadata, &[]);
    let attempt = Attempt::begin(sink, record, &session_id, details, time_of(sample.started_at));
    log.samples.borrow_mut().push(attempt.session);
    let fragment = sink.fragment(attempt.session);
    (fragment.name, fragment.snapshot_rank) = (Some(name.into()), Some(log.created));
    if let Some(fault) = fault {
        sink.note(record, problem::BAD_SCORE, fault);
    }

    let mut transcript = Transcript::new(attempt, sample.attachments, sample.events_data.get("messages"));
    transcript.read_events(sink, record, sample.events);
    let mut attempt = transcript.finish(sink, record, sample.messages, sample.message_refs);
    attempt.spend_up_to_each(sink, record, &usage_by_model(sample.model_usage));
    spend_failed_tries(sink, record, &mut attempt, sample.error_retries);
    let answer = sample.output.get("completion");
    sample.scores.for_each_member(|scorer, score| {
        record.inside(format_args!(".scores.{scorer}"), |record| {
            attempt.submit_patch(sink, record, score.at("metadata.model_patch").text().as_deref());
            // Many scorers only repeat the answer.
            if let Some(reason) = score.get("explanation").filled().filter(|_| score.get("explanation") != answer) {
                attempt.emit(sink, record, Event { detail: Some(scorer), ..Event::of_text(GRADE, None, &reason) });
            }
        });
    });
    attempt.end(sink, record, sample.ending(), time_of(sample.completed_at));
    Ok(())
}

/// A digest of a sample's `input`, which is its question before any solver has put it in a template.
pub fn question_digest(input: Json) -> Option<i64> {
    let contents = if input.is_array() {
        input.items().into_iter().map(|message| message.get("content")).collect()
    } else {
        vec![input]
    };
    input
        .is_set()
        .then(|| contents.into_iter().fold(0, |digest, content| identity_after(digest, &[&content_of(content).text])))
}

impl Sample<'_> {
    fn ending(&self) -> Ending {
        if self.error.is_set() {
            let message = self.error.get("message").or(self.error).text().unwrap_or_default();
            let is_cancelled = message.starts_with("CancelledError") || message.starts_with("KeyboardInterrupt");
            return Ending::new(if is_cancelled { ending::INTERRUPTED } else { ending::ERROR }, &message);
        }
        match self.limit.get("type").tag() {
            "" => Ending::COMPLETED,
            "operator" => Ending::new(ending::INTERRUPTED, "the operator stopped it"),
            kind => Ending::new(ending::LIMIT, &format!("the {kind} limit was reached")),
        }
    }
}

/// The tools are those of the first request, since later ones may be a subagent's or a grader's.
pub fn briefing(json: Json) -> Briefing {
    let sample = Sample::from(json);
    let request = sample.events.items().into_iter().find(|event| event.get("event").tag() == "model");
    let mut tools = tools_in(request.unwrap_or_default().get("tools"));
    for tool in &mut tools {
        let attached =
            tool.description.strip_prefix("attachment://").and_then(|key| owned(sample.attachments.get(key)));
        tool.description = attached.unwrap_or(std::mem::take(&mut tool.description));
    }
    let commit = owned(sample.metadata.get("base_commit"));
    Briefing { tools, commit, targets: targets_in(sample.target), ..Briefing::default() }
}
