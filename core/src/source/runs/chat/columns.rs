//! Which of a row's columns hold its messages, task, score and id.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::json::Json;
use crate::model::identity;
use crate::source::runs::attempt::labels::score_of;
use crate::source::runs::dialects::{self, Conversation, Message, Role, content_of, owned};

/// The usual names, the likeliest first. Where there are two, the second goes on from the first.
const MESSAGES: &[&[&str]] = &[
    &["messages"],
    &["conversations"],
    &["conversation"],
    &["trajectory"],
    &["traj"],
    &["responses_create_params.input", "response.output"],
    &["input", "output"],
    &["prompt", "completion"],
    &["chat"],
    &["dialog"],
    &["turns"],
    &["items"],
    &["history"],
];
/// Beside an id, `task` is a category such as "coding", or the question itself.
const TASKS: &[&str] = &["task_id", "instance_id", "problem_id", "question_id", "prompt_id", "task", "task_name"];
const SCORES: &[&str] = &["score", "reward", "resolved", "success", "correct", "is_correct", "passed"];
const VERDICTS: &[&str] = &["success", "resolved", "correct", "is_correct", "passed"];
const BENCHMARKS: &[&str] = &["benchmark", "dataset", "data_source"];
const IDS: &[&str] = &["id", "uuid", "session_id", "conversation_id", "trajectory_id", "traj_id", "trial_name"];

/// The columns of `chat` rows that do not have their usual names. It parses from `messages=COL,task=COL,score=COL,id=COL`.
///
/// A column inside an object is written `outer.inner`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ColumnMap {
    /// The list of messages.
    pub messages: Option<String>,
    /// The problem that a row is an attempt at.
    pub task: Option<String>,
    /// A number or a boolean. It also chooses among Harbor's rewards and Inspect's scorers.
    pub score: Option<String>,
    /// The session's id.
    pub id: Option<String>,
}

impl FromStr for ColumnMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut map = Self::default();
        for pair in text.split(',') {
            let (key, column) =
                pair.split_once('=').filter(|(_, column)| !column.trim().is_empty()).ok_or_else(|| {
                    Error::usage(format!("`{pair}` names no column; write such as messages=dialogue,score=grade"))
                })?;
            let slot = match key.trim() {
                "messages" => &mut map.messages,
                "task" => &mut map.task,
                "score" => &mut map.score,
                "id" => &mut map.id,
                other => return Err(Error::usage(format!("`{other}` is none of messages, task, score and id"))),
            };
            *slot = Some(column.trim().into());
        }
        Ok(map)
    }
}

impl ColumnMap {
    pub(crate) fn named(&self) -> [&Option<String>; 4] {
        [&self.messages, &self.task, &self.score, &self.id]
    }

    /// Zero for the empty map.
    #[doc(hidden)]
    pub fn identity(&self) -> i64 {
        if *self == Self::default() {
            0
        } else {
            identity(&self.named().map(|name| name.as_deref().unwrap_or_default()))
        }
    }

    /// The columns that a row's messages could be in.
    pub(super) fn message_columns(&self) -> impl Iterator<Item = &str> {
        self.messages.as_deref().into_iter().chain(MESSAGES.iter().map(|names| names[0]))
    }
}

/// True or false, or 1 or 0. Any other number in such a column is a count, as of the tests that passed.
fn verdict_of(value: Json) -> Option<bool> {
    score_of(value).filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0)
}

pub struct Row<'a> {
    pub members: Vec<(String, Json<'a>)>,
    map: &'a ColumnMap,
}

/// A column's name and value.
pub type Cell<'a> = (&'a str, Json<'a>);

impl<'a> Row<'a> {
    pub fn new(json: Json<'a>, map: &'a ColumnMap) -> Self {
        Self { members: json.members(), map }
    }

    pub fn get(&self, name: &str) -> Json<'a> {
        let member = |name: &str| self.members.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
        let nested = || name.split_once('.').and_then(|(outer, inner)| Some(member(outer)?.at(inner)));
        member(name).or_else(nested).unwrap_or_default()
    }

    /// The mapped column, else the first usual one that the row has. A null there is no reason to try the next.
    pub fn find(&self, mapped: &'a Option<String>, usual: &[&'static str]) -> Option<Cell<'a>> {
        let is_scalar = |value: Json| value.raw().is_some() && !value.is_object() && !value.is_array();
        let name = mapped.as_deref().or_else(|| usual.iter().copied().find(|name| is_scalar(self.get(name))))?;
        Some((name, self.get(name)))
    }

    pub fn task(&self) -> Option<Cell<'a>> {
        self.find(&self.map.task, TASKS)
    }

    pub fn id(&self) -> Option<Cell<'a>> {
        self.find(&self.map.id, IDS)
    }

    pub fn score(&self) -> Option<Cell<'a>> {
        // Elsewhere these two names hold the answer.
        let of_nebius = Some(("target", self.get("target"))).filter(|(_, value)| value.boolean().is_some());
        let of_harbor = Some(("result", self.get("result")))
            .filter(|(_, value)| self.get("trial_name").is_set() && score_of(*value).is_some());
        self.find(&self.map.score, SCORES).or(of_nebius).or(of_harbor)
    }

    /// An object of named rewards, for a row that has no plain score.
    pub fn rewards(&self) -> Option<Cell<'a>> {
        ["reward", "rewards", "score", "scores"]
            .into_iter()
            .map(|name| (name, self.get(name)))
            .find(|(_, value)| value.is_object())
    }

    /// The row's own flag for whether it succeeded.
    pub fn verdict(&self) -> Option<bool> {
        verdict_of(self.find(&None, VERDICTS)?.1)
    }

    /// True if the column that could be its flag counts something, such as the tests that passed out of a `total`.
    pub fn has_count_for_flag(&self) -> bool {
        let Some((name, value)) = self.find(&None, VERDICTS) else { return false };
        let is_number = value.boolean().is_none() && score_of(value).is_some();
        let has_total = || name == "passed" && score_of(self.get("total")).is_some_and(|total| total > 1.0);
        is_number && (verdict_of(value).is_none() || has_total())
    }

    pub fn benchmark(&self) -> Option<Box<str>> {
        owned(self.find(&None, BENCHMARKS)?.1)
    }

    /// Nothing if no column is a list of messages. One that is empty counts only if the rows are known to be chats.
    pub fn conversation(&self, may_be_empty: bool) -> Option<Conversation> {
        let mapped = self.map.messages.as_deref().map(|name| vec![name]);
        let candidates = || mapped.clone().into_iter().chain(MESSAGES.iter().map(|names| names.to_vec()));
        let read = |names: Vec<&str>| -> Conversation {
            let prompt = self.get(names[0]).filled().filter(|_| names.len() > 1 && self.get(names[1]).is_array());
            let prompt = prompt.map(|prompt| (format!(".{}", names[0]), Some(Message::new(Role::User, prompt))));
            let listed: Conversation =
                names.iter().flat_map(|name| dialects::conversation(&format!(".{name}"), self.get(name))).collect();
            let has_message = listed.iter().any(|(_, message)| message.is_some());
            if has_message { prompt.into_iter().chain(listed).collect() } else { Vec::new() }
        };
        let Some(mut conversation) = candidates().map(read).find(|conversation| !conversation.is_empty()) else {
            let is_empty = |value: Json| value.raw() == Some("null") || value.is_array() && value.items().is_empty();
            return (may_be_empty && candidates().any(|names| is_empty(self.get(names[0])))).then(Vec::new);
        };
        let has_system = matches!(&conversation[0].1, Some(Message { role: Role::System, .. }));
        let system = ["system", "system_prompt", "instructions", "responses_create_params.instructions"]
            .into_iter()
            .find(|name| self.get(name).is_set());
        if let Some(name) = system.filter(|name| !has_system && !content_of(self.get(name)).text.is_empty()) {
            conversation
                .insert(0, (format!(".{name}"), Some(Message::new(Role::System, content_of(self.get(name)).text))));
        }
        Some(conversation)
    }
}
