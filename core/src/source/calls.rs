//! Pairs tool results with their calls.

use foldhash::HashMap;

use crate::model::Event;
use crate::model::vocabulary::{TOOL_CALL, TOOL_RESULT, TOOL_STEP, status};

/// What a call asked for. Its result repeats this, so that analysis can work from results alone.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub reply: Option<i64>,
    pub action: Option<&'static str>,
    pub command: Option<String>,
    pub paths: Option<String>,
    pub directory: Option<String>,
    pub timestamp: Option<i64>,
}

impl Call {
    pub fn event(&self) -> Event<'_> {
        self.describing(Event::of(TOOL_CALL, self.timestamp))
    }

    /// The result's event. Its duration is the time since the call, unless the source knows better.
    pub fn result(&self, timestamp: Option<i64>) -> Event<'_> {
        let elapsed = timestamp.zip(self.timestamp).map(|(end, start)| (end - start) / 1000);
        self.describing(Event {
            duration_ms: elapsed.filter(|millis| *millis >= 0),
            ..Event::of(TOOL_RESULT, timestamp)
        })
    }

    /// How a command ended, once its call has had a result that only said it had started.
    pub fn ending(&self, timestamp: Option<i64>, exit_code: i64) -> Event<'_> {
        let status = Some(if exit_code == 0 { status::OK } else { status::ERROR });
        Event { subtype: Some(TOOL_STEP.subtype), status, exit_code: Some(exit_code), ..self.result(timestamp) }
    }

    fn describing<'a>(&'a self, event: Event<'a>) -> Event<'a> {
        Event {
            call_id: Some(&self.id),
            tool: Some(self.tool.as_str()).filter(|tool| !tool.is_empty()),
            reply: self.reply,
            action: self.action,
            command: self.command.as_deref(),
            paths: self.paths.as_deref(),
            directory: self.directory.as_deref(),
            ..event
        }
    }
}

/// The calls of one session.
#[derive(Default)]
pub struct CallBook {
    /// Providers reuse ids, so each id has a list of calls, with whether each is answered.
    by_id: HashMap<String, Vec<(Call, bool)>>,
    by_alias: HashMap<String, (String, usize)>,
}

impl CallBook {
    /// Enters a call. A reused id gets the suffix `#2`, `#3`, and so on.
    pub fn open(&mut self, mut call: Call, alias: Option<&str>) -> &Call {
        let provider_id = call.id.clone();
        let calls = self.by_id.entry(provider_id.clone()).or_default();
        let index = calls.len();
        if index > 0 {
            call.id = format!("{provider_id}#{}", index + 1);
        }
        if let Some(alias) = alias {
            self.by_alias.insert(alias.to_owned(), (provider_id, index));
        }
        calls.push((call, false));
        &calls[index].0
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// The latest call with this id.
    pub fn find(&self, id: &str) -> Option<&Call> {
        self.by_id.get(id)?.last().map(|(call, _)| call)
    }

    /// The call that a result answers: the one with its alias, else the nearest unanswered one with its
    /// id, else the last with its id. A result with no call gets a stand-in that has no `reply`.
    pub fn answer(&mut self, id: &str, alias: Option<&str>) -> Call {
        let aliased = alias.and_then(|alias| self.by_alias.get(alias));
        let found = self.by_id.get_mut(aliased.map_or(id, |(id, _)| id)).and_then(|calls| {
            let index = aliased.map(|(_, index)| *index).or_else(|| calls.iter().rposition(|(_, answered)| !answered));
            let index = index.unwrap_or(calls.len().saturating_sub(1));
            calls.get_mut(index)
        });
        match found {
            Some((call, answered)) => {
                *answered = true;
                call.clone()
            }
            None => Call { id: id.to_owned(), ..Call::default() },
        }
    }
}
