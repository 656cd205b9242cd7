//! Counts each of a Copilot session's tokens once. Replies tell their output, and only a shutdown tells the input.

use foldhash::HashSet;

use crate::json::Json;
use crate::source::usage::{Usage, UsageByModel};

/// What the session and its workers have been given so far, apart from compactions.
#[derive(Default)]
pub struct Tokens {
    counted: UsageByModel,
    /// Of that, what has come since the last shutdown.
    recent: UsageByModel,
    requests: i64,
    latest_request: Option<String>,
    /// The replies since the last shutdown or record of usage. Nothing has told their input.
    pub open_requests: i64,
    /// The model of the latest of those, and its output.
    pub open_model: Option<String>,
    open_output: Usage,
    /// The ids of the records of usage, which newer versions write for each request.
    records: HashSet<String>,
}

pub fn usage_of(usage: Json) -> Usage {
    Usage::counting(usage.pick([
        "inputTokens",
        "outputTokens",
        "cacheReadTokens",
        "cacheWriteTokens",
        "reasoningTokens",
    ]))
}

impl Tokens {
    /// What an `assistant.message` adds, and whether it goes on with the reply before.
    pub fn of_reply(&mut self, data: Json) -> (Usage, bool) {
        let [output, model, request] = data.pick(["outputTokens", "model", "apiCallId"]);
        let request = request.filled().map(String::from);
        let is_chunk = request.is_some() && std::mem::replace(&mut self.latest_request, request.clone()) == request;
        self.requests += i64::from(!is_chunk);
        if !self.records.is_empty() {
            return (Usage::default(), is_chunk);
        }
        self.open_requests += i64::from(!is_chunk);
        let usage = Usage { tokens: [None, output.amount(), None, None, None], ..Usage::default() };
        // Each chunk may tell the output of the whole request.
        let added = if is_chunk { usage.beyond(self.open_output) } else { usage };
        (self.open_output, self.open_model) = (usage, model.text().map(Into::into));
        (self.count(model.text().as_deref(), added), is_chunk)
    }

    /// What a `session.usage_record` adds. The first may follow a reply whose output has been counted.
    pub fn of_record(&mut self, data: Json) -> Usage {
        let id = data.at("accounting.usageId").or(data.at("usage.accounting.usageId")).or(data);
        if !self.records.insert(id.raw().unwrap_or_default().into()) {
            return Usage::default();
        }
        self.open_requests = (self.open_requests - 1).max(0);
        let added = usage_of(data.get("usage")).beyond(std::mem::take(&mut self.open_output));
        self.count(data.at("usage.model").or(data.get("model")).text().as_deref(), added)
    }

    /// What a `session.shutdown` adds for each model.
    pub fn of_shutdown(&mut self, data: Json) -> UsageByModel {
        let (mut totals, mut requests) = (UsageByModel::default(), 0);
        for (model, metrics) in data.get("modelMetrics").members() {
            totals.add(Some(&model), usage_of(metrics.get("usage")));
            requests += metrics.at("requests.count").amount().unwrap_or(0);
        }
        // Some versions carry their totals on after a resume, and some begin again.
        let is_carried_on = requests >= self.requests;
        let added = totals.beyond(if is_carried_on { &self.counted } else { &self.recent });
        self.counted.add_all(&added);
        (self.recent, self.open_requests, self.open_output) = Default::default();
        added
    }

    fn count(&mut self, model: Option<&str>, usage: Usage) -> Usage {
        self.counted.add(model, usage);
        self.recent.add(model, usage);
        usage
    }
}
