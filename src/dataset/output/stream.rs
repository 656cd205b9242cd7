//! A file that a thread of its own writes and hashes, while the next rows are being made.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use itertools::Itertools;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Serializer, Value};

use crate::digest::Hashing;

/// Waking the thread takes longer than writing a short line, so pieces are handed over in batches of about this size.
const BATCH_BYTES: usize = 64 << 10;
/// The places in the thread's queue. They hold the rows of all the sessions that are masked at one time, so that the
/// next ones can be masked while those are written.
const PLACES: usize = 256;
/// A batch takes a place for each [`BATCH_BYTES`], up to so many, since it can be a whole session.
const MOST_PLACES: usize = PLACES / 4;

pub enum Piece {
    Text(String),
    Line(Value),
}

type Writer = JoinHandle<io::Result<Hashing<File>>>;

pub struct Stream {
    batch: Vec<Piece>,
    batch_bytes: usize,
    batches: SyncSender<Vec<Piece>>,
    /// Absent once it has failed.
    writer: Option<Writer>,
}

impl Stream {
    pub fn to(file: File) -> io::Result<Self> {
        let (batches, waiting) = sync_channel::<Vec<Piece>>(PLACES);
        let writer = thread::Builder::new().spawn(move || {
            let mut out = BufWriter::with_capacity(1 << 18, Hashing::new(file));
            waiting.into_iter().flatten().try_for_each(|piece| piece.write_to(&mut out))?;
            out.into_inner().map_err(|failure| failure.into_error())
        })?;
        Ok(Self { batch: Vec::new(), batch_bytes: 0, batches, writer: Some(writer) })
    }

    pub fn add(&mut self, piece: Piece) -> io::Result<()> {
        self.batch_bytes += match &piece {
            Piece::Text(text) => text.len(),
            Piece::Line(value) => rough_size(value),
        };
        self.batch.push(piece);
        if self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.send_batch() }
    }

    fn send_batch(&mut self) -> io::Result<()> {
        let (batch, bytes) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.batch_bytes));
        // Text is written as fast as it is made, so a long queue of it would only take memory.
        let is_text = batch.iter().all(|piece| matches!(piece, Piece::Text(_)));
        let places = if is_text { MOST_PLACES } else { (bytes / BATCH_BYTES).clamp(1, MOST_PLACES) };
        let sent = [batch].into_iter().pad_using(places, |_| Vec::new()).try_for_each(|it| self.batches.send(it));
        // The thread only stops listening when a write has failed.
        sent.or_else(|_| outcome_of(self.writer.take()).map(drop))
    }

    /// Waits until all of it is written.
    pub fn finish(mut self) -> io::Result<Hashing<File>> {
        self.send_batch()?;
        drop(self.batches);
        outcome_of(self.writer)
    }
}

fn rough_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(rough_size).sum(),
            Value::Object(members) => members.values().map(rough_size).sum(),
            _ => 0,
        }
}

fn outcome_of(writer: Option<Writer>) -> io::Result<Hashing<File>> {
    writer.and_then(|writer| writer.join().ok()).unwrap_or_else(|| Err(io::Error::other("an earlier write failed")))
}

impl Piece {
    fn write_to(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Text(text) => out.write_all(text.as_bytes()),
            Self::Line(value) => {
                value.serialize(&mut Serializer::with_formatter(&mut *out, OnOneLine))?;
                out.write_all(b"\n")
            }
        }
    }
}

/// Escapes the characters at which some line readers break, although JSON allows them as they are.
struct OnOneLine;

impl Formatter for OnOneLine {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        const BREAKS: [(char, &str); 3] = [('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029"), ('\u{85}', r"\u0085")];
        let (bytes, mut done) = (text.as_bytes(), 0);
        // In UTF-8, each starts with one of these bytes.
        for at in memchr::memchr2_iter(0xe2, 0xc2, bytes) {
            if let Some((letter, escape)) = BREAKS.iter().find(|(letter, _)| text[at..].starts_with(*letter)) {
                out.write_all(&bytes[done..at])?;
                out.write_all(escape.as_bytes())?;
                done = at + letter.len_utf8();
            }
        }
        out.write_all(&bytes[done..])
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn it_writes_and_hashes_every_piece_in_order() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut stream, mut expected) = (Stream::to(file.reopen().unwrap()).unwrap(), String::new());
        for number in 0..100 {
            stream.add(Piece::Text(format!("{number}:"))).unwrap();
            stream.add(Piece::Line("é…\u{2028}\u{2029}\u{85}".into())).unwrap();
            expected += &format!("{number}:\"é…\\u2028\\u2029\\u0085\"\n");
        }
        assert_eq!(stream.finish().unwrap().digest(), hex::encode(Sha256::digest(&expected)));
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), expected);
    }

    #[test]
    fn a_failed_write_is_reported_with_its_cause_however_much_follows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cause = File::open(file.path()).unwrap().write(b"x").unwrap_err().raw_os_error();
        for pieces in [1, 100] {
            let mut read_only = Stream::to(File::open(file.path()).unwrap()).unwrap();
            let added = (0..pieces).try_for_each(|_| read_only.add(Piece::Text("x".repeat(100_000))));
            assert_eq!(added.and_then(|()| read_only.finish().map(drop)).unwrap_err().raw_os_error(), cause);
        }
    }
}
