//! Names the columns of a query's result. polars wants the names to differ, and SQL does not.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Ident, SelectItem, visit_expressions};

use crate::analysis::columns::definitions::column_names;
use crate::model::Event;

/// Ends the heading in the name of a column that repeats another's. Its place in the list follows.
const REPEAT: char = '\u{1f}';

/// The columns that are in neither `events` nor the stored `sessions`.
#[rustfmt::skip]
const OTHER_COLUMNS: &[&str] = &[
    "passed", "dropped_by", "failed_rules", "members", "step", "rule", "observed", "threshold", "not_recorded",
    "entered", "kind", "malformed", "message", "value", "check", "area", "state", "summary", "occurrences", "cost_ms",
];

/// The columns that a query's `*` may stand for, or a mistyped name be meant as.
pub fn known_columns() -> Vec<String> {
    let schema = Event::schema();
    let of_events = schema.fields().iter().map(|field| field.name().clone());
    column_names().chain(OTHER_COLUMNS.iter().copied()).map(String::from).chain(of_events).collect()
}

/// Gives an alias to each item that polars would name badly, or would name like another.
///
/// polars names `avg(events)` after its column. That stays, if no other item wants the name. Otherwise an expression is
/// headed by its own text.
pub fn name_columns(items: &mut [SelectItem]) {
    let has_wildcard =
        items.iter().any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)));
    let from_wildcard = if has_wildcard { known_columns() } else { Vec::new() };
    let wanted: Vec<Option<String>> = items.iter().map(wanted_name).collect();
    let mut taken = HashSet::new();
    for (place, item) in items.iter_mut().enumerate() {
        let name = wanted[place].as_ref();
        let is_in_wildcard = name.is_some_and(|name| from_wildcard.contains(name));
        let is_contested = is_in_wildcard || wanted.iter().filter(|other| other.as_ref() == name).count() > 1;
        let (expression, heading, may_be_in_wildcard) = match (&*item, name) {
            (SelectItem::ExprWithAlias { expr, alias }, _) => (expr, alias.value.clone(), false),
            (SelectItem::UnnamedExpr(expr), Some(name)) if column_of(expr).is_some() => {
                (expr, name.clone(), is_in_wildcard)
            }
            (SelectItem::UnnamedExpr(expr), _) if is_many_columns(expr) => continue,
            (SelectItem::UnnamedExpr(expr), Some(name)) if !is_contested => (expr, name.clone(), false),
            (SelectItem::UnnamedExpr(expr), _) => (expr, text_of(expr), false),
            _ => continue,
        };
        let is_repeat = may_be_in_wildcard || !taken.insert(heading.clone());
        if is_repeat || name != Some(&heading) {
            let alias = if is_repeat { format!("{heading}{REPEAT}{place}") } else { heading };
            *item = SelectItem::ExprWithAlias { expr: expression.clone(), alias: Ident::with_quote('"', alias) };
        }
    }
}

/// What to show above the column that polars has under `name`.
pub fn heading(name: &str) -> &str {
    name.split(REPEAT).next().unwrap_or(name)
}

/// Names that differ, for JSON and frames: `x`, `x_2`, `x_3`.
pub fn distinct_names(headings: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for heading in headings {
        let (mut name, mut number) = (heading.clone(), 1);
        while names.contains(&name) || number > 1 && headings.contains(&name) {
            number += 1;
            name = format!("{heading}_{number}");
        }
        names.push(name);
    }
    names
}

/// sqlparser does not print a double quote inside a name faithfully in every case.
fn text_of(expression: &Expr) -> String {
    expression.to_string().replace('"', "")
}

pub fn column_of(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    }
}

/// The name that polars gives an item, if that is an alias or a column's.
fn wanted_name(item: &SelectItem) -> Option<String> {
    let expression = match item {
        SelectItem::ExprWithAlias { alias, .. } => return Some(alias.value.clone()),
        SelectItem::UnnamedExpr(expression) => expression,
        _ => return None,
    };
    // It goes by the leftmost operand, and calls a constant `literal` and a count of rows `len`.
    let leftmost = visit_expressions(expression, |part| match part {
        Expr::Value(_) | Expr::Case { .. } | Expr::UnaryOp { .. } => ControlFlow::Break(None),
        Expr::Function(call) if call.args.to_string() == "(*)" || call.args.to_string() == "()" => {
            ControlFlow::Break(None)
        }
        _ => column_of(part).map_or(ControlFlow::Continue(()), |name| ControlFlow::Break(Some(name.value.clone()))),
    });
    leftmost.break_value().flatten()
}

/// `COLUMNS(…)` stands for several columns, which one alias cannot name.
fn is_many_columns(expression: &Expr) -> bool {
    let found = visit_expressions(expression, |part| match part {
        Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("columns") => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}
