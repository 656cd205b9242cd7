//! What a model was given, as far as its source keeps that in payloads and not as events.

use serde_json::Value;

use super::Event;

/// What holds for a whole session.
#[derive(Debug, Default)]
pub struct Briefing {
    /// The system prompt, where no message has it.
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    /// The commit that the work started from.
    pub commit: Option<String>,
    /// The answers that the benchmark accepts.
    pub targets: Vec<String>,
    /// It says that it started with another session's history, which its events leave out.
    pub is_fork: bool,
    /// Its user is a model that goes on asking, so the opening request is not the whole task.
    pub has_simulated_user: bool,
}

impl Briefing {
    /// True if the session started with another's history. `first` is the first thing that was said in it.
    pub fn has_inherited(&self, first: Option<&Event>) -> bool {
        // `position` counts the copies in its file, and `seq` does not. One copy is only a harness's opening note.
        self.is_fork || first.and_then(|first| Some(first.position? - first.seq?)) > Some(1)
    }
}

/// A tool as it was declared to the model.
#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema, unless the source kept none.
    pub parameters: Option<Value>,
    /// Where each request declares its own tools, the `seq` of the event that has this one's.
    pub seq: Option<i64>,
}

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    /// The harness, with instructions that stand for the whole session.
    System,
    /// The harness or another agent, in the user's turn.
    Harness,
    User,
    /// What came of a reply that made no call.
    Observation,
    Model,
}

/// What the model saw of a message or a compaction.
#[derive(Debug, PartialEq)]
pub enum Seen {
    AsRecorded,
    /// It was only for the screen, or the harness made it up in the model's name.
    Nothing,
    /// The text, in the user's turn.
    AsAside,
    /// A slash command, as it was typed. It reached the model only if a reply follows.
    Command(String),
    /// The messages that a compaction left in place of all before it.
    History(Vec<(Voice, String)>),
    /// What a compaction left cannot be read.
    Unknown,
}
