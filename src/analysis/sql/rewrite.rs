//! Checks a query's text, and rewrites what polars' SQL would get wrong or refuse.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator as Operator, DollarQuotedString, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, GroupByExpr, Ident, ObjectName, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr,
    TableFactor, Value, ValueWithSpan, VisitMut, VisitorMut, visit_expressions,
};

use super::columns_read::columns_read;
use super::conditions::{NamedTables, apply_rules};
use super::depth::{balance_unions, limit_depth};
use super::headings::{column_of, name_columns};
use super::names::resolve_names;
use super::operands::swap_conditions;
use super::stand_ins::StandIns;
use crate::analysis::expression::syntax;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Rewritten {
    pub sql: String,
    /// The names after `FROM` and `JOIN`.
    pub tables: BTreeSet<String>,
    /// The columns that it may read, or `None` if that is any of them.
    pub columns: Option<BTreeSet<String>>,
    pub stand_ins: StandIns,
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
        if let ControlFlow::Break(error) = statement.visit(&mut rewriter) {
            return Err(error);
        }
        let stand_ins = swap_conditions(&mut statement);
        balance_unions(&mut statement);
        Ok(Rewritten {
            sql: statement.to_string(),
            tables: rewriter.tables,
            columns,
            stand_ins,
            is_unordered: rewriter.combines_rows && !rewriter.has_order,
        })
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
        use Operator::{Arrow, HashArrow, HashLongArrow, LongArrow};
        match expression {
            Expr::BinaryOp { op: op @ (Arrow | LongArrow | HashArrow | HashLongArrow), .. } => {
                let hint = "match its text, as in `payload ~ '\"model\": ?\"gpt'`, or open an archive in DuckDB";
                ControlFlow::Break(Error::usage(format!("a query cannot look inside JSON with `{op}`")).with_hint(hint))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Error> {
        if let Some(replacement) = null_safe(expression)
            .or_else(|| sum_of_constant(expression))
            .or_else(|| count_with_constant_filter(expression))
        {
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
    let is_plain_sum = call.name.to_string().eq_ignore_ascii_case("sum") && list.duplicate_treatment.is_none();
    if !is_plain_sum || has_column(summed) {
        return None;
    }
    let every_row =
        FunctionArgumentList { args: vec![FunctionArg::Unnamed(FunctionArgExpr::Wildcard)], ..list.clone() };
    let name = ObjectName::from(vec![Ident::new("count")]);
    let count = Function { name, args: FunctionArguments::List(every_row), ..call.clone() };
    syntax::expression(&format!("({summed}) * nullif(CAST({count} AS BIGINT), 0)")).ok()
}

/// polars counts a constant `FILTER` once, and not once for each row.
fn count_with_constant_filter(expression: &Expr) -> Option<Expr> {
    let Expr::Function(call) = expression else { return None };
    let counts_rows = call.name.to_string().eq_ignore_ascii_case("count") && call.args.to_string() == "(*)";
    let filter = call.filter.as_deref().filter(|filter| counts_rows && !has_column(filter))?;
    let count = Function { filter: None, ..call.clone() };
    syntax::expression(&format!("CAST({count} AS BIGINT) * CASE WHEN {filter} THEN 1 ELSE 0 END")).ok()
}

fn has_column(expression: &Expr) -> bool {
    let find = |part: &Expr| column_of(part).map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()));
    visit_expressions(expression, find).is_break()
}
