//! Splits a text file into records, with a bound on how much of it is ever in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use foldhash::HashSet;

use super::Input;
use super::compression::Compression;
use super::fingerprint::Fingerprint;
use super::limit::{Budget, Limited, is_past_limit, past_limit};
use super::outer::Outer;
use super::spliced;
use super::text::{JsonText, decoded, note_bad_bytes, text_of, trim};
use super::values::{HEAD, Splitter, is_spread};
use crate::json::{Json, non_finite_as_null};
use crate::model::{Layout, Origin};
use crate::source::Limits;
use crate::source::record::{Malformed, Place, Record};
use crate::source::sink::Sink;

/// Small enough that a chunk is still in the processor's cache when it is parsed.
const CHUNK: usize = 128 << 10;
const VERY_LONG: usize = 8 << 20;

pub enum Line<'a> {
    Bytes(&'a [u8]),
    TooLong,
}

pub struct Lines<'a> {
    input: Box<dyn Read>,
    /// Reused from file to file.
    buffer: &'a mut Vec<u8>,
    start: usize,
    end: usize,
    /// Bytes dropped from the front of the buffer.
    discarded: u64,
    /// How many lines or values have been taken.
    number: i64,
    at_end: bool,
    failure: Option<String>,
    /// The failure is a limit, and no damage.
    is_past_limit: bool,
    max_line: usize,
    pub is_compressed: bool,
    /// Present when the records are not one a line.
    splitter: Option<Splitter>,
    fingerprint: Option<Fingerprint>,
}

impl<'a> Lines<'a> {
    /// Opens a plain or compressed file. Only an export needs its fingerprint.
    pub fn open(input: &Input, buffer: &'a mut Vec<u8>, limits: Limits, with_fingerprint: bool) -> io::Result<Self> {
        buffer.resize(CHUNK, 0);
        buffer.shrink_to(CHUNK);
        let fingerprint = || with_fingerprint.then(|| Fingerprint::new(input.earlier));
        let mut lines = Self::over(decoded(File::open(&input.path)?), buffer, limits.line_bytes, fingerprint());
        if let Some(compression) = Compression::of(lines.head()) {
            let budget = Budget::of(&input.path, limits);
            let content = compression.decoder(budget.counting(File::open(&input.path)?))?;
            lines = Self::over(decoded(Limited { content, budget }), lines.buffer, limits.line_bytes, fingerprint());
            lines.is_compressed = true;
        }
        lines.splitter = is_spread(lines.head()).then(|| Splitter::new(limits.line_bytes));
        Ok(lines)
    }

    fn over(input: Box<dyn Read>, buffer: &'a mut Vec<u8>, max_line: usize, fingerprint: Option<Fingerprint>) -> Self {
        let mut lines = Self {
            input,
            buffer,
            start: 0,
            end: 0,
            discarded: 0,
            number: 0,
            at_end: false,
            failure: None,
            is_past_limit: false,
            max_line,
            is_compressed: false,
            splitter: None,
            fingerprint,
        };
        while lines.end < HEAD && !lines.at_end {
            lines.fill();
        }
        lines
    }

    pub fn is_one_record_a_line(&self) -> bool {
        self.splitter.is_none()
    }

    fn layout(&self) -> Layout {
        self.splitter.as_ref().map_or(Layout::Lines, |splitter| splitter.list.map_or(Layout::Values, Layout::List))
    }

    /// How many bytes of the text have been taken.
    pub fn offset(&self) -> u64 {
        self.discarded + self.start as u64
    }

    /// How many of those are the latest value's, with the white space inside it.
    pub fn value_length(&self) -> u64 {
        self.splitter.as_ref().map_or(0, |splitter| splitter.length)
    }

    /// Notes in `origin` which text this was, once all of it has been read.
    pub fn identify(&self, origin: &mut Origin) {
        if let Some(fingerprint) = self.fingerprint.as_ref().filter(|_| self.at_end) {
            (origin.edition, origin.text_bytes) = (fingerprint.edition(), fingerprint.bytes);
            origin.continues = origin.continues.or(fingerprint.continues);
        }
    }

    /// The first bytes of the file, as long as no line has been taken.
    pub fn head(&self) -> &[u8] {
        &self.buffer[..self.end.min(HEAD)]
    }

    /// Goes back to the first line, if it is still in memory.
    pub fn rewind(&mut self) -> bool {
        (self.start, self.number) = (0, 0);
        self.splitter = self.splitter.as_ref().map(|_| Splitter::new(self.max_line));
        self.discarded == 0
    }

    /// Why the file ended early, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Fails if a limit ended the file early.
    pub fn check_limits(&self) -> io::Result<()> {
        self.failure().filter(|_| self.is_past_limit).map_or(Ok(()), |refusal| Err(past_limit(refusal)))
    }

    /// The next line or value, and where it is.
    #[inline]
    pub fn next(&mut self) -> Option<(Place<'static>, Line<'_>)> {
        if self.splitter.is_some() {
            return self.next_value();
        }
        let place = Place::line(self.number + 1);
        Some((place, self.next_line()?))
    }

    fn next_value(&mut self) -> Option<(Place<'static>, Line<'_>)> {
        self.splitter.as_mut()?.begin_value();
        loop {
            let splitter = self.splitter.as_mut()?;
            let taken = splitter.feed(&self.buffer[self.start..self.end]);
            self.start = taken.map_or(self.end, |taken| self.start + taken);
            if splitter.is_list_closed {
                return None;
            }
            if taken.is_some() {
                break;
            }
            if !self.at_end {
                self.fill();
                continue;
            }
            if splitter.next_index.is_some() {
                self.failure.get_or_insert("its JSON array is never closed, as if it was cut off".into());
            }
            // What a failed read cut short is covered by the report of that failure.
            if splitter.value.is_empty() || self.failure.is_some() {
                return None;
            }
            break;
        }
        self.number += 1;
        let splitter = self.splitter.as_ref()?;
        let place = Place { index: splitter.index, record_key: splitter.list, ..Place::line(splitter.start_line) };
        Some((place, if splitter.is_too_long { Line::TooLong } else { Line::Bytes(&splitter.value) }))
    }

    /// Goes to the next such list, whose items are then the records. Returns false at the end of the file.
    pub fn enter_list(&mut self, outer: &mut Outer) -> bool {
        if let Some(earlier) = self.splitter.take().filter(|splitter| splitter.list.is_some()) {
            outer.newlines = earlier.newlines;
        }
        loop {
            if let Some(taken) = outer.feed(&self.buffer[self.start..self.end]) {
                self.start += taken;
                self.splitter = Some(outer.list(self.max_line));
                return true;
            }
            self.start = self.end;
            if outer.len() > self.max_line {
                self.stop_at_limit(format!("its header is {}", Malformed::too_long(self.max_line).message));
            }
            if self.at_end {
                if outer.is_open() {
                    self.stop("its JSON is never closed, as if it was cut off".into());
                }
                return false;
            }
            self.fill();
        }
    }

    fn next_line(&mut self) -> Option<Line<'_>> {
        let mut searched = 0;
        let mut too_long = false;
        let length = loop {
            let held = &self.buffer[self.start..self.end];
            if let Some(offset) = memchr::memchr(b'\n', &held[searched..]) {
                break searched + offset;
            }
            searched = held.len();
            if self.at_end {
                // What a failed read cut short is covered by the report of that failure.
                if !too_long && (held.is_empty() || self.failure.is_some()) {
                    return None;
                }
                break held.len();
            }
            if too_long || searched > self.max_line {
                (too_long, self.start, searched) = (true, self.end, 0);
            }
            self.fill();
        };
        let line = self.start..self.start + length;
        self.start = self.end.min(line.end + 1);
        self.number += 1;
        Some(if too_long || length > self.max_line { Line::TooLong } else { Line::Bytes(&self.buffer[line]) })
    }

    /// Goes through the records' texts, without a ledger, until `visit` gives an answer.
    pub fn find<T>(&mut self, mut visit: impl FnMut(&str) -> Option<T>) -> Option<T> {
        while let Some((_, line)) = self.next() {
            if let Line::Bytes(bytes) = line
                && let Some(found) = visit(trim(&JsonText::of(bytes)))
            {
                return Some(found);
            }
        }
        None
    }

    /// The whole file as one text, or nothing if it is longer than a line may be.
    pub fn whole(&mut self) -> Option<JsonText<'_>> {
        while !self.at_end && self.end <= self.max_line {
            self.fill();
        }
        (self.end <= self.max_line).then(|| JsonText::of(&self.buffer[..self.end]))
    }

    /// Gives each non-blank line to `read` as one record, and accounts for it whatever happens.
    #[inline]
    pub fn read_records(&mut self, sink: &mut Sink, read: impl FnMut(&mut Sink, &mut Record) -> Result<(), Malformed>) {
        self.read_lines(sink, None, read);
    }

    /// Gives each record to `read`, for a producer that can write two records on one line.
    /// `is_record` tells its records from their parts.
    pub fn read_spliced_records(
        &mut self,
        sink: &mut Sink,
        is_record: fn(Json) -> bool,
        read: impl FnMut(&mut Sink, &mut Record) -> Result<(), Malformed>,
    ) {
        self.read_lines(sink, Some(is_record), read);
    }

    #[inline]
    fn read_lines(
        &mut self,
        sink: &mut Sink,
        is_record: Option<fn(Json) -> bool>,
        mut read: impl FnMut(&mut Sink, &mut Record) -> Result<(), Malformed>,
    ) {
        let (max_line, mut padded_blank) = (self.max_line, false);
        let (layout, mut number) = (self.layout(), self.number);
        while !sink.has_reached_limit()
            && let Some((place, line)) = self.next()
        {
            number += 1;
            sink.at_record(layout, number);
            let bytes = match line {
                Line::Bytes([]) => continue,
                Line::Bytes(bytes) => bytes,
                Line::TooLong => {
                    sink.refuse(place, Malformed::too_long(max_line));
                    continue;
                }
            };
            let text = text_of(bytes);
            let trimmed = trim(&text);
            if trimmed.is_empty() {
                padded_blank = true;
                continue;
            }
            sink.expect_records(1);
            sink.read(place, trimmed, |sink, record| {
                record.follows_padded_blank = std::mem::take(&mut padded_blank);
                // Unlike `JsonText`, this looks for NaN only in what does not parse, which costs the usual line nothing.
                read(sink, record).or_else(|fault| match non_finite_as_null(record.text) {
                    Some(mended) if fault.is_invalid_json() => record.again_as(&mended, |again| read(sink, again)),
                    _ if fault.is_invalid_json()
                        && is_record.is_some_and(|is_record| read_pieces(sink, record, is_record, &mut read)) =>
                    {
                        Ok(())
                    }
                    _ => Err(fault),
                })?;
                if matches!(text, Cow::Owned(_)) {
                    note_bad_bytes(record, sink);
                }
                Ok(())
            });
        }
    }

    fn fill(&mut self) {
        if self.end == self.buffer.len() {
            self.buffer.copy_within(self.start..self.end, 0);
            self.discarded += self.start as u64;
            (self.start, self.end) = (0, self.end - self.start);
            if self.end > self.buffer.len() / 2 {
                self.grow();
            }
        }
        match self.input.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.at_end = true,
            Ok(count) => {
                if let Some(fingerprint) = &mut self.fingerprint {
                    fingerprint.update(&self.buffer[self.end..self.end + count]);
                }
                self.end += count;
            }
            Err(error) if is_past_limit(&error) => self.stop_at_limit(error.to_string()),
            Err(error) => self.stop(format!("it is truncated or damaged ({error})")),
        }
    }

    /// A very long line gets all the room it may need at once, so that it is never held twice while being moved.
    fn grow(&mut self) {
        let (length, most) = (self.buffer.len(), self.max_line.saturating_add(CHUNK));
        let size = (length + length.min(VERY_LONG)).min(most);
        let mut reserve = |total: usize| self.buffer.try_reserve_exact(total.saturating_sub(length)).is_ok();
        if length >= VERY_LONG && reserve(most) || reserve(size) {
            self.buffer.resize(size, 0);
        } else {
            self.stop_at_limit(format!("a line of more than {length} bytes does not fit in memory"));
        }
    }

    fn stop_at_limit(&mut self, refusal: String) {
        (self.at_end, self.is_past_limit, self.failure) = (true, true, Some(refusal));
    }

    fn stop(&mut self, reason: String) {
        self.at_end = true;
        self.failure.get_or_insert(reason);
    }
}

/// Reads each piece of a line as a record, if it has several.
fn read_pieces(
    sink: &mut Sink,
    line: &mut Record,
    is_record: fn(Json) -> bool,
    read: &mut impl FnMut(&mut Sink, &mut Record) -> Result<(), Malformed>,
) -> bool {
    let pieces = spliced::pieces(line.text, sink.limits.nesting, is_record);
    if pieces.len() < 2 {
        return false;
    }
    sink.expect_records(pieces.len() as u64 - 1);
    let place = line.hold().place;
    for (index, piece) in (0..).zip(pieces) {
        sink.read(Place { index: Some(index), ..place }, piece, &mut *read);
    }
    true
}

/// The first few thousand bytes of a regular file's text, if it can be read.
pub fn head_of(path: &Path) -> Option<String> {
    let input = Input { path: path.is_file().then(|| path.into())?, ..Input::default() };
    Lines::open(&input, &mut Vec::new(), Limits::default(), false).ok().map(|lines| text_of(lines.head()).into())
}

/// Goes through the lines of another capture until `visit` gives an answer. What cannot be read gives none.
pub fn find_in<T>(input: &Input, limits: Limits, visit: impl FnMut(&str) -> Option<T>) -> Option<T> {
    Lines::open(input, &mut Vec::new(), limits, false).ok()?.find(visit)
}

/// The content hash of each record of a file on disk.
pub fn record_hashes(path: &Path, limits: Limits) -> HashSet<i64> {
    let mut hashes = HashSet::default();
    if path.is_absolute() && path.is_file() {
        find_in(&Input { path: path.into(), ..Input::default() }, limits, |record| {
            hashes.insert(Json::embedded(record).content_hash());
            None::<()>
        });
    }
    hashes
}
