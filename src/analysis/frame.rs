//! Small helpers around polars: conditions, look-ups, and rows as structs.

use polars::prelude::*;
use polars_arrow::bitmap::Bitmap;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

use super::expression::in_version_order;
use crate::error::Result;
use crate::guard::caught;
use crate::model::time;
use crate::model::vocabulary::Kind;
pub use crate::polars_types::TIME;

/// The column whose texts sort as versions.
pub const VERSION: &str = "agent_version";

pub fn is(column: &str, value: &str) -> Expr {
    col(column).eq(lit(value))
}

pub fn is_not(column: &str, value: &str) -> Expr {
    col(column).neq(lit(value))
}

pub fn is_one_of(column: &str, values: &[impl AsRef<str>]) -> Expr {
    any(values.iter().map(|value| is(column, value.as_ref())))
}

/// True where the column has one of `values`, which may be many.
pub fn is_among(column: &str, values: Series) -> Expr {
    col(column).is_in(lit(values).implode(false), false)
}

pub fn is_positive(column: &str) -> Expr {
    col(column).gt(lit(0))
}

pub fn is_zero(column: &str) -> Expr {
    col(column).eq(lit(0))
}

pub fn is_known(column: &str) -> Expr {
    col(column).is_not_null()
}

pub fn is_unknown(column: &str) -> Expr {
    col(column).is_null()
}

pub fn is_kind(kind: Kind) -> Expr {
    is("event_type", kind.event_type).and(is("subtype", kind.subtype))
}

pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().reduce(Expr::or).unwrap_or(lit(false))
}

pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    conditions.into_iter().reduce(Expr::and).unwrap_or(lit(true))
}

/// Adds each row's number, as the first column.
pub fn numbered(mut frame: DataFrame, name: &str) -> Result<DataFrame> {
    let numbers = Int64Chunked::from_vec(name.into(), (0..frame.height() as i64).collect());
    frame.insert_column(0, numbers.into_column())?;
    Ok(frame)
}

/// A value as an SQL string.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn columns<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Expr> {
    names.into_iter().map(col).collect()
}

/// The number of rows in which `condition` is true.
pub fn count(condition: Expr) -> Expr {
    condition.cast(DataType::Int64).sum()
}

/// True in every row. A literal would count as one row when summed.
pub fn every_row() -> Expr {
    col("session_id").is_not_null()
}

/// A sum that is null, not zero, when nothing is known.
pub fn known_sum(name: &str) -> Expr {
    when(col(name).count().gt(0)).then(col(name).sum()).otherwise(lit(NULL)).alias(name)
}

pub trait FrameExt: Sized {
    fn join_on(self, other: LazyFrame, keys: &[&str], how: JoinType) -> LazyFrame;

    /// Adds aggregates of the rows of `other` that have the same keys, or nulls if there are none.
    fn look_up(self, other: LazyFrame, keys: &[&str], aggregates: impl AsRef<[Expr]>) -> LazyFrame {
        self.join_on(other.group_by(columns(keys.iter().copied())).agg(aggregates), keys, JoinType::Left)
    }

    /// Sorts stably with nulls last. A name that starts with `-` sorts downwards.
    fn order_by(self, names: &[&str]) -> LazyFrame;

    fn records<T: DeserializeOwned>(self) -> Result<Vec<T>>;

    /// The one row of an aggregate.
    fn record<T: DeserializeOwned + Default>(self) -> Result<T> {
        Ok(self.records()?.pop().unwrap_or_default())
    }
}

impl FrameExt for LazyFrame {
    fn join_on(self, other: LazyFrame, keys: &[&str], how: JoinType) -> LazyFrame {
        let keys = columns(keys.iter().copied());
        self.join(other, &keys, &keys, JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(how) })
    }

    fn order_by(self, names: &[&str]) -> LazyFrame {
        let options = SortMultipleOptions::default()
            .with_order_descending_multi(names.iter().map(|name| name.starts_with('-')))
            .with_nulls_last(true)
            .with_maintain_order(true);
        let key = |name: &str| if name == VERSION { in_version_order(col(name)) } else { col(name) };
        self.sort_by_exprs(names.iter().map(|name| key(name.trim_start_matches('-'))).collect::<Vec<_>>(), options)
    }

    fn records<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        let mut frame = self.collect()?;
        frame.rechunk_mut();
        (0..frame.height()).map(|row| Ok(T::deserialize(MapDeserializer::new(cells(&frame, row)))?)).collect()
    }
}

/// The columns that some expressions read, and the first, for its height. polars takes longer to plan over more.
pub fn narrowed(frame: &DataFrame, expressions: &[Expr]) -> Result<LazyFrame> {
    let read: PlHashSet<_> = expressions.iter().flat_map(|it| it.clone().meta().root_names()).collect();
    let columns = frame.columns().iter().enumerate().filter(|(place, it)| *place == 0 || read.contains(it.name()));
    Ok(DataFrame::new(frame.height(), columns.map(|(_, column)| column.clone()).collect())?.lazy())
}

/// How many rows meet each condition, in one pass.
pub fn counts(frame: &DataFrame, conditions: impl IntoIterator<Item = Expr>) -> Result<Vec<u64>> {
    let named = conditions.into_iter().enumerate().map(|(index, condition)| condition.alias(index.to_string()));
    let named: Vec<Expr> = named.collect();
    let met = narrowed(frame, &named)?.select(named).collect()?;
    met.columns().iter().map(|met| Ok(met.cast(&DataType::Boolean)?.bool()?.num_trues() as u64)).collect()
}

/// The rows in which a column of booleans is true, and so neither false nor null.
pub fn true_rows(column: &Column) -> Result<Bitmap> {
    let flags = column.bool()?.rechunk();
    let flags = flags.downcast_as_array();
    Ok(flags.validity().map_or_else(|| flags.values().clone(), |is_known| flags.values() & is_known))
}

/// The number of rows that meet one condition.
pub fn count_rows(frame: &DataFrame, condition: Expr) -> Result<u64> {
    Ok(counts(frame, [condition])?.into_iter().sum())
}

pub fn lists_of_text<'a>(name: &str, lists: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Column {
    let mut built = ListStringChunkedBuilder::new(name.into(), 0, 0);
    lists.for_each(|list| built.append_values_iter(list));
    built.finish().into_column()
}

/// A column that is read cell by cell. One with a single value throughout is not spelt out.
pub struct ByRow(Column);

pub fn by_row<const N: usize>(frame: &DataFrame, names: [&str; N]) -> Result<[ByRow; N]> {
    let found = frame.select(names)?;
    Ok(std::array::from_fn(|place| ByRow(found.columns()[place].rechunk())))
}

impl ByRow {
    fn get(&self, row: usize) -> AnyValue<'_> {
        self.0.get(row).unwrap_or_default()
    }

    #[inline]
    pub fn text(&self, row: usize) -> Option<&str> {
        match &self.0 {
            Column::Scalar(constant) => constant.scalar().value().extract_str(),
            Column::Series(values) => values.try_str()?.get(row),
        }
    }

    pub fn number<T: NumericNative>(&self, row: usize) -> Option<T> {
        self.get(row).extract()
    }

    pub fn flag(&self, row: usize) -> Option<bool> {
        self.get(row).extract_bool()
    }
}

/// A row whose columns are chosen at run time, such as by a user's query.
pub type Row = Map<String, Value>;

/// The struct that a row's columns fill.
pub fn typed<T: DeserializeOwned>(row: &Row) -> Result<T> {
    Ok(T::deserialize(row)?)
}

/// A frame's rows as JSON objects, with times as RFC 3339.
pub fn rows(mut frame: DataFrame) -> impl Iterator<Item = Row> {
    frame.rechunk_mut();
    (0..frame.height()).map(move |row| cells(&frame, row).map(|(name, value)| (name.into(), value)).collect())
}

fn cells(frame: &DataFrame, row: usize) -> impl Iterator<Item = (&str, Value)> {
    frame.columns().iter().map(move |column| (column.name().as_str(), column.get(row).map_or(Value::Null, to_json)))
}

fn to_json(value: AnyValue) -> Value {
    let instant = |ticks: i64, unit| match unit {
        TimeUnit::Nanoseconds => time::format(ticks / 1000),
        TimeUnit::Microseconds => time::format(ticks),
        TimeUnit::Milliseconds => time::format(ticks.saturating_mul(1000)),
    };
    match value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(flag) => flag.into(),
        AnyValue::String(text) => text.into(),
        AnyValue::StringOwned(text) => text.as_str().into(),
        AnyValue::Datetime(ticks, unit, _) | AnyValue::DatetimeOwned(ticks, unit, _) => instant(ticks, unit).into(),
        AnyValue::List(items) => items.rechunk().iter().map(to_json).collect(),
        number if number.is_integer() => number.extract::<i64>().map_or_else(|| number.to_string().into(), Value::from),
        number if number.is_float() => number.extract::<f64>().into(),
        number if number.dtype().is_decimal() => number.to_string().parse::<f64>().ok().into(),
        // polars panics on a value that it cannot write out, such as a date millions of years away. That is undefined.
        other => caught(|| other.to_string()).into(),
    }
}
