//! The events that the checks draw on, and the steps that turn some of them into findings.

use std::cell::OnceCell;

use foldhash::HashSet;
use itertools::Itertools;
use polars::prelude::*;

use super::walk::{Conduct, walk};
use crate::analysis::Population;
use crate::analysis::frame::{FrameExt, any, columns, is, is_kind};
use crate::error::Result;
use crate::model::vocabulary::{Kind, TOOL};

pub struct Facts<'a> {
    pub population: &'a Population,
    events: LazyFrame,
    /// Most checks are about kinds of event that a source never has, and then no part need be read for them.
    subtypes: HashSet<String>,
    no_events: LazyFrame,
    conduct: OnceCell<Vec<Conduct>>,
}

impl<'a> Facts<'a> {
    pub fn new(population: &'a Population, events: LazyFrame) -> Result<Self> {
        let mut events = events.filter(col("taken_back").neq_missing(lit(true)));
        let subtypes = population.kinds().select([col("subtype").unique()]).collect()?;
        let subtypes = subtypes.column("subtype")?.str()?.iter().flatten().map(String::from).collect();
        let no_events = DataFrame::empty_with_schema(&*events.collect_schema()?).lazy();
        Ok(Self { population, events, subtypes, no_events, conduct: OnceCell::new() })
    }

    pub fn conduct(&self) -> Result<&[Conduct]> {
        match self.conduct.get() {
            Some(conduct) => Ok(conduct),
            None => {
                walk(|condition| self.matching(condition)).map(|walked| self.conduct.get_or_init(|| walked).as_slice())
            }
        }
    }

    /// The tool events at these `row`s and `seq`s. Each comes with a number as its `group`.
    pub fn tool_events(&self, wanted: impl IntoIterator<Item = (i64, i64, i64)>) -> Result<LazyFrame> {
        let (rows, seqs, groups): (Vec<i64>, Vec<i64>, Vec<i64>) = wanted.into_iter().multiunzip();
        let events = self.matching_if(!rows.is_empty(), is("event_type", TOOL));
        let wanted = df!["row" => rows, "seq" => seqs, "group" => groups]?.lazy();
        Ok(events.join_on(wanted, &["row", "seq"], JoinType::Inner))
    }

    /// The events that meet a condition, each with its session's `row`, its family's `unit` and a few facts about both.
    pub fn matching(&self, condition: Expr) -> LazyFrame {
        self.matching_if(true, condition)
    }

    fn matching_if(&self, may_match: bool, condition: Expr) -> LazyFrame {
        let session = columns([
            "source",
            "session_id",
            "row",
            "unit",
            "family_id",
            "parent_id",
            "name",
            "project",
            "is_child",
            "in_progress",
            "problems",
            "start_time",
            "end_time",
        ]);
        let sessions = self.population.counted_members().select(session);
        let events = if may_match { &self.events } else { &self.no_events };
        events.clone().filter(condition).join_on(sessions, &["source", "session_id"], JoinType::Inner)
    }

    pub fn of(&self, kind: Kind) -> LazyFrame {
        self.any_of(&[kind])
    }

    pub fn of_where(&self, kind: Kind, condition: Expr) -> LazyFrame {
        self.matching_if(self.subtypes.contains(kind.subtype), is_kind(kind).and(condition))
    }

    pub fn any_of(&self, kinds: &[Kind]) -> LazyFrame {
        let has_any = kinds.iter().any(|kind| self.subtypes.contains(kind.subtype));
        self.matching_if(has_any, any(kinds.iter().copied().map(is_kind)))
    }
}

pub trait CheckFrame: Sized {
    /// Adds the last `seq` of the rows of `other` with the same keys, or null if there are none.
    fn with_last(self, name: &str, other: LazyFrame, keys: &[&str]) -> LazyFrame;
    /// Makes findings of the rows: one per session and distinct value of `fold`.
    fn findings(self, fold: &[&str], recovered: Expr) -> LazyFrame;

    /// The same, for a fault that nothing later makes good.
    fn unresolved(self, fold: &[&str]) -> LazyFrame {
        self.findings(fold, lit(false))
    }
}

impl CheckFrame for LazyFrame {
    fn with_last(self, name: &str, other: LazyFrame, keys: &[&str]) -> LazyFrame {
        self.look_up(other, keys, [col("seq").max().alias(name)])
    }

    fn findings(self, fold: &[&str], recovered: Expr) -> LazyFrame {
        let parts =
            std::iter::once(&"session_id").chain(fold).map(|name| col(*name).cast(DataType::String).fill_null(lit("")));
        self.with_columns([
            concat_str(parts.collect_vec(), "\n", false).alias("instance"),
            recovered.fill_null(lit(false)).alias("recovered"),
        ])
    }
}

pub fn without_cost(hits: LazyFrame) -> LazyFrame {
    hits.with_column(lit(NULL).cast(DataType::Int64).alias("duration_ms"))
}
