//! The audit: where a filter's sessions went.

use polars::prelude::*;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::against::Against;
use super::breakdowns::{
    self, Category, EventCount, IgnoredType, KindCount, Passing, ProfileCount, RuleCount, TypeCount,
};
use super::browse::Browse;
use super::diagnosis::Statement;
use super::representation::Representation;
use super::scores::{self, ScoreSummary};
use super::suggestion::Suggestion;
use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::verdicts::Group;
use crate::analysis::frame::{FrameExt, columns};
use crate::analysis::producers::are_swarms_in_question;
use crate::analysis::what_if::variations::{self, Variation};
use crate::analysis::{CascadeStep, Filter, Population, Rule, Unit, Verdicts};
use crate::error::{Error, Result};
use crate::model::{Ledger, Reading, Summary};

/// How many passing sessions an audit lists.
const LISTED: u32 = 20;

/// The column of `sessions` that a value of `--by` reads.
pub(crate) fn column_behind(name: &str) -> &str {
    match name {
        "day" | "week" | "month" => "start_time",
        "type" => "session_type",
        "epic" => "epic_id",
        column => column,
    }
}

/// What `--by` groups on: a period of the start time in UTC, a column, or a column's short name.
pub(crate) fn group_key(name: &str, sessions: &DataFrame) -> Result<Expr> {
    let column = column_behind(name);
    let period = |format| col(column).dt().to_string(format);
    match name {
        "day" => Ok(period("%Y-%m-%d")),
        "week" => Ok(period("%G-W%V")),
        "month" => Ok(period("%Y-%m")),
        _ if names_in(sessions).contains(&column) => Ok(col(column)),
        _ => Err(Error::unknown("column", name, names_in(sessions).into_iter().chain(["day", "week", "month"]))
            .during("in --by")),
    }
}

/// Where a filter's sessions went, and why.
#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    pub(crate) schema_version: u32,
    /// What is counted.
    pub unit: Unit,
    /// How many were judged.
    pub sessions: u64,
    /// The events in them.
    pub events: u64,
    /// How many pass every rule.
    pub passed: u64,
    /// The filter, as in its JSON.
    pub filter: serde_json::Value,
    /// Under `--infer-reviews`, how many of the reviews counted are inferred.
    pub inferred_reviews: Option<u64>,
    /// Where every record that was read went.
    pub ledger: Ledger,
    /// Those that pass, and those that fail by their length.
    pub categories: Vec<Category>,
    /// What each rule did, in order.
    pub cascade: Vec<CascadeStep>,
    /// For each rule, those that fail it alone.
    pub near_misses: Vec<RuleCount>,
    /// The filter with each of its rules off, or at another threshold.
    pub what_ifs: Vec<Variation>,
    /// The sessions of each type.
    pub session_types: Vec<TypeCount>,
    /// The events of each kind, the commonest first.
    pub event_types: Vec<KindCount>,
    /// What the sessions of one event hold.
    pub single_event_sessions: Vec<KindCount>,
    /// The rule that drops each longer session.
    pub multi_event_failures: Vec<RuleCount>,
    /// The sessions of each length.
    pub event_counts: Vec<EventCount>,
    /// The 20 longest that pass.
    pub passing_sessions: Vec<Passing>,
    /// What each built-in profile would pass.
    pub profiles: Vec<ProfileCount>,
    /// What the filter takes out of the mix.
    pub representation: Representation,
    /// How it does against what is known to be good.
    pub against: Option<Against>,
    /// Another profile, where the default one does not help.
    pub suggestion: Option<Suggestion>,
    /// Whether the data is poor or the filter strict.
    pub diagnosis: Vec<Statement>,
    /// The records that hold no event.
    pub ignored_types: Vec<IgnoredType>,
    /// The name of what `groups` is by.
    #[serde(rename = "by")]
    pub by_column: Option<String>,
    /// The cascade of each group.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
    /// The spread of each score, if scores were added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<ScoreSummary>,
    #[serde(skip)]
    pub(crate) rules: Vec<Rule>,
    /// The tables about spawns, reviews and kinds of event have something to say.
    #[serde(skip)]
    pub(crate) is_about_swarms: bool,
    /// The flags that make another command judge alike.
    #[serde(skip)]
    pub(crate) command_flags: Vec<String>,
    #[serde(skip)]
    pub(crate) browse: Option<Browse>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

impl Audit {
    /// Everything but the diagnosis, which is made from the rest.
    pub(crate) fn new(
        population: &Population,
        filter: &Filter,
        verdicts: &Verdicts,
        summary: &Summary,
        by: Option<&str>,
        reading: Reading,
    ) -> Result<Self> {
        // Each takes a few small queries, which one after another would leave a core idle.
        // The filter's stay on this thread: they nest as deep as it has rules, and a worker's stack is smaller.
        let (mut others, mut of_passing) = (None, None);
        let of_filter = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let tables = (breakdowns::categories(verdicts), breakdowns::session_types(verdicts));
                of_passing = Some((tables, Representation::new(verdicts)));
            });
            scope.spawn(|_| others = Some((breakdowns::profiles(population), breakdowns::kinds(population))));
            Self::of_filter(population, filter, verdicts, summary, by, reading)
        });
        let ((profiles, kinds), ((categories, session_types), representation)) =
            others.zip(of_passing).expect("a scope waits for what it has spawned");
        let (categories, session_types, representation) = (categories?, session_types?, representation?);
        let (profiles, [event_types, single_event_sessions]) = (profiles?, kinds?);
        Ok(Self {
            profiles,
            event_types,
            single_event_sessions,
            categories,
            session_types,
            representation,
            ..of_filter?
        })
    }

    /// The parts that depend on the filter's rules. Those that other threads make are left empty.
    fn of_filter(
        population: &Population,
        filter: &Filter,
        verdicts: &Verdicts,
        summary: &Summary,
        by: Option<&str>,
        reading: Reading,
    ) -> Result<Self> {
        let event_counts: Vec<EventCount> =
            verdicts.lazy().group_by([col("events")]).agg([len().alias("sessions")]).order_by(&["events"]).records()?;
        let passing = verdicts.lazy().filter(col("passed")).select(columns([
            "source",
            "session_id",
            "events",
            "worker_spawns",
            "reviews",
            "duration_ms",
        ]));
        let inferred = verdicts.judged.column("inferred_reviews")?.i64()?.sum().map(i64::unsigned_abs);
        Ok(Self {
            schema_version: 1,
            unit: population.unit,
            sessions: verdicts.judged.height() as u64,
            events: event_counts.iter().map(|count| count.events * count.sessions).sum(),
            passed: verdicts.passed()?,
            filter: filter.to_json(),
            inferred_reviews: inferred.filter(|_| population.infer_reviews),
            ledger: summary.ledger(),
            categories: Vec::new(),
            cascade: verdicts.cascade()?,
            near_misses: breakdowns::by_rule(verdicts, |index| verdicts.passes_all_but(index))?,
            what_ifs: variations::of(verdicts)?,
            is_about_swarms: are_swarms_in_question(&population.units, &verdicts.rules)?,
            session_types: Vec::new(),
            event_types: Vec::new(),
            single_event_sessions: Vec::new(),
            multi_event_failures: breakdowns::by_rule(verdicts, |index| {
                col("events").gt(lit(1)).and(Verdicts::passes_all(0..index))
            })?,
            event_counts,
            passing_sessions: passing.order_by(&["-events"]).limit(LISTED).records()?,
            profiles: Vec::new(),
            representation: Representation::default(),
            against: None,
            suggestion: None,
            diagnosis: Vec::new(),
            ignored_types: breakdowns::ignored_types(summary),
            by_column: by.map(Into::into),
            groups: by.map(|by| verdicts.cascade_by(group_key(by, &verdicts.judged)?)).transpose()?.unwrap_or_default(),
            scores: if population.shows_scores { scores::summarise(verdicts)? } else { Vec::new() },
            rules: verdicts.rules.clone(),
            command_flags: Vec::new(),
            browse: None,
            reading,
        })
    }
}
