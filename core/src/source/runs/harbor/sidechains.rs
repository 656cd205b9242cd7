//! The subagents whose steps Harbor's Claude Code adapter puts among those of the main agent.

use std::borrow::Cow;

use crate::json::Json;
use crate::source::runs::dialects::{content_of, time_of};

/// An item of a list, with its index.
pub type Numbered<'a> = (usize, Json<'a>);

/// The steps of one subagent.
#[derive(Default)]
pub struct Sidechain<'a> {
    pub steps: Vec<Numbered<'a>>,
    /// The call that started it, once that is known.
    pub call: Json<'a>,
    /// The result of that call.
    result: Json<'a>,
    agent_id: &'a str,
    prompt: String,
}

/// Those that have not been read yet, in the order in which they began.
pub struct Sidechains<'a>(Vec<Sidechain<'a>>);

impl<'a> Sidechains<'a> {
    /// Also returns the main agent's steps. A document that has only a subagent's steps is that subagent's own.
    pub fn take_from(steps: Vec<Numbered<'a>>) -> (Vec<Numbered<'a>>, Self) {
        let (aside, main): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|(_, step)| step.at("extra.is_sidechain").is_true());
        if main.is_empty() {
            return (aside, Self(Vec::new()));
        }
        let mut sidechains: Vec<Sidechain> = Vec::new();
        for (index, step) in aside {
            let [source, message, extra] = step.pick(["source", "message", "extra"]);
            let agent_id = extra.get("agent_id").tag();
            // Older releases name no agent, so each prompt is taken to start one.
            let starts_one = agent_id.is_empty() && source.tag() == "user";
            match sidechains.iter_mut().rfind(|sidechain| sidechain.agent_id == agent_id && !starts_one) {
                Some(sidechain) => sidechain.steps.push((index, step)),
                None => {
                    let (steps, prompt) = (vec![(index, step)], content_of(message).text.into_owned());
                    sidechains.push(Sidechain { steps, agent_id, prompt, ..Sidechain::default() });
                }
            }
        }
        (main, Self(sidechains))
    }

    /// Those that a step's calls started. A call's result names the agent, or else its prompt is the agent's first.
    pub fn take_started_by(&mut self, step: Json<'a>) -> Vec<Sidechain<'a>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let results = step.at("observation.results").items();
        let take = |call: Json<'a>| {
            let answers_it = |result: &&Json| result.get("source_call_id") == call.get("tool_call_id");
            let result = results.iter().find(answers_it).copied().unwrap_or_default();
            let named = result.at("extra.tool_result_metadata.tool_use_result.agentId").filled();
            let prompt = call.at("arguments.prompt").filled()?;
            let by_name = self.0.iter().position(|sidechain| Some(sidechain.agent_id) == named.as_deref());
            let place =
                by_name.or_else(|| self.0.iter().position(|sidechain| sidechain.prompt.trim() == prompt.trim()));
            Some(Sidechain { call, result, ..self.0.remove(place?) })
        };
        step.get("tool_calls").items().into_iter().filter_map(take).collect()
    }

    /// One that no call is known to have started has still run.
    pub fn take_next(&mut self) -> Option<Sidechain<'a>> {
        (!self.0.is_empty()).then(|| self.0.remove(0))
    }
}

impl<'a> Sidechain<'a> {
    /// Claude Code ran it of its own accord, to fill the cache.
    pub fn is_warm_up(&self) -> bool {
        self.prompt.trim() == "Warmup"
    }

    pub fn during(&self) -> [Option<i64>; 2] {
        [self.steps.first(), self.steps.last()].map(|step| time_of(step?.1.get("timestamp")))
    }

    pub fn error(&self) -> Option<Cow<'a, str>> {
        self.result
            .at("extra.tool_result_is_error")
            .is_true()
            .then(|| self.result.get("content").text().unwrap_or_default())
    }
}
