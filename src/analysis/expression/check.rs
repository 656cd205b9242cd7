//! Walks the syntax and builds the typed tree. Whatever it does not list is refused.

use std::cell::Cell;

use itertools::Itertools;
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator as Operator, CeilFloorKind, DateTimeField, Expr, Subscript, TrimWhereField,
    UnaryOperator,
};

use super::calls::check_call;
use super::operations::{logic, numbers};
use super::operators::{self, binary, chained_comparison, compare, condition, connect, is_null, not};
use super::syntax::{MOST_DEPTH, chained, is_comparison, too_deep};
use super::tree::{Form, Node};
use super::value::Type;
use super::{borrowed, casts, functions, literals};
use crate::error::{Error, Result};
use crate::wording::preview;

/// Some forms repeat an operand, so a short text can make a large tree.
const MOST_NODES: usize = 500_000;

pub struct Checker<'a> {
    columns: &'a [(&'a str, Type)],
    /// How far down the syntax the walk is.
    depth: Cell<usize>,
}

impl<'a> Checker<'a> {
    pub fn new(columns: &'a [(&'a str, Type)]) -> Self {
        Self { columns, depth: Cell::new(0) }
    }

    pub fn check(&self, syntax: &Expr) -> Result<Node> {
        let depth = self.depth.get();
        // Brackets are a level of the syntax, but not of the tree.
        if depth > 2 * MOST_DEPTH {
            return Err(too_deep());
        }
        self.depth.set(depth + 1);
        let node = self.build(syntax)?;
        self.depth.set(depth);
        if node.depth > MOST_DEPTH || node.size > MOST_NODES { Err(too_deep()) } else { Ok(node) }
    }

    fn check_all<'b>(&self, parts: impl IntoIterator<Item = &'b Expr>) -> Result<Vec<Node>> {
        parts.into_iter().map(|part| self.check(part)).collect()
    }

    fn build(&self, syntax: &Expr) -> Result<Node> {
        let negated_if = |is_negated: bool, node: Node| if is_negated { not(node) } else { Ok(node) };
        let is = |operand, truth| compare(&logic::SAME, condition(self.check(operand)?)?, truth);
        let call = |name, parts: Vec<&Expr>| functions::call(name, self.check_all(parts)?);
        match syntax {
            Expr::Nested(inner) => self.check(inner),
            Expr::Identifier(name) => self.column(name),
            Expr::Value(value) => literals::literal(&value.value),
            Expr::TypedString(text) => casts::cast(literals::literal(&text.value.value)?, &text.data_type.to_string()),
            Expr::Interval(interval) => match literals::interval(interval)? {
                literals::Span { months: 0, micros } => Ok(Node::integer(micros).taken_as(Type::Interval)),
                _ => Err(Error::usage("months and years have no fixed length, so they can only be added to a time")
                    .with_hint("count in days")),
            },
            Expr::Cast { expr, data_type, format: None, .. } => casts::cast(self.check(expr)?, &data_type.to_string()),
            Expr::UnaryOp { op, expr } => self.unary(op, expr),
            Expr::BinaryOp { op: op @ Operator::And, .. } => connect(Form::All, self.check_all(chained(syntax, op))?),
            Expr::BinaryOp { op: op @ Operator::Or, .. } => connect(Form::Any, self.check_all(chained(syntax, op))?),
            Expr::BinaryOp { left, op, right } => self.binary(syntax, left, op, right),

            Expr::IsNull(operand) => Ok(is_null(self.check(operand)?)),
            Expr::IsNotNull(operand) => not(is_null(self.check(operand)?)),
            Expr::IsTrue(operand) => is(operand, Node::boolean(true)),
            Expr::IsNotTrue(operand) => not(is(operand, Node::boolean(true))?),
            Expr::IsFalse(operand) => is(operand, Node::boolean(false)),
            Expr::IsNotFalse(operand) => not(is(operand, Node::boolean(false))?),
            Expr::IsUnknown(operand) => is(operand, Node::null(Type::Boolean)),
            Expr::IsNotUnknown(operand) => not(is(operand, Node::null(Type::Boolean))?),
            Expr::IsNotDistinctFrom(left, right) => compare(&logic::SAME, self.check(left)?, self.check(right)?),
            Expr::IsDistinctFrom(left, right) => not(compare(&logic::SAME, self.check(left)?, self.check(right)?)?),

            Expr::InList { expr, .. } | Expr::Between { expr, .. } if is_comparison(expr) => Err(chained_comparison()),
            Expr::InList { expr, list, negated } => {
                negated_if(*negated, operators::among(self.check(expr)?, self.check_all(list)?)?)
            }
            Expr::Between { expr, negated, low, high } => {
                negated_if(*negated, operators::in_order(&logic::BETWEEN, self.check_all([&**expr, low, high])?)?)
            }
            Expr::AnyOp { left, compare_op, right, .. } => self.quantified(Form::Any, left, compare_op, right),
            Expr::AllOp { left, compare_op, right } => self.quantified(Form::All, left, compare_op, right),
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_ref().map(|escape| one_character(&escape.value)).transpose()?;
                let ignores_case = matches!(syntax, Expr::ILike { .. });
                negated_if(*negated, operators::like(self.check(expr)?, &self.check(pattern)?, escape, ignores_case)?)
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                negated_if(*negated, call("regexp_like", vec![expr, pattern])?)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let mut tests = self.check_all(conditions.iter().map(|branch| &branch.condition))?;
                if let Some(operand) = operand {
                    let operand = self.check(operand)?;
                    tests =
                        tests.into_iter().map(|value| compare(&logic::EQUAL, operand.clone(), value)).try_collect()?;
                }
                let otherwise = else_result.as_ref().map_or(Ok(Node::null(Type::Null)), |result| self.check(result))?;
                operators::case(tests, self.check_all(conditions.iter().map(|branch| &branch.result))?, otherwise)
            }

            Expr::Function(function) => check_call(function, &|part| self.check(part)),
            Expr::Extract { field, expr, .. } => {
                functions::extract(field.to_string().trim_matches('\''), self.check(expr)?)
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                call("ceil", vec![expr])
            }
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                call("floor", vec![expr])
            }
            Expr::Position { expr, r#in } => call("strpos", vec![r#in, expr]),
            Expr::Substring { expr, substring_from: Some(first), substring_for, .. } => {
                call("substr", [&**expr, first].into_iter().chain(substring_for.as_deref()).collect())
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                call(name, [&**expr].into_iter().chain(characters).collect())
            }
            Expr::CompoundFieldAccess { root, access_chain } => match &access_chain[..] {
                [AccessExpr::Subscript(Subscript::Index { index })] => {
                    borrowed::call("array_get", &[root, index], &|part| self.check(part))
                }
                _ => Err(unsupported(syntax)),
            },
            _ => Err(unsupported(syntax)),
        }
    }

    /// Case does not matter, unless two columns differ in nothing else.
    fn column(&self, name: &ast::Ident) -> Result<Node> {
        let exact = self.columns.iter().find(|(known, _)| *known == name.value);
        let loose = self.columns.iter().filter(|(known, _)| known.eq_ignore_ascii_case(&name.value)).exactly_one();
        let Some((known, kind)) = exact.or(loose.ok()) else {
            let error = Error::unknown("column", &name.value, self.columns.iter().map(|(known, _)| *known));
            if name.value.eq_ignore_ascii_case("reward") && self.columns.iter().any(|(known, _)| *known == "score") {
                return Err(error.with_hint("a reward is in the column `score`"));
            }
            let about_quotes =
                format!("text goes in single quotes. If it is a column, {}", error.hint().unwrap_or_default());
            return Err(if name.quote_style == Some('"') { error.with_hint(about_quotes) } else { error });
        };
        let column = Node::new(*kind, Form::Column((*known).into()), Vec::new());
        Ok(if *kind == Type::Float { Node::call(&numbers::FINITE, vec![column]) } else { column })
    }

    fn unary(&self, operator: &UnaryOperator, operand: &Expr) -> Result<Node> {
        match (operator, operand) {
            // The least integer has no positive counterpart.
            (UnaryOperator::Minus, Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })) => {
                literals::number(&format!("-{digits}"))
            }
            (UnaryOperator::Minus, _) => operators::negate(self.check(operand)?),
            (UnaryOperator::Plus, _) => operators::arithmetic(Node::integer(0), "+", self.check(operand)?),
            (UnaryOperator::Not, _) => not(self.check(operand)?),
            _ => Err(Error::usage(format!("a rule cannot use the operator `{operator}`"))),
        }
    }

    fn binary(&self, whole: &Expr, left: &Expr, operator: &Operator, right: &Expr) -> Result<Node> {
        if let (Operator::Plus | Operator::Minus, Expr::Interval(interval)) = (operator, right)
            && let span = literals::interval(interval)?
            && span.months != 0
        {
            return operators::shift(self.check(left)?, &span, if *operator == Operator::Plus { 1 } else { -1 });
        }
        let checked_right = self.check(right)?;
        // `events > 3 = is_child` can only mean one thing.
        let equates_truths = matches!(operator, Operator::Eq | Operator::NotEq) && checked_right.kind == Type::Boolean;
        if is_comparison(whole) && is_comparison(left) && !equates_truths {
            return Err(chained_comparison());
        }
        binary(self.check(left)?, operator, checked_right)
    }

    /// `a = ANY([b, c])` and `a > ALL([b, c])`.
    fn quantified(&self, form: Form, left: &Expr, operator: &Operator, right: &Expr) -> Result<Node> {
        match right {
            Expr::Array(list) => {
                let left = self.check(left)?;
                let tests = list.elem.iter().map(|item| binary(left.clone(), operator, self.check(item)?));
                connect(form, tests.try_collect()?)
            }
            Expr::Function(_) if matches!((&form, operator), (Form::Any, Operator::Eq)) => {
                borrowed::call("array_contains", &[right, left], &|part| self.check(part))
            }
            _ => Err(unsupported(right)),
        }
    }
}

fn one_character(value: &ast::Value) -> Result<char> {
    let character = value.clone().into_string().and_then(|text| text.chars().exactly_one().ok());
    character.ok_or_else(|| Error::usage(format!("ESCAPE takes one character, and not {value}")))
}

fn unsupported(syntax: &Expr) -> Error {
    let error = Error::usage(format!("a rule cannot use `{}`", preview(&syntax.to_string(), 80)));
    match syntax {
        Expr::AtTimeZone { .. } => error.with_hint("times are in UTC; add an INTERVAL to shift one"),
        Expr::CompoundIdentifier(_) => error.with_hint("name the column without a table"),
        _ => error,
    }
}
