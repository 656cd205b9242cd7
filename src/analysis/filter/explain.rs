//! One verdict in full: each rule's observation and evidence, the type, the profiles and the family.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::built_in::PROFILES;
use super::evidence::{self, Evidence, LOCATOR};
use super::judgements::{self, Judgement};
use super::passing::passing_each_profile;
use super::rule::Rule;
use super::settings::Filter;
use super::verdicts::Verdicts;
use crate::analysis::behaviour::citations::Topic;
use crate::analysis::frame::{FrameExt, Row, columns, rows, typed};
use crate::analysis::{Population, SessionKey, Tables, Unit, find_member};
use crate::error::{Error, Result};
use crate::model::{Event, Fact, Locator, Reading};
use crate::wording::counted;

const MOST_EVIDENCE: usize = 1000;

/// Why one session or family passes or is dropped.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    pub(crate) schema_version: u32,
    /// Whether it is a session or a family.
    pub unit: Unit,
    /// Its source.
    pub source: String,
    /// Its whole id.
    pub session_id: String,
    /// Its title or task.
    pub name: Option<String>,
    /// It passes every rule.
    pub passed: bool,
    /// The first rule that it fails.
    pub dropped_by: Option<String>,
    /// Every rule that it fails.
    pub failed_rules: Vec<String>,
    /// Its type.
    pub session_type: String,
    /// Why it has that type.
    pub type_reason: String,
    /// Why it looks like the residue of a test suite.
    pub test_reason: Option<String>,
    /// Under `--infer-reviews`, how many of its reviews are inferred.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred_reviews: Option<u64>,
    /// Where its events were read.
    pub origins: Vec<Span>,
    /// Each rule's verdict, in the order of the cascade.
    pub rules: Vec<RuleVerdict>,
    /// What a judge said of it, where its answers are among the labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judgements: Vec<Judgement>,
    /// The verdict of each built-in profile.
    pub profiles: Vec<ProfileVerdict>,
    /// Its family.
    pub family_id: String,
    /// That family's sessions, the head first.
    pub members: Vec<Member>,
    /// Its bad or doubtful records.
    pub problems: Vec<SessionProblem>,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

/// The part of a file that holds a session.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The file.
    pub file: String,
    /// The first line that gave an event.
    pub first_line: Option<i64>,
    /// The last one.
    pub last_line: Option<i64>,
    /// The events read from it.
    pub events: u64,
}

/// What one rule saw and said.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RuleVerdict {
    /// The rule's name.
    pub rule: String,
    /// Its SQL.
    pub condition: String,
    /// The value of the one column that a built-in rule tests, or an object of those that a SQL rule names.
    pub observed: Value,
    /// The number that a built-in rule compares with.
    pub threshold: Option<i64>,
    /// The condition is true.
    pub passed: bool,
    /// The condition is null: the source cannot tell.
    pub not_recorded: bool,
    /// The first 1,000 of the events that it counted.
    pub evidence: Vec<Evidence>,
}

/// Whether a built-in profile would keep it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ProfileVerdict {
    /// The profile's name.
    pub profile: &'static str,
    /// It would.
    pub passed: bool,
}

/// A session of the same family.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its id.
    pub session_id: String,
    /// Its type.
    pub session_type: String,
    /// Its events.
    pub events: u64,
    /// It is left out of the family's totals.
    pub housekeeping: bool,
    /// Its parent, or an id that it shares with another member.
    pub linked_by: Option<String>,
}

/// A bad or doubtful record of a session.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionProblem {
    /// The session.
    pub session_id: String,
    /// What is wrong, such as `invalid_json`.
    pub kind: String,
    /// What is wrong, in a sentence.
    pub message: String,
    /// Its line or row.
    #[serde(flatten)]
    pub locator: Locator,
}

/// The columns of the one judged row that an explanation tells of.
#[derive(Deserialize)]
struct Subject {
    session_id: String,
    name: Option<String>,
    passed: bool,
    dropped_by: Option<String>,
    session_type: String,
    test_reason: Option<String>,
    is_child: bool,
    housekeeping: bool,
    inferred_reviews: u64,
    coordinator_decisions: u64,
    subtask_successes: u64,
    subtask_failures: u64,
    subtask_retries: Option<u64>,
    messages: Option<u64>,
    reviews: Option<u64>,
}

impl Explanation {
    /// `all` is everyone that it is judged among. `events_of` gives the events of some sessions, and `cite` the
    /// evidence of their followed columns.
    pub(crate) fn new(
        tables: &Tables,
        all: &Population,
        query: &str,
        filter: &Filter,
        events_of: impl FnOnce(&[SessionKey]) -> Result<LazyFrame>,
        cite: impl FnOnce(Vec<SessionKey>) -> Result<Vec<(Topic, Evidence)>>,
        reading: Reading,
    ) -> Result<Self> {
        let key = find_member(&tables.sessions, query, all.unit)?;
        let population = all.narrowed_to(&key)?;
        let Some(unit) = population.units.column("unit")?.i64()?.iter().next().flatten() else {
            return Err(Error::input(format!("`{query}` is not in the selection"))
                .with_hint("widen --since, --until, --latest or --matching"));
        };
        let verdicts = Verdicts::new(&all.units, filter.rules())?;
        let verdicts = Verdicts { judged: verdicts.judged.slice(unit, 1), ..verdicts };
        // The whole family's, since they show what links its members.
        let family = tables.family_of(&key);
        let events = events_of(&family.clone().select(columns(SessionKey::COLUMNS)).records()?)?;
        let row = rows(verdicts.judged.clone()).next().unwrap_or_default();
        let subject: Subject = typed(&row)?;
        let rules = rule_verdicts(tables, &population, &verdicts, filter, events.clone(), cite)?;
        let mut profiles = Vec::new();
        for (profile, passes) in PROFILES.iter().zip(passing_each_profile(&all.units)?) {
            profiles.push(ProfileVerdict { profile: profile.name, passed: passes.get(unit as usize) == Some(true) });
        }
        let origins = population.own(events.clone()).group_by([col("file")]).agg([
            col("line").min().alias("first_line"),
            col("line").max().alias("last_line"),
            len().alias("events"),
        ]);
        Ok(Self {
            schema_version: 1,
            reading,
            unit: population.unit,
            type_reason: subject.type_reason(),
            session_id: subject.session_id,
            name: subject.name,
            passed: subject.passed,
            dropped_by: subject.dropped_by,
            failed_rules: rules.iter().filter(|rule| !rule.passed).map(|rule| rule.rule.clone()).collect(),
            session_type: subject.session_type,
            test_reason: subject.test_reason,
            inferred_reviews: population.infer_reviews.then_some(subject.inferred_reviews),
            origins: origins.order_by(&["file"]).records()?,
            rules,
            judgements: judgements::in_row(&row),
            profiles,
            members: members(tables, family, events, &key)?,
            source: key.source,
            family_id: key.family_id,
            problems: problems(tables, &population)?,
        })
    }
}

/// Each rule's verdict, with its evidence, on the one unit that `population` and `verdicts` have.
pub(crate) fn rule_verdicts(
    tables: &Tables,
    population: &Population,
    verdicts: &Verdicts,
    filter: &Filter,
    events: LazyFrame,
    cite: impl FnOnce(Vec<SessionKey>) -> Result<Vec<(Topic, Evidence)>>,
) -> Result<Vec<RuleVerdict>> {
    let row = rows(verdicts.judged.clone()).next().unwrap_or_default();
    let needs_following = verdicts.rules.iter().any(|rule| !evidence::topics_of(rule).is_empty());
    let cited = if needs_following { cite(population.all_member_keys()?)? } else { Vec::new() };
    let (providers, mut rules) = (filter.providers(), Vec::new());
    for (rule, verdict) in verdicts.rules.iter().zip(verdicts.of_row(&verdicts.judged, 0)?) {
        let by_unit =
            evidence::counted_by(rule, &providers, population, events.clone(), verdicts.lazy(), MOST_EVIDENCE)?;
        let topics = evidence::topics_of(rule);
        let followed = cited.iter().filter(|(topic, _)| topics.contains(topic)).map(|(_, evidence)| evidence.clone());
        let judged = judgements::in_row(&row).into_iter().filter(|judgement| rule.is_about(&judgement.column));
        let quoted = judged.flat_map(|judgement| judgement.quotes).map(|quote| quote.source);
        let evidence = by_unit.into_values().flatten().chain(followed).chain(quoted);
        let mut evidence = evidence.unique_by(|it| (it.session_id.clone(), it.seq)).take(MOST_EVIDENCE).collect_vec();
        if rule.is_about("invalid_lines") && row["invalid_lines"] != 0 || rule.is_about("problems") {
            evidence.extend(problems(tables, population)?.iter().map(SessionProblem::as_evidence));
        }
        rules.push(RuleVerdict::new(rule, verdict, &row, evidence));
    }
    Ok(rules)
}

impl RuleVerdict {
    fn new(rule: &Rule, verdict: Option<bool>, row: &Row, evidence: Vec<Evidence>) -> Self {
        let observed = rule.observed_in(row);
        Self {
            rule: rule.name.clone(),
            condition: rule.condition.clone(),
            observed: if rule.is_built_in { observed.into_values().next().into() } else { observed.into() },
            threshold: rule.threshold,
            passed: verdict == Some(true),
            not_recorded: verdict.is_none(),
            evidence,
        }
    }
}

impl SessionProblem {
    fn as_evidence(&self) -> Evidence {
        Evidence { session_id: self.session_id.clone(), seq: None, sequence: None, locator: self.locator.clone() }
    }
}

impl Subject {
    fn type_reason(&self) -> String {
        let outcomes = self.subtask_successes + self.subtask_failures + self.subtask_retries.unwrap_or(0);
        let (messages, reviews) = (self.messages.unwrap_or(0), self.reviews.unwrap_or(0));
        match self.session_type.as_str() {
            "coordinator" => format!(
                "it has {} (a spawn, a decomposition or a strategy)",
                counted(self.coordinator_decisions, "coordinating decision")
            ),
            "worker" if self.housekeeping => {
                "its source marks it as a child; it is a housekeeping agent, left out of family totals".into()
            }
            "worker" if self.is_child => "its source marks it as a child".into(),
            "worker" => {
                format!("it has {}, no review and no coordinating decision", counted(outcomes, "subtask outcome"))
            }
            "solo" => format!("it is an ordinary conversation, with {} and no worker", counted(messages, "message")),
            "reviewer" => format!("it has {} and no coordinating decision", counted(reviews, "review")),
            _ => "it has no coordinating decision, subtask outcome, message or review".into(),
        }
    }
}

fn problems(tables: &Tables, population: &Population) -> Result<Vec<SessionProblem>> {
    let members = population.members.clone().lazy();
    let own = tables.problems.clone().lazy().join_on(members, &["source", "session_id"], JoinType::Semi);
    own.select(columns(["session_id", "kind", "message"].into_iter().chain(LOCATOR))).records()
}

/// The ids that one event names.
#[derive(Deserialize)]
struct Mention {
    session_id: String,
    epic_id: Option<String>,
    task_id: Option<String>,
    linked_ids: Option<String>,
}

fn members(tables: &Tables, family: LazyFrame, events: LazyFrame, key: &SessionKey) -> Result<Vec<Member>> {
    let (source, family_id) = (key.source.as_str(), key.family_id.as_str());
    let listed = columns(["session_id", "session_type", "events", "housekeeping"])
        .into_iter()
        .chain([col("parent_id").alias("linked_by")]);
    let mut members: Vec<Member> = family.clone().select(listed.collect_vec()).records()?;
    members.sort_by_key(|member| member.session_id != family_id);
    if members.len() == 1 || !tables.sources.iter().any(|known| known.name == source && known.records(Fact::SharedIds))
    {
        return Ok(members);
    }
    let mentions = events.join_on(family, &["source", "session_id"], JoinType::Semi).select(columns([
        "session_id",
        "epic_id",
        "task_id",
        "linked_ids",
    ]));
    let mut holders: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for mention in mentions.unique(None, UniqueKeepStrategy::Any).records::<Mention>()? {
        let [epic_id, task_id, linked_ids] =
            [&mention.epic_id, &mention.task_id, &mention.linked_ids].map(Option::as_deref);
        for id in (Event { epic_id, task_id, linked_ids, ..Event::default() }).shared_ids() {
            holders.entry(id.into()).or_default().insert(mention.session_id.clone());
        }
    }
    // An id shared with the head says most, so those come first.
    let shared = holders
        .iter()
        .filter(|(_, sessions)| sessions.len() > 1)
        .sorted_by_key(|(_, sessions)| !sessions.contains(family_id));
    let mut links: BTreeMap<&String, &String> = BTreeMap::new();
    for (id, sessions) in shared {
        sessions.iter().for_each(|session| _ = links.entry(session).or_insert(id));
    }
    members.iter_mut().for_each(|member| member.linked_by = links.get(&member.session_id).map(|id| (*id).clone()));
    Ok(members)
}
