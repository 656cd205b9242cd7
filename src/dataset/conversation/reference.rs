//! A session's opening request, and what came of it.

use itertools::Itertools;
use serde::Serialize;

use super::reading::Conversation;
use super::turn::{Reply, Spent, Turn};
use crate::analysis::conduct::validation::is_validation;
use crate::masking::Masker;
use crate::model::vocabulary::{TOOL_CALL, TOOL_STEP};
use crate::model::{Event, Voice};
use crate::paths;
use crate::shell::is_unnamed;
use crate::source::is_submit_tool;

/// The arguments that hold the answer, in a call that hands in the work.
const ANSWERS: [&str; 4] = ["answer", "message", "final_thought", "result"];

#[derive(Debug, Clone, Serialize)]
pub struct Reference {
    /// The benchmark's own.
    pub targets: Vec<String>,
    /// Whether the benchmark took the recording for a success.
    pub success: Option<bool>,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What came of any further requests, which the case does not make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later: Option<Outcome>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub answer: Option<String>,
    pub files_edited: Vec<String>,
    pub validations: Vec<String>,
}

/// The turns of a first context up to the request, or none if nothing was asked.
///
/// A benchmark's question can follow worked examples, which differ from the model's own replies in having no tokens.
pub fn opening(mut turns: Vec<Turn>, may_have_examples: bool) -> Vec<Turn> {
    let is_paid = |turn: &Turn| turn.reply().is_some_and(|reply| reply.spent != Spent::default());
    let after_examples =
        turns.iter().position(is_paid).filter(|_| may_have_examples).and_then(|first| first.checked_sub(1));
    match after_examples.filter(|request| turns[*request].is_from(Voice::User)) {
        Some(request) => turns.truncate(request + 1),
        None => {
            turns.truncate(turns.iter().position(|turn| turn.is_from(Voice::User)).map_or(0, |request| request + 1));
            // An agent's greeting.
            turns.retain(|turn| turn.reply().is_none());
        }
    }
    turns
}

impl Reference {
    /// All of a benchmark's attempt answers its opening. In other sessions a person may go on to ask something else.
    pub fn new(conversation: &Conversation, is_attempt: bool, success: Option<bool>, project: Option<&str>) -> Self {
        let (turns, events) = (&conversation.turns[..], conversation.events);
        let asked = turns.iter().position(|turn| turn.is_from(Voice::User)).unwrap_or(0);
        let answered = (asked..turns.len()).find(|index| turns[*index].reply().is_some()).unwrap_or(turns.len());
        let next_request = (answered..turns.len()).find(|index| !is_attempt && turns[*index].is_from(Voice::User));
        let (own_turns, later_turns) = turns.split_at(next_request.unwrap_or(turns.len()));
        let (own_events, later_events) = match later_turns.first() {
            Some(Turn::Prompt(request)) => events.split_at(events.partition_point(|event| event.seq < request.seq)),
            _ => (events, &[][..]),
        };
        Self {
            targets: conversation.briefing.targets.clone(),
            success,
            outcome: Outcome::new(own_turns, own_events, project),
            later: next_request.map(|_| Outcome::new(later_turns, later_events, project)),
        }
    }

    /// What a runner that compares text alone should look for. Nothing if there is nothing to judge by.
    pub fn as_texts(&self) -> Vec<String> {
        let Outcome { answer, files_edited, validations } = &self.outcome;
        let work = files_edited.iter().chain(validations).join("\n");
        match answer {
            _ if !self.targets.is_empty() => self.targets.clone(),
            Some(answer) => vec![answer.clone()],
            None => Vec::from_iter((!work.is_empty()).then_some(work)),
        }
    }

    pub fn mask(&mut self, masker: &mut Masker) {
        self.targets.iter_mut().for_each(|target| masker.text(target));
        for Outcome { answer, files_edited, validations } in self.later.iter_mut().chain([&mut self.outcome]) {
            answer.iter_mut().chain(files_edited).chain(validations).for_each(|text| masker.text(text));
        }
    }
}

impl Outcome {
    fn new(turns: &[Turn], events: &[Event], project: Option<&str>) -> Self {
        let standing = || events.iter().filter(|event| !event.is_taken_back());
        let root = project.map(|project| paths::resolve(None, project) + "/").unwrap_or_default();
        let edited = standing().filter(|event| event.took_effect()).flat_map(|edit| {
            let is_named = |path: &&str| !is_unnamed(edit.action, path);
            edit.paths.unwrap_or_default().lines().filter(is_named).map(|path| paths::resolve(edit.directory, path))
        });
        let commands =
            standing().filter(|event| event.is(TOOL_CALL) || event.is(TOOL_STEP)).filter_map(|event| event.command);
        Self {
            answer: turns.iter().rev().find_map(Turn::reply).and_then(answer_in),
            files_edited: edited.map(|path| path.strip_prefix(&root).unwrap_or(&path).to_owned()).unique().collect(),
            validations: commands.unique().filter(|command| is_validation(command)).map(Into::into).collect(),
        }
    }
}

/// Text beside a call that does not finish is a remark on the way, and no answer.
fn answer_in(last: &Reply) -> Option<String> {
    let answer = match last.calls.last() {
        None => last.text.as_str(),
        Some(call) if is_submit_tool(&call.tool) || call.needs_no_result => {
            ANSWERS.iter().find_map(|key| call.arguments[key].as_str()).unwrap_or(&last.text)
        }
        Some(_) => "",
    };
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}
