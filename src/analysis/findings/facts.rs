//! The events that the checks draw on, and the steps that turn some of them into findings.

use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::walk::{Conduct, walk};
use crate::analysis::Population;
use crate::analysis::frame::{FrameExt, any, columns, is_among, is_kind, numbered};
use crate::error::Result;
use crate::model::vocabulary::Kind;

/// Naming up to so many sessions lets a scan skip the others. More would cost it more than that saves.
const FEW_SESSIONS: usize = 1000;
/// A column is held twice while it is made whole, and many turn out to be empty.
const COLUMNS_AT_A_TIME: usize = 9;
const SESSION_KEY: [&str; 2] = ["source", "session_id"];
/// What a check can see of an event. Its `text` is most of an archive, and is read only where it is needed.
#[rustfmt::skip]
const OF_EVENT: [&str; 29] = [
    "seq", "timestamp", "event_type", "subtype", "task_id", "peer_id", "reply_to", "status", "tool", "call_id", "reply",
    "action", "command", "directory", "paths", "exit_code", "output_hash", "failure", "layer", "detail", "duration_ms",
    "file", "line", "table_name", "record_key", "sequence", "error_signature", "found_nothing", "is_version_bump",
];
/// What it can see of the event's session. `unit` is the number of its family.
#[rustfmt::skip]
const OF_SESSION: [&str; 13] = [
    "source", "session_id", "row", "unit", "family_id", "parent_id", "name", "project", "is_child", "in_progress",
    "problems", "start_time", "end_time",
];

pub struct Facts<'a> {
    pub population: &'a Population,
    sessions: DataFrame,
    /// Read once for all the checks. Each has its session's `row`.
    events: DataFrame,
    scan: LazyFrame,
    conduct: OnceLock<Vec<Conduct>>,
    /// Held by the check that works that out, so that the others wait for it.
    walking: Mutex<()>,
}

impl<'a> Facts<'a> {
    pub fn new(population: &'a Population, events: LazyFrame) -> Result<Self> {
        let sessions = population.counted_members().select(columns(OF_SESSION)).collect()?;
        let mut scan = events.filter(col("taken_back").neq_missing(lit(true)));
        if sessions.height() <= FEW_SESSIONS {
            scan = scan.filter(is_among("session_id", sessions.column("session_id")?.as_materialized_series().clone()));
        }
        let events = read_once(&scan, &sessions)?;
        Ok(Self { population, sessions, events, scan, conduct: OnceLock::new(), walking: Mutex::new(()) })
    }

    pub fn conduct(&self) -> Result<&[Conduct]> {
        let _turn = self.walking.lock();
        if let Some(conduct) = self.conduct.get() {
            return Ok(conduct);
        }
        let walked = walk(&self.sessions, &self.events, |condition| self.matching_with_text(condition))?;
        Ok(self.conduct.get_or_init(|| walked))
    }

    /// The events at these `row`s and `seq`s. Each comes with a number as its `group`.
    pub fn events_at(&self, wanted: impl IntoIterator<Item = (i64, i64, i64)>) -> Result<LazyFrame> {
        let (rows, seqs, groups): (Vec<i64>, Vec<i64>, Vec<i64>) = wanted.into_iter().multiunzip();
        let wanted = df!["row" => rows, "seq" => seqs, "group" => groups]?.lazy();
        let places = numbered(self.events.select(["row", "seq"])?, "index")?.lazy();
        let found = places.join_on(wanted, &["row", "seq"], JoinType::Inner).collect()?;
        let mut events = self.events.take(found.column("index")?.cast(&IDX_DTYPE)?.idx()?)?;
        events.with_column(found.column("group")?.clone())?;
        Ok(self.with_sessions(events.lazy(), &["row"]))
    }

    /// The events that meet a condition, each with the columns of its session.
    pub fn matching(&self, condition: Expr) -> LazyFrame {
        self.with_sessions(self.events.clone().lazy().filter(condition), &["row"])
    }

    /// The events that meet a condition, with `text` and every other stored column. This takes another scan.
    pub fn matching_with_text(&self, condition: Expr) -> LazyFrame {
        self.with_sessions(self.scan.clone().filter(condition), &SESSION_KEY)
    }

    fn with_sessions(&self, events: LazyFrame, keys: &[&str]) -> LazyFrame {
        events.join_on(self.sessions.clone().lazy(), keys, JoinType::Inner)
    }

    pub fn of(&self, kind: Kind) -> LazyFrame {
        self.matching(is_kind(kind))
    }

    pub fn of_where(&self, kind: Kind, condition: Expr) -> LazyFrame {
        self.matching(is_kind(kind).and(condition))
    }

    pub fn any_of(&self, kinds: &[Kind]) -> LazyFrame {
        self.matching(any(kinds.iter().copied().map(is_kind)))
    }
}

/// The events of `sessions`. Each scan gives its rows in the same order, so their columns line up.
fn read_once(scan: &LazyFrame, sessions: &DataFrame) -> Result<DataFrame> {
    let read = |names: &[&str]| scan.clone().select(columns(names.iter().copied())).collect();
    let rows = session_rows(&read(&SESSION_KEY)?, sessions)?;
    let is_selected = rows.is_not_null();
    let mut events = DataFrame::new(rows.len(), vec![rows])?.filter(&is_selected)?;
    for names in OF_EVENT.chunks(COLUMNS_AT_A_TIME) {
        let mut some = read(names)?;
        if events.height() < some.height() {
            some = some.filter(&is_selected)?;
        }
        for column in some.into_columns() {
            events.with_column(match column.is_full_null() {
                true => Column::full_null(column.name().clone(), column.len(), column.dtype()),
                false => column.rechunk(),
            })?;
        }
    }
    Ok(events)
}

/// The `row` of each event's session. It is null where that was not selected.
fn session_rows(events: &DataFrame, sessions: &DataFrame) -> Result<Column> {
    let [sources, ids] = SESSION_KEY.map(|name| sessions.column(name)?.str());
    let keys = izip!(sources?.iter(), ids?.iter());
    let by_key: HashMap<_, Option<i64>> = keys.zip(sessions.column("row")?.i64()?.iter()).collect();
    let [sources, ids] = SESSION_KEY.map(|name| events.column(name)?.str());
    let rows = izip!(sources?.iter(), ids?.iter()).map(|key| *by_key.get(&key)?);
    Ok(Int64Chunked::from_iter_options("row".into(), rows).into_column())
}

pub trait CheckFrame: Sized {
    /// Adds the last `seq` of the rows of `other` with the same keys, or null if there are none.
    fn with_last(self, name: &str, other: LazyFrame, keys: &[&str]) -> LazyFrame;
    /// Makes findings of the rows: one per session and distinct value of `fold`.
    fn findings(self, fold: &[&str], recovered: Expr) -> LazyFrame;

    /// Makes findings of the rows, for a fault that nothing later makes good.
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
