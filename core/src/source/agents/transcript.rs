//! Writes one session of a coding agent.

use crate::model::Event;
use crate::model::vocabulary::{COMPACTED, SESSION_CREATED, TURN, USAGE, layer, status};
use crate::source::Sink;
use crate::source::failures::lost_turn;
use crate::source::record::Record;
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Message, Usage};
use crate::source::texts::detail;

pub struct Transcript {
    pub writer: Attempt,
    /// The time of the record that is being read.
    pub time: Option<i64>,
}

impl Transcript {
    pub fn open(sink: &mut Sink, id: &str) -> Self {
        Self { writer: Attempt::of_transcript(sink, id), time: None }
    }

    /// Opens the session of a worker that `parent` started.
    pub fn of_worker(sink: &mut Sink, id: &str, parent: &str) -> Self {
        let worker = Self::open(sink, id);
        let fragment = sink.fragment(worker.writer.session);
        (fragment.is_child, fragment.extras.parent_id) = (true, Some(parent.into()));
        worker
    }

    pub fn created(&self, sink: &mut Sink, record: &mut Record) {
        self.writer.emit(sink, record, Event::of(SESSION_CREATED, self.time));
    }

    /// A reply that says nothing was killed or failed, and only its tokens count.
    pub fn say(&mut self, sink: &mut Sink, record: &mut Record, message: Message) {
        if !message.is_empty() || message.has_media {
            self.writer.say(sink, record, &Message { time: message.time.or(self.time), ..message });
        } else if let Some(usage) = message.usage.filled().filter(|usage| usage.has_tokens()) {
            self.spend(sink, record, *usage, message.model.as_deref(), None);
        }
    }

    /// `purpose` is one of `vocabulary::purpose`, unless the request is that of a reply.
    pub fn spend(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        usage: Usage,
        model: Option<&str>,
        purpose: Option<&str>,
    ) {
        if !usage.is_unknown() {
            self.writer.spend(sink, record, usage, Event { model, detail: purpose, ..Event::of(USAGE, self.time) });
        }
    }

    pub fn compacted(&self, sink: &mut Sink, record: &mut Record, summary: Option<&str>, kept_events: Option<i64>) {
        self.writer.emit(sink, record, Event { text: summary, kept_events, ..Event::of(COMPACTED, self.time) });
    }

    pub fn lose_turn(&self, sink: &mut Sink, record: &mut Record, reason: &str) {
        self.writer.emit(sink, record, lost_turn(self.time, &detail(reason)));
    }

    pub fn interrupted(&self, sink: &mut Sink, record: &mut Record) {
        let (status, layer) = (Some(status::INTERRUPTED), Some(layer::USER));
        self.writer.emit(sink, record, Event { status, layer, ..Event::of(TURN, self.time) });
    }

    pub fn finish(self, sink: &mut Sink) {
        let session = self.writer.session;
        self.writer.end(sink, &mut Record::reference(Default::default()), Ending::default(), None);
        // Unlike an attempt, a transcript without messages or failures shows that there were none.
        let details = sink.fragment(session).details_mut();
        (details.lacks_conversation, details.lacks_error_flags, details.lacks_exit_codes) = (false, false, false);
    }
}
