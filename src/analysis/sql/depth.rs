//! Keeps a query's expressions shallow, since polars recurses over them on threads whose stacks are not ours to size.

use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{BinaryOperator as Operator, Expr, Statement, Value, VisitMut, VisitorMut};

use crate::analysis::expression::syntax::{MOST_DEPTH, chained, too_deep};
use crate::error::Result;

/// A shorter chain of `AND` or `OR` stays as it was written.
const LONG_CHAIN: usize = 32;
/// Each cast, `BETWEEN` or `nullif` around another can double what polars has to do.
const MOST_DOUBLINGS: usize = 12;

/// Brackets long chains of `AND` or `OR` by halves, and refuses what is still too deep.
pub fn limit_depth(statement: &mut Statement) -> Result<()> {
    if statement.visit(&mut Depth::default()).is_break() { Err(too_deep()) } else { Ok(()) }
}

#[derive(Default)]
struct Depth {
    levels: usize,
    doublings: usize,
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
        let is_too_deep = self.levels > MOST_DEPTH || self.doublings > MOST_DOUBLINGS;
        if is_too_deep { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        self.levels -= 1;
        self.doublings -= usize::from(doubles_the_work(expression));
        ControlFlow::Continue(())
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
