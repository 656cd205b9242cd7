//! Conversions: those that a rule asks for with `CAST`, and the few that happen by themselves.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::operations::times::{CALENDAR, DAY};
use super::operations::{Operation, logic, numbers, texts, times};
use super::tree::Node;
use super::value::Type::{self, Boolean, Clock, Date, Float, Integer, Interval, Null, Text, Time};
use super::value::Value;
use crate::error::{Error, Result};

/// True if a value of one type may stand where the other is wanted.
fn widens(from: Type, to: Type) -> bool {
    from == to || matches!((from, to), (Null, _) | (Boolean, Integer | Float) | (Integer, Float) | (Date, Time))
}

/// The first operation of that name whose types fit.
pub fn find(name: &str, given: &[Type]) -> Option<&'static Operation> {
    let fits = |takes: &[Type]| takes.len() == given.len() && given.iter().zip(takes).all(|(a, b)| widens(*a, *b));
    numbers::NUMBERS.iter().chain(texts::TEXTS).find(|operation| operation.name == name && fits(operation.takes))
}

/// Calls the operation of that name, with its arguments widened to fit.
pub fn apply(name: &str, arguments: Vec<Node>) -> Result<Node> {
    let given = arguments.iter().map(|argument| argument.kind).collect_vec();
    let operation = find(name, &given).ok_or_else(|| cannot_take(name, &arguments))?;
    let widened = arguments.into_iter().zip(operation.takes).map(|(argument, kind)| convert(argument, *kind));
    Ok(Node::call(operation, widened.try_collect()?))
}

pub fn cannot_take(name: &str, arguments: &[Node]) -> Error {
    let given = arguments.iter().map(|argument| argument.kind).join(" and ");
    Error::usage(format!("`{name}` cannot take {}", if given.is_empty() { "no arguments" } else { &given }))
}

/// Brings values that are compared, or that stand in for each other, to one type.
pub fn unify(nodes: Vec<Node>) -> Result<Vec<Node>> {
    let is_temporal = |node: &&Node| matches!(node.kind, Time | Date | Clock);
    let nodes: Vec<Node> = match nodes.iter().find(is_temporal).map(|node| node.kind) {
        Some(kind) => nodes.into_iter().map(|node| as_time(node, kind)).try_collect()?,
        None => nodes,
    };
    let has_boolean = nodes.iter().any(|node| node.kind == Boolean);
    let nodes = nodes.into_iter().map(|node| if has_boolean { as_boolean(node) } else { node }).collect_vec();
    // Zero is the same in every unit.
    let has_interval = nodes.iter().any(|node| node.kind == Interval);
    let is_no_time = |node: &Node| has_interval && matches!(node.value(), Some(Value::Integer(0)));
    let nodes =
        nodes.into_iter().map(|node| if is_no_time(&node) { node.taken_as(Interval) } else { node }).collect_vec();
    let mut common = Null;
    for kind in nodes.iter().map(|node| node.kind) {
        if widens(common, kind) {
            common = kind;
        } else if !widens(kind, common) {
            return Err(mismatch(common, kind));
        }
    }
    if common == Type::List {
        return Err(Error::usage("lists cannot be compared").with_hint("use array_contains or array_length"));
    }
    nodes.into_iter().map(|node| convert(node, common)).collect()
}

/// Gives the results of `CASE` or `coalesce` one type. An integer that is written out may stand in for text.
pub fn unify_results(nodes: Vec<Node>) -> Result<Vec<Node>> {
    let has_text = nodes.iter().any(|node| node.kind == Text);
    let is_spelt = |node: &Node| has_text && node.kind == Integer && node.value().is_some();
    unify(nodes.into_iter().map(|node| if is_spelt(&node) { convert(node, Text) } else { Ok(node) }).try_collect()?)
}

fn as_boolean(node: Node) -> Node {
    let flag = node.value().and_then(Value::text).and_then(|text| text.parse().ok());
    flag.map_or(node, Node::boolean)
}

const QUOTE_TIMES: &str = "put a date or time in quotes, as in `start_time > '2025-12-24'`";

fn mismatch(one: Type, other: Type) -> Error {
    let has = |kind| one == kind || other == kind;
    let hint = match () {
        () if has(Time) || has(Date) || has(Clock) => QUOTE_TIMES,
        () if has(Interval) => "write a length of time like INTERVAL '90 minutes', or use `duration_ms`",
        () => "text goes in single quotes and numbers do not; CAST converts between them",
    };
    Error::usage(format!("cannot compare or mix {one} with {other}")).with_hint(hint)
}

/// Beside a time, a quoted constant is a time.
pub fn as_time(node: Node, beside: Type) -> Result<Node> {
    match (node.kind, node.value()) {
        (Text, Some(_)) => convert(node, if beside == Clock { Clock } else { Time }),
        (Integer, Some(Value::Integer(micros))) if beside == Time && is_unmistakable_time(*micros) => {
            convert(node, Time)
        }
        _ => Ok(node),
    }
}

/// From 1973 on, a count of microseconds is too large to be a count of seconds or milliseconds, or an unquoted date.
fn is_unmistakable_time(micros: i64) -> bool {
    micros == 0 || (100_000_000_000_000..=*CALENDAR.end()).contains(&micros)
}

pub fn within(node: Node, range: RangeInclusive<i64>) -> Node {
    let kind = node.kind;
    Node::call(&numbers::WITHIN, vec![node, Node::integer(*range.start()), Node::integer(*range.end())]).taken_as(kind)
}

pub fn day_number(time: Node) -> Node {
    Node::call(&times::DAY_NUMBER, vec![time])
}

pub fn start_of_day(day_number: Node) -> Result<Node> {
    Ok(apply("*", vec![day_number, Node::integer(DAY)])?.taken_as(Date))
}

pub fn convert(node: Node, to: Type) -> Result<Node> {
    let by = |operation, node| Node::call(operation, vec![node]);
    Ok(match (node.kind, to) {
        (from, _) if from == to => node,
        (Null, _) => Node::null(to),
        (Boolean, Integer) => by(&numbers::BOOLEAN_TO_INTEGER, node),
        (Boolean, Float) => convert(convert(node, Integer)?, Float)?,
        (Boolean, Text) => by(&texts::BOOLEAN_TO_TEXT, node),
        (Integer | Float, Boolean) => Node::call(&logic::UNEQUAL, unify(vec![node, Node::integer(0)])?),
        (Integer, Float) => by(&numbers::INTEGER_TO_FLOAT, node),
        (Integer, Text) => by(&texts::INTEGER_TO_TEXT, node),
        (Integer, Time) => within(node, CALENDAR).taken_as(Time),
        (Integer, Date) => within(start_of_day(node)?, CALENDAR),
        (Float, Integer) => by(&numbers::FLOAT_TO_INTEGER, node),
        (Float, Text) => by(&texts::FLOAT_TO_TEXT, node),
        (Text, Boolean) => by(&texts::TEXT_TO_BOOLEAN, node),
        (Text, Integer) => by(&texts::TEXT_TO_INTEGER, node),
        (Text, Float) => by(&texts::TEXT_TO_FLOAT, node),
        (Text, Time) => read_time(&times::TEXT_TO_TIME, node, "'2025-12-24' or '2025-12-24T09:30:00Z'")?,
        (Text, Clock) => read_time(&times::TEXT_TO_CLOCK, node, "'09:30:00'")?,
        (Text, Date) => convert(convert(node, Time)?, Date)?,
        (Time, Date) => start_of_day(day_number(node))?,
        (Time | Date, Clock) => by(&times::TIME_OF_DAY, node),
        (Time, Text) => {
            let date = apply("||", vec![by(&times::DAY_TO_TEXT, day_number(node.clone())), Node::text(" ")])?;
            apply("||", vec![date, by(&times::CLOCK_TO_TEXT, convert(node, Clock)?)])?
        }
        (Date, Text) => by(&times::DAY_TO_TEXT, day_number(node)),
        (Date, Integer) => day_number(node),
        (Clock, Text) => apply("substr", vec![by(&times::CLOCK_TO_TEXT, node), Node::integer(1), Node::integer(8)])?,
        (Date, Time) | (Time | Interval, Integer) | (Integer, Interval) => node.taken_as(to),
        (Time | Interval, Float) => convert(node.taken_as(Integer), Float)?,
        (from, _) => return Err(Error::usage(format!("cannot cast {from} to {to}"))),
    })
}

/// A constant that is no time is a mistake in the rule, and not an unknown value.
fn read_time(operation: &'static Operation, text: Node, examples: &str) -> Result<Node> {
    let written = text.value().and_then(Value::text).map(str::to_owned);
    let time = Node::call(operation, vec![text]);
    match written {
        Some(written) if time.value() == Some(&Value::Null) => {
            Err(Error::usage(format!("'{written}' is not {}", time.kind))
                .with_hint(format!("write it like {examples}")))
        }
        _ => Ok(time),
    }
}

/// `CAST(node AS name)`.
pub fn cast(node: Node, name: &str) -> Result<Node> {
    let name = name.to_uppercase();
    let narrow = |node, least: i64, most: i64| Ok(within(convert(node, Integer)?, least..=most));
    match name.split('(').next().unwrap_or_default().trim() {
        "BOOLEAN" | "BOOL" => convert(node, Boolean),
        "BIGINT" | "INT8" | "INT64" | "HUGEINT" | "INT128" => convert(node, Integer),
        "INTEGER" | "INT" | "INT4" | "INT32" | "MEDIUMINT" => narrow(node, i32::MIN.into(), i32::MAX.into()),
        "SMALLINT" | "INT2" | "INT16" => narrow(node, i16::MIN.into(), i16::MAX.into()),
        "TINYINT" | "INT1" => narrow(node, i8::MIN.into(), i8::MAX.into()),
        "UBIGINT" | "UINT8" | "UINT64" | "UHUGEINT" | "BIGINT UNSIGNED" | "INT8 UNSIGNED" => narrow(node, 0, i64::MAX),
        "UINTEGER" | "UINT" | "UINT4" | "UINT32" | "INT UNSIGNED" | "INT4 UNSIGNED" | "UNSIGNED INTEGER" => {
            narrow(node, 0, u32::MAX.into())
        }
        "USMALLINT" | "UINT2" | "UINT16" | "SMALLINT UNSIGNED" | "INT2 UNSIGNED" => narrow(node, 0, u16::MAX.into()),
        "UTINYINT" | "UINT1" | "TINYINT UNSIGNED" => narrow(node, 0, u8::MAX.into()),
        "DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "FLOAT8" => convert(node, Float),
        "REAL" | "FLOAT4" => Ok(Node::call(&numbers::FLOAT_TO_REAL, vec![convert(node, Float)?])),
        "TEXT" | "STRING" | "VARCHAR" | "CHAR" | "CHARACTER" | "CHARACTER VARYING" | "CHAR VARYING" | "CLOB"
        | "UUID" => convert(node, Text),
        "TIMESTAMP" | "DATETIME" | "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" | "TIMESTAMP WITHOUT TIME ZONE" => {
            convert(node, Time)
        }
        "DATE" => convert(node, Date),
        "TIME" => convert(node, Clock),
        "INTERVAL" => convert(node, Interval),
        _ => Err(Error::usage(format!("a rule has no type {name}"))
            .with_hint("the types are BOOLEAN, BIGINT, INTEGER, DOUBLE, TEXT, TIMESTAMP, DATE and TIME")),
    }
}
