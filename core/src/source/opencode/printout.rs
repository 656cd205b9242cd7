//! What `opencode run --format json` prints: a line for each part of a reply, as it ends.

use foldhash::HashMap;

use super::Era;
use super::session::{Session, SessionInfo};
use crate::json::{Json, json_record};
use crate::source::record::Malformed;
use crate::source::{Lines, Sink};

json_record!(Line { kind = "type", timestamp, session_id = "sessionID", part, error });

pub fn is_record(record: Json) -> bool {
    let line = Line::from(record);
    line.kind.is_string()
        && line.session_id.is_string()
        && line.timestamp.is_set()
        && line.part.or(line.error).is_object()
}

pub fn read(lines: &mut Lines, sink: &mut Sink) {
    let mut sessions: HashMap<String, Session> = HashMap::default();
    lines.read_records(sink, |sink, record| {
        let (_, line) = sink.fields::<Line>(record)?;
        let id = line.session_id.filled().ok_or_else(|| Malformed::shape("it has no `sessionID`"))?;
        let place = sink.session(&id);
        let session = sessions.entry(id.to_string()).or_insert_with(|| {
            sink.fragment(place).is_printout = true;
            Session::open(sink, SessionInfo::from_document(Json::default(), id.into()), Era::Database)
        });
        session.read_printed(sink, record, line.part, line.error, line.timestamp.integer());
        Ok(())
    });
}
