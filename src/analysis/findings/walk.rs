//! Takes each session's events through the followers of `conduct`, once for all the checks that need them.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;
use rayon::prelude::*;

use crate::analysis::conduct::repeats::Repeats;
use crate::analysis::conduct::validation::is_validation;
use crate::analysis::conduct::validations::Validations;
use crate::analysis::frame::{FrameExt, all, any, columns, is, is_kind, is_known, numbered};
use crate::error::Result;
use crate::model::Event;
use crate::model::vocabulary::*;

/// How one session worked.
pub struct Conduct {
    pub row: i64,
    pub unit: i64,
    pub validations: Validations,
    pub repeats: Repeats,
}

#[rustfmt::skip]
const TEXTS: [&str; 11] =
    ["event_type", "subtype", "status", "tool", "call_id", "action", "command", "directory", "paths", "failure", "layer"];
const NUMBERS: [&str; 4] = ["seq", "timestamp", "exit_code", "output_hash"];

/// `matching` gives the events that meet a condition, with their sessions' columns.
pub fn walk(matching: impl Fn(Expr) -> LazyFrame) -> Result<Vec<Conduct>> {
    let others =
        [USER_MESSAGE, HARNESS_MESSAGE, COMPACTED, MAIL_DELIVERED, WORKER_SPAWNED, SUBTASK_SUCCESS, SUBTASK_FAILED];
    let numbers = NUMBERS.map(|name| col(name).cast(DataType::Int64));
    let without_text = [columns(["row", "unit", "project"]), columns(TEXTS), numbers.to_vec()].concat();
    let mut events = matching(is("event_type", TOOL).or(any(others.map(is_kind)))).select(without_text).collect()?;
    // Outputs are most of an archive, and only those of validations are needed.
    let commands = events.column("command")?.unique()?;
    let validations = commands.str()?.iter().flatten().filter(|line| is_validation(line)).collect_vec();
    let is_listed = col("command").is_in(lit(Series::new("command".into(), validations)).implode(false), false);
    let outputs = matching(all([is_known("command"), is_kind(TOOL_CALL).not(), is_listed]));
    let outputs = outputs.select([col("row").cast(DataType::Int64), col("seq"), col("text")]);
    let outputs = outputs.collect()?;
    let [rows, seqs] = ["row", "seq"].map(|name| outputs.column(name)?.i64());
    let places = rows?.iter().zip(seqs?.iter());
    let outputs: HashMap<_, Option<&str>> = places.zip(outputs.column("text")?.str()?.iter()).collect();
    // Only the order is sorted, since moving every column would hold them all twice.
    let order = numbered(events.select(["row", "seq"])?.lazy(), "index").order_by(&["row", "seq"]).collect()?;
    events.rechunk_mut();

    let texts: Vec<&StringChunked> = TEXTS.iter().map(|name| events.column(name)?.str()).try_collect()?;
    let numbers: Vec<&Int64Chunked> = NUMBERS.iter().map(|name| events.column(name)?.i64()).try_collect()?;
    let (units, projects) = (events.column("unit")?.i64()?, events.column("project")?.str()?);
    let [rows, indexes] = ["row", "index"].map(|name| order.column(name)?.i64());
    let order = rows?.into_no_null_iter().zip(indexes?.into_no_null_iter().map(|index| index as usize)).collect_vec();
    let follow = |session: &[(i64, usize)]| {
        let (row, first) = session[0];
        let (unit, project) = (units.get(first).unwrap_or(0), projects.get(first));
        let mut conduct = Conduct { row, unit, validations: Validations::new(project), repeats: Repeats::default() };
        for (_, index) in session {
            let [event_type, subtype, status, tool, call_id, action, command, directory, paths, failure, layer] =
                std::array::from_fn(|column| texts[column].get(*index));
            let [seq, timestamp, exit_code, output_hash] = std::array::from_fn(|column| numbers[column].get(*index));
            let text = outputs.get(&(Some(row), seq)).copied().flatten();
            #[rustfmt::skip]
            let event = Event {
                event_type, subtype, status, tool, call_id, action, command, directory, paths, failure, layer, text, seq,
                timestamp, exit_code, output_hash, ..Event::default()
            };
            conduct.repeats.push(&event);
            if event_type == Some(TOOL) {
                conduct.validations.push(&event);
            }
        }
        conduct
    };
    Ok(order.par_chunk_by(|a, b| a.0 == b.0).map(follow).collect())
}
