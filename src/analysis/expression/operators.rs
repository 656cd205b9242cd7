//! Operators and `CASE`, over operands that are already checked.

use itertools::Itertools;
use sqlparser::ast::BinaryOperator as Operator;

use super::casts::{apply, as_time, cannot_take, convert, day_number, start_of_day, unify, unify_results, within};
use super::literals::Span;
use super::operations::times::{ADD_MONTHS, CALENDAR};
use super::operations::{Operation, logic, texts};
use super::patterns;
use super::tree::{Form, Node};
use super::value::Type::{Boolean, Clock, Date, Float, Integer, Interval, Null, Text, Time};
use super::value::Value;
use super::versions::{is_version, version_order};
use crate::error::{Error, Result};

pub fn chained_comparison() -> Error {
    Error::usage("comparisons cannot be chained").with_hint("join them with AND, as in `5 < events AND events < 9`")
}

pub fn binary(left: Node, operator: &Operator, right: Node) -> Result<Node> {
    let are_boolean = left.kind == Boolean && right.kind == Boolean;
    match operator {
        Operator::Eq => compare(&logic::EQUAL, left, right),
        Operator::NotEq => compare(&logic::UNEQUAL, left, right),
        Operator::Lt => in_order(&logic::LESS, vec![left, right]),
        Operator::LtEq => in_order(&logic::AT_MOST, vec![left, right]),
        Operator::Gt => in_order(&logic::GREATER, vec![left, right]),
        Operator::GtEq => in_order(&logic::AT_LEAST, vec![left, right]),
        Operator::Spaceship => compare(&logic::SAME, left, right),
        Operator::BitwiseAnd if are_boolean => connect(Form::All, vec![left, right]),
        Operator::BitwiseOr if are_boolean => connect(Form::Any, vec![left, right]),
        Operator::Xor if are_boolean => compare(&logic::UNEQUAL, left, right),
        Operator::Xor => apply("xor", vec![left, right]),
        Operator::StringConcat => apply("||", vec![convert(left, Text)?, convert(right, Text)?]),
        Operator::PGStartsWith => apply("starts_with", vec![left, right]),
        Operator::PGRegexMatch => matches(left, right, ""),
        Operator::PGRegexIMatch => matches(left, right, "i"),
        Operator::PGRegexNotMatch => not(matches(left, right, "")?),
        Operator::PGRegexNotIMatch => not(matches(left, right, "i")?),
        Operator::PGLikeMatch => like(left, &right, None, false),
        Operator::PGILikeMatch => like(left, &right, None, true),
        Operator::PGNotLikeMatch => not(like(left, &right, None, false)?),
        Operator::PGNotILikeMatch => not(like(left, &right, None, true)?),
        other => arithmetic(left, &other.to_string(), right),
    }
}

pub fn compare(comparison: &'static Operation, left: Node, right: Node) -> Result<Node> {
    Ok(Node::call(comparison, unify(vec![left, right])?))
}

/// A comparison of what comes first, in which versions go by their numbers.
pub fn in_order(comparison: &'static Operation, operands: Vec<Node>) -> Result<Node> {
    let are_versions = operands.iter().any(is_version);
    let key = |operand| if are_versions { version_order(operand) } else { operand };
    Ok(Node::call(comparison, unify(operands)?.into_iter().map(key).collect()))
}

pub fn arithmetic(left: Node, symbol: &str, right: Node) -> Result<Node> {
    let on_micros = |left: Node, right: Node| apply(symbol, vec![left.taken_as(Integer), right.taken_as(Integer)]);
    match (left.kind, symbol, right.kind) {
        (Text, "+", Text) => apply("||", vec![left, right]),
        (Time | Date, "-", Text) if right.value().is_some() => arithmetic(left, symbol, as_time(right, Time)?),
        (Time | Date, "+" | "-", Interval) | (Interval, "+", Time | Date) => {
            Ok(within(on_micros(left, right)?, CALENDAR).taken_as(Time))
        }
        (Time | Date, "-", Time | Date)
        | (Clock, "-", Clock)
        | (Interval, "+" | "-" | "%", Interval)
        | (Interval, "*", Integer)
        | (Integer, "*", Interval) => Ok(on_micros(left, right)?.taken_as(Interval)),
        (Interval, "/", Interval) => on_micros(left, right),
        (Interval, "*" | "/", Integer | Float) | (Float, "*", Interval) => {
            let micros = apply(symbol, vec![convert(left, Float)?, convert(right, Float)?])?;
            Ok(convert(micros, Integer)?.taken_as(Interval))
        }
        _ => apply(symbol, vec![left, right]),
    }
}

pub fn negate(node: Node) -> Result<Node> {
    arithmetic(node, "*", Node::integer(-1))
}

/// A time moved by an interval that has months in it.
pub fn shift(time: Node, span: &Span, direction: i64) -> Result<Node> {
    if !matches!(time.kind, Time | Date) {
        return Err(Error::usage(format!("months cannot be added to {}", time.kind)));
    }
    let time = convert(time, Time)?;
    let day = Node::call(&ADD_MONTHS, vec![day_number(time.clone()), Node::integer(span.months * direction)]);
    let moved = arithmetic(start_of_day(day)?, "+", convert(time, Clock)?.taken_as(Interval))?;
    arithmetic(moved, if direction < 0 { "-" } else { "+" }, Node::integer(span.micros).taken_as(Interval))
}

/// Where a condition stands alone, a number is true unless it is zero.
pub fn condition(node: Node) -> Result<Node> {
    match node.kind {
        Null | Boolean | Integer | Float => convert(node, Boolean),
        other => Err(Error::usage(format!("{other} is not true or false")).with_hint("compare it with something")),
    }
}

pub fn not(node: Node) -> Result<Node> {
    Ok(Node::call(&logic::NOT, vec![condition(node)?]))
}

pub fn is_null(node: Node) -> Node {
    Node::call(&logic::IS_NULL, vec![node])
}

/// `AND` or `OR`. They take no numbers, or `events = 1 OR 2` would pass everything.
pub fn connect(form: Form, operands: Vec<Node>) -> Result<Node> {
    if let Some(operand) = operands.iter().find(|operand| !matches!(operand.kind, Boolean | Null)) {
        return Err(Error::usage(format!("AND and OR join conditions, and {} is not true or false", operand.kind))
            .with_hint("write each side in full, as in `events = 1 OR events = 2`"));
    }
    Ok(Node::new(Boolean, form, operands.into_iter().map(condition).try_collect()?))
}

pub fn among(value: Node, list: Vec<Node>) -> Result<Node> {
    let mut list = unify([value].into_iter().chain(list).collect())?;
    let value = list.remove(0);
    let (known, others): (Vec<Node>, Vec<Node>) =
        list.into_iter().partition(|item| item.value().and_then(Value::known).is_some());
    let mut tests: Vec<Node> =
        others.into_iter().map(|item| compare(&logic::EQUAL, value.clone(), item)).try_collect()?;
    if !known.is_empty() {
        let values = known.iter().filter_map(Node::value).cloned().collect();
        tests.push(Node::new(Boolean, Form::Among(values), vec![value]));
    }
    connect(Form::Any, tests)
}

pub fn case(conditions: Vec<Node>, results: Vec<Node>, otherwise: Node) -> Result<Node> {
    let conditions: Vec<Node> = conditions.into_iter().map(condition).try_collect()?;
    let results = unify_results(results.into_iter().chain([otherwise]).collect())?;
    let kind = results[0].kind;
    let mut results = results.into_iter();
    let mut arguments = conditions.into_iter().zip(&mut results).flat_map(<[Node; 2]>::from).collect_vec();
    arguments.extend(results);
    Ok(Node::new(kind, Form::Case, arguments))
}

pub fn like(text: Node, pattern: &Node, escape: Option<char>, ignores_case: bool) -> Result<Node> {
    match pattern.value() {
        _ if !matches!(text.kind, Text | Null) => Err(cannot_take("LIKE", &[text]).with_hint("CAST it AS TEXT first")),
        Some(Value::Null) => Ok(Node::null(Boolean)),
        Some(Value::Text(pattern)) => {
            matches(text, Node::text(&patterns::from_like(pattern, escape, ignores_case)?), "")
        }
        _ => Err(Error::usage("the pattern of LIKE must be text in quotes")
            .with_hint("contains, starts_with and ends_with take any text")),
    }
}

pub fn matches(text: Node, pattern: Node, flags: &str) -> Result<Node> {
    if !matches!((text.kind, pattern.kind), (Text | Null, Text)) {
        return Err(cannot_take("regexp_like", &[text, pattern]));
    }
    let text = convert(text, Text)?;
    let pattern =
        if flags.is_empty() { pattern } else { apply("||", vec![Node::text(&format!("(?{flags})")), pattern])? };
    match pattern.value().and_then(Value::text) {
        Some(expression) => {
            patterns::regular_expression(expression)?;
            Ok(Node::new(Boolean, Form::Matches(expression.into()), vec![text]))
        }
        None => Ok(Node::call(&texts::MATCHES_COLUMN, vec![text, pattern])),
    }
}
