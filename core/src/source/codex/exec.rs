//! What `codex exec --json` prints. It has no times, prompt, model or working directory.

use foldhash::{HashMap, HashSet};

use super::delegation::Delegation;
use super::steps::Step;
use super::tools::ToolResult;
use super::usage::tokens_of;
use crate::json::{Json, json_record};
use crate::model::vocabulary::*;
use crate::model::{Event, Tokens, identity};
use crate::source::calls::{Call, CallBook};
use crate::source::failures::lost_turn;
use crate::source::record::{Held, Record};
use crate::source::running_totals::rise;
use crate::source::sink::{SessionRef, Sink};
use crate::source::texts::{command_of, detail, joined_text};
use crate::source::workers::Worker;
use crate::source::{Input, stem};
use crate::wording::preview;

json_record!(Line { kind = "type", thread_id, item, usage, error, message });
json_record!(Item {
    kind = "type", id, text, server, tool, arguments, result, error, prompt, receiver_thread_ids, agents_states,
});

pub fn is_its_type(kind: &str) -> bool {
    kind == "error" || ["thread.", "turn.", "item."].iter().any(|family| kind.starts_with(family))
}

/// Other programs log an `error` or a `turn.started` too.
pub fn is_unmistakable(line: Json) -> bool {
    let line = Line::from(line);
    match line.kind.tag() {
        "thread.started" => line.thread_id.is_string(),
        "item.started" | "item.completed" => line.item.get("id").tag().starts_with("item_"),
        "turn.completed" => line.usage.get("cached_input_tokens").is_set(),
        _ => false,
    }
}

/// The runs in a file. A resumed run goes on with its thread, and one that is there twice counts once.
pub struct Printouts {
    /// The thread of a run whose first line is lost.
    fallback_id: String,
    threads: Vec<Thread>,
    by_id: HashMap<String, usize>,
    /// The lines of the run being read.
    run: Vec<Held>,
    earlier_runs: HashSet<i64>,
}

impl Printouts {
    pub fn new(input: &Input) -> Self {
        let fallback_id = stem(input.named_path());
        Self {
            fallback_id,
            threads: Vec::new(),
            by_id: HashMap::default(),
            run: Vec::new(),
            earlier_runs: HashSet::default(),
        }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json) {
        let line = Line::from(json);
        if line.kind.tag() == "thread.started" {
            self.end_run(sink);
            sink.session(line.thread_id.filled().as_deref().unwrap_or(&self.fallback_id));
        }
        self.run.push(record.hold());
    }

    fn end_run(&mut self, sink: &mut Sink) {
        let run = std::mem::take(&mut self.run);
        let Some(first) = run.first() else { return };
        let id = Json::trusted(&first.text).get("thread_id").filled().map_or(self.fallback_id.clone(), Into::into);
        let index = *self.by_id.entry(id.clone()).or_insert(self.threads.len());
        if index == self.threads.len() {
            self.threads.push(Thread::open(sink, &id));
        }
        let lines: Vec<&str> = run.iter().map(|line| line.text.as_str()).collect();
        let is_new = self.earlier_runs.insert(identity(&lines));
        for line in &run {
            sink.read_held(line, |sink, record, json| match is_new {
                true => self.threads[index].read(sink, record, &Line::from(json)),
                false => sink.duplicate(record),
            });
        }
    }

    pub fn finish(mut self, sink: &mut Sink) {
        self.end_run(sink);
        self.threads.into_iter().for_each(|thread| thread.delegation.finish(sink));
    }
}

struct Thread {
    session: SessionRef,
    calls: CallBook,
    /// The items of this run that have started and not completed.
    started: HashSet<String>,
    delegation: Delegation,
    /// Each turn reports the thread's total so far.
    total: Tokens,
    reply: i64,
    is_prompted: bool,
}

impl Thread {
    fn open(sink: &mut Sink, id: &str) -> Self {
        let session = sink.session(id);
        sink.fragment(session).is_printout = true;
        Self {
            session,
            calls: CallBook::default(),
            started: HashSet::default(),
            delegation: Delegation::new(session),
            total: Tokens::default(),
            reply: 0,
            is_prompted: true,
        }
    }

    fn read(&mut self, sink: &mut Sink, record: &mut Record, line: &Line) {
        match line.kind.tag() {
            "thread.started" => {
                self.started.clear();
                self.is_prompted = true;
                sink.emit(record, self.session, Event::of(SESSION_CREATED, None));
            }
            "item.started" => self.read_item(sink, record, line.item, false),
            "item.completed" => self.read_item(sink, record, line.item, true),
            "turn.completed" => {
                self.is_prompted = true;
                let tokens = rise(tokens_of(line.usage), &mut self.total);
                let total = Event { status: Some(status::TOTAL), ..Event::of(USAGE, None) };
                sink.emit(record, self.session, total.with_tokens(tokens));
            }
            "turn.failed" => {
                let reason = detail(&line.error.get("message").text().unwrap_or_default());
                sink.emit(record, self.session, lost_turn(None, &reason));
            }
            // If it ends the turn, `turn.failed` says so.
            "error" => {
                let reason = detail(&line.message.text().unwrap_or_default());
                sink.emit(record, self.session, Event { detail: Some(&reason), ..Event::of(MARKER, None) });
            }
            kind @ ("turn.started" | "item.updated") => sink.ignore(record, kind),
            kind => sink.unknown(record, Some(self.session), kind),
        }
    }

    fn read_item(&mut self, sink: &mut Sink, record: &mut Record, json: Json, is_completed: bool) {
        let item = Item::from(json);
        match item.kind.tag() {
            kind @ ("agent_message" | "reasoning") if is_completed => {
                let kind = if kind == "reasoning" { REASONING } else { ASSISTANT_MESSAGE };
                let (reply, text) = (Some(self.next_reply()), item.text.text());
                sink.emit(record, self.session, Event { reply, text: text.as_deref(), ..Event::of(kind, None) });
            }
            "command_execution" | "file_change" | "mcp_tool_call" | "collab_tool_call" => {
                if self.started.insert(item.id.tag().to_owned()) {
                    self.read_call(sink, record, json, &item);
                }
                if is_completed {
                    self.started.remove(item.id.tag());
                    self.read_result(sink, record, json, &item);
                }
                sink.ignore(record, "item.started");
            }
            kind @ ("agent_message" | "reasoning" | "web_search" | "todo_list" | "error") => {
                sink.ignore(record, &format!("item/{kind}"))
            }
            kind => sink.unknown(record, Some(self.session), &format!("item/{kind}")),
        }
    }

    fn read_call(&mut self, sink: &mut Sink, record: &mut Record, json: Json, item: &Item) {
        let step = Step::from(json);
        let named = |tool: String| Call { id: item.id.tag().into(), tool: tool.into(), ..Call::default() };
        let (call, arguments) = match item.kind.tag() {
            "mcp_tool_call" => {
                (named(format!("mcp__{}__{}", item.server.tag(), item.tool.tag())), item.arguments.to_value())
            }
            "collab_tool_call" => {
                let action = (item.tool.tag() == "spawn_agent").then_some(action::SPAWN);
                (Call { action, ..named(item.tool.tag().into()) }, serde_json::json!({"message": item.prompt.text()}))
            }
            "file_change" => (step.call(), serde_json::json!({"changes": step.changes.to_value()})),
            _ => {
                let mut call = step.call();
                call.command = call.command.map(without_shell);
                let arguments = serde_json::json!({"cmd": call.command});
                (call, arguments)
            }
        };
        let call = Call { reply: Some(self.next_reply()), ..call };
        let call = self.calls.open(call, None);
        sink.emit(record, self.session, Event { text: Some(&arguments.to_string()), ..call.event() });
    }

    fn read_result(&mut self, sink: &mut Sink, record: &mut Record, json: Json, item: &Item) {
        self.is_prompted = true;
        let mut result = Step::from(json).outcome(self.calls.answer(item.id.tag(), None));
        if result.text.is_empty() {
            let reported = item.error.get("message").or(item.agents_states).text_or_raw();
            result.text = reported.unwrap_or_else(|| joined_text(item.result.get("content")));
            result.reason = result.is_error.then(|| detail(&result.text));
        }
        sink.emit(record, self.session, result.event(None));
        if item.kind.tag() == "collab_tool_call" && !result.is_error {
            self.follow_workers(sink, record, item, &result);
        }
    }

    fn follow_workers(&mut self, sink: &mut Sink, record: &mut Record, item: &Item, result: &ToolResult) {
        for thread in item.receiver_thread_ids.items() {
            match item.tool.tag() {
                "spawn_agent" => {
                    let task = item.prompt.text().map(|prompt| preview(prompt.lines().next().unwrap_or_default(), 80));
                    let mut worker = Worker::new(&result.call.id, None, task.as_deref());
                    worker.session_id = Some(thread.tag().to_owned());
                    self.delegation.saw_spawn(sink, record, worker);
                }
                "send_input" => self.delegation.saw_more_work(thread.tag()),
                _ => {
                    let [state, report] = item.agents_states.get(thread.tag()).pick(["status", "message"]);
                    self.delegation.saw_ending(sink, record, None, thread.tag(), state.tag(), report.text().as_deref());
                }
            }
        }
    }

    fn next_reply(&mut self) -> i64 {
        self.reply += i64::from(std::mem::take(&mut self.is_prompted));
        self.reply
    }
}

/// The command inside `/bin/bash -lc '…'`.
fn without_shell(line: String) -> String {
    let words = shlex::split(&line).unwrap_or_default();
    let command = command_of(&words);
    if words.last() == Some(&command) { command } else { line }
}
