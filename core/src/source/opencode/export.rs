//! The document that `opencode export` prints: one session, possibly cut short by a pipe or joined to others.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Era;
use super::session::{Session, SessionInfo};
use crate::json::{Cursor, Json, Opening, Scan};
use crate::source::input::text::text_of;
use crate::source::record::{Malformed, Place, Record};
use crate::source::sink::Sink;
use crate::source::{Lines, stem};

pub fn is_export(head: &[u8]) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u)\A(Exporting session:[^{]*)?\s*(\[\s*)?\{\s*("info"\s*:\s*\{|"messages"\s*:\s*\[\s*\{\s*"(info|parts|id"\s*:\s*"msg_\w*)")"#,
        )
        .expect("valid")
    });
    // Other formats open with `info` too.
    let has_its_keys = || {
        let text = text_of(head);
        let opening = Opening::of(&text[text.find('{').unwrap_or(0)..]);
        let (info, message) = (opening.inside("info"), opening.inside("messages"));
        let is_of_session = info.get("id").tag().starts_with("ses") || info.has("id") && opening.has("messages");
        is_of_session || message.has_any(&["info", "parts"]) || message.get("id").tag().starts_with("msg_")
    };
    // The pattern is slow to start, and nearly every file opens with some other key.
    let has_other_key = matches!(head, [b'{', b'"', first, ..] if !b"im".contains(first));
    !has_other_key && OPENING.is_match(head) && has_its_keys()
}

#[derive(Default)]
struct Document<'a> {
    info: Json<'a>,
    /// Each message's `info` and its parts.
    messages: Vec<(Json<'a>, Vec<Json<'a>>)>,
}

impl<'a> Document<'a> {
    /// Keeps whatever was complete when a fault is met.
    fn scan(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        cursor.object(|cursor, key| match key {
            "info" => cursor.value().map(|info| self.info = info),
            "messages" => cursor.array(|cursor| {
                // In 2.x a message is flat, and holds its parts.
                let mut ahead = cursor.clone();
                if let Some(message) = ahead.value().ok().filter(|message| message.get("type").is_string()) {
                    *cursor = ahead;
                    self.messages.push((message, Vec::new()));
                    return Ok(());
                }
                let mut message = (Json::default(), Vec::new());
                let scanned = cursor.object(|cursor, key| match key {
                    "info" => cursor.value().map(|info| message.0 = info),
                    "parts" => cursor.array(|cursor| cursor.value().map(|part| message.1.push(part))),
                    _ => cursor.value().map(drop),
                });
                self.messages.extend(message.0.is_set().then_some(message));
                scanned
            }),
            _ => cursor.value().map(drop),
        })
    }

    fn records(&self) -> usize {
        self.messages.iter().map(|(_, parts)| 1 + parts.len()).sum()
    }
}

/// One document, several in a row, or an array of them.
fn scan_documents<'a>(cursor: &mut Cursor<'a>, documents: &mut Vec<Document<'a>>) -> Scan<()> {
    let mut scan_one = |cursor: &mut Cursor<'a>| {
        let mut document = Document::default();
        let scanned = document.scan(cursor);
        documents.extend(Some(document).filter(|document| document.info.is_set() || !document.messages.is_empty()));
        scanned
    };
    loop {
        match cursor.peek() {
            b'[' => cursor.array(&mut scan_one)?,
            b'{' => scan_one(cursor)?,
            _ => return cursor.end(),
        }
    }
}

pub fn read(path: &Path, lines: &mut Lines, sink: &mut Sink) {
    let limits = sink.limits;
    let Some(whole) = lines.whole() else {
        return sink.refuse(Place::default(), Malformed::too_long(limits.line_bytes));
    };
    let text = &whole[whole.find(['{', '[']).unwrap_or(0)..];
    let mut documents = Vec::new();
    let scanned = scan_documents(&mut Cursor::new(text, limits.nesting), &mut documents);
    let mut position = (0, 1);
    let mut place_of = |value: Json| {
        let offset = value.raw().map_or(0, |raw| raw.as_ptr().addr() - whole.as_ptr().addr());
        let (from, line) = if offset < position.0 { (0, 1) } else { position };
        position = (offset, line + memchr::memchr_iter(b'\n', &whole.as_bytes()[from..offset]).count());
        Place::line(position.1 as i64)
    };
    // Of two exports of one session, the fuller is used.
    documents.sort_by_key(|document| std::cmp::Reverse(document.records()));
    for document in documents {
        sink.expect_records(document.records() as u64);
        let info = SessionInfo::from_document(document.info, stem(path));
        let is_v2 = document.messages.first().is_some_and(|(message, _)| message.get("type").is_string());
        let era = if is_v2 { Era::DatabaseV2 } else { Era::Database };
        let mut session = sink.find(&info.id).is_none().then(|| Session::open(sink, info, era));
        for (info, parts) in document.messages {
            for (index, value) in std::iter::once(info).chain(parts).enumerate() {
                sink.read(place_of(value), value.raw().unwrap_or_default(), |sink, record| {
                    match (&mut session, index) {
                        (None, _) => sink.duplicate(record),
                        (Some(session), 0) => {
                            session.read_message(sink, record, value, None, None);
                            value
                                .get("content")
                                .items()
                                .into_iter()
                                .for_each(|part| session.read_part(sink, record, part));
                        }
                        (Some(session), _) => session.read_part(sink, record, value),
                    }
                    Ok(())
                });
            }
        }
    }
    whole.note_bad_bytes(&Record::reference(Place::default()), sink);
    if let Err(fault) = scanned {
        sink.refuse(Place::default(), Malformed::json(fault, text, limits));
    }
}
