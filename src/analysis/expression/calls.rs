//! Checks a call of a function: of one row, of many, or one of polars' own.

use itertools::Itertools;
use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, WindowFrameBound,
    WindowFrameUnits, WindowType,
};

use super::casts::{apply, cannot_take, convert};
use super::tree::{Form, Node};
use super::value::Type::{self, Boolean, Date, Float, Integer, Interval, List, Null, Time};
use super::value::Value;
use super::versions::{is_version, sort_key, version_order};
use super::window::{Direction, Summary, Window};
use super::{borrowed, functions, operators};
use crate::error::{Error, Result};

#[rustfmt::skip]
const SUMMARIES: &[&str] = &[
    "count", "sum", "total", "avg", "min", "max", "median", "quantile_cont", "variance", "var", "var_samp", "stddev",
    "stdev", "stddev_samp", "stdev_samp", "row_number", "rank", "dense_rank", "lag", "lead", "first_value", "first",
    "last_value", "last",
];

/// Checks a part of the call.
pub type Check<'a> = &'a dyn Fn(&Expr) -> Result<Node>;

/// True if a rule works the call out itself, from one row's values.
pub fn is_function_of_one_row(function: &Function) -> bool {
    let name = function.name.to_string().to_lowercase();
    let FunctionArguments::List(list) = &function.args else { return false };
    functions::names().any(|known| known == name) && !borrowed::has(&name, list.args.len())
}

pub fn check_call(function: &Function, check: Check) -> Result<Node> {
    let name = function.name.to_string().to_lowercase();
    let name = name.as_str();
    let unsupported = || Error::usage(format!("a rule cannot use this form of `{name}`"));
    if matches!(name, "now" | "today" | "current_date" | "current_timestamp") {
        return Err(Error::usage(format!("`{name}` would give other verdicts on another day"))
            .with_hint("write the time out, as in `start_time > '2025-12-24'`"));
    }
    let known = || functions::names().chain(SUMMARIES.iter().chain(borrowed::NAMES).copied());
    if !known().any(|known| known == name) {
        return Err(Error::unknown("function", name, known()));
    }
    let FunctionArguments::List(list) = &function.args else { return Err(unsupported()) };
    let has_extras = !list.clauses.is_empty() || !function.within_group.is_empty() || function.null_treatment.is_some();
    let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
    if has_extras || function.parameters != FunctionArguments::None || is_distinct && name != "count" {
        return Err(unsupported());
    }
    let mut written = Vec::new();
    for argument in &list.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => written.push(argument),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" && !is_distinct => {}
            _ => return Err(unsupported()),
        }
    }
    if SUMMARIES.contains(&name) {
        let arguments: Vec<Node> = written.into_iter().map(check).try_collect()?;
        return Over::new(function, check)?.summarise(name, is_distinct, &arguments);
    }
    if function.over.is_some() || function.filter.is_some() {
        return Err(unsupported());
    }
    if borrowed::has(name, written.len()) {
        return borrowed::call(name, &written, check);
    }
    functions::call(name, written.into_iter().map(check).try_collect()?)
}

/// A call's `FILTER` and `OVER`. With no `OVER`, an aggregate is over every row.
#[derive(Default)]
struct Over {
    filter: Option<Node>,
    partition: Vec<Node>,
    order: Vec<(Node, Direction)>,
    ends_at_row: bool,
}

impl Over {
    fn new(function: &Function, check: Check) -> Result<Self> {
        let mut over = Self { filter: function.filter.as_deref().map(check).transpose()?, ..Self::default() };
        let window = match &function.over {
            None => return Ok(over),
            Some(WindowType::WindowSpec(window)) if window.window_name.is_none() => window,
            Some(_) => return Err(Error::usage("a rule has no named windows")),
        };
        over.partition = window.partition_by.iter().map(check).try_collect()?;
        for key in &window.order_by {
            let (is_descending, nulls_first) = (key.options.asc == Some(false), key.options.nulls_first == Some(true));
            over.order.push((sort_key(check(&key.expr)?), Direction { is_descending, nulls_first }));
        }
        if let Some(frame) = &window.window_frame {
            let is_so_far = frame.start_bound == WindowFrameBound::Preceding(None)
                && matches!(frame.end_bound, None | Some(WindowFrameBound::CurrentRow));
            if !is_so_far {
                return Err(Error::usage("a window's frame can only be from UNBOUNDED PRECEDING to CURRENT ROW"));
            }
            over.ends_at_row = frame.units == WindowFrameUnits::Rows;
        }
        Ok(over)
    }

    fn summarise(&self, name: &str, is_distinct: bool, arguments: &[Node]) -> Result<Node> {
        let is_number = |node: &Node| matches!(node.kind, Null | Boolean | Integer | Float);
        let float = |node: &Node| convert(node.clone(), Float);
        let same_type = |summary, value: &Node| self.node(summary, value.kind, value.clone());
        let of_rows = |summary| self.node(summary, Integer, Node::integer(1));
        match (name, arguments) {
            (_, [value, ..]) if value.kind == List => Err(cannot_take(name, arguments)),
            ("count", []) => of_rows(Summary::Count),
            ("count", [value]) if is_distinct => self.node(Summary::CountDistinct, Integer, value.clone()),
            ("count", [value]) => self.node(Summary::Count, Integer, value.clone()),
            ("min" | "max", [value]) if is_version(value) => self.extreme_version(name == "max", value.clone()),
            ("min", [value]) => same_type(Summary::Min, value),
            ("max", [value]) => same_type(Summary::Max, value),
            ("sum", [value]) if matches!(value.kind, Float | Interval) => same_type(Summary::Sum, value),
            ("sum", [value]) if is_number(value) => same_type(Summary::Sum, &convert(value.clone(), Integer)?),
            ("total", [_]) => {
                functions::call("coalesce", vec![self.summarise("sum", false, arguments)?, Node::integer(0)])
            }
            ("avg" | "median", [time]) if matches!(time.kind, Time | Date | Interval) => {
                let micros = self.summarise(name, false, &[time.clone().taken_as(Integer)])?;
                Ok(convert(micros, Integer)?.taken_as(if time.kind == Date { Time } else { time.kind }))
            }
            ("avg", [value]) if is_number(value) => {
                apply("/", vec![same_type(Summary::Sum, &float(value)?)?, self.summarise("count", false, arguments)?])
            }
            ("median", [value]) if is_number(value) => same_type(Summary::Quantile(0.5), &float(value)?),
            ("quantile_cont", [value, share]) if is_number(value) => match float(share)?.value() {
                Some(Value::Float(share @ 0.0..=1.0)) => same_type(Summary::Quantile(*share), &float(value)?),
                _ => Err(Error::usage("a quantile must be written out, from 0 to 1")),
            },
            ("variance" | "var" | "var_samp", [value]) if is_number(value) => {
                same_type(Summary::Variance, &float(value)?)
            }
            ("stddev" | "stdev" | "stddev_samp" | "stdev_samp", [value]) if is_number(value) => {
                apply("sqrt", vec![same_type(Summary::Variance, &float(value)?)?])
            }
            ("row_number", []) => of_rows(Summary::RowNumber),
            ("rank", []) => of_rows(Summary::Rank),
            ("dense_rank", []) => of_rows(Summary::DenseRank),
            ("first_value" | "first", [value]) => same_type(Summary::First, value),
            ("last_value" | "last", [value]) => same_type(Summary::Last, value),
            ("lag" | "lead", [value]) => self.summarise(name, false, &[value.clone(), Node::integer(1)]),
            ("lag" | "lead", [value, rows]) => match rows.value() {
                Some(Value::Integer(rows @ 0..=1_000_000_000)) => {
                    same_type(Summary::Shifted(if name == "lag" { -rows } else { *rows }), value)
                }
                _ => Err(Error::usage(format!("the distance of `{name}` must be written out, and 0 or more"))),
            },
            _ => Err(cannot_take(name, arguments)),
        }
    }

    /// The first in the order of versions, since `min` and `max` would go by the text.
    fn extreme_version(&self, is_descending: bool, version: Node) -> Result<Node> {
        if !self.order.is_empty() || self.ends_at_row {
            return Err(Error::usage("the min or max of versions cannot run along an ORDER BY"));
        }
        let version = self.filtered(version)?;
        let order = vec![(version_order(version.clone()), Direction { is_descending, nulls_first: false })];
        Self { partition: self.partition.clone(), order, ..Self::default() }.node(Summary::First, version.kind, version)
    }

    /// Null in the rows that the `FILTER` leaves out.
    fn filtered(&self, value: Node) -> Result<Node> {
        match &self.filter {
            Some(filter) => operators::case(vec![filter.clone()], vec![value], Node::null(Null)),
            None => Ok(value),
        }
    }

    fn node(&self, summary: Summary, kind: Type, value: Node) -> Result<Node> {
        use Summary::{Count, CountDistinct, Max, Min, Quantile, Sum, Variance};
        let needs_whole_partition = matches!(summary, CountDistinct | Quantile(_) | Variance);
        if needs_whole_partition && (!self.order.is_empty() || self.ends_at_row) {
            return Err(Error::usage("of the aggregates, only count, sum, avg, min and max can run along an ORDER BY"));
        }
        let is_aggregate = needs_whole_partition || matches!(summary, Count | Sum | Min | Max);
        if self.filter.is_some() && !is_aggregate {
            return Err(Error::usage("only an aggregate takes a FILTER"));
        }
        let value = self.filtered(value)?;
        let (order_keys, order): (Vec<Node>, Vec<Direction>) = self.order.iter().cloned().unzip();
        let ends_at_row = self.ends_at_row && !matches!(summary, Summary::Rank | Summary::DenseRank);
        let window = Window { summary, partition_keys: self.partition.len(), order, ends_at_row };
        let arguments = [value].into_iter().chain(self.partition.iter().cloned()).chain(order_keys).collect();
        Ok(Node::new(kind, Form::Window(window), arguments))
    }
}
