//! Hands each record of a file to its thread. Rollouts that were joined or piped together have several.

use foldhash::HashMap;

use super::header;
use super::item::Envelope;
use super::rollout::Rollout;
use crate::json::Json;
use crate::model::identity;
use crate::source::record::Record;
use crate::source::{Context, Input, Sink};

struct Thread<'a> {
    rollout: Rollout<'a>,
    /// A hash of each record so far.
    records: Vec<i64>,
    /// While the same rollout comes for a second time, how many of those it has repeated.
    repeated: Option<usize>,
}

pub struct Threads<'a> {
    input: &'a Input,
    context: &'a Context<'a>,
    threads: Vec<Thread<'a>>,
    by_id: HashMap<String, usize>,
    current: usize,
}

impl<'a> Threads<'a> {
    pub fn new(input: &'a Input, context: &'a Context<'a>) -> Self {
        Self { input, context, threads: Vec::new(), by_id: HashMap::default(), current: 0 }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json, envelope: &Envelope) {
        let (header, hash) = (header::in_record(json, envelope), identity(&[record.text]));
        let is_next_thread = match self.threads.get_mut(self.current) {
            Some(thread) => header.is_some_and(|header| !thread.would_repeat(hash) && !thread.rollout.owns(header)),
            None => true,
        };
        if is_next_thread {
            self.turn_to(sink, header.unwrap_or_default(), envelope);
        }
        let thread = &mut self.threads[self.current];
        if thread.records.first() == Some(&hash) {
            thread.repeated = Some(0);
        }
        thread.repeated = thread.repeated.filter(|_| thread.would_repeat(hash)).map(|count| count + 1);
        if thread.repeated.is_some() {
            return sink.duplicate(record);
        }
        thread.records.push(hash);
        thread.rollout.read(sink, record, json, envelope);
    }

    fn turn_to(&mut self, sink: &mut Sink, header: Json, envelope: &Envelope) {
        let id = header::thread_id(header, self.input.named_path());
        sink.session(&id);
        self.current = *self.by_id.entry(id.clone()).or_insert(self.threads.len());
        if self.current == self.threads.len() {
            let rollout = Rollout::open(sink, &id, header, envelope, self.input, self.context);
            self.threads.push(Thread { rollout, records: Vec::new(), repeated: None });
        }
    }

    pub fn finish(self, sink: &mut Sink) {
        self.threads.into_iter().for_each(|thread| thread.rollout.finish(sink));
    }
}

impl Thread<'_> {
    fn would_repeat(&self, hash: i64) -> bool {
        self.repeated.is_some_and(|count| self.records.get(count) == Some(&hash))
    }
}
