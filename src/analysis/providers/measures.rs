//! Aggregates over a session's events, which make rules about their order and their sizes possible.

use itertools::Itertools;
use polars::prelude::*;
use rayon::prelude::*;

use super::counts::{event_types, name_behind};
use super::{ColumnProvider, Materials, Provided};
use crate::analysis::columns::added::MEASURE;
use crate::analysis::expression::{Aggregate, Expression, SESSION_NUMBER};
use crate::analysis::frame::{FrameExt, all, any, columns, is_known};
use crate::analysis::needs::Kept;
use crate::analysis::{Needs, Population};
use crate::error::{Error, Result};
use crate::guard::guarded;
use crate::model::{ColumnType, EventColumns};

/// So many sessions are worked out together, which bounds the memory and keeps every core busy.
const SESSIONS_AT_A_TIME: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Measure {
    /// With its prefix.
    pub column: String,
    pub sql: String,
    pub kind: ColumnType,
}

impl Measure {
    pub fn new(name: &str, sql: &str) -> Result<Self> {
        let example = "--measure \"first_edit=min(seq) FILTER (WHERE action = 'edit')\"";
        let column = format!("{MEASURE}{}", name_behind(MEASURE, name, example)?);
        let mut measure = Self { column, sql: sql.into(), kind: ColumnType::Integer };
        let gives = measure.aggregate()?.expression.kind();
        let kinds = [ColumnType::Integer, ColumnType::Float, ColumnType::Boolean, ColumnType::Text];
        measure.kind = kinds.into_iter().find(|kind| gives == (*kind).into()).ok_or_else(|| {
            let error = Error::usage(format!("it is {gives}, and must be a number, a boolean or text"));
            measure.blamed_for(error.with_hint("epoch(…) gives the seconds of a time or an interval"))
        })?;
        Ok(measure)
    }

    pub fn name(&self) -> &str {
        &self.column[MEASURE.len()..]
    }

    pub fn aggregate(&self) -> Result<Aggregate> {
        Aggregate::parse(&self.sql, &event_types()).map_err(|error| self.blamed_for(error))
    }

    pub fn blamed_for(&self, error: Error) -> Error {
        error.during(format_args!("in the measure `{}`, over the events columns", self.name()))
    }

    fn reads(&self) -> EventColumns {
        EventColumns::among(Expression::names_in(&self.sql).unwrap_or_default())
    }

    /// The columns of `sessions` that are null where a session does not record what it reads.
    pub fn witnesses(&self) -> Vec<&'static str> {
        let of_tools = EventColumns::of(&["command", "tool", "action", "directory", "paths", "text", "reply"]);
        let needed = [(of_tools, "tool_calls"), (EventColumns::of(&["exit_code"]), "failed_commands")];
        let needed = needed.into_iter().filter(|(read, _)| self.reads().has_any(*read));
        needed.map(|(_, witness)| witness).chain(["events"]).collect()
    }

    /// Its value, by the `row` of each member that has events.
    fn values(&self, population: &Population, events: LazyFrame) -> Result<LazyFrame> {
        let (parts, rest) = self.aggregate()?.split();
        let keys = ["source", "session_id"];
        let numbers =
            population.members.clone().lazy().select([col(keys[0]), col(keys[1]), col("row").alias(SESSION_NUMBER)]);
        let parts = parts.iter().map(|(name, part)| part.to_polars().alias(name));
        let events = events
            .join_on(numbers, &keys, JoinType::Inner)
            .select(columns([SESSION_NUMBER, "seq"]).into_iter().chain(parts).collect_vec())
            .order_by(&[SESSION_NUMBER, "seq"])
            .collect_with_engine(Engine::Streaming)?
            .unwrap_single();
        let sessions = events.column(SESSION_NUMBER)?.i64()?.into_no_null_iter().dedup_with_count();
        let lengths = sessions.map(|(events, _)| events).collect_vec();
        let batches = lengths.chunks(SESSIONS_AT_A_TIME).map(|batch| batch.iter().sum::<usize>());
        let mut batches = batches
            .scan(0, |end, length| Some(events.slice(std::mem::replace(end, *end + length as i64), length)))
            .collect_vec();
        batches.extend(batches.is_empty().then(|| events.clear()));
        let of_batch = |batch: DataFrame| {
            let values = batch.lazy().with_column(rest.to_polars().alias("value"));
            values.group_by([col(SESSION_NUMBER).alias("row")]).agg([col("value").first()]).collect()
        };
        let values: Vec<DataFrame> = batches.into_par_iter().map(of_batch).collect::<PolarsResult<_>>()?;
        Ok(concat(values.into_iter().map(DataFrame::lazy).collect_vec(), UnionArgs::default())?)
    }
}

impl ColumnProvider for Measure {
    fn columns(&self) -> Vec<Provided> {
        vec![Provided { name: self.column.clone(), kind: self.kind, meaning: "From --measure", fact: None }]
    }

    fn needs(&self) -> Needs {
        Needs::columns(self.witnesses()).and(Needs::events(Kept::for_reading(self.reads())))
    }

    /// The events of a family's members have no common order, so a family has its head's value.
    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>> {
        let value = when(all(self.witnesses().into_iter().map(is_known))).then(col("value")).otherwise(lit(NULL));
        let members = guarded(|| {
            let values = self.values(population, (from.events)()?)?;
            let members = population.members.clone().lazy().join_on(values, &["row"], JoinType::Left);
            Ok(members.select([value.alias(&self.column)]).collect()?)
        });
        let column = members.map_err(|error| self.blamed_for(error))?.column(&self.column)?.clone();
        population.add_column(column, col(&self.column).first()).map(|()| Vec::new())
    }

    fn evidence(&self) -> Result<Option<Expr>> {
        let filters = self.aggregate()?.filters;
        Ok(Some(if filters.is_empty() { lit(true) } else { any(filters.iter().map(Expression::to_polars)) }))
    }
}
