//! Opens one input in whatever form it has, and runs the reader that it belongs to.

use super::input::limit::{is_fatal, past_limit};
use super::input::lines::Lines;
use super::input::names::{ShardName, suggests_capture};
use super::input::sqlite::{self, Database};
use super::input::table::Table;
use super::input::{Form, Input};
use super::reader::{Content, Probe};
use super::recognise::{FOREIGN, Recognition, recognise};
use super::record::{LFS_ADVICE, LFS_START, Malformed, Place};
use super::sink::Sink;
use super::{Context, Reader, claimant, file_name, reader_version};
use crate::error::{Error, Result};
use crate::json::Opening;
use crate::model::vocabulary::problem;
use crate::model::{Layout, Origin, Warning, WarningKind};

enum Outcome {
    Read,
    /// It is, or may hold, a source that was not asked for. No origin is kept, so a later export still reads it.
    LeftOut,
    Empty,
    /// With the cause.
    Refused(String),
    /// A capture is not there to be read: the kind of problem, and the cause.
    Absent(&'static str, String),
}

/// Reads one input into `sink`. Damage is recorded there, and only reaching a limit is an error.
pub fn read(input: &Input, context: &Context, buffer: &mut Vec<u8>, sink: &mut Sink) -> Result<()> {
    sink.begin(input, reader_version(None));
    let outcome = match &input.form {
        Form::File => read_file(input, context, buffer, sink),
        Form::Folder => run(claimant(Probe::Folder(&input.path)), input, Content::Folder, context, sink),
        Form::Unreachable(cause) if input.path.is_symlink() && !input.path.is_dir() && !may_be_capture(input) => {
            Ok(Outcome::Absent(problem::SKIPPED_FILE, cause.to_string()))
        }
        Form::Unreachable(cause) => Ok(Outcome::Absent(problem::UNREADABLE_FILE, cause.to_string())),
        Form::Unpacked(Some(failure)) => Err(Error::input(format!("not all of it was read: {failure}"))),
        Form::Unpacked(None) if context.sources.is_empty() => Ok(Outcome::Read),
        Form::Unpacked(None) => Ok(Outcome::LeftOut),
    };
    sink.check_limits()?;
    let is_part_of_a_run = |sink: &Sink| context.related.is_part_of_a_run(&input.path, sink.limits);
    sink.origin.column_map = context.columns.identity();
    sink.origin.read_as = context.read_as.map(|reader| reader.source().name.into());
    sink.origin.is_forced = context.read_as.is_some() && sink.origin.source.is_some();
    sink.origin.is_named = input.is_named && sink.origin.source.is_none();
    if !may_stand_in(input, &sink.origin) {
        sink.origin.continues = None;
    }
    match outcome {
        Ok(Outcome::LeftOut) => return Ok(()),
        Ok(Outcome::Empty | Outcome::Refused(_)) if is_part_of_a_run(sink) => {}
        Ok(Outcome::Empty) if input.is_named || looks_like_failed_download(input) => skip(input, "it is empty", sink),
        Ok(Outcome::Read | Outcome::Empty) => {}
        Ok(Outcome::Refused(cause)) => skip(input, &cause, sink),
        Ok(Outcome::Absent(kind, cause)) => sink.note_file(kind, cause),
        Err(error) if is_fatal(&error) => return Err(error.during(format_args!("cannot read {}", input.name()))),
        Err(error) => {
            sink.note_unreadable(error.with_its_hint());
            sink.finish(None);
            return Ok(());
        }
    }
    sink.finish(Some(input.stamp));
    Ok(())
}

fn may_be_capture(input: &Input) -> bool {
    input.is_named || suggests_capture(&file_name(input.named_path()))
}

/// For an empty file. Agents create a JSONL file before they have a record for it, so that is no sign of a loss.
fn looks_like_failed_download(input: &Input) -> bool {
    let name = file_name(input.named_path());
    suggests_capture(&name) && (!name.ends_with(".jsonl") || ShardName::of(&name).is_some())
}

/// Skipping what may be a capture makes a result incomplete. Any other file gets only a warning, and a README not even that.
fn skip(input: &Input, cause: &str, sink: &mut Sink) {
    let message = format!("{cause}; skipped");
    if may_be_capture(input) {
        sink.note_file(if input.is_named { problem::UNREADABLE_FILE } else { problem::SKIPPED_FILE }, message);
    } else if !["README", "LICENSE", "LICENCE", "CITATION"]
        .iter()
        .any(|it| file_name(input.named_path()).starts_with(it))
    {
        sink.warnings.push(Warning::about_file(WarningKind::Skipped, input.name(), message));
    }
}

/// Unchanged bytes vouch for an earlier reading only if they were not taken for something else, or for nothing.
fn may_stand_in(input: &Input, origin: &Origin) -> bool {
    match input.earlier.and_then(|earlier| earlier.source) {
        _ if origin.is_container => true,
        Some(recognised_as) => origin.source.as_deref() == Some(recognised_as),
        None => origin.source.is_some() || input.earlier.is_some_and(|earlier| !earlier.was_forced),
    }
}

fn read_file(input: &Input, context: &Context, buffer: &mut Vec<u8>, sink: &mut Sink) -> Result<Outcome> {
    let mut lines = Lines::open(input, buffer, sink.limits, sink.keeps_events())?;
    lines.check_limits()?;
    if lines.head().starts_with(LFS_START.as_bytes()) && may_be_capture(input) {
        return Ok(Outcome::Absent(problem::LFS_POINTER, LFS_ADVICE.into()));
    }
    if lines.head().starts_with(sqlite::MAGIC) && !lines.is_compressed {
        // Closing any handle on a file drops SQLite's locks on it, so ours goes first.
        drop(lines);
        return read_database(input, &Database::open(&input.path)?, context, sink);
    }
    if let Some(reader) = claimant(Probe::Binary(input, lines.head())) {
        return run(Some(reader), input, Content::Binary, context, sink);
    }
    if let Some(table) = Table::open(input, lines.head(), sink.limits)? {
        let outline = table.outline();
        let columns = Opening::of(&outline);
        let forced = context.read_as.filter(|reader| reader.probe(Probe::Columns(&columns)));
        return run(
            forced.or_else(|| claimant(Probe::Columns(&columns))),
            input,
            Content::Table(&table),
            context,
            sink,
        );
    }
    // A run's configs and logs are not what the user is forcing.
    let read_as =
        context.read_as.filter(|_| input.is_named || !context.related.is_part_of_a_run(&input.path, sink.limits));
    let recognition = recognise(input, &mut lines, sink.limits, read_as, context.columns);
    if !matches!(recognition, Recognition::By(_)) {
        lines.check_limits()?;
    }
    if matches!(recognition, Recognition::By(_) | Recognition::Damaged) && !lines.rewind() {
        drop(lines);
        lines = Lines::open(input, buffer, sink.limits, sink.keeps_events())?;
    }
    let outcome = match recognition {
        Recognition::By(reader) => run(Some(reader), input, Content::Text(&mut lines), context, sink)?,
        Recognition::Damaged => {
            let stranger = || Malformed::shape("not a record of any known source");
            lines.read_records(sink, |sink, record| sink.object(record).and(Err(stranger())));
            Outcome::Read
        }
        Recognition::Empty => Outcome::Empty,
        Recognition::PastLimit(fault) => return Err(past_limit(&format!("a record is {}", fault.message)).into()),
        Recognition::Refused(cause) => return Ok(Outcome::Refused(cause)),
    };
    match (lines.failure(), &outcome) {
        (None, _) | (_, Outcome::LeftOut) => {}
        (Some(failure), Outcome::Read) => {
            lines.check_limits()?;
            sink.refuse(Place::default(), Malformed::shape(format!("only the start of the file was read: {failure}")));
        }
        (Some(failure), _) => return Err(Error::input(failure)),
    }
    lines.identify(&mut sink.origin);
    Ok(outcome)
}

fn read_database(input: &Input, database: &Database, context: &Context, sink: &mut Sink) -> Result<Outcome> {
    sink.origin.layout = Layout::Database;
    let Some(reader) = context.read_as.or_else(|| claimant(Probe::Database(database))) else {
        return Ok(Outcome::Refused(match database.tables() {
            [] => "a SQLite database with no tables".into(),
            tables => format!(
                "a SQLite database of no known source, with the tables {}",
                tables[..tables.len().min(5)].join(", ")
            ),
        }));
    };
    match run(Some(reader), input, Content::Database(database), context, sink)? {
        Outcome::Read if !sink.has_sessions() && sink.origin.malformed == 0 => {
            // That is an ordinary state for a store, so it is no fault even in a file that was named.
            sink.warn(format_args!("a database of {} that holds no sessions", reader.source().name));
            Ok(Outcome::Read)
        }
        outcome => Ok(outcome),
    }
}

fn run(
    reader: Option<&'static dyn Reader>,
    input: &Input,
    content: Content,
    context: &Context,
    sink: &mut Sink,
) -> Result<Outcome> {
    let Some(reader) = reader else { return Ok(Outcome::Refused(FOREIGN.into())) };
    let source = reader.source();
    if !context.sources.is_empty() && !context.sources.iter().any(|name| name == source.name) {
        return Ok(Outcome::LeftOut);
    }
    sink.recognised(source);
    reader.read(input, content, context, sink)?;
    Ok(if sink.origin.source.is_some() { Outcome::Read } else { Outcome::Refused(FOREIGN.into()) })
}
