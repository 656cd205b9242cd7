//! Takes each session's events through the followers of `conduct`, once for all the checks that need them.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;
use rayon::prelude::*;

use crate::analysis::conduct::recurrences::Recurrences;
use crate::analysis::conduct::repeats::Repeats;
use crate::analysis::conduct::risks::Risks;
use crate::analysis::conduct::validation::{SHARING_OUTPUT, needs_output};
use crate::analysis::conduct::validation_history::ValidationHistory;
use crate::analysis::frame::{FrameExt, all, any, columns, is, is_among, is_kind, is_known, numbered};
use crate::error::Result;
use crate::model::Event;
use crate::model::vocabulary::*;
use crate::shell;

/// How one session worked.
pub struct Conduct {
    pub row: i64,
    pub unit: i64,
    pub validations: ValidationHistory,
    pub repeats: Repeats,
    pub recurrences: Recurrences,
    pub risks: Risks,
}

#[rustfmt::skip]
const TEXTS: [&str; 12] = [
    "event_type", "subtype", "status", "tool", "call_id", "action", "command", "directory", "paths", "failure", "layer",
    "error_signature",
];
const FLAGS: [&str; 2] = ["found_nothing", "is_version_bump"];
const NUMBERS: [&str; 4] = ["seq", "timestamp", "exit_code", "output_hash"];
/// What is followed beside the tool events.
const OTHER_KINDS: [Kind; 7] =
    [USER_MESSAGE, HARNESS_MESSAGE, COMPACTED, MAIL_DELIVERED, WORKER_SPAWNED, SUBTASK_SUCCESS, SUBTASK_FAILED];

/// `events` have no text. `with_text` gives those that meet a condition with it.
pub fn walk(sessions: &DataFrame, events: &DataFrame, with_text: impl Fn(Expr) -> LazyFrame) -> Result<Vec<Conduct>> {
    // Without a tool there is nothing to find, and a capture can have millions of other events.
    if events.column("tool")?.is_full_null() && events.column("command")?.is_full_null() {
        return Ok(Vec::new());
    }
    let outputs = outputs_of_validations(events, with_text)?;
    let [rows, seqs] = ["row", "seq"].map(|name| outputs.column(name)?.i64());
    let outputs: HashMap<_, Option<&str>> =
        izip!(rows?.iter(), seqs?.iter()).zip(outputs.column("text")?.str()?.iter()).collect();

    let [rows, units] = ["row", "unit"].map(|name| sessions.column(name)?.i64());
    let projects = sessions.column("project")?.str()?.iter();
    let by_row: HashMap<i64, (i64, Option<&str>)> =
        rows?.into_no_null_iter().zip(units?.into_no_null_iter().zip(projects)).collect();

    let texts: Vec<&StringChunked> = TEXTS.iter().map(|name| events.column(name)?.str()).try_collect()?;
    let numbers = events.clone().lazy().select(NUMBERS.map(|name| col(name).cast(DataType::Int64))).collect()?;
    let numbers: Vec<&Int64Chunked> = numbers.columns().iter().map(Column::i64).try_collect()?;
    let flags: Vec<&BooleanChunked> = FLAGS.iter().map(|name| events.column(name)?.bool()).try_collect()?;
    let follow = |session: &[(i64, usize)]| {
        let (row, _) = session[0];
        let (unit, project) = by_row[&row];
        let (repeats, recurrences, risks) = Default::default();
        let mut conduct =
            Conduct { row, unit, validations: ValidationHistory::new(project), repeats, recurrences, risks };
        for (_, index) in session {
            let [
                event_type,
                subtype,
                status,
                tool,
                call_id,
                action,
                command,
                directory,
                paths,
                failure,
                layer,
                error_signature,
            ] = std::array::from_fn(|column| texts[column].get(*index));
            let [seq, timestamp, exit_code, output_hash] = std::array::from_fn(|column| numbers[column].get(*index));
            let [found_nothing, is_version_bump] = std::array::from_fn(|column| flags[column].get(*index));
            let text = outputs.get(&(Some(row), seq)).copied().flatten();
            #[rustfmt::skip]
            let event = Event {
                event_type, subtype, status, tool, call_id, action, command, directory, paths, failure, layer, text, seq,
                timestamp, exit_code, output_hash, error_signature, found_nothing, is_version_bump, ..Event::default()
            };
            let commands = command.map(shell::commands).unwrap_or_default();
            conduct.repeats.push(&event, &commands);
            if event_type == Some(TOOL) {
                conduct.validations.push(&event, &commands);
            }
            if event.is(TOOL_RESULT) || event.is(TOOL_STEP) {
                conduct.recurrences.push(&event, &commands);
            }
            if event.is_ending() {
                conduct.risks.push(&event, &commands);
            }
        }
        conduct
    };
    Ok(in_order(events)?.par_chunk_by(|a, b| a.0 == b.0).map(follow).collect())
}

/// Of each event that is followed, its session's row and its index, by session and `seq`.
fn in_order(events: &DataFrame) -> Result<Vec<(i64, usize)>> {
    let is_followed = is("event_type", TOOL).or(any(OTHER_KINDS.map(is_kind)));
    let followed = numbered(events.clone(), "index")?.lazy().filter(is_followed);
    let order = followed.select(columns(["row", "seq", "index"])).order_by(&["row", "seq"]).collect()?;
    let [rows, indexes] = ["row", "index"].map(|name| order.column(name)?.i64());
    Ok(rows?.into_no_null_iter().zip(indexes?.into_no_null_iter().map(|index| index as usize)).collect())
}

/// The `text` by `row` and `seq`, for the commands whose exit code does not always settle how they went.
fn outputs_of_validations(events: &DataFrame, with_text: impl Fn(Expr) -> LazyFrame) -> Result<DataFrame> {
    let is_result = || all([is_known("command"), is_kind(TOOL_CALL).not()]);
    let endings = events.clone().lazy().filter(is_result()).select(columns(["command", "exit_code"]));
    let endings = endings.unique(None, UniqueKeepStrategy::Any).collect()?;
    let endings =
        endings.column("command")?.str()?.iter().zip(endings.column("exit_code")?.i64()?.iter()).collect_vec();
    let unsettled =
        endings.into_par_iter().map(|(command, exit_code)| Event { command, exit_code, ..Event::default() });
    let unsettled: Vec<&str> = unsettled.filter(needs_output).filter_map(|result| result.command).collect();
    let is_unsettled = is_among("command", Series::new("command".into(), unsettled)).or(is("tool", SHARING_OUTPUT));
    Ok(with_text(is_result().and(is_unsettled)).select(columns(["row", "seq", "text"])).collect()?)
}
