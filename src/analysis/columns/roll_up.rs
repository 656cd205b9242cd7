//! One row for each family, with the columns of a session, as each column's definition says.

use polars::prelude::*;

use super::added;
use super::column::{RollUp, SessionColumn};
use super::definitions::SESSION_COLUMNS;
use super::outcome::outcome_sql;
use super::session_type::session_type_sql;
use super::tables::built_in_names_in;
use crate::analysis::expression::{Expression, Type};
use crate::analysis::frame::{FrameExt, columns, count, is_known, is_positive, known_sum};
use crate::error::Result;
use crate::model::ColumnType;
use crate::polars_types::PolarsType;

/// The number of sessions in a family. Only families have this column.
pub const MEMBERS: &str = "members";

/// An attempt that has only one time, such as that of its start, did not take no time.
pub const HAS_DURATION: &str = "end_time > start_time OR active_ms IS NOT NULL OR run IS NULL";

/// The columns that a rule can read: those of a session, and a family's one more.
pub fn column_types() -> Vec<(&'static str, Type)> {
    SESSION_COLUMNS.iter().map(|column| (column.name, column.kind().into())).chain([(MEMBERS, Type::Integer)]).collect()
}

/// The columns that a rule can read in these units: the built-in ones, and those that were added.
pub fn column_types_in(units: &DataFrame) -> Result<Vec<(&str, Type)>> {
    let mut types: Vec<(&str, Type)> = column_types();
    for name in added::names_in(units) {
        types.push((name, ColumnType::of(units.column(name)?)?.into()));
    }
    Ok(types)
}

/// The expression of a definition that is written in SQL, because other engines run it too.
pub fn compile(definition: &str) -> Result<Expr> {
    Ok(Expression::parse(definition, &column_types())?.to_polars())
}

pub fn families(sessions: &DataFrame) -> Result<LazyFrame> {
    let mut names: Vec<&str> = built_in_names_in(sessions).chain([MEMBERS]).collect();
    names.extend(added::names_in(sessions));
    families_with(sessions, &names)
}

/// One row for each family, with only the columns in `names` rolled up.
pub fn families_with(sessions: &DataFrame, names: &[&str]) -> Result<LazyFrame> {
    let is_named = |column: &SessionColumn| names.contains(&column.name);
    // One that is worked out again can rest on any other.
    let has_derived = SESSION_COLUMNS.iter().any(|column| is_named(column) && column.family == RollUp::Recomputed);
    let is_partly_known =
        |name| sessions.column(name).is_ok_and(|cells| (1..cells.len()).contains(&cells.null_count()));
    let is_rolled_up =
        |column: &&SessionColumn| has_derived && sessions.column(column.name).is_ok() || is_named(column);
    let mut without_housekeeping = Vec::new();
    let mut aggregates = vec![len().cast(DataType::Int64).alias(MEMBERS)];
    for column in SESSION_COLUMNS.iter().filter(is_rolled_up) {
        let value = || col(column.name);
        without_housekeeping.extend(match column.family {
            // A family of housekeeping agents alone was not free.
            RollUp::Sum if column.kind() == ColumnType::Float => Some(for_housekeeping(column.name, lit(NULL))),
            RollUp::Sum => Some(zero_for_housekeeping(column.name)),
            RollUp::SumUnless(_) | RollUp::Least | RollUp::Greatest => Some(for_housekeeping(column.name, lit(NULL))),
            _ => None,
        });
        aggregates.extend(match column.family {
            RollUp::Sum if column.is_summed_count() && is_partly_known(column.name) => Some(family_count(column.name)),
            RollUp::Sum => Some(known_sum(column.name)),
            RollUp::SumUnless(gaps) => {
                let has_gap = is_positive(gaps).and(col("housekeeping").not()).any(true);
                Some(when(has_gap).then(lit(NULL)).otherwise(known_sum(column.name)).alias(column.name))
            }
            RollUp::Least => Some(value().min()),
            RollUp::Greatest => Some(value().max()),
            RollUp::StoredIn(other) => Some(col(other).first().alias(column.name)),
            RollUp::Head => Some(value().first()),
            RollUp::FirstKnown => Some(value().first_non_null()),
            RollUp::All => Some(value().all(true)),
            // This only makes room for it.
            RollUp::Recomputed => Some(value().first()),
            RollUp::Shared | RollUp::FamilyId => None,
        });
    }
    for name in added::names_in(sessions) {
        without_housekeeping.extend(added::is_count(name).then(|| zero_for_housekeeping(name)));
        aggregates.push(match name {
            _ if added::is_count(name) => family_count(name),
            _ if name.starts_with(added::MEASURE) => col(name).first(),
            _ => col(name).first_non_null(),
        });
    }
    let keys = ["source", "family_id"];
    let grouped = head_first(sessions.clone().lazy())
        .with_columns(without_housekeeping)
        .group_by(columns(keys))
        .agg(aggregates)
        .with_column(col("family_id").alias("session_id"));
    let families = if has_derived { with_derived(grouped.collect()?)? } else { grouped };
    Ok(families.order_by(&keys).select(columns(names.iter().copied())))
}

/// The sum of the members' counts. That some had none does not make it 0 while another cannot tell.
pub fn family_count(name: &str) -> Expr {
    let one_cannot_tell = col(name).is_null().and(col("housekeeping").not()).any(true);
    when(col(name).sum().eq(lit(0)).and(one_cannot_tell)).then(lit(NULL)).otherwise(known_sum(name)).alias(name)
}

fn for_housekeeping(name: &str, instead: Expr) -> Expr {
    when(col("housekeeping")).then(instead).otherwise(col(name)).alias(name)
}

/// Times zero, so that a count that the source cannot record stays null.
fn zero_for_housekeeping(name: &str) -> Expr {
    for_housekeeping(name, col(name) * lit(0))
}

/// Puts the sessions that families are named after before all others.
pub fn head_first(sessions: LazyFrame) -> LazyFrame {
    sessions.with_column(col("session_id").eq(col("family_id")).alias("is_head")).order_by(&["-is_head"])
}

/// Works out again those of a frame's columns that follow from its others, for sessions or for families.
pub fn with_derived(frame: DataFrame) -> Result<LazyFrame> {
    let micros = |name| col(name).cast(DataType::Int64);
    let duration = (micros("end_time") - micros("start_time")).floor_div(lit(1000));
    let mut derived =
        those_in(&frame, [("duration_ms", when(compile(HAS_DURATION)?).then(duration).otherwise(lit(NULL)))]);
    for (name, sql) in [("session_type", session_type_sql()), ("outcome", outcome_sql())] {
        if frame.column(name).is_ok() {
            derived.push(compile(&sql)?.alias(name));
        }
    }
    Ok(with_task_figures(frame)?.with_columns(derived))
}

/// Works out again those of a frame's columns that are about all the rows with one task.
///
/// An unscored row counts as its harness counts it.
pub fn with_task_figures(frame: DataFrame) -> Result<LazyFrame> {
    with_task_figures_among(frame, None)
}

/// Takes a task's figures apart for the rows that meet `condition` and for the others.
pub fn with_task_figures_among(frame: DataFrame, condition: Option<Expr>) -> Result<LazyFrame> {
    let keys: Vec<Expr> = [col("task")].into_iter().chain(condition.map(|it| it.fill_null(lit(false)))).collect();
    if frame.column("task")?.is_full_null() {
        return Ok(frame.lazy());
    }
    let in_task = |condition: Expr| count(condition).over(&keys);
    let counted = in_task(is_known("success").or(col("unscored_as_zero")))?;
    let rate = in_task(col("success"))?.cast(DataType::Float64) / counted.clone().cast(DataType::Float64);
    let figures = [
        ("task_attempts", when(is_known("task")).then(in_task(is_known("task"))?).otherwise(lit(NULL))),
        ("task_success_rate", when(is_known("task").and(counted.gt(lit(0)))).then(rate).otherwise(lit(NULL))),
    ];
    let figures = those_in(&frame, figures);
    Ok(frame.lazy().with_columns(figures))
}

fn those_in(frame: &DataFrame, columns: impl IntoIterator<Item = (&'static str, Expr)>) -> Vec<Expr> {
    columns.into_iter().filter(|(name, _)| frame.column(name).is_ok()).map(|(name, value)| value.alias(name)).collect()
}
