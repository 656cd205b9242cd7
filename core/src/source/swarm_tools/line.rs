//! One swarm-tools event, from a JSONL line or the `data` of a database row.

use std::path::Path;

use super::fallback_session;
use crate::json::{Cursor, Json, Scan};
use crate::model::vocabulary::{self, COMPACTION, DECISION, OUTCOME, SUBTASK_FAILED, VIOLATION};
use crate::model::{Event, Fragment, time};
use crate::source::failures::layer_of;
use crate::source::record::{Malformed, Record};
use crate::source::sink::Sink;
use crate::source::texts::{detail, one_a_line};
use crate::wording::preview;

/// Each event type, the key that holds its subtype, and the subtypes that the upstream loader accepts.
const TYPES: [(&str, &str, &[&str]); 4] = [
    (
        DECISION,
        "decision_type",
        &[
            "worker_spawned",
            "review_completed",
            "strategy_selected",
            "decomposition_complete",
            "researcher_spawned",
            "skill_loaded",
            "inbox_checked",
            "blocker_resolved",
            "scope_change_approved",
            "scope_change_rejected",
        ],
    ),
    (
        OUTCOME,
        "outcome_type",
        &["subtask_success", "subtask_failed", "blocker_detected", "subtask_retry", "epic_complete"],
    ),
    (
        VIOLATION,
        "violation_type",
        &[
            "coordinator_edited_file",
            "coordinator_ran_tests",
            "coordinator_reserved_files",
            "worker_completed_without_review",
            "no_worker_spawned",
        ],
    ),
    (
        COMPACTION,
        "compaction_type",
        &["detection_complete", "prompt_generated", "context_injected", "resumption_started", "tool_call_tracked"],
    ),
];

/// What swarm-tools' own test clean-up deletes.
const TEST_PREFIXES: [&str; 3] = ["test", "no-context", "timing-test"];
const YEAR_1970: std::ops::Range<i64> = 0..365 * 86_400_000_000;

pub enum Holder<'a> {
    File { path: &'a Path },
    Row { path: &'a Path, millis: Option<i64>, project: &'a str },
}

pub fn is_event_type(name: &str) -> bool {
    TYPES.iter().any(|(event_type, ..)| *event_type == name)
}

#[derive(Default)]
struct Line<'a> {
    session_id: Json<'a>,
    epic_id: Json<'a>,
    timestamp: Json<'a>,
    event_type: Json<'a>,
    /// In the order of [`TYPES`].
    subtypes: [Json<'a>; 4],
    payload: Json<'a>,
    has_other_keys: bool,
    /// The payload's `bead_id`, `task_id` and `subtask_id`.
    task_ids: [Json<'a>; 3],
    status: Json<'a>,
    duration_ms: Json<'a>,
    subtask_count: Json<'a>,
    worker_model: Json<'a>,
    error_message: Json<'a>,
}

impl<'a> Line<'a> {
    /// Reads the line and its payload in one pass, since this is where an audit spends its time.
    #[inline]
    fn scan(&mut self, text: &'a str, max_depth: usize) -> Scan<()> {
        let mut cursor = Cursor::new(text, max_depth);
        cursor.object(|cursor, key| {
            let field = match key {
                "session_id" => &mut self.session_id,
                "epic_id" => &mut self.epic_id,
                "timestamp" => &mut self.timestamp,
                "event_type" => &mut self.event_type,
                "decision_type" => &mut self.subtypes[0],
                "outcome_type" => &mut self.subtypes[1],
                "violation_type" => &mut self.subtypes[2],
                "compaction_type" => &mut self.subtypes[3],
                "payload" if cursor.peek() == b'{' => {
                    self.payload = cursor.spanning(|cursor| self.scan_payload(cursor))?;
                    return Ok(());
                }
                "payload" => &mut self.payload,
                _ => {
                    self.has_other_keys = true;
                    return cursor.value().map(drop);
                }
            };
            *field = cursor.value()?;
            Ok(())
        })?;
        cursor.end()
    }

    #[inline]
    fn scan_payload(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        cursor.object(|cursor, key| {
            let value = cursor.value()?;
            match key {
                "bead_id" => self.task_ids[0] = value,
                "task_id" => self.task_ids[1] = value,
                "subtask_id" => self.task_ids[2] = value,
                "status" => self.status = value,
                "duration_ms" => self.duration_ms = value,
                "subtask_count" => self.subtask_count = value,
                "worker_model" => self.worker_model = value,
                "error_message" => self.error_message = value,
                _ => {}
            }
            Ok(())
        })
    }
}

pub fn read_event(sink: &mut Sink, record: &mut Record, holder: &Holder) -> Result<(), Malformed> {
    let mut line = Line::default();
    line.scan(record.text, sink.limits.nesting).map_err(|fault| Malformed::json(fault, record.text, sink.limits))?;
    let Some(type_index) = TYPES.iter().position(|(name, ..)| *name == line.event_type.tag()) else {
        let found = preview(line.event_type.raw().unwrap_or("missing"), 40);
        return Err(Malformed::shape(format!("event_type is {found}, not DECISION, VIOLATION, OUTCOME or COMPACTION")));
    };
    let (event_type, subtype_key, known_subtypes) = TYPES[type_index];
    let named_session = line.session_id.filled();
    let session = match &named_session {
        Some(id) => sink.session(id),
        None => sink.session(&fallback_session(holder)),
    };
    let (epic_id, subtype) = (line.epic_id.text(), line.subtypes[type_index].text());

    let (timestamp, is_time_rebuildable) = match holder {
        Holder::File { .. } => match time::parse_canonical(line.timestamp.tag()) {
            Some(time) => (Some(time), true),
            None => (sink.time(record, line.timestamp), false),
        },
        Holder::Row { millis, .. } => {
            let timestamp = millis.and_then(time::from_millis);
            if timestamp.is_none() {
                sink.note(record, "bad_timestamp", "the timestamp is not in epoch milliseconds, so it is null");
            }
            (timestamp, true)
        }
    };

    let is_row = matches!(holder, Holder::Row { .. });
    let required = [
        ("session_id", line.session_id.is_string()),
        ("epic_id", epic_id.is_some()),
        ("timestamp", is_row || line.timestamp.is_string()),
        (subtype_key, subtype.is_some()),
    ];
    let missing = required.iter().find(|(_, is_present)| !is_present).map(|(key, _)| *key);
    let unlisted = subtype.as_deref().filter(|subtype| !known_subtypes.contains(subtype));
    if let Some(key) = missing.filter(|key| *key != "timestamp" || !line.timestamp.is_set()) {
        sink.note(record, "missing_field", format!("{key} is missing or not a string; the event is kept"));
    }
    if let Some(subtype) = unlisted {
        let subtype = preview(subtype, 60);
        sink.note(
            record,
            "unknown_subtype",
            format!("{subtype_key} `{subtype}` is not one that swarm-tools lists; the event is kept"),
        );
    }

    let fragment = sink.fragment(session);
    // The upstream loader trims the file, but rejects a line of white space between two records.
    let faults = [record.follows_padded_blank && fragment.rows > 0, missing.is_some() || unlisted.is_some()];
    faults.into_iter().filter(|is_at_fault| *is_at_fault).for_each(|_| fragment.extras.invalid_lines += 1);
    describe_session(fragment, holder, epic_id.as_deref(), timestamp);

    let mut task_ids = line.task_ids.iter().filter_map(|id| id.text()).filter(|id| vocabulary::is_real_id(id));
    let task_id = task_ids.next();
    let linked_ids = task_ids.next().and_then(|second| one_a_line(std::iter::once(second).chain(task_ids)));
    let status = line.status.text();
    let mut event = Event {
        timestamp,
        event_type: Some(event_type),
        subtype: subtype.as_deref(),
        epic_id: epic_id.as_deref(),
        task_id: task_id.as_deref(),
        linked_ids: linked_ids.as_deref(),
        status: status.as_deref(),
        ..Event::default()
    };
    let (model, error);
    if sink.keeps_events() {
        (model, error) = (line.worker_model.text(), line.error_message.text().map(|message| detail(&message)));
        event.model = model.as_deref();
        // Zero means "not measured".
        event.duration_ms = line.duration_ms.amount().filter(|millis| *millis > 0);
        event.subtask_count = line.subtask_count.integer();
        if event.is(SUBTASK_FAILED) {
            (event.detail, event.layer) = (error.as_deref(), error.as_deref().map(layer_of));
        }
        let has_stray_subtype = line.subtypes.iter().filter(|subtype| subtype.raw().is_some()).count() > 1;
        let is_rebuildable = is_time_rebuildable && named_session.is_some() && missing.is_none();
        event.envelope = (!is_rebuildable || line.has_other_keys || has_stray_subtype).then_some(record.text);
        record.payload = line.payload.raw();
    }
    sink.emit(record, session, event);
    Ok(())
}

#[inline]
fn describe_session(fragment: &mut Fragment, holder: &Holder, epic_id: Option<&str>, timestamp: Option<i64>) {
    if fragment.rows == 0 {
        if let Some(prefix) = TEST_PREFIXES.iter().find(|prefix| fragment.session_id.starts_with(**prefix)) {
            fragment.extras.test_reason = Some(format!("its id starts with `{prefix}`").into());
        }
        if let Holder::Row { project, .. } = holder {
            fragment.from_database = true;
            fragment.extras.project = (!project.is_empty()).then(|| (*project).into());
        }
    }
    if fragment.epic_id.is_none() {
        fragment.epic_id = epic_id.filter(|id| vocabulary::is_real_id(id)).map(Into::into);
    }
    if timestamp.is_some_and(|time| YEAR_1970.contains(&time)) && fragment.extras.test_reason.is_none() {
        fragment.extras.test_reason = Some("it has an event dated 1970".into());
    }
}
