//! SQL over the tables, and the named queries that ship with the program.

use std::collections::BTreeSet;

use itertools::Itertools;
use polars::prelude::*;
use polars::sql::SQLContext;

use super::conditions::NamedTables;
use super::headings::{distinct_names, heading};
use super::mistakes::{explain, in_query};
use super::plan::adjust;
use super::rewrite::rewrite;
use crate::analysis::columns::added;
use crate::analysis::columns::attributes;
use crate::analysis::columns::definitions::column_named_exactly;
use crate::analysis::columns::roll_up::MEMBERS;
use crate::analysis::columns::tables::built_in_names_in;
use crate::analysis::expression::syntax::with_deep_stack;
use crate::analysis::findings::InspectOptions;
use crate::analysis::frame::{FrameExt, columns};
use crate::analysis::needs::{Kept, Needs};
use crate::analysis::{Population, Rule, Tables, Verdicts};
use crate::error::{Error, Result};
use crate::model::Reading;

struct NamedQuery {
    pub name: &'static str,
    pub sql: &'static str,
}

macro_rules! named_queries {
    ($($name:literal),* $(,)?) => {
        &[$(NamedQuery { name: $name, sql: include_str!(concat!("../../../queries/", $name, ".sql")) }),*]
    };
}

const QUERIES: &[NamedQuery] = named_queries![
    "active-cascade",
    "cascade",
    "event-counts",
    "event-types",
    "problems",
    "recurring-errors",
    "session-types",
    "single-event-sessions",
    "tokens-by-model",
    "tool-usage",
    "worker-only-sessions",
];

/// A `SELECT` over the tables `events`, `sessions`, `verdicts`, `problems`, `attributes` and `findings`.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) written: String,
    /// The columns that it may read of any table. It has none if it may read all, as with a `*` over `sessions`.
    pub(super) columns: Option<BTreeSet<String>>,
    reads_problems: bool,
    reads_attributes: bool,
    pub(crate) reads_events: bool,
    pub(crate) reads_findings: bool,
}

/// The rows that a query gave.
#[derive(Debug)]
pub struct QueryResult {
    frame: DataFrame,
    /// The names of its columns as the query has them. Unlike the frame's, they may repeat.
    pub(crate) headings: Vec<String>,
    pub(crate) reading: Reading,
}

impl Query {
    /// Takes SQL, or the name of a query that ships with sessift.
    pub fn new(name_or_sql: &str) -> Result<Self> {
        let sql = if name_or_sql.trim().contains(char::is_whitespace) { name_or_sql } else { named(name_or_sql)? };
        // With no tables yet, this finds its mistakes and what it reads.
        let rewritten = rewrite(sql, &mut NamedTables::new()).map_err(in_query)?;
        // Tables that it does not read need not be built.
        let reads = |table: &str| rewritten.tables.contains(table);
        Ok(Self {
            written: sql.into(),
            reads_problems: reads("problems"),
            reads_attributes: reads("attributes"),
            reads_events: reads("events"),
            reads_findings: reads("findings"),
            columns: rewritten.columns,
        })
    }

    /// The `name` and `description` of each query that ships with sessift.
    pub fn list() -> Result<QueryResult> {
        let description = |query: &NamedQuery| query.sql.lines().next().unwrap_or_default().trim_start_matches("-- ");
        let frame = df![
            "name" => QUERIES.iter().map(|query| query.name).collect_vec(),
            "description" => QUERIES.iter().map(description).collect_vec(),
        ]?;
        QueryResult::new(frame, Reading::default())
    }
}

impl From<&Query> for Needs {
    fn from(query: &Query) -> Self {
        let is_of_sessions = |name: &&String| column_named_exactly(name).is_some() || added::is_added(name);
        let columns = query
            .columns
            .as_ref()
            .map_or_else(Self::sessions, |names| Self::columns(names.iter().filter(is_of_sessions)));
        // Only a reading that keeps whole events keeps the text of each bad record.
        let events = if query.reads_events || query.reads_problems { Kept::Whole } else { Kept::Nothing };
        let findings = if query.reads_findings { Self::from(&InspectOptions::default()) } else { Self::default() };
        Self { attributes: columns.attributes || query.reads_attributes, ..columns }
            .and(Self::events(events))
            .and(findings)
    }
}

impl QueryResult {
    fn new(frame: DataFrame, reading: Reading) -> Result<Self> {
        let headings = frame.columns().iter().map(|column| heading(column.name()).to_owned()).collect_vec();
        let named = frame.columns().iter().zip(distinct_names(&headings));
        let columns = named.map(|(column, name)| column.clone().with_name(name.into())).collect();
        Ok(Self { frame: DataFrame::new(frame.height(), columns)?, headings, reading })
    }

    /// The rows as a frame. Of two columns called `x`, the second is `x_2`.
    pub fn frame(&self) -> DataFrame {
        self.frame.clone()
    }
}

fn named(given: &str) -> Result<&'static str> {
    let name = given.trim_start_matches("queries/").trim_end_matches(".sql").replace('_', "-");
    let query = QUERIES.iter().find(|query| query.name == name).map(|query| query.sql);
    query.ok_or_else(|| Error::unknown("query", given, QUERIES.iter().map(|query| query.name)))
}

/// `extra` has the tables that cost something to make: `events` and `findings`.
pub fn run(
    query: &Query,
    tables: &Tables,
    population: &Population,
    verdicts: &Verdicts,
    extra: Vec<(&str, LazyFrame)>,
    reading: Reading,
) -> Result<QueryResult> {
    let keys = ["source", "session_id"];
    let is_everything = population.members.height() == tables.sessions.height();
    let members = || population.members.clone().lazy();
    let problems = tables.problems.clone().lazy();
    let problems = if is_everything { problems } else { problems.join_on(members(), &keys, JoinType::Semi) };
    let mut frames =
        vec![("problems", problems), ("sessions", sessions_table(verdicts)), ("verdicts", verdicts_table(verdicts)?)];
    if query.reads_attributes {
        frames.push(("attributes", attributes::table(&population.units)?));
    }
    let mut named: NamedTables = frames.into_iter().chain(extra).map(|(name, frame)| (name.into(), frame)).collect();
    let rewritten = rewrite(&query.written, &mut named).map_err(in_query)?;
    let mut context = SQLContext::new();
    named.into_iter().for_each(|(name, frame)| context.register(&name, frame));
    let result = with_deep_stack(|| {
        let rows = adjust(context.execute(&rewritten.sql)?, &rewritten.stand_ins).collect()?;
        if rewritten.is_unordered { sorted(rows) } else { Ok(rows) }
    });
    let cause = |error: Error| {
        rewritten.stand_ins.mistake().unwrap_or_else(|| explain(&error, &query.written).with_source(error))
    };
    QueryResult::new(result.map_err(|error| in_query(cause(error)))?, reading)
}

/// Puts rows that have no order of their own into one that a reader can follow.
fn sorted(result: DataFrame) -> Result<DataFrame> {
    let sortable = result
        .columns()
        .iter()
        .filter(|column| !column.dtype().is_nested())
        .map(|column| column.name().clone())
        .collect_vec();
    Ok(if !sortable.is_empty() {
        result.sort(sortable, SortMultipleOptions::default().with_maintain_order(true))?
    } else {
        result
    })
}

fn sessions_table(verdicts: &Verdicts) -> LazyFrame {
    let failed = verdicts
        .rules
        .iter()
        .enumerate()
        .map(|(index, rule)| when(Verdicts::passes(index)).then(lit(NULL)).otherwise(lit(rule.name.as_str())));
    let failed =
        concat_str(failed.chain([lit(NULL).cast(DataType::String)]).collect_vec(), ", ", true).alias("failed_rules");
    let members = verdicts.judged.column(MEMBERS).is_ok().then_some(MEMBERS);
    let first = built_in_names_in(&verdicts.judged).chain(members).chain(["passed", "dropped_by"]);
    let further = added::names_in(&verdicts.judged).map(col).collect();
    verdicts.lazy().select([columns(first), vec![failed], further].concat())
}

/// One row per session and rule.
fn verdicts_table(verdicts: &Verdicts) -> Result<LazyFrame> {
    let of_rule = |index: usize, rule: &Rule, verdicts: &Verdicts| {
        let observed =
            rule.observes.first().filter(|_| rule.observes.len() == 1).map_or(lit(NULL), |name| col(name.as_str()));
        verdicts.lazy().select([
            col("source"),
            col("session_id"),
            lit(index as i64 + 1).cast(DataType::Int64).alias("step"),
            lit(rule.name.as_str()).alias("rule"),
            observed.cast(DataType::String).alias("observed"),
            rule.threshold.map_or(lit(NULL), lit).cast(DataType::Int64).alias("threshold"),
            Verdicts::passes(index).alias("passed"),
            col(Verdicts::column(index)).is_null().alias("not_recorded"),
            Verdicts::passes_all(0..index).alias("entered"),
        ])
    };
    if verdicts.rules.is_empty() {
        // No rows, but the same columns.
        let nobody = verdicts.judged.drop_many(["passed", "dropped_by"]).clear();
        return verdicts_table(&Verdicts::new(&nobody, vec![Rule::custom("any", "session_id = ''")?])?);
    }
    let frames = verdicts.rules.iter().enumerate().map(|(index, rule)| of_rule(index, rule, verdicts)).collect_vec();
    Ok(concat(frames, UnionArgs::default())?.order_by(&["source", "session_id", "step"]))
}
