//! The events of both generations: 0.x has actions and observations, and the SDK has kinds.

use foldhash::HashMap;

use crate::json::{Json, json_record};
use crate::model::Event;
use crate::model::vocabulary::COMPACTED;
use crate::source::Sink;
use crate::source::failures::{DENIED, INVALID_CALL, TIMED_OUT, TOOL_FAILED};
use crate::source::record::Record;
use crate::source::runs::attempt::Attempt;
use crate::source::runs::dialects::{
    self, Answer, Message, Request, Role, Usage, content_of, owned, request_of, time_of,
};

json_record!(Fields {
    id,
    timestamp,
    source,
    action,
    args,
    observation,
    content,
    cause,
    extras,
    tool_call_metadata,
    llm_metrics,
    kind,
    system_prompt,
    tools,
    llm_message,
    thought,
    reasoning_content,
    tool_name,
    tool_call_id,
    tool_call,
    llm_response_id,
    error,
    rejection_reason,
    title,
    status,
    tool_kind,
    raw_input,
    raw_output,
    is_error,
});

/// The actions of 0.x that are no calls.
const BOOKKEEPING: [&str; 5] = ["null", "recall", "change_agent_state", "initialize", "condensation_request"];

pub struct Events {
    pub attempt: Attempt,
    /// Each event's metrics are the totals so far.
    pub latest_totals: Usage,
    pub has_finished: bool,
    /// Whether it ends with a call of `finish`. Absent if it ends with an answer, which some versions accept instead.
    pub submitted: Option<bool>,
    pub first_prompt: Option<String>,
    /// The times of its first and its latest event.
    pub during: [Option<i64>; 2],
    /// Its calls of the tools that start a subagent.
    pub delegations: Vec<Request<'static>>,
    /// Only calls say what their requests spent, so without a total to make up the rest, that would be too little.
    counts_requests: bool,
    /// By the id of an action, that of its call.
    call_ids: HashMap<String, String>,
    latest_response: Option<String>,
}

pub fn totals_of(metrics: Json) -> Usage {
    let usage = Usage::of(metrics.get("accumulated_token_usage")).costing(metrics.get("accumulated_cost"));
    // The figures of an agent that OpenHands only drives leave the cache out.
    if usage.lacks_cache_in_input() { usage.with_cache_added() } else { usage }
}

impl Events {
    pub fn new(attempt: Attempt, counts_requests: bool) -> Self {
        Self {
            attempt,
            latest_totals: Usage::default(),
            has_finished: false,
            submitted: None,
            first_prompt: None,
            during: [None; 2],
            delegations: Vec::new(),
            counts_requests,
            call_ids: HashMap::default(),
            latest_response: None,
        }
    }

    /// In 2024 the events came in pairs of an action and its observation.
    pub fn read_all(&mut self, sink: &mut Sink, record: &mut Record, path: &str, events: Json) {
        for (index, item) in events.items().into_iter().enumerate() {
            if item.is_array() {
                for (half, event) in item.items().into_iter().enumerate() {
                    record.inside(format_args!("{path}[{index}][{half}]"), |record| self.read(sink, record, event));
                }
            } else {
                record.inside(format_args!("{path}[{index}]"), |record| self.read(sink, record, item));
            }
        }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, event: Json) {
        let event = Fields::from(event);
        let time = time_of(event.timestamp);
        self.during = [self.during[0].or(time), time.or(self.during[1])];
        if event.llm_metrics.is_set() {
            self.latest_totals = totals_of(event.llm_metrics);
        }
        if event.kind.tag() == "Condensation" || event.action.tag() == "condensation" {
            return self.attempt.emit(sink, record, Event::of(COMPACTED, time));
        }
        if let Some(version) = owned(event.args.get("openhands_version")) {
            self.attempt.details(sink).given.agent_version = Some(version);
        }
        if event.kind.tag() == "ACPToolCallEvent" {
            return self.read_driven_call(sink, record, &event, time);
        }
        let message = match event.kind.is_set() {
            true => self.of_kind(&event),
            false if event.action.is_string() => self.of_action(&event),
            false => self.of_observation(&event),
        };
        if let Some(message) = message {
            self.has_finished = message.calls.iter().any(|call| call.tool == "finish")
                || self.has_finished && message.role == Role::Tool;
            let is_answer = message.role == Role::Assistant && message.calls.is_empty();
            self.submitted = (!is_answer).then_some(self.has_finished);
            if message.role == Role::System && !message.is_rejection {
                self.attempt.declare_tools(sink, event.tools.or(event.args.get("tools")));
            }
            if message.role == Role::User {
                self.first_prompt.get_or_insert_with(|| message.text.to_string());
            }
            self.delegations.extend(
                message
                    .calls
                    .iter()
                    .filter(|call| matches!(&*call.tool, "task" | "delegate"))
                    .map(|call| call.clone().into_owned()),
            );
            self.attempt.say(sink, record, &Message { time, ..message });
        }
    }

    /// A call of an agent that OpenHands drives, such as Claude Code. It is written when it starts and when it ends.
    fn read_driven_call(&mut self, sink: &mut Sink, record: &mut Record, event: &Fields, time: Option<i64>) {
        let has_ended = matches!(event.status.tag(), "completed" | "failed");
        let id = owned::<String>(event.tool_call_id).unwrap_or_default();
        // Its arguments may still be on their way at the start.
        let has_arguments = event.raw_input.raw().is_some_and(|input| !matches!(input, "null" | "{}"));
        if (has_ended || has_arguments) && self.call_ids.insert(id.clone(), id.clone()).is_none() {
            let tool = match event.tool_kind.tag() {
                "execute" => "terminal".into(),
                "" | "other" => event.title.text().unwrap_or_default(),
                kind => kind.into(),
            };
            let request = Request {
                id: Some(id.as_str().into()),
                tool,
                arguments: owned(event.raw_input).unwrap_or_default(),
                needs_no_result: false,
            };
            self.attempt.say(sink, record, &Message { time, ..Message::of_call(request) });
        }
        if has_ended && !self.attempt.is_answered(&id) {
            let is_error = Some(event.is_error.is_true() || event.status.tag() == "failed");
            let answer = Answer {
                call_id: Some(id.into()),
                is_error,
                ..Answer::of(content_of(event.raw_output.or(event.content)))
            };
            self.attempt.answer(sink, record, &answer, time);
        }
        self.submitted = Some(false);
    }

    /// True for a further call of the response that made the last one.
    fn is_same_response(&mut self, id: Json) -> bool {
        let id = owned(id);
        std::mem::replace(&mut self.latest_response, id.clone()) == id && id.is_some()
    }

    fn of_action<'e>(&mut self, event: &Fields<'e>) -> Option<Message<'e>> {
        let is_agent = event.source.tag() == "agent";
        let said = || owned::<String>(event.args.get("content")).unwrap_or_default();
        match event.action.tag() {
            "system" => return Some(Message::new(Role::System, said())),
            "message" => return Some(Message::new(if is_agent { Role::Assistant } else { Role::User }, said())),
            action if !is_agent || BOOKKEEPING.contains(&action) => return None,
            _ => {}
        }
        let [tool, call_id, response] =
            event.tool_call_metadata.pick(["function_name", "tool_call_id", "model_response"]);
        let [response_id, choices, usage] = response.pick(["id", "choices", "usage"]);
        let written = choices.items().first().map(|choice| choice.at("message.tool_calls").items()).unwrap_or_default();
        let as_written = written.into_iter().find(|call| call.get("id") == call_id).and_then(request_of);
        let request = as_written.unwrap_or_else(|| Request {
            id: owned(call_id.or(event.id)),
            tool: owned(tool.or(event.action)).unwrap_or_default(),
            arguments: owned(event.args).unwrap_or_default(),
            needs_no_result: false,
        });
        self.call_ids.extend(owned(event.id).zip(request.id.as_deref().map(String::from)));
        let is_part = self.is_same_response(response_id);
        Some(Message {
            text: owned(event.args.get("thought")).unwrap_or_default(),
            usage: if self.counts_requests && !is_part { Usage::of(usage).into() } else { Default::default() },
            is_part,
            ..Message::of_call(request)
        })
    }

    fn of_observation<'e>(&mut self, event: &Fields<'e>) -> Option<Message<'e>> {
        let (kind, text) = (event.observation.tag(), owned::<String>(event.content).unwrap_or_default());
        let call_id = owned::<String>(event.cause).and_then(|cause| self.call_ids.get(&cause)).cloned();
        let is_for_a_call = call_id.is_some() || !event.cause.is_set() && self.attempt.is_waiting_for(None);
        if matches!(kind, "" | "null" | "recall" | "agent_state_changed") || !is_for_a_call {
            // An error that answers no call is about a reply that could not be parsed, or about a limit.
            let is_about_a_reply = !text.contains("reached maximum") && !text.contains("stuck in a loop");
            return (kind == "error")
                .then(|| Message { is_rejection: is_about_a_reply, ..Message::new(Role::System, text) });
        }
        let exit_code = event.extras.at("metadata.exit_code").or(event.extras.get("exit_code")).integer();
        let failure = match kind {
            "error" => Some(TOOL_FAILED),
            "user_rejected" => Some(DENIED),
            _ => None,
        };
        let is_error = failure.is_some() || exit_code.is_some_and(|code| code != 0);
        // OpenHands does not flag its editor's refusals.
        let failure = failure.or((kind != "run" && text.starts_with("ERROR:")).then_some(TOOL_FAILED));
        // The code is -1 while the command is still running.
        let failure = failure.or((exit_code == Some(-1)).then_some(TIMED_OUT));
        Some(Message::of_result(Answer {
            has_media: false,
            call_id: call_id.map(Into::into),
            text: text.into(),
            is_error: Some(is_error),
            exit_code,
            failure,
        }))
    }

    fn of_kind<'e>(&mut self, event: &Fields<'e>) -> Option<Message<'e>> {
        let answer = |text, failure| Answer {
            has_media: false,
            call_id: owned(event.tool_call_id),
            text,
            is_error: Some(true),
            exit_code: None,
            failure,
        };
        Some(match event.kind.tag() {
            "SystemPromptEvent" => Message::new(Role::System, event.system_prompt.get("text").text()?),
            "MessageEvent" => dialects::message(event.llm_message)?,
            "ActionEvent" => {
                let of_action = || Request { arguments: owned(event.action).unwrap_or_default(), ..Request::default() };
                let request = request_of(event.tool_call).unwrap_or_else(of_action);
                Message {
                    text: content_of(event.thought).text,
                    reasoning: owned(event.reasoning_content).unwrap_or_default(),
                    is_part: self.is_same_response(event.llm_response_id),
                    ..Message::of_call(Request {
                        id: owned(event.tool_call_id),
                        tool: owned(event.tool_name)?,
                        ..request
                    })
                }
            }
            "ObservationEvent" => {
                let [content, output, is_error, code, timeout] =
                    event.observation.pick(["content", "output", "is_error", "exit_code", "timeout"]);
                let exit_code = code.integer();
                let failure =
                    if timeout.is_true() { Some(TIMED_OUT) } else { is_error.is_true().then_some(TOOL_FAILED) };
                let is_error = Some(failure.is_some() || exit_code.is_some_and(|code| code != 0));
                let Message { text, has_media, .. } = content_of(content.or(output));
                Message::of_result(Answer { is_error, exit_code, has_media, ..answer(text, failure) })
            }
            "AgentErrorEvent" => Message::of_result(answer(owned(event.error).unwrap_or_default(), Some(INVALID_CALL))),
            "UserRejectObservation" => {
                Message::of_result(answer(owned(event.rejection_reason).unwrap_or_default(), Some(DENIED)))
            }
            _ => return None,
        })
    }
}
