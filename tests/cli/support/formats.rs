//! Writes one synthetic run in the format of each run source.

use serde_json::{Value, json};

use super::runs::said;
use super::{EPOCH_SECONDS, Sandbox, jsonl};

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub task: u8,
    /// Every reply starts with this.
    pub answer: String,
    /// It is 0 if it crashed before the first.
    pub replies: u8,
    pub is_solved: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    /// The harness's own id for it, where it has one.
    pub id: String,
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Chat,
    ChatWithIds,
    Harbor,
    Inspect,
    SweAgent,
    MiniSweAgent,
    OpenHands,
    Tau,
    Tau2,
    Otel,
}

pub const FORMATS: [Format; 10] = [
    Format::Chat,
    Format::ChatWithIds,
    Format::Harbor,
    Format::Inspect,
    Format::SweAgent,
    Format::MiniSweAgent,
    Format::OpenHands,
    Format::Tau,
    Format::Tau2,
    Format::Otel,
];

impl Attempt {
    pub fn new(task: u8, answer: &str, is_solved: bool) -> Self {
        Self { task, answer: answer.into(), replies: 1, is_solved }
    }

    pub fn prompt(&self) -> String {
        format!("Solve {}.", self.task)
    }

    fn name(&self) -> String {
        format!("shop__cart-{}", self.task)
    }

    fn has_crashed(&self) -> bool {
        self.replies == 0
    }

    fn reward(&self) -> Option<f64> {
        (!self.has_crashed()).then_some(f64::from(u8::from(self.is_solved)))
    }

    fn texts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let replies = (0..self.replies).map(|step| ("assistant", format!("{}, step {step}", self.answer)));
        [("user", self.prompt())].into_iter().chain(replies)
    }

    fn messages(&self) -> Value {
        self.texts().map(|(role, text)| said(role, &text)).collect()
    }
}

impl Format {
    pub fn write<'s>(self, sandbox: &'s Sandbox, folder: &str, run: &Run) -> &'s Sandbox {
        self.files(run)
            .into_iter()
            .fold(sandbox, |sandbox, (name, text)| sandbox.write(&format!("{folder}/{name}"), text))
    }

    /// The files of a run, by their paths within its folder.
    pub fn files(self, run: &Run) -> Vec<(String, String)> {
        let each = |record: &dyn Fn(&Attempt) -> Value| run.attempts.iter().map(record).collect::<Vec<_>>();
        let file_each = |ending: &str, record: &dyn Fn(&Attempt) -> Value| {
            let files = run.attempts.iter().map(|it| (format!("{}{ending}", it.name()), record(it).to_string()));
            files.chain([report(run)]).collect()
        };
        let one_file = |name: &str, text: String| vec![(name.to_owned(), text)];
        match self {
            Self::Chat => one_file("results.jsonl", jsonl(&each(&chat_row))),
            Self::ChatWithIds => {
                one_file("results.jsonl", jsonl(&each(&|it| super::with(chat_row(it), json!({"id": it.task})))))
            }
            Self::Harbor => run.attempts.iter().flat_map(|attempt| harbor_trial(run, attempt)).collect(),
            Self::Inspect => {
                let eval =
                    json!({"task_id": run.id, "task": "cart", "model": "demo/large", "scorers": [{"name": "match"}]});
                let samples = each(&|attempt| inspect_sample(run, attempt));
                one_file("log.json", json!({"status": "success", "eval": eval, "samples": samples}).to_string())
            }
            Self::SweAgent => file_each(".traj", &|attempt| {
                let status = if attempt.has_crashed() { "exit_error" } else { "submitted" };
                json!({"environment": "main", "trajectory": [], "history": attempt.messages(), "info": {"exit_status": status}})
            }),
            Self::MiniSweAgent => file_each(".traj.json", &|attempt| {
                let status = if attempt.has_crashed() { "RuntimeError" } else { "Submitted" };
                json!({"info": {"mini_version": "1", "exit_status": status}, "messages": attempt.messages()})
            }),
            Self::OpenHands => vec![("output.jsonl".into(), jsonl(&each(&openhands_row))), report(run)],
            Self::Tau => one_file("large-airline.json", json!(each(&tau_trial)).to_string()),
            Self::Tau2 => {
                let info = json!({"num_trials": 1, "agent_info": {"llm": "large"}, "environment_info": {"domain_name": "airline"}});
                let simulations = each(&|attempt| tau2_simulation(run, attempt));
                one_file("results.json", json!({"info": info, "simulations": simulations}).to_string())
            }
            Self::Otel => one_file("traces.jsonl", jsonl(&each(&|attempt| otel_batch(run, attempt)))),
        }
    }
}

/// Unique to one try of one run.
fn uuid(run: &Run, attempt: &Attempt) -> String {
    format!("{}-{}-{}", run.id, attempt.task, attempt.has_crashed())
}

fn report(run: &Run) -> (String, String) {
    let names =
        |solved: bool| run.attempts.iter().filter(|it| it.is_solved == solved).map(Attempt::name).collect::<Vec<_>>();
    ("report.json".into(), json!({"resolved_ids": names(true), "unresolved_ids": names(false)}).to_string())
}

fn chat_row(attempt: &Attempt) -> Value {
    json!({"task": attempt.name(), "score": attempt.reward(), "messages": attempt.messages()})
}

fn harbor_trial(run: &Run, attempt: &Attempt) -> [(String, String); 2] {
    let trial = format!("{}__a", attempt.name());
    let result = json!({
        "trial_name": trial, "task_name": attempt.name(), "config": {"job_id": run.id},
        "verifier_result": attempt.reward().map(|reward| json!({"rewards": {"reward": reward}})),
        "exception_info": attempt.has_crashed().then(|| json!({"exception_type": "RuntimeError"})),
    });
    [("result.json", result), ("agent/trajectory.json", attempt.messages())]
        .map(|(name, record)| (format!("{trial}/{name}"), record.to_string()))
}

fn inspect_sample(run: &Run, attempt: &Attempt) -> Value {
    json!({
        "id": attempt.task, "epoch": 1, "uuid": uuid(run, attempt), "input": attempt.prompt(), "messages": attempt.messages(),
        "scores": attempt.reward().map(|reward| json!({"match": {"value": reward}})),
        "error": attempt.has_crashed().then(|| json!({"message": "RuntimeError"})),
    })
}

fn openhands_row(attempt: &Attempt) -> Value {
    let event = |(id, (role, text)): (usize, (&str, String))| json!({"id": id, "source": role.replace("assistant", "agent"), "action": "message", "args": {"content": text}});
    let history: Value = attempt.texts().enumerate().map(event).collect();
    let error = attempt.has_crashed().then_some("RuntimeError");
    json!({"instance_id": attempt.name(), "test_result": {}, "history": history, "error": error})
}

fn tau_trial(attempt: &Attempt) -> Value {
    let info = json!({"error": attempt.has_crashed().then_some("RuntimeError")});
    json!({"task_id": attempt.task, "reward": attempt.reward().unwrap_or(0.0), "info": info, "traj": attempt.messages(), "trial": 0})
}

fn tau2_simulation(run: &Run, attempt: &Attempt) -> Value {
    json!({
        "id": uuid(run, attempt), "task_id": attempt.task.to_string(), "trial": 0, "messages": attempt.messages(),
        "termination_reason": if attempt.has_crashed() { "infrastructure_error" } else { "user_stop" },
        "reward_info": {"reward": attempt.reward()},
    })
}

/// A span for each reply. Every run numbers its conversations by their tasks.
fn otel_batch(run: &Run, attempt: &Attempt) -> Value {
    let messages: Vec<Value> = attempt
        .texts()
        .map(|(role, text)| json!({"role": role, "parts": [{"type": "text", "content": text}]}))
        .collect();
    let span = |step: usize| {
        let facts = [
            ("operation.name", "chat".into()),
            ("conversation.id", attempt.task.to_string()),
            ("input.messages", json!(messages[..step]).to_string()),
            ("output.messages", json!([messages[step]]).to_string()),
            ("evaluation.score.value", u8::from(attempt.is_solved).to_string()),
        ];
        let attributes =
            facts.map(|(key, text)| json!({"key": format!("gen_ai.{key}"), "value": {"stringValue": text}}));
        let time = ((EPOCH_SECONDS + step as i64) * 1_000_000_000).to_string();
        json!({
            "traceId": uuid(run, attempt), "spanId": step.to_string(), "startTimeUnixNano": time, "endTimeUnixNano": time,
            "attributes": attributes,
        })
    };
    json!({"resourceSpans": [{"scopeSpans": [{"spans": (1..messages.len()).map(span).collect::<Value>()}]}]})
}
