//! Which of a row's columns hold its messages, task, score and id.
//!
//! Each has many usual names. They are looked up once for all the rows that have the same columns.

use arrow::datatypes::Fields;

use super::map::{ColumnMap, MESSAGES};
use crate::model::{Text, column_name};

const SYSTEMS: &[&str] = &["system", "system_prompt", "instructions", "responses_create_params.instructions"];
/// Beside an id, `task` is a category such as "coding", or the question itself.
const TASKS: &[&str] = &[
    "task_id",
    "instance_id",
    "problem_id",
    "question_id",
    "prompt_id",
    "example_id",
    "_ng_task_index",
    "task",
    "task_name",
];
const SCORES: &[&str] = &["score", "reward", "resolved", "success", "correct", "is_correct", "passed"];
const VERDICTS: &[&str] = &["success", "resolved", "correct", "is_correct", "passed"];
const BENCHMARKS: &[&str] = &["benchmark", "dataset", "data_source", "agent_ref.name"];
const IDS: &[&str] = &["id", "uuid", "session_id", "conversation_id", "trajectory_id", "traj_id", "trial_name"];
const PATCHES: &[&str] = &["model_patch", "generated_patch", "git_patch", "submission", "test_result.git_patch"];
/// Beside one of these, `patch` is the benchmark's own solution.
const OF_BENCHMARK_ROWS: [&str; 3] = ["test_patch", "problem_statement", "FAIL_TO_PASS"];
const VERIFIER_OUTPUTS: &[&str] = &["verifier_output", "eval_logs", "test_output", "test_result.test_output"];
/// These are no attributes, whether or not a row's session gets anything from them.
const RESERVED: [&str; 5] = ["agent", "model", "run", "system", "tools"];

/// Where a value may be in a row.
pub struct Slot {
    /// Its name with a dot in front, as in `.response.usage`.
    pub path: String,
    /// The member that has this whole name.
    pub member: Option<usize>,
    /// The member that it may be inside of, and the path from there.
    pub inside: Option<(usize, String)>,
}

impl Slot {
    pub fn name(&self) -> &str {
        &self.path[1..]
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        self.member.into_iter().chain(self.inside.as_ref().map(|(member, _)| *member))
    }
}

/// The slots that one thing could be in, the likeliest first. Those that the row cannot have are left out.
pub type Slots = Vec<Slot>;

pub struct Header {
    pub keys: Vec<String>,
    /// Those keys as the latest batch of a table has them. Its other rows need not be compared with them.
    pub fields: Option<Fields>,
    /// The column that has a usual name for the task, and is only a category.
    pub category: Option<String>,
    /// Each has one or two lists.
    pub messages: Vec<Vec<Slot>>,
    /// The columns that `--map` names for the messages, the task, the score and the id.
    pub mapped: [Option<Slot>; 4],
    pub system: Slots,
    /// The reply to a list of messages that ends without one.
    pub reply: Slots,
    /// A prompt that is one text, in a row with no list of messages.
    pub prompt: Slots,
    /// Alpaca's `instruction`, `input` and `history`. Dolly's name for the input is `context`.
    pub alpaca: [Slots; 3],
    /// A whole conversation that is preferred to another.
    pub chosen: Slots,
    /// The images, sounds or documents that its messages refer to.
    pub media: Slots,
    pub id: Slots,
    pub task: Slots,
    pub score: Slots,
    /// The names for the score in Nebius' and KTO's rows, and in Harbor's. Elsewhere they hold the answer.
    pub target: Slots,
    pub result: Slots,
    pub rewards: Slots,
    pub verdict: Slots,
    pub total: Slots,
    pub benchmark: Slots,
    pub agent: Slots,
    pub model: Slots,
    pub run: Slots,
    pub usage: Slots,
    pub cost: Slots,
    pub metadata: Slots,
    pub tools: Slots,
    pub patch: Slots,
    pub verifier_output: Slots,
    /// Harbor's episode, and the three columns that tell its trial.
    pub episode: Slots,
    pub trial_name: Slots,
    pub run_id: Slots,
    pub trial_task: Slots,
    /// The members that can be attributes, with their names as such.
    pub attributes: Vec<(usize, Text)>,
}

impl Header {
    pub fn new(keys: Vec<String>, map: &ColumnMap) -> Self {
        let slot = |name: &str| slot_among(&keys, name);
        let slots = |names: &[&str]| -> Slots {
            names.iter().map(|name| slot(name)).filter(|slot| slot.members().next().is_some()).collect()
        };
        let mapped_list = map.messages.as_deref().map(|name| vec![slot(name)]);
        let usual_lists = MESSAGES.iter().map(|paths| paths.iter().map(|path| slot(&path[1..])).collect());
        let is_there = |lists: &Vec<Slot>| lists.iter().any(|list| list.members().next().is_some());
        let is_reserved = |key: &str| RESERVED.contains(&key) || map.message_columns().any(|name| name == key);
        let attributes = keys.iter().enumerate().filter(|(_, key)| !is_reserved(key));
        let attributes = attributes.map(|(member, key)| (member, Text::from(column_name(key))));
        let has = |name: &str| keys.iter().any(|key| key == name);
        let is_pair = has("instruction") || has("prompt");
        let has_gold_patch = keys.iter().any(|key| OF_BENCHMARK_ROWS.contains(&key.as_str()));
        Self {
            messages: mapped_list.into_iter().chain(usual_lists).filter(is_there).collect(),
            mapped: map.named().map(|name| name.as_deref().map(slot)),
            system: slots(SYSTEMS),
            reply: slots(&["completion", "chosen", "response", "output"][..if is_pair { 4 } else { 3 }]),
            prompt: slots(if has("chosen") { &["prompt", "question", "input"] } else { &["prompt"] }),
            alpaca: [&["instruction"][..], &["input", "context"], &["history"]]
                .map(|names| slots(if has("instruction") { names } else { &[] })),
            chosen: slots(&["chosen"][..usize::from(has("rejected"))]),
            media: slots(&["images", "image", "audios", "videos", "documents"]),
            id: slots(IDS),
            task: slots(TASKS),
            score: slots(SCORES),
            target: slots(&["target", "label"][..if has("completion") { 2 } else { 1 }]),
            result: slots(&["result"]),
            rewards: slots(&["reward", "rewards", "score", "scores"]),
            verdict: slots(VERDICTS),
            total: slots(&["total"]),
            benchmark: slots(BENCHMARKS),
            agent: slots(&["agent"]),
            model: slots(&["model", "model_name", "response.model"]),
            run: slots(&["run"]),
            usage: slots(&["usage", "response.usage"]),
            cost: slots(&["cost_usd", "cost"]),
            metadata: slots(&["metadata", "meta"]),
            tools: slots(&["tools", "responses_create_params.tools"]),
            patch: slots(&[PATCHES, if has_gold_patch { &[] } else { &["patch"] }].concat()),
            verifier_output: slots(VERIFIER_OUTPUTS),
            episode: slots(&["episode"]),
            trial_name: slots(&["trial_name"]),
            run_id: slots(&["run_id"]),
            trial_task: slots(&["task"]),
            attributes: attributes.filter(|(_, name)| !name.is_empty()).collect(),
            category: None,
            fields: None,
            keys,
        }
    }

    /// With other names for the task.
    pub fn with_tasks(self, names: &[&str]) -> Self {
        Self { task: names.iter().map(|name| slot_among(&self.keys, name)).collect(), ..self }
    }

    /// Takes a column out of those that may name the task.
    pub fn without_task(mut self, column: Option<&str>) -> Self {
        self.task.retain(|slot| Some(slot.name()) != column);
        self.category = column.map(Into::into);
        self
    }

    pub fn may_have_messages(&self) -> bool {
        let has_text = !self.prompt.is_empty() || !self.alpaca[0].is_empty();
        !self.messages.is_empty() || !self.chosen.is_empty() || has_text && !self.reply.is_empty()
    }

    pub fn is_metadata(&self, member: usize) -> bool {
        self.metadata.iter().any(|slot| slot.member == Some(member))
    }

    pub fn holds_media(&self, member: usize) -> bool {
        self.media.iter().any(|slot| slot.member == Some(member))
    }

    pub fn holds_tools(&self, member: usize) -> bool {
        self.tools.iter().any(|slot| slot.members().any(|other| other == member))
    }

    /// What a row's member is read for, apart from being an attribute.
    pub fn use_of(&self, member: usize) -> Option<Use> {
        #[rustfmt::skip]
        let others = [
            &self.system, &self.id, &self.task, &self.score, &self.target, &self.result, &self.rewards, &self.verdict,
            &self.total, &self.benchmark, &self.agent, &self.model, &self.run, &self.usage, &self.cost, &self.episode,
            &self.trial_name, &self.run_id, &self.trial_task, &self.patch, &self.verifier_output, &self.reply,
            &self.prompt, &self.alpaca[0], &self.alpaca[1], &self.alpaca[2],
        ];
        let lists = || self.messages.iter().flatten();
        let mut others = others.into_iter().flatten().chain(self.mapped[1..].iter().flatten());
        let holds_a_list = lists().any(|list| list.inside.as_ref().is_some_and(|(outer, _)| *outer == member));
        if holds_a_list || others.any(|slot| slot.members().any(|other| other == member)) {
            Some(Use::Whole)
        } else {
            lists().any(|list| list.member == Some(member)).then_some(Use::Messages)
        }
    }
}

pub enum Use {
    Whole,
    Messages,
}

fn slot_among(keys: &[String], name: &str) -> Slot {
    let member = |name: &str| keys.iter().position(|key| key == name);
    let inside = name.split_once('.').and_then(|(outer, inner)| Some((member(outer)?, inner.into())));
    Slot { path: format!(".{name}"), member: member(name), inside }
}
