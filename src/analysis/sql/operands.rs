//! Finds the conditions in a query, and splits each into what a rule works out and the operands that polars does.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator as Operator, Expr, Ident, Query, Select, Statement, UnaryOperator, Value, VisitMut, VisitorMut,
};

use super::headings::column_of;
use super::joins::arrange_joins;
use super::stand_ins::{StandIns, is_stand_in};
use crate::analysis::expression::is_function_of_one_row;
use crate::analysis::expression::syntax::{binary, conjuncts, is_comparison};

/// The functions of a rule that give true or false whatever they take.
const TESTS: [&str; 5] = ["contains", "starts_with", "ends_with", "regexp_like", "regexp_matches"];

/// A condition in which each operand has become a column, named by its own SQL.
#[derive(Debug, PartialEq)]
pub struct Template {
    pub condition: Expr,
    /// Each operand with its name. There is at least one.
    pub operands: Vec<(String, Expr)>,
}

impl Template {
    /// There is none for a condition that holds a subquery.
    fn of(condition: &Expr) -> Option<Self> {
        let mut template = Self { condition: Expr::value(Value::Null), operands: Vec::new() };
        let mut condition = condition.clone();
        condition.visit(&mut template).continue_value()?;
        if template.operands.is_empty() {
            template.operands.push(("true".into(), Expr::value(Value::Boolean(true))));
        }
        Some(Self { condition, ..template })
    }
}

impl VisitorMut for Template {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn pre_visit_expr(&mut self, part: &mut Expr) -> ControlFlow<()> {
        if is_operand(part) {
            let name = part.to_string();
            let operand = std::mem::replace(part, Expr::Identifier(Ident::new(&name)));
            if self.operands.iter().all(|(known, _)| *known != name) {
                self.operands.push((name, operand));
            }
        }
        ControlFlow::Continue(())
    }
}

/// A column, an aggregate, a window, or a form that only polars has.
fn is_operand(part: &Expr) -> bool {
    match part {
        Expr::Function(call) => !is_function_of_one_row(call),
        Expr::CompoundFieldAccess { .. } | Expr::SimilarTo { .. } | Expr::AtTimeZone { .. } => true,
        _ => column_of(part).is_some(),
    }
}

/// Puts a stand-in in the place of each condition that polars might understand otherwise than a rule.
pub fn swap_conditions(statement: &mut Statement) -> StandIns {
    let mut swapper = Swapper::default();
    let _ = statement.visit(&mut swapper);
    swapper.stand_ins
}

#[derive(Default)]
struct Swapper {
    stand_ins: StandIns,
    /// The conditions that polars must see as they are, to plan a join.
    of_joins: Vec<Expr>,
}

impl Swapper {
    fn swap(&mut self, condition: &mut Expr) {
        let is_for_polars = is_stand_in(condition) || is_plain(condition) || self.of_joins.contains(condition);
        if !is_for_polars && let Some(template) = Template::of(condition) {
            *condition = Expr::Nested(self.stand_ins.add(template).into());
        }
    }

    fn swap_each(&mut self, clause: &mut Expr) {
        conjuncts(clause).into_iter().for_each(|condition| self.swap(condition));
    }
}

impl VisitorMut for Swapper {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let of_joins = arrange_joins(select, |condition| self.swap(condition));
        self.of_joins.extend(of_joins);
        let clauses = [&mut select.selection, &mut select.having, &mut select.qualify];
        clauses.into_iter().flatten().for_each(|clause| self.swap_each(clause));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        match expression {
            Expr::Case { operand, conditions, .. } if operand.as_deref().is_none_or(|it| column_of(it).is_some()) => {
                let column = operand.take();
                for branch in conditions.iter_mut() {
                    if let Some(column) = &column {
                        let value = Expr::Nested(branch.condition.clone().into());
                        branch.condition = binary((**column).clone(), Operator::Eq, value);
                    }
                    self.swap_each(&mut branch.condition);
                }
            }
            Expr::Function(call) if call.filter.is_some() => {
                call.filter.iter_mut().for_each(|clause| self.swap_each(clause));
            }
            _ if is_test(expression) => self.swap(expression),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// True of a form that gives true or false, wherever it stands. `AND`, `OR` and `NOT` are alike in every engine.
fn is_test(expression: &Expr) -> bool {
    use Operator::*;
    match expression {
        Expr::BinaryOp { op, .. } => {
            let is_match = matches!(op, PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch)
                || matches!(op, PGLikeMatch | PGILikeMatch | PGNotLikeMatch | PGNotILikeMatch | PGStartsWith);
            is_match || is_comparison(expression) || *op == Spaceship
        }
        Expr::Function(call) => TESTS.contains(&call.name.to_string().to_lowercase().as_str()),
        Expr::Between { .. } | Expr::InList { .. } | Expr::AnyOp { .. } | Expr::AllOp { .. } => true,
        Expr::Like { .. } | Expr::ILike { .. } | Expr::RLike { .. } => true,
        Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..) => true,
        _ => false,
    }
}

/// True of a condition on which a rule and polars cannot differ.
fn is_plain(condition: &Expr) -> bool {
    match condition {
        Expr::Nested(inner) | Expr::IsNull(inner) | Expr::IsNotNull(inner) => is_plain(inner),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => is_plain(expr),
        Expr::Value(_) => true,
        _ => is_operand(condition) || is_comparison_of_columns(condition),
    }
}

fn is_comparison_of_columns(condition: &Expr) -> bool {
    let Expr::BinaryOp { left, right, .. } = condition else { return false };
    is_comparison(condition) && column_of(left).and(column_of(right)).is_some()
}
