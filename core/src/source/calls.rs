//! Pairs tool results with their calls.

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use crate::model::vocabulary::{TOOL, TOOL_CALL, TOOL_RESULT, TOOL_STEP, status};
use crate::model::{Event, identity};

/// What a call asked for. Its result repeats this, so that analysis can work from results alone.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub id: CompactString,
    pub tool: CompactString,
    pub reply: Option<i64>,
    pub action: Option<&'static str>,
    pub command: Option<String>,
    pub paths: Option<String>,
    pub directory: Option<String>,
    pub timestamp: Option<i64>,
}

impl Call {
    #[inline(always)]
    pub fn event(&self) -> Event<'_> {
        self.describing(TOOL_CALL.subtype, self.timestamp, None)
    }

    /// The result's event. Its duration is the time since the call, unless the source knows better.
    #[inline(always)]
    pub fn result(&self, timestamp: Option<i64>) -> Event<'_> {
        let elapsed = timestamp.zip(self.timestamp).map(|(end, start)| (end - start) / 1000);
        self.describing(TOOL_RESULT.subtype, timestamp, elapsed.filter(|millis| *millis >= 0))
    }

    /// How a command ended, once its call has had a result that only said it had started.
    pub fn ending(&self, timestamp: Option<i64>, exit_code: i64) -> Event<'_> {
        let status = Some(if exit_code == 0 { status::OK } else { status::ERROR });
        Event { subtype: Some(TOOL_STEP.subtype), status, exit_code: Some(exit_code), ..self.result(timestamp) }
    }

    #[inline(always)]
    fn describing<'a>(&'a self, subtype: &'static str, timestamp: Option<i64>, duration_ms: Option<i64>) -> Event<'a> {
        Event {
            event_type: Some(TOOL),
            subtype: Some(subtype),
            timestamp,
            duration_ms,
            call_id: Some(&self.id),
            tool: Some(self.tool.as_str()).filter(|tool| !tool.is_empty()),
            reply: self.reply,
            action: self.action,
            command: self.command.as_deref(),
            paths: self.paths.as_deref(),
            directory: self.directory.as_deref(),
            ..Event::default()
        }
    }
}

/// The calls of one session.
#[derive(Default)]
pub struct CallBook {
    entries: Vec<Entry>,
    /// By the identity of a provider's id, the place of the latest call that has it. It is empty while calls are few.
    latest: HashMap<i64, usize>,
    by_alias: HashMap<String, usize>,
}

/// So many calls are searched sooner than a table is made of them.
const FEW_CALLS: usize = 8;

struct Entry {
    call: Call,
    /// The identity of the id that its provider gave it.
    given_id: i64,
    is_answered: bool,
    /// Providers reuse ids. This is the place of the call that had its id before, and how many have had it.
    earlier: Option<usize>,
    uses: usize,
}

impl CallBook {
    /// Enters a call. A reused id gets the suffix `#2`, `#3`, and so on.
    #[inline]
    pub fn open(&mut self, mut call: Call, alias: Option<&str>) -> &Call {
        let (place, given_id) = (self.entries.len(), identity(&[&call.id]));
        if place == FEW_CALLS {
            self.latest.extend(self.entries.iter().map(|entry| entry.given_id).zip(0..));
        }
        let earlier = if place < FEW_CALLS { self.latest_with(given_id) } else { self.latest.insert(given_id, place) };
        let uses = earlier.map_or(1, |earlier| self.entries[earlier].uses + 1);
        if uses > 1 {
            call.id = format_compact!("{}#{uses}", call.id);
        }
        if let Some(alias) = alias {
            self.by_alias.insert(alias.to_owned(), place);
        }
        &self.entries.push_mut(Entry { call, given_id, is_answered: false, earlier, uses }).call
    }

    fn latest_with(&self, given_id: i64) -> Option<usize> {
        match self.latest.is_empty() {
            true => self.entries.iter().rposition(|entry| entry.given_id == given_id),
            false => self.latest.get(&given_id).copied(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The call that was entered last. There must be one.
    #[inline]
    pub fn latest(&self) -> &Call {
        self.at(self.entries.len() - 1)
    }

    /// The latest call with this id.
    pub fn find(&self, id: &str) -> Option<&Call> {
        self.latest_with(identity(&[id])).map(|place| self.at(place))
    }

    pub fn is_answered(&self, id: &str) -> bool {
        self.latest_with(identity(&[id])).is_some_and(|place| self.entries[place].is_answered)
    }

    /// The call that a result answers. A result with no call gets a stand-in that has no `reply`.
    pub fn answer(&mut self, id: &str, alias: Option<&str>) -> Call {
        self.answer_at(id, alias)
            .map(|place| self.at(place).clone())
            .unwrap_or_else(|| Call { id: id.into(), ..Call::default() })
    }

    /// Marks the call that a result answers, and gives its place. That is the one with its alias, else the first
    /// unanswered one with its id in the nearest reply that has any, else the last with its id.
    pub fn answer_at(&mut self, id: &str, alias: Option<&str>) -> Option<usize> {
        let by_id = || {
            let latest = self.latest_with(identity(&[id]))?;
            let back_from = |place| std::iter::successors(Some(place), |place: &usize| self.entries[*place].earlier);
            let is_waiting = |place: &usize| !self.entries[*place].is_answered;
            let Some(nearest) = back_from(latest).find(is_waiting) else { return Some(latest) };
            let reply = self.at(nearest).reply;
            let in_its_reply = |place: &usize| reply.is_some() && self.at(*place).reply == reply;
            Some(back_from(nearest).take_while(in_its_reply).filter(is_waiting).last().unwrap_or(nearest))
        };
        let place = alias.and_then(|alias| self.by_alias.get(alias).copied()).or_else(by_id)?;
        self.entries[place].is_answered = true;
        Some(place)
    }

    pub fn at(&self, place: usize) -> &Call {
        &self.entries[place].call
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_id_is_numbered_and_found_among_few_calls_and_among_many() {
        let mut book = CallBook::default();
        for number in 0..3 * FEW_CALLS {
            let (given, uses) = (format!("c{}", number % 3), number / 3 + 1);
            let expected = if uses == 1 { given.clone() } else { format!("{given}#{uses}") };
            assert_eq!(book.open(Call { id: given.as_str().into(), ..Call::default() }, None).id, expected);
            assert!(!book.is_answered(&given));
            assert_eq!(book.answer(&given, None).id, expected);
            assert!(book.is_answered(&given) && book.find("c3").is_none());
        }
    }
}
