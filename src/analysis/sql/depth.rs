//! Keeps a query shallow, since polars recurses over its expressions and its tables on threads whose stacks are not ours to size.

use std::collections::HashMap;
use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator as Operator, Expr, ObjectName, Query, Select, SetExpr, SetOperator, SetQuantifier, Statement, Value,
    VisitMut, VisitorMut,
};

use crate::analysis::expression::syntax::{MOST_DEPTH, chained, too_deep};
use crate::error::{Error, Result};

/// A shorter chain of `AND`, `OR` or `UNION` stays as it was written.
const LONG_CHAIN: usize = 32;
/// Each cast, `BETWEEN` or `nullif` around another can double what polars has to do.
const MOST_DOUBLINGS: usize = 12;
/// polars nests each `WHEN` in the one before it.
const MOST_BRANCHES: usize = 2000;
/// polars nests each `JOIN` and `UNION` in the next, and plans a `WITH` table anew wherever it is read.
const MOST_STEPS: usize = 1000;

/// Brackets long chains of `AND` or `OR` by halves, and refuses what is still too deep.
pub fn limit_depth(statement: &mut Statement) -> Result<()> {
    if statement.visit(&mut Depth::default()).is_break() {
        return Err(too_deep());
    }
    if sqlparser::ast::Visit::visit(statement, &mut Steps::default()).is_break() {
        return Err(Error::usage(format!("it has more than {MOST_STEPS} SELECTs and tables"))
            .with_hint("a WITH table counts again wherever it is read; write the query in smaller parts"));
    }
    Ok(())
}

#[derive(Default)]
struct Depth {
    levels: usize,
    doublings: usize,
    branches: usize,
}

fn branches(expression: &Expr) -> usize {
    if let Expr::Case { conditions, .. } = expression { conditions.len() } else { 0 }
}

fn doubles_the_work(expression: &Expr) -> bool {
    match expression {
        Expr::Function(function) => function.name.to_string().eq_ignore_ascii_case("nullif"),
        other => matches!(other, Expr::Cast { .. } | Expr::Between { .. }),
    }
}

impl VisitorMut for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if let Expr::BinaryOp { op: operator @ (Operator::And | Operator::Or), .. } = &*expression
            && chained(expression, operator).len() > LONG_CHAIN
        {
            let operator = operator.clone();
            *expression = balanced(std::mem::replace(expression, Expr::value(Value::Null)), &operator);
        }
        self.levels += 1;
        self.doublings += usize::from(doubles_the_work(expression));
        self.branches += branches(expression);
        let is_too_deep = self.levels > MOST_DEPTH || self.doublings > MOST_DOUBLINGS || self.branches > MOST_BRANCHES;
        if is_too_deep { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        self.levels -= 1;
        self.branches -= branches(expression);
        self.doublings -= usize::from(doubles_the_work(expression));
        ControlFlow::Continue(())
    }
}

/// Counts the `SELECT`s and the tables that polars will plan.
#[derive(Default)]
struct Steps {
    count: usize,
    /// The name of each `WITH` table, by the address of its query.
    names: HashMap<*const Query, String>,
    /// For each query that is being visited, the count at its start.
    starts: Vec<usize>,
    of_with_table: HashMap<String, usize>,
}

impl Steps {
    fn add(&mut self, steps: usize) -> ControlFlow<()> {
        self.count += steps;
        if self.count > MOST_STEPS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl sqlparser::ast::Visitor for Steps {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.names.insert(&raw const *table.query, table.alias.name.value.clone());
        }
        self.starts.push(self.count);
        self.add(1)
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let start = self.starts.pop().unwrap_or(0);
        if let Some(name) = self.names.remove(&std::ptr::from_ref(query)) {
            self.of_with_table.insert(name, self.count - start);
            self.count = start;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<()> {
        self.add(1)
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        let name = name.0.first().and_then(|part| part.as_ident());
        self.add(name.and_then(|name| self.of_with_table.get(&name.value)).copied().unwrap_or(1))
    }
}

/// Moves the operands, since copying one that is deep would recurse.
fn balanced(mut rest: Expr, operator: &Operator) -> Expr {
    let mut operands = Vec::new();
    loop {
        match rest {
            Expr::BinaryOp { left, op, right } if op == *operator => {
                operands.push(*right);
                rest = *left;
            }
            first => {
                operands.push(first);
                break;
            }
        }
    }
    let join = |left, right| {
        Expr::Nested(Box::new(Expr::BinaryOp { left: Box::new(left), op: operator.clone(), right: Box::new(right) }))
    };
    operands.into_iter().rev().tree_reduce(join).unwrap_or(Expr::value(Value::Null))
}

/// Brackets each long chain of `UNION`s by halves, since polars plans all that is left of each one anew.
pub fn balance_unions(statement: &mut Statement) {
    let _ = statement.visit(&mut Unions);
}

struct Unions;

impl VisitorMut for Unions {
    type Break = ();

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let (op, mut rest, mut parts) = (SetOperator::Union, &*query.body, Vec::new());
        let SetExpr::SetOperation { set_quantifier: quantifier, .. } = *rest else { return ControlFlow::Continue(()) };
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = rest
            && *set_quantifier == quantifier
            && matches!(quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None)
        {
            parts.push(right);
            rest = left;
        }
        if parts.len() < LONG_CHAIN {
            return ControlFlow::Continue(());
        }
        let bracketed = |body: Box<SetExpr>| {
            let (with, order_by, limit_clause, fetch, locks, for_clause, settings, format_clause, pipe_operators) =
                Default::default();
            #[rustfmt::skip]
            let query =
                Query { with, body, order_by, limit_clause, fetch, locks, for_clause, settings, format_clause, pipe_operators };
            Box::new(SetExpr::Query(Box::new(query)))
        };
        let join =
            |left, right| bracketed(Box::new(SetExpr::SetOperation { left, op, set_quantifier: quantifier, right }));
        let parts = [Box::new(rest.clone())].into_iter().chain(parts.into_iter().rev().cloned());
        if let Some(balanced) = parts.tree_reduce(join) {
            query.body = balanced;
        }
        ControlFlow::Continue(())
    }
}
