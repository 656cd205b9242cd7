//! Replays Gemini CLI's log, in which a message is written again as it grows and the history is restated.

use foldhash::HashMap;

use crate::json::Json;
use crate::source::Sink;
use crate::source::record::{Place, Record};

const SUMMARY_TAG: &str = "<state_snapshot>";

/// The fullest copy of a message, in the place of its first.
pub struct Entry {
    pub text: String,
    line: Option<i64>,
    /// Its path within its record.
    path: Option<String>,
    pub is_taken_back: bool,
    /// It is what a compaction left of the messages before it.
    pub is_summary: bool,
}

impl Entry {
    pub fn place(&self) -> Place<'_> {
        Place { line: self.line, record_key: self.path.as_deref(), ..Place::default() }
    }

    fn of(record: &mut Record) -> Self {
        let (line, path) = (record.place.line, record.place.key().map(Into::into));
        Self { text: record.hold().text, line, path, is_taken_back: false, is_summary: false }
    }
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    /// By a message's id, the number of its entry. A compaction's copy has none, and gets that of the next.
    places: HashMap<String, (usize, bool)>,
}

impl Log {
    /// Takes a record that is a message.
    pub fn add(&mut self, sink: &mut Sink, record: &mut Record, id: &str) {
        match self.places.get(id).filter(|_| !id.is_empty()) {
            None => {
                self.places.insert(id.into(), (self.entries.len(), true));
                self.entries.push(Entry::of(record));
            }
            Some(&(place, true)) if record.text.len() > self.entries[place].text.len() => {
                let entry = &mut self.entries[place];
                *entry = Entry { is_taken_back: entry.is_taken_back, ..Entry::of(record) };
                // The earlier copy was held, and so has not been counted yet.
                sink.origin.duplicate += 1;
            }
            Some(_) => sink.duplicate(record),
        }
    }

    /// Takes the whole history as it stood. Its results may be masked, so only its new messages count.
    pub fn restate(&mut self, sink: &mut Sink, record: &Record, path: &str, messages: Json) {
        let mut follows_summary = false;
        for (index, message) in messages.items().into_iter().enumerate() {
            let key = format!("{}{path}[{index}]", record.place.key().unwrap_or_default());
            let place = Place { line: record.place.line, record_key: Some(&key), ..Place::default() };
            sink.expect_records(1);
            sink.read(place, message.raw().unwrap_or_default(), |sink, record| {
                let [id, kind] = message.pick(["id", "type"]);
                if follows_summary || self.places.contains_key(id.tag()) {
                    // The turns that a compaction keeps get new ids.
                    self.places.entry(id.tag().into()).or_insert((self.entries.len(), false));
                    sink.duplicate(record);
                    return Ok(());
                }
                follows_summary =
                    kind.tag() == "user" && record.text.contains(SUMMARY_TAG) && self.has_own_replies(place);
                self.add(sink, record, id.tag());
                self.entries.last_mut().into_iter().for_each(|entry| entry.is_summary = follows_summary);
                Ok(())
            });
        }
    }

    /// True if it has messages from earlier records, of which those in this one can be copies.
    fn has_own_replies(&self, place: Place) -> bool {
        self.entries.first().is_some_and(|first| first.line != place.line)
    }

    /// Takes back that message and all after it or, if there is no such message, all of them.
    pub fn rewind_to(&mut self, id: &str) {
        let first = self.places.get(id).map_or(0, |(place, _)| *place);
        self.entries[first..].iter_mut().for_each(|entry| entry.is_taken_back = true);
    }
}
