//! Builds `sessions` from the tallies: each column that is needed is computed here, once.

use itertools::Itertools;
use polars::prelude::*;

use super::definitions::column_names;
use super::family::{self, Hub};
use super::kind_counts::KindCounts;
use super::observed::Observations;
use super::origins::AllOrigins;
use super::roll_up::{MEMBERS, with_derived};
use super::totals::{Numbered, Totals};
use super::{added, attributes, cells};
use crate::analysis::behaviour::follower::Behaviour;
use crate::analysis::frame::{is, is_known, is_one_of, is_unknown, is_zero, numbered, quoted};
use crate::analysis::providers::counter;
use crate::analysis::{Needs, SessionKey};
use crate::error::{Error, Result};
use crate::model::{Fact, Origin, Problem, Source};

pub struct Tables {
    /// Sorted by source and id.
    pub sessions: DataFrame,
    /// It is empty unless it was needed.
    pub kinds: Arc<KindCounts>,
    /// By its condition, each count that was worked out while reading. It has a value for each row of `sessions`.
    pub counted: Vec<(String, Column)>,
    pub problems: DataFrame,
    pub sources: Vec<&'static Source>,
}

/// Tables without the columns that follow from others. Those can wait until the fragments have been freed.
pub struct Unfinished(Tables);

impl Unfinished {
    pub fn finish(self) -> Result<Tables> {
        let Self(mut tables) = self;
        tables.sessions.rechunk_mut_par();
        Ok(Tables { sessions: with_what_follows(tables.sessions)?, ..tables })
    }
}

impl Tables {
    pub fn build<'a>(
        sessions: AllOrigins<'a>,
        behaviours: &[&Behaviour],
        tallies: &[Numbered],
        origins: impl Iterator<Item = &'a Origin>,
        sources: Vec<&'static Source>,
        needs: &Needs,
    ) -> Result<(Unfinished, Vec<Hub>)> {
        let counted = needs.built_in_columns().filter_map(|column| Some((column.name, column.counted()?)));
        let counted = counted.map(|(name, counted)| Ok((name, counted.condition()?))).collect::<Result<Vec<_>>>()?;
        let (totals, (attributes, problems)) = rayon::join(
            || Totals::new(tallies, sessions.len(), &counted),
            || (if needs.attributes { attributes::build(sessions) } else { Vec::new() }, own_problems(sessions)),
        );
        let totals = totals?;
        let families = needs.has("family_id").then(|| {
            let decisions_in = totals.counts_of("coordinator_decisions");
            let is_coordinator = (0..sessions.len()).map(|row| decisions_in(row) > 0).collect_vec();
            let links = tallies.iter().map(|(tallied, rows)| (&tallied.links[..], *rows)).collect_vec();
            family::find(sessions, &is_coordinator, &links)
        });

        let observations = Observations::new(sessions, behaviours, families.as_ref(), &sources, needs);
        let frame = cells::fill(&needs.built_in_columns().collect_vec(), &observations, &totals)?;
        let tables = Self {
            sessions: frame.hstack(&attributes)?,
            kinds: KindCounts::of_tallies(if needs.kinds { tallies } else { &[] }).into(),
            counted: streamed_counts(tallies, sessions.len(), needs),
            problems: problems_table(problems, origins)?,
            sources,
        };
        Ok((Unfinished(tables), families.map(|families| families.hubs).unwrap_or_default()))
    }

    /// The rows of a session's family.
    pub fn family_of(&self, key: &SessionKey) -> LazyFrame {
        self.sessions.clone().lazy().filter(is("source", &key.source).and(is("family_id", &key.family_id)))
    }

    /// Keeps the named sources, or all if none is named.
    pub fn of_sources(self, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        let kept = numbered(self.sessions.clone(), "row")?.lazy().filter(is_from(names)).select([col("row")]);
        let kept = kept.collect()?;
        let rows = kept.column("row")?.cast(&IDX_DTYPE)?;
        let counted = self.counted.into_iter().map(|(condition, counts)| Ok((condition, counts.take(rows.idx()?)?)));
        Ok(Self {
            counted: counted.collect::<Result<_>>()?,
            kinds: self.kinds.of_rows(&rows.idx()?.into_no_null_iter().collect_vec()).into(),
            sessions: of_sources(self.sessions, names)?,
            problems: self.problems.lazy().filter(is_from(names).or(col("source").is_null())).collect()?,
            sources: self.sources,
        })
    }
}

fn streamed_counts(tallies: &[Numbered], sessions: usize, needs: &Needs) -> Vec<(String, Column)> {
    let of_sessions = |number: usize| {
        let by_shard = tallies.iter().filter_map(|(tallied, rows)| Some((tallied.matches.get(number)?, rows)));
        by_shard
            .flat_map(|(found, rows)| found.iter().map(|(fragment, key)| (rows[*fragment as usize], *key)))
            .collect()
    };
    let counts = needs.streamed.iter().enumerate();
    counts.map(|(number, count)| (count.condition.clone(), counter::totals(of_sessions(number), sessions))).collect()
}

/// The columns that a user can name here: every built-in one, and then the others that this frame has.
pub fn names_in(sessions: &DataFrame) -> Vec<&str> {
    let mut names: Vec<&str> = column_names().collect();
    names.extend(added::names_in(sessions));
    names.extend(sessions.column(MEMBERS).is_ok().then_some(MEMBERS));
    names
}

/// The built-in columns that were needed, and so are in this frame.
pub fn built_in_names_in(sessions: &DataFrame) -> impl Iterator<Item = &'static str> {
    column_names().filter(|name| sessions.column(name).is_ok())
}

/// The one of the `known` columns that a user means by `name`. As in a rule, case and spaces around it do not matter.
pub fn column_named<'a>(name: &str, known: &[&'a str]) -> Result<&'a str> {
    let wanted = name.trim().to_lowercase();
    let found = known.iter().find(|column| **column == wanted);
    found.copied().ok_or_else(|| Error::unknown("column", name.trim(), known.iter().copied()))
}

/// A column's own name, after a `-` if it sorts downwards.
pub fn sort_key(key: &str, known: &[&str]) -> Result<String> {
    let direction = if key.trim().starts_with('-') { "-" } else { "" };
    Ok(format!("{direction}{}", column_named(key.trim().trim_start_matches('-'), known)?))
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
    // Where a script hides its commands, it hides their failures too.
    let may_hide_failures = is_unknown("commands").and(is_zero("failed_commands"));
    let lacks_conversation = is_known("run").and(is_unknown("messages"));
    let unknown = [("failed_commands", may_hide_failures), ("compactions", lacks_conversation)];
    let unknown = unknown.into_iter().filter(|(name, _)| sessions.column(name).is_ok());
    let known = unknown.map(|(name, is_unknown)| when(is_unknown).then(lit(NULL)).otherwise(col(name)).alias(name));
    let known = known.collect_vec();
    Ok(with_derived(sessions.lazy().with_columns(known).collect()?)?.collect()?)
}

/// A problem with its source and its session.
type Listed<'a> = (Option<&'a str>, Option<&'a str>, &'a Problem);

fn own_problems<'a>(sessions: AllOrigins<'a>) -> Vec<Listed<'a>> {
    let mut rows = Vec::new();
    for session in sessions.iter().filter(|session| session.0.iter().any(|it| !it.extras.problems.is_empty())) {
        rows.extend(session.problems().map(|problem| (Some(session.key().0), Some(session.key().1), problem)));
    }
    rows
}

fn problems_table<'a>(mut rows: Vec<Listed<'a>>, origins: impl Iterator<Item = &'a Origin>) -> Result<DataFrame> {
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
