//! Arranges the conditions of a query's joins so that polars can take them, and mends its outer joins.

use std::ops::ControlFlow;
use std::sync::Arc;

use itertools::Itertools;
use polars::prelude::{DslPlan, JoinCoalesce, JoinType, LazyFrame, MaintainOrderJoin, col, cols};
use sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, Select, TableFactor, Value, visit_expressions,
};

use super::names::constraint_of;
use crate::analysis::expression::syntax::{binary, conjunction, conjuncts, is_comparison};

/// Leaves only comparisons in each `ON`, since polars takes no more. Returns the conditions that it must see unchanged.
///
/// `as_rule` gives a condition the meaning of a rule.
pub fn arrange_joins(select: &mut Select, mut as_rule: impl FnMut(&mut Expr)) -> Vec<Expr> {
    let (mut for_polars, mut for_where) = (Vec::new(), Vec::new());
    if let ([_, _, ..], Some(clause)) = (&select.from[..], &mut select.selection) {
        for_polars.extend(conjuncts(clause).into_iter().filter(|part| is_key(part)).map(|key| key.clone()));
    }
    for from in &mut select.from {
        let keeps_the_left = from.joins.iter().all(|join| is_inner(join) || is_left(join));
        for join in &mut from.joins {
            let may_move = keeps_the_left && is_inner(join);
            let sides = [&from.relation, &join.relation].map(name_of);
            let Some(JoinConstraint::On(clause)) = constraint_of(&mut join.join_operator) else { continue };
            let mut kept = Vec::new();
            for mut condition in conjuncts(clause).into_iter().map(|condition| condition.clone()) {
                let tables = tables_of(&condition).into_iter().flatten().collect_vec();
                if may_move && !is_key(&condition) {
                    for_where.push(condition);
                } else if is_key(&condition) || tables.len() > 1 || tables.iter().any(|name| !sides.contains(name)) {
                    // Within one side of a comparison, polars can tell only the first table's columns or the last's.
                    kept.push(condition);
                } else {
                    as_rule(&mut condition);
                    kept.push(as_comparison(condition));
                }
            }
            if kept.is_empty() {
                kept.push(as_comparison(Expr::value(Value::Boolean(true))));
            }
            for_polars.extend(kept.clone());
            conjunction(kept).into_iter().for_each(|arranged| *clause = arranged);
        }
    }
    if !for_where.is_empty() {
        select.selection = conjunction(for_where.into_iter().chain(select.selection.take()));
    }
    for_polars
}

/// Not `= true`, which polars would take for a pair of keys.
fn as_comparison(condition: Expr) -> Expr {
    binary(Expr::Nested(condition.into()), BinaryOperator::NotEq, Expr::value(Value::Boolean(false)))
}

fn is_inner(join: &Join) -> bool {
    matches!(join.join_operator, JoinOperator::Join(_) | JoinOperator::Inner(_))
}

fn is_left(join: &Join) -> bool {
    matches!(join.join_operator, JoinOperator::Left(_) | JoinOperator::LeftOuter(_))
}

fn name_of(table: &TableFactor) -> String {
    match table {
        TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
            alias.name.value.clone()
        }
        other => other.to_string(),
    }
}

/// True of a comparison with columns on both sides, unless they are all said to be of one table.
fn is_key(condition: &Expr) -> bool {
    let Expr::BinaryOp { left, right, .. } = condition else { return false };
    let has_two_sides = !tables_of(left).is_empty() && !tables_of(right).is_empty();
    is_comparison(condition) && has_two_sides && !matches!(tables_of(condition)[..], [Some(_)])
}

/// The distinct tables of the columns in an expression. A column that names none counts as `None`.
fn tables_of(expression: &Expr) -> Vec<Option<String>> {
    let mut tables = Vec::new();
    let _: ControlFlow<()> = visit_expressions(expression, |part| {
        match part {
            Expr::Identifier(_) => tables.push(None),
            Expr::CompoundIdentifier(path) => tables.push(path.first().map(|table| table.value.clone())),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    tables.into_iter().unique().collect()
}

/// polars runs any join whose `ON` has more than equal keys as an inner join, and so loses the unmatched rows.
///
/// Here that join only pairs the rows' numbers, and the join that was asked for then goes by those.
pub fn with_unmatched_rows(mut plan: DslPlan) -> DslPlan {
    const NUMBERS: [&str; 2] = ["left row", "right row"];
    let DslPlan::Join { input_left, input_right, predicates, options, .. } = &mut plan else { return plan };
    let (how, suffix) = (options.args.how.clone(), options.args.suffix().clone());
    if predicates.is_empty() || matches!(how, JoinType::Inner | JoinType::Cross) {
        return plan;
    }
    let [left, right] = [(input_left, NUMBERS[0]), (input_right, NUMBERS[1])].map(|(input, name)| {
        let numbered = LazyFrame::from((**input).clone()).with_row_index(name, None);
        *input = Arc::new(numbered.logical_plan.clone());
        numbered
    });
    Arc::make_mut(options).args.how = JoinType::Inner;
    let pairs = LazyFrame::from(plan).select(NUMBERS.map(col));
    let join = |rows: LazyFrame, others, number: &str, how| {
        let builder = rows.join_builder().with(others).on([col(number)]).how(how).suffix(suffix.clone());
        builder.coalesce(JoinCoalesce::CoalesceColumns).maintain_order(MaintainOrderJoin::LeftRight).finish()
    };
    let joined = match how {
        JoinType::Semi | JoinType::Anti => join(left, pairs, NUMBERS[0], how).drop(cols([NUMBERS[0]])),
        _ => {
            let first = if how == JoinType::Right { JoinType::Inner } else { JoinType::Left };
            join(join(left, pairs, NUMBERS[0], first), right, NUMBERS[1], how).drop(cols(NUMBERS))
        }
    };
    joined.logical_plan
}
