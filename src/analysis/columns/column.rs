//! What the definition of a column can say. The definitions themselves are in `definitions.rs`.

use polars::prelude::Expr;

use super::kinds::COUNTED_BY;
use super::observed::Observed;
use super::origins::SessionOrigins;
use super::outcome::outcome_sql;
use super::roll_up::HAS_DURATION;
use super::session_type::session_type_sql;
use crate::analysis::behaviour::aspects::Aspect;
use crate::analysis::behaviour::citations::Topic;
use crate::analysis::expression::Expression;
use crate::analysis::frame::{any, is, is_kind, is_known};
use crate::error::Result;
use crate::model::vocabulary::Kind;
use crate::model::{ColumnType, Fact};

/// A column of the `sessions` table.
#[derive(Debug)]
pub struct SessionColumn {
    pub(crate) name: &'static str,
    pub(crate) meaning: &'static str,
    pub(crate) value: Value,
    pub(crate) family: RollUp,
    /// In a source or a session that does not record this, the column is null.
    pub(crate) needs: Option<Fact>,
    /// It says how the session was stored, which differs between a file and its copy, or is its family's value,
    /// so lists leave it out.
    pub(crate) is_about_storage: bool,
    /// The events that a followed value rests on.
    pub(crate) evidence: &'static [Topic],
    /// What must be followed in a session's events for a followed value.
    follows: &'static [Aspect],
    /// The other columns that its value is worked out with.
    uses: &'static [&'static str],
}

/// How a session's value comes about.
#[derive(Debug, Clone, Copy)]
pub enum Value {
    Text(for<'a> fn(&SessionOrigins<'a>) -> Option<&'a str>),
    Number(fn(&SessionOrigins) -> Option<i64>),
    Float(fn(&SessionOrigins) -> Option<f64>),
    Flag(fn(&SessionOrigins) -> bool),
    MaybeFlag(fn(&SessionOrigins) -> Option<bool>),
    Count(Counted),
    /// The sum of the `events` column of the same name.
    Tokens,
    /// From following its events in order.
    Followed(Followed),
    /// The source's own number, else its place by time among its run's attempts at its task.
    Attempt,
    /// The one that it names, else its source if that is a harness.
    Agent,
    /// The model under test, else the one that wrote most tokens.
    MainModel,
    EarliestEvent,
    LatestEvent,
    /// The time that the source keeps for it, else that of the latest event.
    LastActivity,
    /// From the links between sessions.
    FamilyId,
    SplitEvents,
    /// From other columns, and so worked out again for a family.
    Duration,
    SessionType,
    Outcome,
    /// From the other sessions with its task, and so worked out again for a selection.
    TaskAttempts,
    TaskSuccessRate,
}

#[derive(Debug, Clone, Copy)]
pub enum Followed {
    Text(for<'a> fn(&'a Observed) -> Option<&'a str>),
    Number(fn(&Observed) -> Option<i64>),
    Float(fn(&Observed) -> Option<f64>),
    Flag(fn(&Observed) -> Option<bool>),
}

/// How the members' values become their family's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RollUp {
    /// Members are grouped by it.
    Shared,
    FamilyId,
    /// These four leave housekeeping agents out.
    Sum,
    /// The sum, or null if this other column is above 0 in any member.
    SumUnless(&'static str),
    Least,
    Greatest,
    /// The value of this other column, which each member has.
    StoredIn(&'static str),
    /// The value of the session that the family is named after, else of the member with the smallest id.
    Head,
    /// The first value that is not null, from the head and then the other members by id.
    FirstKnown,
    All,
    Recomputed,
}

/// The events that a column counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Counted {
    Every,
    OfType(&'static str),
    OfKinds(&'static [Kind]),
    WithStatus(Kind, &'static str),
    AnyWithStatus(&'static str),
    /// A condition over the columns that the tally keeps.
    Where(&'static str),
}

impl Counted {
    pub fn condition(self) -> Result<Expr> {
        Ok(match self {
            Self::Every => is_known("event_type"),
            Self::OfType(event_type) => is("event_type", event_type),
            Self::OfKinds(kinds) => any(kinds.iter().copied().map(is_kind)),
            Self::WithStatus(kind, status) => is_kind(kind).and(is("status", status)),
            Self::AnyWithStatus(status) => is("status", status),
            Self::Where(condition) => {
                Expression::condition(condition, &COUNTED_BY.map(|(name, kind)| (name, kind.into())))?.to_polars()
            }
        })
    }
}

impl SessionColumn {
    pub(super) const fn new(name: &'static str, meaning: &'static str, value: Value, family: RollUp) -> Self {
        Self {
            name,
            meaning,
            value,
            family,
            needs: None,
            is_about_storage: false,
            evidence: &[],
            follows: &[],
            uses: &[],
        }
    }

    pub(super) const fn needs(self, fact: Fact) -> Self {
        Self { needs: Some(fact), ..self }
    }

    pub(super) const fn cites(self, topics: &'static [Topic]) -> Self {
        Self { evidence: topics, ..self }
    }

    pub(super) const fn follows(self, aspects: &'static [Aspect]) -> Self {
        Self { follows: aspects, ..self }
    }

    pub(super) const fn uses(self, columns: &'static [&'static str]) -> Self {
        Self { uses: columns, ..self }
    }

    /// What must be followed in a session's events for it.
    pub(crate) fn aspects(&self) -> &'static [Aspect] {
        match self.value {
            Value::Count(Counted::Where(_)) => &[Aspect::Kinds, Aspect::Failures],
            Value::Count(_) => &[Aspect::Kinds],
            Value::Tokens | Value::MainModel => &[Aspect::Usage],
            Value::Attempt | Value::EarliestEvent | Value::LatestEvent | Value::LastActivity => &[Aspect::Activity],
            Value::FamilyId | Value::SplitEvents => &[Aspect::Links],
            _ => self.follows,
        }
    }

    /// The columns that must be there for it to be worked out, for a session and for a family.
    pub(crate) fn rests_on(&self) -> Vec<String> {
        let named_in = |sql: &str| Expression::names_in(sql).unwrap_or_default();
        let mut names: Vec<String> = self.uses.iter().map(|name| (*name).into()).collect();
        match self.value {
            Value::Duration => names.extend(named_in(HAS_DURATION)),
            Value::SessionType => names.extend(named_in(&session_type_sql())),
            Value::Outcome => names.extend(named_in(&outcome_sql())),
            _ => {}
        }
        if let RollUp::SumUnless(other) | RollUp::StoredIn(other) = self.family {
            names.push(other.into());
        }
        names
    }

    pub(super) const fn about_storage(self) -> Self {
        Self { is_about_storage: true, ..self }
    }

    /// What a session must record, or else what comes from its events would read as 0 although they cannot tell.
    #[inline]
    pub(super) fn needs_recorded(&self) -> Option<Fact> {
        self.needs.filter(|_| matches!(self.value, Value::Count(_) | Value::Followed(_)))
    }

    pub(crate) fn counted(&self) -> Option<Counted> {
        match self.value {
            Value::Count(counted) => Some(counted),
            _ => None,
        }
    }

    /// True for a count that a family adds up, and that a member may be unable to tell.
    pub(crate) fn is_summed_count(&self) -> bool {
        let is_count = self.kind() == ColumnType::Integer && !matches!(self.value, Value::Tokens);
        is_count && self.family == RollUp::Sum && self.needs.is_some()
    }

    /// Its name in every table, rule and query.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it holds, in a phrase.
    pub fn meaning(&self) -> &'static str {
        self.meaning
    }

    /// Its type: `text`, `integer`, `float`, `boolean` or `time`.
    pub fn type_name(&self) -> &'static str {
        self.kind().name()
    }

    pub(crate) fn kind(&self) -> ColumnType {
        match self.value {
            Value::Text(_)
            | Value::Agent
            | Value::MainModel
            | Value::FamilyId
            | Value::SessionType
            | Value::Outcome
            | Value::Followed(Followed::Text(_)) => ColumnType::Text,
            Value::Number(_)
            | Value::Count(_)
            | Value::Tokens
            | Value::SplitEvents
            | Value::Duration
            | Value::Followed(Followed::Number(_))
            | Value::TaskAttempts
            | Value::Attempt => ColumnType::Integer,
            Value::Float(_) | Value::Followed(Followed::Float(_)) | Value::TaskSuccessRate => ColumnType::Float,
            Value::Flag(_) | Value::MaybeFlag(_) | Value::Followed(Followed::Flag(_)) => ColumnType::Boolean,
            Value::EarliestEvent | Value::LatestEvent | Value::LastActivity => ColumnType::Time,
        }
    }
}
