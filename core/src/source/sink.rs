//! Where readers put what they find. The sink keeps the ledger, so no reader can lose a record.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Limits;
use super::derived::{Derived, Deriver};
use super::input::limit::is_past_limit;
use super::input::text::read_small_file;
use super::input::{Form, Input};
use super::media::holds_media;
use super::reasoning::{Split, split_reasoning};
use super::record::{Held, Malformed, PAST_LIMIT, Place, Record};
use super::session_index::SessionIndex;
use super::unfamiliar::ToolCounts;
use crate::error::{Error, ErrorCode, Result};
use crate::json::{Fault, Fields, Json};
use crate::model::vocabulary::{ASSISTANT_MESSAGE, REASONING, problem};
use crate::model::{
    Dependency, Event, EventColumns, Extent, Fact, Fragment, Layout, Locator, Origin, Problem, Replayed, Source, Stamp,
    Text, Wanted, Warning, WarningKind, identity,
};

/// Past this many problems in one origin they are still counted, but no longer listed.
const LISTED_PROBLEMS: usize = 100_000;
/// How much of a bad record's text its problem keeps.
const PROBLEM_TEXT_BYTES: usize = 64 << 10;
/// Past this many distinct record types in one origin, the rest are counted together.
const LISTED_TYPES: usize = 1_000;

pub const RECORD_KEY: EventColumns = EventColumns::of(&["record_key"]);
pub const MEDIA: EventColumns = EventColumns::of(&["has_media"]);

/// Receives events in the order they are read.
pub trait EventOutput {
    fn push(&mut self, event: &Event);
    /// Takes the place of `push` for an event that is [only counted](Wanted::only_counted).
    fn count(&mut self, fragment: usize, usual_kind: usize, own_reply: Option<i64>);
    /// Marks events of the origin being read, by their positions in a fragment.
    fn take_back(&mut self, fragment: usize, positions: &[Range<u32>]);
    fn end_origin(&mut self);
    /// False when only counts are wanted, so that what only an archive needs can be skipped.
    fn keeps_events(&self) -> bool;

    /// What a reader has to work out.
    fn wanted(&self) -> Wanted {
        Wanted::ALL
    }

    /// So many more sessions will come.
    fn expect_sessions(&mut self, _sessions: usize) {}

    /// No session so far will have another event, so whatever follows them can be let go.
    fn end_sessions(&mut self) {}
}

/// A session of the origin being read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionRef(usize);

/// Collects the sessions, events and problems of consecutive origins.
pub struct Sink<'a> {
    pub limits: Limits,
    /// How many threads one input may keep busy. There are several only where the inputs are few.
    pub threads: usize,
    /// If present, only the events of these records are passed on. They are in order, and do not overlap.
    pub only_records: Option<&'a [Extent]>,
    pub origins: Vec<Origin>,
    pub fragments: Vec<Fragment>,
    /// Things to tell the user that are not about any record.
    pub warnings: Vec<Warning>,
    output: &'a mut dyn EventOutput,
    keeps_events: bool,
    wanted: Wanted,
    pub(super) origin: Origin,
    /// Where the bytes of a stream or a member really are.
    scratch_path: Option<PathBuf>,
    /// The records in the origin, as counted apart from what became of them.
    expected_records: u64,
    /// The number of the record that is being read, as its origin's layout counts.
    record_number: u32,
    /// The key of the latest event that is of an item of an array.
    record_key: String,
    deriver: Deriver,
    /// Of the latest event.
    derived: Derived,
    has_early_unknown: bool,
    /// Each record is a session, so a bad one is not its neighbour's.
    records_stand_alone: bool,
    source: &'static str,
    /// That name, for its fragments to share.
    shared_source: Text,
    /// The origin's sessions.
    sessions: SessionIndex,
    /// For each session whose id others wanted too, how many have wanted it.
    repeated_ids: HashMap<SessionRef, u32>,
    /// The session that a bad record is charged to.
    current: Option<SessionRef>,
    problems: usize,
    tools: ToolCounts,
    /// The first record that was past a limit, and which limit that was.
    past_limit: Option<(Locator, String)>,
}

impl<'a> Sink<'a> {
    pub fn new(output: &'a mut dyn EventOutput, limits: Limits) -> Self {
        Self {
            limits,
            threads: 1,
            only_records: None,
            origins: Vec::new(),
            fragments: Vec::new(),
            warnings: Vec::new(),
            keeps_events: output.keeps_events(),
            wanted: output.wanted(),
            output,
            origin: Origin::default(),
            scratch_path: None,
            expected_records: 0,
            record_number: 0,
            record_key: String::new(),
            deriver: Deriver::default(),
            derived: Derived::default(),
            has_early_unknown: false,
            records_stand_alone: false,
            source: "",
            shared_source: Text::new(),
            sessions: SessionIndex::default(),
            repeated_ids: HashMap::default(),
            current: None,
            problems: 0,
            tools: ToolCounts::default(),
            past_limit: None,
        }
    }

    pub(super) fn begin(&mut self, input: &Input, reader_version: u32) {
        self.origin = Origin {
            path: input.name().into(),
            container: input.container.clone(),
            is_container: matches!(input.form, Form::Unpacked(_)),
            continues: input.earlier.filter(|earlier| earlier.is_unchanged).map(|earlier| earlier.edition),
            reader_version,
            ..Origin::default()
        };
        self.scratch_path = input.alias.as_ref().map(|_| input.path.clone());
        self.sessions.restart_at(self.fragments.len());
        (self.current, self.problems) = (None, 0);
        (self.expected_records, self.record_number, self.has_early_unknown) = (0, 0, false);
    }

    pub(super) fn recognised(&mut self, source: &'static Source) {
        if self.source != source.name {
            (self.source, self.shared_source) = (source.name, super::shared_name(source));
        }
        self.records_stand_alone = source.records(Fact::Attempts);
        (self.origin.source, self.origin.reader_version) = (Some(source.name.into()), source.reader_version);
    }

    /// Gives up a file that was claimed by its first bytes, and turns out to be no capture. Nothing of it may be read.
    pub fn disclaim(&mut self) {
        (self.origin.source, self.origin.reader_version) = (None, super::reader_version(None));
    }

    pub fn has_sessions(&self) -> bool {
        self.fragments.len() > self.sessions.first
    }

    /// Without a stamp, reading failed part of the way through.
    pub(super) fn finish(&mut self, stamp: Option<Stamp>) {
        if stamp.is_some() {
            self.reconcile();
        }
        self.end_sessions();
        self.output.end_origin();
        let tools = std::mem::take(&mut self.tools);
        self.warnings.extend(super::unfamiliar::warnings(&self.origin, self.expected_records, &tools));
        if self.has_early_unknown && !self.has_sessions() {
            let (source, origin) = (self.source.into(), self.origin.path.clone());
            self.fragments.push(Fragment { source, origin, is_sessionless: true, ..Fragment::default() });
        }
        let mut origin = Origin { stamp, ..std::mem::take(&mut self.origin) };
        origin.is_partial |= stamp.is_none();
        origin.is_damaged = origin.is_partial;
        if self.records_stand_alone && origin.source.is_some() {
            let stamps = origin.dependencies.iter().map(|other| other.stamp).chain(stamp);
            origin.written_ns = stamps.map(|stamp| stamp.latest_ns).max().unwrap_or(0);
        }
        if origin.text_bytes == 0 && self.keeps_events {
            origin.edition = stamp.unwrap_or_default().edition();
        }
        if origin.is_partial && self.keeps_events {
            // How much was read is part of what this edition is, and it vouches for no earlier one.
            let records: u64 =
                self.fragments[self.sessions.first..].iter().map(|fragment| u64::from(fragment.records)).sum();
            origin.edition = identity(&[&origin.edition.to_string(), &records.to_string()]);
            (origin.text_bytes, origin.continues) = (0, None);
        }
        if origin.edition != 0 {
            self.fragments[self.sessions.first..].iter_mut().for_each(|fragment| fragment.edition = origin.edition);
        }
        self.origins.push(origin);
    }

    /// Holds what the reader accounted for against the count of records, which it had no hand in.
    fn reconcile(&mut self) {
        let in_sessions = self.fragments[self.sessions.first..]
            .iter()
            .map(|fragment| u64::from(fragment.records) + fragment.extras.malformed);
        let accounted = in_sessions.sum::<u64>() + self.origin.loose_records();
        if accounted != self.expected_records {
            self.origin.unaccounted = self.expected_records.cast_signed() - accounted.cast_signed();
            let message =
                format!("it holds {} records, but its reader accounted for {accounted}", self.expected_records);
            self.note_unreadable(message);
        }
    }

    /// Notes that the origin, or some of it, could not be read.
    pub(super) fn note_unreadable(&mut self, message: String) {
        self.origin.is_partial = true;
        self.note_file(problem::UNREADABLE_FILE, message);
    }

    /// Notes a problem with the origin as a whole.
    pub(super) fn note_file(&mut self, kind: &'static str, message: String) {
        self.leave_session();
        self.note(&Record::reference(Place::default()), kind, message);
    }

    #[inline]
    pub fn has_reached_limit(&self) -> bool {
        self.past_limit.is_some()
    }

    /// Fails if a record was past a limit.
    pub(super) fn check_limits(&self) -> Result<()> {
        let refusal = |(locator, message): &(Locator, String)| format!("cannot read {locator}: it is {message}");
        self.past_limit
            .as_ref()
            .map_or(Ok(()), |reached| Err(Error::input(refusal(reached)).with_code(ErrorCode::LimitReached)))
    }

    /// The text of a small file that bears on the origin, if it can be read. One that is too long fails the command.
    pub fn read_beside(&mut self, path: &Path) -> Option<String> {
        let text = read_small_file(path, self.limits);
        if text.as_ref().is_err_and(is_past_limit) {
            let file = self.name_of(path);
            self.refuse(Place { file: Some(&file), ..Place::default() }, Malformed::too_long(self.limits.line_bytes));
        }
        text.ok().map(Into::into)
    }

    /// Adds to the count of the origin's lines or rows. Each must then be read, or be ignored by its type.
    #[inline]
    pub fn expect_records(&mut self, records: u64) {
        self.expected_records += records;
    }

    /// Says which record comes next, so that the sessions that it opens can be found in the file again.
    #[inline]
    pub fn at_record(&mut self, layout: Layout, number: i64) {
        (self.origin.layout, self.record_number) = (layout, number as u32);
    }

    pub fn record_number(&self) -> u32 {
        self.record_number
    }

    /// In a file of lines, a record that was held back is read out of turn, and only its place tells its number.
    #[inline(always)]
    fn line_of(&self, place: Place) -> Option<u32> {
        place.line.filter(|_| self.origin.layout == Layout::Lines && place.file.is_none()).map(|line| line as u32)
    }

    /// The name in locators of the origin, or of a file inside it.
    pub fn name_of(&self, path: &Path) -> String {
        match self.scratch_path.as_ref().and_then(|root| path.strip_prefix(root).ok()) {
            None => path.to_string_lossy().into_owned(),
            Some(inside) if inside.as_os_str().is_empty() => self.origin.path.to_string(),
            Some(inside) => format!("{}/{}", self.origin.path, inside.display()),
        }
    }

    /// False for a stream or a member of a container, which is read from a scratch folder that will not last.
    pub(super) fn is_read_in_place(&self) -> bool {
        self.scratch_path.is_none()
    }

    /// Has the origin read again whenever these other captures change.
    pub(super) fn depends_on(&mut self, dependency: Dependency) {
        if !self.origin.dependencies.contains(&dependency) {
            self.origin.dependencies.push(dependency);
        }
    }

    pub fn keeps_events(&self) -> bool {
        self.keeps_events
    }

    /// True if any of these columns of `events` is wanted.
    #[inline]
    pub fn wants(&self, columns: EventColumns) -> bool {
        self.wanted.events.has_any(columns)
    }

    /// False if the events of the record that comes next will not be passed on.
    #[inline]
    pub fn wants_record(&self) -> bool {
        self.only_records.is_none_or(|only| Extent::any_holds(only, self.record_number))
    }

    pub fn wants_attributes(&self) -> bool {
        self.wanted.attributes
    }

    /// Makes room for an origin that is known to have so many sessions.
    pub fn expect_sessions(&mut self, sessions: usize) {
        self.fragments.reserve_exact(sessions);
        self.sessions.expected = sessions;
        self.output.expect_sessions(sessions);
    }

    /// Says that no session so far will have another event. That spares memory in a file of many.
    #[inline]
    pub fn end_sessions(&mut self) {
        self.deriver.clear();
        self.output.end_sessions();
    }

    /// Opens a session of this origin, or returns to it. Bad records are charged to it from now on.
    #[inline]
    pub fn session(&mut self, id: &str) -> SessionRef {
        let session = match self.current {
            Some(current) if self.fragments[current.0].session_id == id => current,
            _ => self.find(id).unwrap_or_else(|| self.add_session(id)),
        };
        self.fragments[session.0].extent.include(self.record_number);
        self.current = Some(session);
        session
    }

    /// Opens a session that is no earlier one. If `id` is taken, it ends in `#2`, `#3` and so on.
    pub fn new_session(&mut self, id: &str) -> SessionRef {
        let mut free = Cow::Borrowed(id);
        while let Some(holder) = self.find(&free) {
            let uses = self.repeated_ids.entry(holder).and_modify(|uses| *uses += 1).or_insert(2);
            free = format!("{free}#{uses}").into();
        }
        let session = self.add_session(&free);
        self.current = Some(session);
        session
    }

    #[inline]
    pub fn find(&self, id: &str) -> Option<SessionRef> {
        self.sessions.find(&self.fragments, id).map(SessionRef)
    }

    fn add_session(&mut self, id: &str) -> SessionRef {
        let session = SessionRef(self.fragments.len());
        let mut fragment = Fragment {
            source: self.shared_source.clone(),
            session_id: id.into(),
            origin: self.origin.path.clone(),
            extent: Extent::of(self.record_number),
            ..Fragment::default()
        };
        if !self.has_sessions()
            && !self.records_stand_alone
            && (self.origin.malformed > 0 || !self.origin.problems.is_empty())
            && self.origin.problems.iter().all(|problem| problem.locator.line.is_some())
        {
            // Bad lines above a file's first good one belong to that line's session.
            fragment.extras.malformed = std::mem::take(&mut self.origin.malformed);
            fragment.extras.invalid_lines = fragment.extras.malformed;
            fragment.extras.problems = std::mem::take(&mut self.origin.problems);
        }
        self.fragments.push(fragment);
        self.sessions.add_last(&self.fragments);
        session
    }

    /// Charges the bad records that follow to no session, as in a table that mixes sessions.
    pub fn leave_session(&mut self) {
        self.current = None;
    }

    #[inline]
    pub fn fragment(&mut self, session: SessionRef) -> &mut Fragment {
        &mut self.fragments[session.0]
    }

    /// Reads one record. If `read` neither emits an event nor accounts for it, it counts as ignored.
    #[inline]
    pub fn read<'r>(
        &mut self,
        place: Place<'r>,
        text: &'r str,
        read: impl FnOnce(&mut Self, &mut Record<'r>) -> Result<(), Malformed>,
    ) {
        let mut record = Record { place, text, payload: Some(text), follows_padded_blank: false, counted: false };
        self.record_number = self.line_of(place).unwrap_or(self.record_number);
        match read(self, &mut record) {
            Ok(()) => self.ignore(&mut record, "empty record"),
            Err(fault) => {
                let malformed = !record.counted;
                match self.current {
                    Some(session) => {
                        self.fragments[session.0].extras.malformed += u64::from(malformed);
                        self.fragments[session.0].extras.invalid_lines += 1;
                    }
                    None => self.origin.malformed += u64::from(malformed),
                }
                self.add_problem(&record, fault.kind, fault.message, malformed);
            }
        }
    }

    /// Reads a record that was held back.
    pub fn read_held(&mut self, held: &Held, read: impl FnOnce(&mut Self, &mut Record, Json)) {
        self.read(held.place, &held.text, |sink, record| {
            read(sink, record, Json::trusted(record.text));
            Ok(())
        });
    }

    /// Counts as one malformed record a line, or the rest of a file, that could not be looked at.
    pub fn refuse(&mut self, place: Place, fault: Malformed) {
        self.expect_records(1);
        self.origin.is_partial = true;
        self.read(place, "", |_, _| Err(fault));
    }

    /// The record as a JSON object.
    pub fn object<'r>(&self, record: &Record<'r>) -> Result<Json<'r>, Malformed> {
        Json::parse(record.text, self.limits.nesting)
            .and_then(|json| if json.is_object() { Ok(json) } else { Err(Fault::Syntax) })
            .map_err(|fault| Malformed::json(fault, record.text, self.limits))
    }

    /// The record as a JSON object, with its fields.
    pub fn fields<'r, F: Fields<'r>>(&self, record: &Record<'r>) -> Result<(Json<'r>, F), Malformed> {
        let fields = F::parse(record.text, self.limits.nesting);
        Ok((Json::trusted(record.text), fields.map_err(|fault| Malformed::json(fault, record.text, self.limits))?))
    }

    pub fn emit(&mut self, record: &mut Record, session: SessionRef, event: Event) {
        let mut event = event;
        if event.is(ASSISTANT_MESSAGE)
            && let Some(split) = event.text.and_then(split_reasoning)
        {
            return self.emit_apart(record, session, event, &split);
        }
        self.emit_in_place(record, session, &mut event);
    }

    /// Emits a reply that had reasoning in its text as two events. The second keeps the reply's tokens and its key.
    #[cold]
    fn emit_apart(&mut self, record: &mut Record, session: SessionRef, reply: Event, split: &Split) {
        let Event { timestamp, model, taken_back, .. } = reply;
        let [copy_key, copied_from] = [reply.copy_key, reply.copied_from].map(|key| key.map(|key| !key));
        let reasoning = Event::of_text(REASONING, timestamp, &split.reasoning);
        let mut reasoning = Event { reply: reply.reply, model, taken_back, copy_key, copied_from, ..reasoning };
        self.emit_in_place(record, session, &mut reasoning);
        self.emit_in_place(record, session, &mut Event { text: Some(&split.text), ..reply });
    }

    /// An event is so large that a move would take as long again.
    #[inline(always)]
    fn emit_in_place<'e>(&'e mut self, record: &'e mut Record, session: SessionRef, event: &mut Event<'e>) {
        if let Some(is_first) = self.account_for(record, session, event) {
            self.pass_on(record, session, is_first, event);
        }
    }

    /// For a caller that has just made the event, and has split off any reasoning. As no reference to it escapes, the
    /// compiler does not write out one that is only counted.
    #[inline(always)]
    pub fn emit_new(&mut self, record: &mut Record, session: SessionRef, event: &Event) {
        if let Some(is_first) = self.account_for(record, session, event) {
            self.pass_on(record, session, is_first, &mut { *event });
        }
    }

    /// Enters an event in the ledger. If it has to be passed on, says whether it is its record's first.
    #[inline(always)]
    fn account_for(&mut self, record: &mut Record, session: SessionRef, event: &Event) -> Option<bool> {
        let is_first = !std::mem::replace(&mut record.counted, true);
        let number = self.line_of(record.place).unwrap_or(self.record_number);
        let fragment = &mut self.fragments[session.0];
        fragment.extent.include(number);
        fragment.rows += 1;
        fragment.records += u32::from(is_first);
        if self.only_records.is_some_and(|only| !Extent::any_holds(only, number)) {
            return None;
        }
        if let Some(kind) = event.usual_kind()
            && self.wanted.only_counted[kind]
            && event.copy_key.or(event.copied_from).is_none()
            && !Deriver::may_apply_to(event, self.wanted.events)
        {
            self.output.count(session.0, kind, event.own_reply());
            return None;
        }
        Some(is_first)
    }

    /// Fills in where an event is from, and gives it to the output.
    #[inline(always)]
    fn pass_on<'e>(&'e mut self, record: &'e Record, session: SessionRef, is_first: bool, event: &mut Event<'e>) {
        let fragment = &self.fragments[session.0];
        let position = Some(i64::from(fragment.rows - 1));
        event.source = Some(self.source);
        event.session_id = Some(&fragment.session_id);
        (event.seq, event.position) = (position, position);
        event.fragment = Some(session.0 as i64);
        event.records = Some(i64::from(is_first));
        event.payload = record.payload.filter(|_| is_first);
        if !self.records_stand_alone && self.wanted.events.has_any(MEDIA) && event.payload.is_some_and(holds_media) {
            event.has_media = Some(true);
        }
        event.file = record.place.file.or(Some(&self.origin.path));
        (event.line, event.sequence) = (record.place.line, record.place.sequence);
        (event.table_name, event.record_key) = (record.place.table_name, record.place.record_key);
        if record.place.index.is_some() && self.wanted.events.has_any(RECORD_KEY) {
            self.record_key = record.place.key().unwrap_or_default().into();
            event.record_key = Some(&self.record_key);
        }
        if Deriver::may_apply_to(event, self.wanted.events) {
            self.derived = self.deriver.derive(event, self.wanted.events);
            self.derived.fill(event);
        }
        event.taken_back = Some(event.is_taken_back());
        self.output.push(event);
    }

    /// The position that the session's next event will have.
    pub fn position(&self, session: SessionRef) -> u32 {
        self.fragments[session.0].rows
    }

    /// Marks events that the session has already given as taken back.
    pub fn take_back(&mut self, session: SessionRef, positions: &[Range<u32>]) {
        if positions.iter().any(|range| !range.is_empty()) {
            self.output.take_back(session.0, positions);
        }
    }

    /// Counts a call, so that a renamed tool shows.
    pub fn saw_tool(&mut self, name: &str, is_known: bool) {
        self.tools.calls += 1;
        if !is_known {
            count_type(&mut self.tools.unknown, name, 1);
        }
    }

    /// Counts a record of a known type as ignored, unless it is counted already.
    #[inline]
    pub fn ignore(&mut self, record: &mut Record, label: &str) {
        if !std::mem::replace(&mut record.counted, true) {
            count_type(&mut self.origin.ignored, label, 1);
        }
    }

    /// Counts rows that were never fetched, because their type holds no event.
    pub fn ignore_rows(&mut self, label: &str, rows: u64) {
        if rows > 0 {
            count_type(&mut self.origin.ignored, label, rows);
        }
    }

    /// Counts a record of a type that the reader does not know as ignored, and stores it for a reader that does.
    ///
    /// Without a `session`, it goes with the origin's first, which may be yet to come.
    pub fn unknown(&mut self, record: &mut Record, session: Option<SessionRef>, label: &str) {
        if std::mem::replace(&mut record.counted, true) {
            return;
        }
        count_type(&mut self.origin.unknown, label, 1);
        if !self.keeps_events {
            return;
        }
        let holder = session.map_or(self.sessions.first, |session| session.0);
        self.has_early_unknown |= !self.has_sessions();
        let key = record.place.key();
        self.output.push(&Event {
            source: Some(self.source),
            session_id: self.fragments.get(holder).map(|fragment| fragment.session_id.as_str()),
            subtype: Some(label),
            fragment: Some(holder as i64),
            payload: Some(record.text),
            file: record.place.file.or(Some(&self.origin.path)),
            line: record.place.line,
            table_name: record.place.table_name,
            record_key: key.as_deref(),
            ..Event::default()
        });
    }

    /// Counts a record that repeats the history of another session of this source.
    pub fn replayed(&mut self, record: &mut Record, from_session: &str) {
        let session = identity(&[self.source, from_session]);
        let replayed = self.origin.replayed.get_or_insert(Replayed { session, records: 0 });
        replayed.records += u64::from(!std::mem::replace(&mut record.counted, true));
    }

    pub fn duplicate(&mut self, record: &mut Record) {
        self.origin.duplicate += u64::from(!std::mem::replace(&mut record.counted, true));
    }

    /// Notes something doubtful about a record that is kept.
    pub fn note(&mut self, record: &Record, kind: &'static str, message: impl Into<String>) {
        self.add_problem(record, kind, message.into(), false);
    }

    /// A record's time. One that is there but cannot be read is noted.
    pub fn time(&mut self, record: &Record, written: Json) -> Option<i64> {
        let time = written.text().and_then(|text| crate::model::time::parse(&text));
        if time.is_none() && written.is_set() {
            let shown = crate::wording::preview(written.raw().unwrap_or_default(), 40);
            self.note(record, "bad_timestamp", format!("the time {shown} is not RFC 3339 with a zone, so it is null"));
        }
        time
    }

    pub fn warn(&mut self, message: impl std::fmt::Display) {
        self.warnings.push(Warning::about_file(WarningKind::Doubt, &self.origin.path, message));
    }

    fn locator(&self, place: Place) -> Locator {
        Locator {
            file: place.file.unwrap_or(&self.origin.path).to_owned(),
            line: place.line,
            table_name: place.table_name.map(str::to_owned),
            record_key: place.key().map(Into::into),
        }
    }

    fn add_problem(&mut self, record: &Record, kind: &'static str, message: String, malformed: bool) {
        if kind == PAST_LIMIT {
            let locator = self.locator(record.place);
            self.past_limit.get_or_insert((locator, message));
            return;
        }
        self.problems += 1;
        if self.problems == LISTED_PROBLEMS + 1 {
            self.warn(format_args!("only the first {LISTED_PROBLEMS} problems are listed; the ledger counts them all"));
        }
        if self.problems > LISTED_PROBLEMS {
            return;
        }
        let text = &record.text[..crate::masking::credentials::safe_cut(record.text, PROBLEM_TEXT_BYTES)];
        let problem = Problem {
            locator: self.locator(record.place),
            kind: Cow::Borrowed(kind),
            message,
            text: (self.keeps_events && !text.is_empty()).then(|| text.to_owned()),
            malformed,
        };
        match self.current {
            Some(session) => self.fragments[session.0].extras.problems.push(problem),
            None => self.origin.problems.push(problem),
        }
    }
}

fn count_type(counts: &mut BTreeMap<String, u64>, label: &str, records: u64) {
    let label = &label[..label.floor_char_boundary(80)];
    if let Some(count) = counts.get_mut(label) {
        *count += records;
    } else {
        let label = if counts.len() < LISTED_TYPES { label } else { "(other types)" };
        *counts.entry(label.to_owned()).or_default() += records;
    }
}
