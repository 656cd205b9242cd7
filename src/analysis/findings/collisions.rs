//! Finds the files that one worker changed without having seen another's change.

use foldhash::HashMap;
use itertools::Itertools;
use polars::prelude::*;
use serde::Deserialize;

use super::facts::Facts;
use crate::analysis::frame::{FrameExt, all, any, columns, is, is_kind, is_known, is_unknown};
use crate::error::Result;
use crate::model::vocabulary::*;
use crate::paths;
use crate::shell::is_unnamed;

/// Times are in microseconds.
#[derive(Deserialize)]
struct Edit {
    unit: i64,
    row: i64,
    seq: i64,
    session_id: String,
    parent_id: Option<String>,
    action: Option<String>,
    paths: String,
    directory: Option<String>,
    timestamp: Option<i64>,
    start_time: Option<i64>,
    end_time: Option<i64>,
}

/// A call that may have shown a worker a file. Without `text` it is a new assignment, which starts afresh.
#[derive(Deserialize)]
struct Look {
    row: i64,
    timestamp: i64,
    text: Option<String>,
}

/// One edit for each worker and file in a collision, with that file as its `paths`.
pub fn collisions(facts: &Facts) -> Result<LazyFrame> {
    let is_done = any([TOOL_RESULT, TOOL_STEP].map(is_kind)).and(col("status").neq_missing(lit(status::ERROR)));
    let names = columns(["unit", "row", "seq", "session_id", "parent_id", "action", "paths", "directory"]);
    let edits: Vec<Edit> = facts
        .matching(all([is_done, is_known("paths"), is_unknown("layer")]))
        .filter(col("is_child"))
        .select([names, ["timestamp", "start_time", "end_time"].map(micros).to_vec()].concat())
        .order_by(&["timestamp", "start_time", "row", "seq"])
        .records()?;
    let by_file = edits
        .iter()
        .flat_map(|edit| {
            edit.paths
                .lines()
                .filter(|path| !is_unnamed(edit.action.as_deref(), path))
                .map(move |path| ((edit.unit, paths::resolve(edit.directory.as_deref(), path)), edit))
        })
        .into_group_map();
    let suspects = by_file
        .iter()
        .flat_map(|((_, path), edits)| overlaps(edits).into_iter().map(move |pair| (path, pair)))
        .collect_vec();
    let looks = looks_of(facts, suspects.iter().map(|(_, (_, later))| later.row).unique().collect())?;

    let mut evidence = Vec::new();
    for (path, (earlier, later)) in suspects {
        let own = looks.get(&later.row).map_or(&[][..], Vec::as_slice);
        let since = &own[own.partition_point(|look| Some(look.timestamp) < earlier.timestamp)..];
        let mut between = since.iter().take_while(|look| Some(look.timestamp) <= later.timestamp);
        if !between.any(|look| look.text.as_ref().is_none_or(|text| text.contains(paths::last_part(path)))) {
            evidence.extend([earlier, later].map(|edit| (path, edit)));
        }
    }
    let evidence = evidence.into_iter().unique_by(|(path, edit)| (*path, edit.row)).collect_vec();
    let (groups, files): (Vec<i64>, Vec<&str>) = (0..).zip(evidence.iter().map(|(path, _)| path.as_str())).unzip();
    let edits = facts.events_at(evidence.iter().zip(0..).map(|((_, edit), group)| (edit.row, edit.seq, group)))?;
    let files = df!["group" => groups, "shared" => files]?.lazy();
    Ok(edits.join_on(files, &["group"], JoinType::Inner).with_column(col("shared").alias("paths")))
}

fn micros(time: &str) -> Expr {
    col(time).cast(DataType::Int64)
}

/// Of one file's edits in order, the pairs whose first was made while the second's worker was at work.
fn overlaps<'e>(edits: &[&'e Edit]) -> Vec<(&'e Edit, &'e Edit)> {
    let mut pairs = Vec::new();
    let mut earlier = edits[0];
    for &later in &edits[1..] {
        // A worker that hands a file to its own worker is not colliding with it.
        let is_parent = |a: &Edit, b: &Edit| b.parent_id.as_ref() == Some(&a.session_id);
        let are_rivals = earlier.row != later.row && !is_parent(earlier, later) && !is_parent(later, earlier);
        // Without the edits' times, the workers' whole lives are compared.
        let changed_by = earlier.timestamp.or(earlier.end_time);
        if are_rivals && later.start_time.is_some() && later.start_time < changed_by {
            pairs.push((earlier, later));
        }
        if later.timestamp.or(later.end_time) >= changed_by {
            earlier = later;
        }
    }
    pairs
}

fn looks_of(facts: &Facts, rows: Vec<i64>) -> Result<HashMap<i64, Vec<Look>>> {
    if rows.is_empty() {
        return Ok(HashMap::default());
    }
    let is_look = is_kind(TOOL_CALL).and(is("action", action::EDIT).fill_null(lit(false)).not());
    let text = when(is_kind(TOOL_CALL)).then(col("text").fill_null(lit(""))).otherwise(lit(NULL));
    let looks: Vec<Look> = facts
        .matching_with_text(is_look.or(is_kind(USER_MESSAGE)).and(is_known("timestamp")))
        .join_on(df!["row" => rows]?.lazy(), &["row"], JoinType::Semi)
        .select([col("row"), micros("timestamp"), text.alias("text")])
        .order_by(&["timestamp"])
        .records()?;
    Ok(looks.into_iter().into_group_map_by(|look| look.row).into_iter().collect())
}
