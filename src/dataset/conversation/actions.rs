//! Keeps a conversation true to its own prompt: actions that it asked for as text stay text.

use itertools::Itertools;

use super::forms::Form;
use super::reading::Conversation;
use super::turn::{Prompt, Reply, Turn, Untrained};
use crate::model::Voice;

const WARNINGS: &str = "Previous response had warnings:\nWARNINGS: ";

impl Conversation<'_> {
    /// Takes out a harness's complaint about a reply that is not there, and marks a reply that it rejected.
    pub fn settle_complaints(&mut self) {
        let mut settled: Vec<Turn> = Vec::with_capacity(self.turns.len());
        for turn in std::mem::take(&mut self.turns) {
            if matches!(turn, Turn::Prompt(Prompt { is_complaint: true, .. })) {
                match settled.last_mut() {
                    Some(Turn::Reply(reply)) if reply.is_silent() => {
                        settled.pop();
                        continue;
                    }
                    Some(Turn::Reply(reply)) if reply.calls.iter().all(|call| call.result.is_none()) => {
                        reply.untrained = Some(Untrained::Malformed)
                    }
                    _ => continue,
                }
            }
            settled.push(turn);
        }
        self.turns = settled;
    }

    /// Puts each action back into its reply's text, and its results into the user's turn.
    pub fn write_actions_as_text(&mut self) {
        let (prompt, form) = self.prompt_and_form();
        let (mut turns, mut has_text_action) = (Vec::with_capacity(self.turns.len()), false);
        for turn in std::mem::take(&mut self.turns) {
            let Turn::Reply(mut reply) = turn else {
                turns.push(turn);
                continue;
            };
            let Some(text) = as_text(&mut reply, &prompt, form) else {
                turns.push(Turn::Reply(reply));
                continue;
            };
            has_text_action = true;
            let is_wrapped = text.contains("<tool_call>") && prompt.contains("<tool_response>");
            let wrapped = |text| if is_wrapped { format!("<tool_response>\n{text}\n</tool_response>") } else { text };
            let results = reply.calls.drain(..).filter_map(|call| call.result).map(wrapped).collect_vec();
            turns.push(Turn::Reply(Reply { text, ..reply }));
            turns.extend((!results.is_empty()).then(|| Turn::message(Voice::Observation, results.join("\n"))));
        }
        if form.is_some_and(Form::is_terminus) {
            drop_outdated_warnings(&mut turns);
        }
        // A template would add its own instructions for calling them.
        if has_text_action && turns.iter().filter_map(Turn::reply).all(|reply| reply.calls.is_empty()) {
            self.briefing.tools.clear();
        }
        (self.turns, self.has_text_actions) = (turns, has_text_action);
    }

    /// `recorded` or `rebuilt`, if its actions are text.
    pub fn actions(&self) -> Option<&'static str> {
        let is_rebuilt = self.turns.iter().filter_map(Turn::reply).any(|reply| reply.is_rebuilt);
        self.has_text_actions.then_some(if is_rebuilt { "rebuilt" } else { "recorded" })
    }

    /// For a conversation whose actions stay calls: marks those that its prompt wanted as text.
    pub fn mark_calls_against_prompt(&mut self) {
        let (prompt, form) = self.prompt_and_form();
        for reply in self.turns.iter_mut().filter_map(Turn::reply_mut).filter(|reply| !reply.calls.is_empty()) {
            reply.is_against_prompt = form.is_some() || recorded_as_asked(reply, &prompt).is_some();
        }
    }

    /// A prompt may only quote a form, so one counts only where nothing shows that the model could call tools.
    fn prompt_and_form(&self) -> (String, Option<Form>) {
        let prompt = opening_of(&self.turns);
        let is_demanded = |form: &Form| match form {
            Form::FunctionTags => true,
            Form::TerminusJson | Form::TerminusXml => {
                let mut calls = self.turns.iter().filter_map(Turn::reply).flat_map(|reply| &reply.calls);
                calls.all(|call| ["bash_command", "mark_task_complete"].contains(&call.tool.as_str()))
            }
            Form::Fenced(_) | Form::CodeAct => self.briefing.tools.is_empty(),
        };
        let form = Form::asked_in(&prompt).filter(is_demanded);
        (prompt, form)
    }
}

/// All the text before the first reply.
pub fn opening_of(turns: &[Turn]) -> String {
    turns.iter().map_while(|turn| if let Turn::Prompt(prompt) = turn { Some(&prompt.text) } else { None }).join("\n")
}

/// Tags that the prompt does not speak of are a chat template's own way to write calls, which the next one must choose.
fn recorded_as_asked<'r>(reply: &'r Reply, prompt: &str) -> Option<&'r str> {
    let written = reply.written_as.as_deref()?;
    let mut tags = ["<tool_call>", "<function="].into_iter().filter(|tag| written.contains(tag)).peekable();
    (tags.peek().is_none() || tags.any(|tag| prompt.contains(tag))).then_some(written)
}

/// The text that takes the place of the reply's own and of its calls, if any does.
fn as_text(reply: &mut Reply, prompt: &str, form: Option<Form>) -> Option<String> {
    if let Some(recorded) = recorded_as_asked(reply, prompt) {
        return Some(recorded.into());
    }
    let form = form?;
    // Terminus records a reply that only waits in the same way as one with commands.
    let only_waits = form.is_terminus() && ["Analysis: ", "Plan: "].iter().any(|start| reply.text.starts_with(start));
    if reply.calls.is_empty() && (!only_waits || reply.untrained == Some(Untrained::Malformed)) {
        return None;
    }
    let text = form.rebuild(reply);
    reply.is_rebuilt = text.as_ref().is_some_and(|text| *text != reply.text);
    reply.untrained = reply.untrained.or(text.is_none().then_some(Untrained::Malformed));
    text
}

/// Terminus warns of faults in how a reply was written. Only those stay that the reply in the row still has.
fn drop_outdated_warnings(turns: &mut [Turn]) {
    for place in 1..turns.len() {
        let [Turn::Reply(reply), Turn::Prompt(next)] = &mut turns[place - 1..=place] else { continue };
        let Some((warnings, output)) = next.text.strip_prefix(WARNINGS).and_then(|rest| rest.split_once("\n\n")) else {
            continue;
        };
        let still_holds = |warning: &&str| match reply.is_rebuilt {
            true => warning.contains("should end with newline"),
            false => !warning.contains("Extra text detected before") || !reply.text.starts_with(['{', '<']),
        };
        next.text = match warnings.lines().filter(still_holds).join("\n") {
            none if none.is_empty() => output.into(),
            some => format!("{WARNINGS}{some}\n\n{output}"),
        };
    }
}
