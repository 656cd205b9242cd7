//! Builds `sessions` from the tallies: each column is computed here, once, for every later question.

use itertools::Itertools;
use polars::prelude::*;
use rayon::prelude::*;

use super::added::SCORES;
use super::cells::Cells;
use super::definitions::{SESSION_COLUMNS, column_names, counting_columns};
use super::family::{self, Hub};
use super::observed::{Observations, Observed};
use super::origins::SessionOrigins;
use super::roll_up::{MEMBERS, with_duration_and_type, with_task_figures};
use super::totals::{Numbered, Totals};
use super::{added, attributes};
use crate::analysis::behaviour::follower::Behaviour;
use crate::analysis::frame::{FrameExt, is_known, is_one_of, is_unknown, is_zero, numbered, quoted};
use crate::error::{Error, Result};
use crate::model::{Fact, Origin, Problem, Source};

/// This many sessions stay in the processor's cache while each column goes over them.
const BLOCK: usize = 2048;

pub struct Tables {
    /// Sorted by source and id.
    pub sessions: DataFrame,
    /// `events` per `event_type`, `subtype` and `row` of `sessions`. A key can have several rows.
    pub kinds: DataFrame,
    pub problems: DataFrame,
    pub sources: Vec<&'static Source>,
}

impl Tables {
    pub fn build<'a>(
        sessions: &[SessionOrigins<'a>],
        behaviours: &[Behaviour],
        mut tallies: Vec<Numbered>,
        origins: impl Iterator<Item = &'a Origin>,
        sources: Vec<&'static Source>,
    ) -> Result<(Self, Vec<Hub>)> {
        let links = tallies.iter_mut().map(|(tallied, rows)| (std::mem::take(&mut tallied.links), *rows)).collect_vec();
        let counted = counting_columns().map(|(column, counted)| Ok((column.name, counted.condition()?)));
        let counted = counted.collect::<Result<Vec<_>>>()?;
        let (totals, attributes) =
            rayon::join(|| Totals::new(&tallies, sessions.len(), &counted), || attributes::build(sessions));
        let totals = totals?;
        let decisions_in = totals.counts_of("coordinator_decisions");
        let is_coordinator = (0..sessions.len()).map(|row| decisions_in(row) > 0).collect_vec();
        let families = family::find(sessions, &is_coordinator, &links);
        drop(links);

        let observations = Observations::new(sessions, behaviours, &totals, &families, &sources);
        let mut columns = SESSION_COLUMNS.iter().map(|column| Cells::new(column, sessions.len())).collect_vec();
        for start in (0..sessions.len()).step_by(BLOCK) {
            let rows = start..sessions.len().min(start + BLOCK);
            let block: Vec<Observed> = rows.into_par_iter().map(|row| observations.of(row)).collect();
            columns.par_iter_mut().for_each(|cells| cells.add(&block, &totals));
        }
        let frame = DataFrame::new(sessions.len(), columns.into_iter().map(Cells::finish).try_collect()?)?;
        let (frame, problems) = (with_what_follows(frame)?.hstack(&attributes)?, problems(sessions, origins)?);
        Ok((Self { sessions: frame, kinds: totals.kinds.clone(), problems, sources }, families.hubs))
    }

    /// A stored `sessions` table without any later release's columns, or nothing if it lacks one of today's.
    pub fn with_todays_columns(sessions: &DataFrame) -> Option<DataFrame> {
        sessions.select(names_in(sessions)).ok()
    }

    /// Keeps the named sources, or all if none is named.
    pub fn of_sources(self, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        let kept = numbered(self.sessions.clone().lazy(), "row").filter(is_from(names)).select([col("row")]);
        let kinds = self.kinds.lazy().join_on(numbered(kept, "new_row"), &["row"], JoinType::Inner);
        Ok(Self {
            kinds: kinds
                .select([col("new_row").alias("row"), col("event_type"), col("subtype"), col("events")])
                .collect()?,
            sessions: of_sources(self.sessions, names)?,
            problems: self.problems.lazy().filter(is_from(names).or(col("source").is_null())).collect()?,
            sources: self.sources,
        })
    }
}

/// The built-in columns of `sessions`, and then the others that this frame has.
pub fn names_in(sessions: &DataFrame) -> Vec<&str> {
    let mut names: Vec<&str> = column_names().collect();
    names.extend(added::names_in(sessions));
    names.extend([MEMBERS].into_iter().chain(SCORES).filter(|name| sessions.column(name).is_ok()));
    names
}

/// The one of the `known` columns that a user means by `name`. As in a rule, case and spaces around it do not matter.
pub fn column_named<'a>(name: &str, known: &[&'a str]) -> Result<&'a str> {
    let wanted = name.trim().to_lowercase();
    let found = known.iter().find(|column| **column == wanted);
    found.copied().ok_or_else(|| Error::unknown("column", name.trim(), known.iter().copied()))
}

pub fn of_sources(sessions: DataFrame, names: &[String]) -> Result<DataFrame> {
    Ok(if names.is_empty() { sessions } else { sessions.lazy().filter(is_from(names)).collect()? })
}

fn is_from(names: &[impl AsRef<str>]) -> Expr {
    is_one_of("source", names)
}

fn recording(sources: &[&Source], fact: Fact) -> Vec<&'static str> {
    sources.iter().filter(|source| source.records(fact)).map(|source| source.name).collect()
}

/// True in rows from a source that records `fact`.
pub fn can_record(sources: &[&Source], fact: Fact) -> Expr {
    is_from(&recording(sources, fact))
}

/// A SQL condition that is true in rows from a source that records `fact`.
pub fn can_record_sql(sources: &[&Source], fact: Fact) -> String {
    format!("source IN ({})", recording(sources, fact).into_iter().map(quoted).join(", "))
}

/// Works out the columns that depend on others.
fn with_what_follows(sessions: DataFrame) -> Result<DataFrame> {
    let has_tasks = !sessions.column("task")?.is_full_null();
    // Where a script hides its commands, it hides their failures too.
    let may_hide_failures = is_unknown("commands").and(is_zero("failed_commands"));
    let failed_commands = when(may_hide_failures).then(lit(NULL)).otherwise(col("failed_commands"));
    let lacks_conversation = is_known("run").and(is_unknown("messages"));
    let compactions = when(lacks_conversation).then(lit(NULL)).otherwise(col("compactions"));
    let known = [failed_commands.alias("failed_commands"), compactions.alias("compactions")];
    let sessions = with_duration_and_type(sessions.lazy().with_columns(known))?;
    Ok(if has_tasks { with_task_figures(sessions)? } else { sessions }.collect()?)
}

fn problems<'a>(sessions: &[SessionOrigins<'a>], origins: impl Iterator<Item = &'a Origin>) -> Result<DataFrame> {
    let mut rows: Vec<(Option<&str>, Option<&str>, &Problem)> = Vec::new();
    for session in
        sessions.iter().filter(|session| session.0.iter().any(|fragment| !fragment.extras.problems.is_empty()))
    {
        rows.extend(session.problems().map(|problem| (Some(session.key().0), Some(session.key().1), problem)));
    }
    let sessionless =
        origins.flat_map(|origin| origin.problems.iter().map(|problem| (origin.source.as_deref(), None, problem)));
    rows.extend(sessionless.unique_by(|(_, _, problem)| (&problem.locator, &problem.kind)));
    rows.sort_by_key(|(_, _, problem)| &problem.locator);
    let problems = || rows.iter().map(|(_, _, problem)| problem);
    Ok(df![
        "source" => rows.iter().map(|row| row.0).collect_vec(),
        "session_id" => rows.iter().map(|row| row.1).collect_vec(),
        "file" => problems().map(|problem| problem.locator.file.as_str()).collect_vec(),
        "line" => problems().map(|problem| problem.locator.line).collect_vec(),
        "table_name" => problems().map(|problem| problem.locator.table_name.as_deref()).collect_vec(),
        "record_key" => problems().map(|problem| problem.locator.record_key.as_deref()).collect_vec(),
        "kind" => problems().map(|problem| &*problem.kind).collect_vec(),
        "malformed" => problems().map(|problem| problem.malformed).collect_vec(),
        "message" => problems().map(|problem| problem.message.as_str()).collect_vec(),
        "text" => problems().map(|problem| problem.text.as_deref()).collect_vec(),
    ]?)
}
