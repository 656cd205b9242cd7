//! Reads one file of traces. It holds each session's spans until the last of them in this file has come.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::index::{Index, Part};
use super::session::{HeldPiece, Session};
use super::span::{Format, Found, Piece, Span, SpanKey};
use crate::json::Json;
use crate::model::{Address, Details, Given, Text};
use crate::source::record::{Malformed, Place, Record};
use crate::source::runs::attempt::addresses;
use crate::source::{Input, Sink};

/// A file goes through so many of the requests that other files have before its own. The last has the history, and
/// the others may have calls that are still to be run.
const EARLIER_REQUESTS: i64 = 4;

#[derive(Default)]
struct Waiting {
    pieces: HashMap<(SpanKey, Piece), HeldPiece<'static>>,
    service: Option<Text>,
}

pub struct File<'a, F> {
    index: &'a Index<F>,
    number: usize,
    run: Address,
    seen: HashSet<(SpanKey, Piece)>,
    waiting: BTreeMap<Arc<str>, Waiting>,
}

impl<'a, F: Format> File<'a, F> {
    pub fn new(index: &'a Index<F>, input: &Input) -> Self {
        let number = index.number_of(&input.path).unwrap_or(0);
        let sessions = || index.files[number].shares.keys().map(|id| &index.sessions[id]);
        let is_one_trace =
            F::HAS_A_FILE_PER_TRACE && sessions().filter(|session| session.parent.is_none()).count() == 1;
        let run = addresses::of_traces(input.named_path(), is_one_trace || sessions().any(|session| session.is_spread));
        Self { index, number, run, seen: HashSet::default(), waiting: BTreeMap::new() }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json) -> Result<(), Malformed> {
        let spans =
            F::spans_in(json).ok_or_else(|| Malformed::shape(format!("it is no record of {}", F::SOURCE.name)))?;
        if spans.is_empty() {
            sink.ignore(record, "batch without spans");
            return Ok(());
        }
        record.defer();
        sink.expect_records(spans.len() as u64 - 1);
        spans.into_iter().for_each(|found| self.take(sink, record.place, found));
        Ok(())
    }

    fn take(&mut self, sink: &mut Sink, within: Place, found: Found) {
        let (span, text) = (F::span(found.json), found.json.raw().unwrap_or_default());
        let key = (span.key(), span.piece());
        let is_repeat = !self.seen.insert(key);
        let Some(part) = self.index.parts.get(&key.0).filter(|_| !is_repeat) else {
            return sink.read(Place::default(), text, |sink, record| {
                if is_repeat {
                    sink.duplicate(record)
                } else {
                    sink.ignore(record, "span of no model, tool or agent")
                }
                Ok(())
            });
        };
        let waiting = self.waiting.entry(part.session.clone()).or_default();
        let path = format!("{}{}", within.key().unwrap_or_default(), found.path);
        waiting.pieces.insert(key, HeldPiece { text: text.to_owned().into(), place: Some((within.line, path)) });
        waiting.service = waiting.service.take().or(found.service);
        let expected = self.index.files[self.number].shares.get(&part.session).map(|share| share.pieces);
        if Some(waiting.pieces.len()) == expected
            && let Some(waiting) = self.waiting.remove(&part.session)
        {
            self.read_session(sink, &part.session, waiting);
        }
    }

    pub fn finish(mut self, sink: &mut Sink) {
        for (id, waiting) in std::mem::take(&mut self.waiting) {
            self.read_session(sink, &id, waiting);
        }
        if !sink.has_sessions() {
            sink.warn("none of its spans is of a model, a tool or an agent");
        }
    }

    fn read_session(&self, sink: &mut Sink, id: &str, mut waiting: Waiting) {
        let known = &self.index.sessions[id];
        let address = self.run.clone().with_run(|run| run.run_id = Some(known.digest));
        let details =
            Details { given: Given::agent(waiting.service, None), address: Some(address), ..Details::default() };
        let mut session = Session::open(sink, id, details, known);
        let own =
            self.index.files[self.number].shares.get(id).map_or(0..=known.spans.len() - 1, |it| it.places.clone());
        let requests_before = |key: &SpanKey| self.index.parts[key].earlier_requests;
        let from_request = requests_before(&known.spans[*own.start()]) - EARLIER_REQUESTS;
        let first = known.spans[..*own.start()].partition_point(|key| requests_before(key) < from_request);
        for key in &known.spans[first..=*own.end()] {
            let part = &self.index.parts[key];
            let pieces = self.pieces_of(*key, part, &mut waiting.pieces);
            let Some(text) = pieces.iter().map(|piece| Cow::from(&*piece.text)).reduce(merged) else { continue };
            session.read(sink, &F::span(Json::trusted(&text)), part, &pieces);
        }
        session.finish(sink);
    }

    /// The start comes first. Those that only other files have give no events here.
    fn pieces_of(
        &self,
        key: SpanKey,
        part: &Part,
        own: &mut HashMap<(SpanKey, Piece), HeldPiece<'static>>,
    ) -> Vec<HeldPiece<'a>> {
        let piece_of = |piece: Piece| {
            let elsewhere = || {
                let (file, _) = part.pieces.iter().find(|(file, other)| *other == piece && *file != self.number)?;
                Some(HeldPiece { text: self.index.text_of(*file, key, piece)?.into(), place: None })
            };
            own.remove(&(key, piece)).or_else(elsewhere)
        };
        [Piece::Start, Piece::End, Piece::Whole].into_iter().filter_map(piece_of).collect()
    }
}

/// One object of two pieces. Of a member that both have, the fuller stays.
fn merged<'t>(start: Cow<'t, str>, end: Cow<'t, str>) -> Cow<'t, str> {
    let members = [&start, &end].into_iter().flat_map(|piece| Json::trusted(piece).members());
    let fullest = members
        .filter(|(_, value)| value.is_set())
        .into_grouping_map()
        .max_by_key(|_, value| value.raw().map(str::len));
    let mut written = fullest
        .into_iter()
        .map(|(key, value)| format!("{}:{}", serde_json::Value::from(key), value.raw().unwrap_or_default()));
    format!("{{{}}}", written.join(",")).into()
}
