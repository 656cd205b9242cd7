//! The three ways in which a run is laid out: a file that is one record, a list inside an object, and whole arrays.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use crate::json::{Cursor, Fault, Json};
use crate::model::Layout;
use crate::source::input::compression::{self, plain_or_compressed};
use crate::source::input::limit::is_past_limit;
use crate::source::input::lines::Lines;
use crate::source::input::outer::Outer;
use crate::source::input::text::JsonText;
use crate::source::record::{Malformed, Place, Record};
use crate::source::{Input, Limits, Sink};

/// A file, or a member of a zip, that is one record of a larger origin.
pub struct Document {
    pub name: String,
    text: io::Result<JsonText<'static>>,
    limits: Limits,
}

impl Document {
    /// Nothing if there is no such file, plain or compressed.
    pub fn open(path: &Path, sink: &Sink) -> Option<Self> {
        let path = Some(plain_or_compressed(path.into())).filter(|path| path.is_file() || path.is_symlink())?;
        Some(Self::of_file(&path, sink.name_of(&path), sink.limits))
    }

    pub fn of_file(path: &Path, name: String, limits: Limits) -> Self {
        Self::new(name, compression::open(path).map(|(content, _)| content), limits)
    }

    pub fn new(name: String, content: io::Result<impl Read>, limits: Limits) -> Self {
        Self { name, text: content.and_then(|content| JsonText::read(content, limits)), limits }
    }

    /// Empty if it cannot be read.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Absent if it is damaged.
    pub fn json(&self) -> Json<'_> {
        Json::parse(self.text(), self.limits.nesting).unwrap_or_default()
    }

    /// The limit that hides its JSON, if one does. For a document that is only consulted, and not [read](Self::read).
    pub fn past_limit(&self) -> Option<Malformed> {
        if self.text.as_ref().is_err_and(is_past_limit) {
            return Some(Malformed::too_long(self.limits.line_bytes));
        }
        let is_deep = matches!(Json::parse(self.text(), self.limits.nesting), Err(Fault::TooDeep));
        is_deep.then(|| Malformed::too_deep(self.limits.nesting))
    }

    pub fn place(&self) -> Place<'_> {
        Place { file: Some(&self.name), ..Place::default() }
    }

    /// Enters it in the ledger. If it is damaged, it is a problem and `read` is not called.
    pub fn read(&self, sink: &mut Sink, read: impl FnOnce(&mut Sink, &mut Record, Json) -> Result<(), Malformed>) {
        match &self.text {
            Err(error) if is_past_limit(error) => {
                sink.refuse(self.place(), Malformed::too_long(self.limits.line_bytes))
            }
            Err(error) => sink.refuse(self.place(), Malformed::shape(format!("it is truncated or damaged ({error})"))),
            Ok(text) => {
                sink.expect_records(1);
                sink.read(self.place(), text, |sink, record| {
                    let json = Json::parse(text, self.limits.nesting);
                    read(sink, record, json.map_err(|fault| Malformed::json(fault, text, self.limits))?)?;
                    text.note_bad_bytes(record, sink);
                    Ok(())
                });
            }
        }
    }
}

/// Reads records that are each a session.
pub fn read_rows(
    lines: &mut Lines,
    sink: &mut Sink,
    mut read: impl FnMut(&mut Sink, &mut Record, Json) -> Result<(), Malformed>,
) {
    if lines.head().is_empty() {
        return sink.refuse(Place::default(), Malformed::shape("it is empty"));
    }
    lines.read_records(sink, |sink, record| {
        sink.leave_session();
        read(sink, record, sink.object(record)?)
    });
    sink.leave_session();
}

/// Goes through the objects of a file that each have a list at `path`, and a member `header` that describes it.
///
/// `read` is given the object without its items, and reads those as rows.
pub fn read_lists(
    input: &Input,
    lines: &mut Lines,
    sink: &mut Sink,
    (header, path): (&str, &'static str),
    mut read: impl FnMut(&mut Lines, &mut Sink, Json),
) {
    let mut outer = Outer::new(path);
    while lines.enter_list(&mut outer) {
        let mut members = outer.members();
        if !Json::embedded(&members).get(header).is_set() {
            members = all_members(input, path, sink.limits).unwrap_or(members);
        }
        let json = Json::parse(&members, sink.limits.nesting).unwrap_or_else(|fault| {
            sink.refuse(Place::line(1), Malformed::json(fault, &members, sink.limits));
            Json::default()
        });
        read(lines, sink, json);
    }
    if !sink.has_sessions() && lines.failure().is_none() {
        sink.warn(format_args!("it holds no {}", &path[1..]));
    }
}

/// Looks past the list, for the rare file that has its header last.
fn all_members(input: &Input, path: &'static str, limits: Limits) -> Option<String> {
    let (mut buffer, mut outer) = (Vec::new(), Outer::new(path));
    let mut lines = Lines::open(input, &mut buffer, limits, false).ok()?;
    while lines.enter_list(&mut outer) {
        while lines.next().is_some() {}
    }
    lines.failure().is_none().then(|| outer.members())
}

/// Reads a file of arrays that are each a session.
pub fn read_arrays(
    lines: &mut Lines,
    sink: &mut Sink,
    mut read: impl FnMut(&mut Sink, &mut Record, Json) -> Result<(), Malformed>,
) {
    let limits = sink.limits;
    let Some(whole) = lines.whole() else {
        return sink.refuse(Place::default(), Malformed::too_long(limits.line_bytes));
    };
    let (mut counted_to, mut line) = (0, 1);
    for (number, (span, array)) in (1..).zip(arrays_in(&whole, limits)) {
        line += whole[counted_to..span.start].matches('\n').count() as i64;
        counted_to = span.start;
        let text = &whole[span];
        sink.leave_session();
        sink.expect_records(1);
        sink.at_record(Layout::Arrays, number);
        sink.read(Place::line(line), text, |sink, record| {
            read(sink, record, array.map_err(|fault| Malformed::json(fault, text, limits))?)
        });
    }
    sink.leave_session();
    whole.note_bad_bytes(&Record::reference(Place::default()), sink);
}

/// The arrays of such a file, each with its place in the text.
pub fn arrays_in(whole: &str, limits: Limits) -> impl Iterator<Item = (Range<usize>, Result<Json<'_>, Fault>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = Some(whole[end..].trim_start()).filter(|rest| !rest.is_empty())?;
        let array = Cursor::new(rest, limits.nesting).value();
        // A bad array reaches to the next that starts a line.
        let length = array.ok().and_then(Json::raw).map_or_else(|| rest.find("\n[").unwrap_or(rest.len()), str::len);
        let start = whole.len() - rest.len();
        end = start + length;
        Some((start..end, array))
    })
}
