//! Checks a query's text, and rewrites what polars' SQL would get wrong or refuse.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator as Operator, CastKind, DataType, DollarQuotedString, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, GroupByExpr, Ident, ObjectName, OrderBy, OrderByKind, Query, Select,
    SelectItem, SetExpr, TableFactor, TimezoneInfo, Value, ValueWithSpan, VisitMut, VisitorMut, visit_expressions,
};

use super::columns_read::columns_read;
use super::conditions::{NamedTables, apply_rules};
use super::depth::limit_depth;
use super::headings::name_columns;
use super::names::resolve_names;
use crate::analysis::columns::definitions::SESSION_COLUMNS;
use crate::analysis::expression::syntax::{self, is_comparison};
use crate::analysis::expression::{Type, chained_comparison, is_unmistakable_time, mismatch, unquoted_time};
use crate::error::{Error, Result};
use crate::model::ColumnType;
use crate::timestamp::Timestamp;

#[derive(Debug, Clone, Default)]
pub struct Rewritten {
    pub sql: String,
    /// The names after `FROM` and `JOIN`.
    pub tables: BTreeSet<String>,
    /// The columns that it may read, or `None` if that is any of them.
    pub columns: Option<BTreeSet<String>>,
    /// Its rows are grouped or combined, and it has no `ORDER BY`.
    pub is_unordered: bool,
}

/// The rewritten query may read further tables, which this adds to `tables`.
pub fn rewrite(sql: &str, tables: &mut NamedTables) -> Result<Rewritten> {
    syntax::with_deep_stack(|| {
        let mut statement = syntax::statement(sql)?;
        limit_depth(&mut statement)?;
        resolve_names(&mut statement)?;
        let columns = columns_read(&statement);
        apply_rules(&mut statement, tables)?;
        let mut rewriter = Rewriter::default();
        match statement.visit(&mut rewriter) {
            ControlFlow::Break(error) => Err(error),
            ControlFlow::Continue(()) => Ok(Rewritten {
                sql: statement.to_string(),
                tables: rewriter.tables,
                columns,
                is_unordered: rewriter.combines_rows && !rewriter.has_order,
            }),
        }
    })
}

#[derive(Default)]
struct Rewriter {
    tables: BTreeSet<String>,
    combines_rows: bool,
    has_order: bool,
}

impl VisitorMut for Rewriter {
    type Break = Error;

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { name, args: Some(_), .. } = table {
            let error = Error::usage(format!("a query sees only sessift's tables, and cannot call `{name}`"));
            return ControlFlow::Break(
                error.with_hint("to join other files, open an archive in DuckDB: see `sessift sql`"),
            );
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Error> {
        self.tables.extend(name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())));
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if let SetExpr::Table(table) = &*query.body {
            self.tables.extend(table.table_name.clone());
        }
        self.has_order |= query.order_by.is_some();
        self.combines_rows |= matches!(*query.body, SetExpr::SetOperation { .. });
        order_by_place(query);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let is_joined = select.from.iter().any(|table| !table.joins.is_empty());
        self.combines_rows |= is_grouped || is_joined || select.distinct.is_some();
        name_columns(&mut select.projection);
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Error> {
        check_comparison(expression).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Error> {
        if let Some(replacement) = null_safe(expression).or_else(|| sum_of_constant(expression)) {
            *expression = Expr::Nested(Box::new(replacement));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_value(&mut self, literal: &mut ValueWithSpan) -> ControlFlow<Error> {
        match &mut literal.value {
            // sqlparser prints some quotes inside a string without doubling them.
            Value::SingleQuotedString(text) if text.contains("''") || text.contains("\\'") => {
                let value = std::mem::take(text);
                literal.value = Value::DollarQuotedString(DollarQuotedString { value, tag: Some("sessift".into()) });
            }
            // polars reads a number with no point as an integer.
            Value::Number(digits, _) if !digits.contains('.') && digits.parse::<i64>().is_err() => {
                digits.insert_str(digits.find(['e', 'E']).unwrap_or(digits.len()), ".0");
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// polars cannot `ORDER BY count(*)` after grouping, but it can order by that item's place in the list.
fn order_by_place(query: &mut Query) {
    let (SetExpr::Select(select), Some(OrderBy { kind: OrderByKind::Expressions(keys), .. })) =
        (&*query.body, &mut query.order_by)
    else {
        return;
    };
    // After a `*`, the places are not known.
    let selected = select.projection.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    for key in keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Identifier(_) | Expr::Value(_))) {
        if let Some(index) = selected.clone().position(|item| *item == key.expr) {
            key.expr = Expr::value(Value::Number((index + 1).to_string(), false));
        }
    }
}

/// `IS NOT TRUE` and its kin are never null, but polars' own are.
fn null_safe(expression: &mut Expr) -> Option<Expr> {
    let take =
        |operand: &mut Expr| Box::new(Expr::Nested(Box::new(std::mem::replace(operand, Expr::value(Value::Null)))));
    let truth = |flag| Box::new(Expr::value(Value::Boolean(flag)));
    Some(match expression {
        Expr::IsTrue(operand) => Expr::IsNotDistinctFrom(take(operand), truth(true)),
        Expr::IsNotTrue(operand) => Expr::IsDistinctFrom(take(operand), truth(true)),
        Expr::IsFalse(operand) => Expr::IsNotDistinctFrom(take(operand), truth(false)),
        Expr::IsNotFalse(operand) => Expr::IsDistinctFrom(take(operand), truth(false)),
        Expr::IsUnknown(operand) => Expr::IsNull(take(operand)),
        Expr::IsNotUnknown(operand) => Expr::IsNotNull(take(operand)),
        _ => return None,
    })
}

/// polars adds up a constant once, and not once for each row.
fn sum_of_constant(expression: &Expr) -> Option<Expr> {
    let Expr::Function(call) = expression else { return None };
    let FunctionArguments::List(list) = &call.args else { return None };
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(summed))] = &list.args[..] else { return None };
    let find_column = |part: &Expr| match part {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let is_plain_sum = call.name.to_string().eq_ignore_ascii_case("sum") && list.duplicate_treatment.is_none();
    if !is_plain_sum || visit_expressions(summed, find_column).is_break() {
        return None;
    }
    let every_row =
        FunctionArgumentList { args: vec![FunctionArg::Unnamed(FunctionArgExpr::Wildcard)], ..list.clone() };
    let name = ObjectName::from(vec![Ident::new("count")]);
    let count = Function { name, args: FunctionArguments::List(every_row), ..call.clone() };
    syntax::expression(&format!("({summed}) * nullif(CAST({count} AS BIGINT), 0)")).ok()
}

/// Refuses the comparisons that a rule refuses, and reads what a time column is compared with as a rule does.
fn check_comparison(expression: &mut Expr) -> Result<()> {
    let compares = is_comparison(expression);
    match expression {
        Expr::BinaryOp { left, op, .. }
            if compares && is_comparison(left) && !matches!(op, Operator::Eq | Operator::NotEq) =>
        {
            Err(chained_comparison())
        }
        Expr::BinaryOp { left, right, .. } if compares && is_time_column(left) => read_time(right),
        Expr::BinaryOp { left, right, .. } if compares && is_time_column(right) => read_time(left),
        Expr::BinaryOp { left, right, .. } if compares && is_time_apart(left) => refuse_number(right),
        Expr::BinaryOp { left, right, .. } if compares && is_time_apart(right) => refuse_number(left),
        Expr::Between { expr, low, high, .. } if is_time_apart(expr) => refuse_number(low).and(refuse_number(high)),
        Expr::Between { expr, low, high, .. } if is_time_column(expr) => read_time(low).and(read_time(high)),
        Expr::InList { expr, list, .. } if is_time_column(expr) => list.iter_mut().try_for_each(read_time),
        _ => Ok(()),
    }
}

fn is_time_column(expression: &Expr) -> bool {
    let name = match expression {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    };
    let of_sessions =
        SESSION_COLUMNS.iter().filter(|column| column.kind() == ColumnType::Time).map(|column| column.name);
    name.is_some_and(|name| of_sessions.chain(["timestamp"]).any(|known| known == name.value))
}

fn is_time_apart(expression: &Expr) -> bool {
    match expression {
        Expr::Nested(inner) => is_time_apart(inner),
        Expr::BinaryOp { left, op: Operator::Minus, right } => is_time_column(left) && is_time_column(right),
        _ => false,
    }
}

/// A number does not say its unit.
fn refuse_number(operand: &Expr) -> Result<()> {
    match operand {
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) if digits != "0" => {
            Err(mismatch(Type::Interval, Type::Integer))
        }
        _ => Ok(()),
    }
}

fn read_time(operand: &mut Expr) -> Result<()> {
    match operand {
        Expr::BinaryOp { left, op: Operator::Minus, .. } if is_subtraction_of_numbers(left) => {
            return Err(unquoted_time());
        }
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. })
            if !digits.parse().is_ok_and(is_unmistakable_time) =>
        {
            return Err(mismatch(Type::Time, Type::Integer));
        }
        Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                let micros = Box::new(Expr::value(Value::Number(time.micros().to_string(), false)));
                let data_type = DataType::Timestamp(None, TimezoneInfo::None);
                *operand = Expr::Cast { kind: CastKind::Cast, expr: micros, data_type, array: false, format: None };
            }
        }
        _ => {}
    }
    Ok(())
}

fn is_subtraction_of_numbers(expression: &Expr) -> bool {
    let is_number = |side: &Expr| matches!(side, Expr::Value(ValueWithSpan { value: Value::Number(..), .. }));
    matches!(expression, Expr::BinaryOp { left, op: Operator::Minus, right } if is_number(left) && is_number(right))
}
