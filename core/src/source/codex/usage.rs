//! Counts each request's tokens once, from a cumulative counter and from records that partly restate it.

use foldhash::HashSet;

use crate::json::Json;
use crate::model::{Tokens, identity};

#[derive(Default)]
pub struct Requests {
    last_total: Option<i64>,
    /// Counters interleave and fall back, so a snapshot that was seen at any time before is no request.
    snapshots: HashSet<(i64, i64)>,
    responses: HashSet<i64>,
    /// This turn's requests that only the counter, or only a record, has told of so far.
    only_counted: Vec<Tokens>,
    only_recorded: Vec<Tokens>,
}

impl Requests {
    pub fn begin_turn(&mut self) {
        self.only_counted.clear();
        self.only_recorded.clear();
    }

    /// Takes a `token_count`'s `info`. Returns the tokens of a request that is new.
    pub fn saw_counter(&mut self, info: Json) -> Option<Tokens> {
        let [total, last] = info.pick(["total_token_usage", "last_token_usage"]);
        let total = total.is_set().then(|| total.content_hash())?;
        let has_changed = self.last_total.replace(total) != Some(total);
        let is_unseen = self.snapshots.insert((total, last.content_hash()));
        (has_changed && is_unseen)
            .then(|| unmatched(tokens_of(last), &mut self.only_recorded, &mut self.only_counted))?
    }

    /// Takes a `token_usage_record`, and returns the tokens of a request that is new.
    /// The request that compacts a history has only this record.
    pub fn saw_record(&mut self, record: Json) -> Option<Tokens> {
        let [response, usage] = record.pick(["response_id", "usage"]);
        let is_unseen =
            self.responses.insert(response.filled().map_or_else(|| record.content_hash(), |id| identity(&[&id])));
        (is_unseen && usage.is_set())
            .then(|| unmatched(tokens_of(usage), &mut self.only_counted, &mut self.only_recorded))?
    }

    /// A `compacted` record may repeat the usage of its request.
    pub fn saw_compaction(&mut self, compacted: Json) -> Option<Tokens> {
        let [response, latest] = compacted.pick(["compaction_response_id", "latest_token_usage_record"]);
        (response.is_set() && latest.get("response_id") == response).then(|| self.saw_record(latest))?
    }
}

/// `tokens`, unless the other kind of record has told of that request.
fn unmatched(tokens: Tokens, others: &mut Vec<Tokens>, own: &mut Vec<Tokens>) -> Option<Tokens> {
    let is_same = |other: &Tokens| other[..2] == tokens[..2];
    if let Some(index) = others.iter().rposition(is_same) {
        others.remove(index);
        return None;
    }
    own.push(tokens);
    Some(tokens)
}

pub fn tokens_of(usage: Json) -> Tokens {
    usage
        .pick([
            "input_tokens",
            "output_tokens",
            "cached_input_tokens",
            "cache_write_input_tokens",
            "reasoning_output_tokens",
        ])
        .map(Json::amount)
}
