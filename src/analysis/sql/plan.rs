//! Adjusts the plan that polars makes of a query: a rule's conditions and arithmetic, and the same rows on every run.

use std::sync::Arc;

use polars::prelude::*;

use super::joins::with_unmatched_rows;
use super::stand_ins::StandIns;
use super::versions::Versions;
use crate::analysis::expression::{arithmetic, with_bounded_width};

/// The alias of a filter's condition that is a rule already, and so is not adjusted again.
pub const AS_WRITTEN: &str = "is a rule";

pub fn adjust(frame: LazyFrame, stand_ins: &StandIns) -> LazyFrame {
    let versions = Versions::of(&frame.logical_plan);
    adjusted(frame.logical_plan, stand_ins, &versions).into()
}

fn adjusted(mut plan: DslPlan, stand_ins: &StandIns, versions: &Versions) -> DslPlan {
    let adjusted = |plan| adjusted(plan, stand_ins, versions);
    let recompute = |expressions: &mut [Expr]| recompute(expressions, stand_ins, versions);
    let descend = |input: &mut Arc<DslPlan>| *input = Arc::new(adjusted((**input).clone()));
    let descend_all = |inputs: &mut Vec<DslPlan>| *inputs = inputs.drain(..).map(adjusted).collect();
    match &mut plan {
        // A part that polars has already resolved, to learn its columns.
        DslPlan::IR { dsl, .. } => return adjusted((**dsl).clone()),
        DslPlan::Filter { input, predicate: Expr::Alias(_, name) } if name.as_str() == AS_WRITTEN => descend(input),
        DslPlan::Filter { input, predicate } => {
            descend(input);
            recompute(std::slice::from_mut(predicate));
        }
        DslPlan::Select { input, expr: expressions, .. } | DslPlan::HStack { input, exprs: expressions, .. } => {
            descend(input);
            recompute(expressions);
        }
        DslPlan::GroupBy { input, keys, predicates, aggs, maintain_order, .. } => {
            descend(input);
            [&mut *keys, &mut *predicates, aggs].into_iter().for_each(|expressions| recompute(expressions));
            let grouped: Vec<PlSmallStr> = keys.iter().flat_map(|key| key.clone().meta().root_names()).collect();
            predicates.iter_mut().for_each(|having| take_keys_once(having, &grouped));
            *maintain_order = true;
            // In the order of their keys, a `LIMIT` takes the same groups from captures as from their archive.
            let names = keys.iter().filter_map(|key| key.clone().meta().output_name().ok());
            let keys: Vec<Expr> = names.map(Expr::Column).collect();
            let stable = SortMultipleOptions::default().with_maintain_order(true);
            return LazyFrame::from(plan).sort_by_exprs(keys, stable).logical_plan;
        }
        DslPlan::Join { input_left, input_right, left_on, right_on, predicates, options } => {
            descend(input_left);
            descend(input_right);
            [left_on, right_on, predicates].into_iter().for_each(|expressions| recompute(expressions));
            Arc::make_mut(options).args.maintain_order = MaintainOrderJoin::LeftRight;
            return with_unmatched_rows(plan);
        }
        DslPlan::Sort { input, by_column, sort_options, .. } => {
            descend(input);
            recompute(by_column);
            *by_column = by_column.drain(..).map(|key| versions.sort_key(key)).collect();
            sort_options.maintain_order = true;
        }
        DslPlan::Distinct { input, options } => {
            descend(input);
            options.maintain_order = true;
            if options.keep_strategy == UniqueKeepStrategy::Any {
                options.keep_strategy = UniqueKeepStrategy::First;
            }
        }
        DslPlan::Union { inputs, args } => {
            descend_all(inputs);
            args.maintain_order = true;
        }
        DslPlan::HConcat { inputs, .. } => descend_all(inputs),
        DslPlan::Slice { input, .. } | DslPlan::MapFunction { input, .. } | DslPlan::Cache { input, .. } => {
            descend(input)
        }
        _ => {}
    }
    plan
}

/// In `HAVING`, polars gives a column of the keys once for each row of the group, as it does within an aggregate.
fn take_keys_once(part: &mut Expr, grouped: &[PlSmallStr]) {
    use BooleanFunction::{IsNotNull, IsNull, Not};
    match part {
        Expr::Column(name) if grouped.contains(name) => *part = part.clone().first(),
        Expr::Alias(inner, _) => take_keys_once(Arc::make_mut(inner), grouped),
        Expr::BinaryExpr { left, right, .. } => {
            [left, right].into_iter().for_each(|side| take_keys_once(Arc::make_mut(side), grouped));
        }
        Expr::AnonymousFunction { input, .. }
        | Expr::Function { input, function: FunctionExpr::Boolean(Not | IsNull | IsNotNull) } => {
            input.iter_mut().for_each(|operand| take_keys_once(operand, grouped));
        }
        _ => {}
    }
}

fn recompute(expressions: &mut [Expr], stand_ins: &StandIns, versions: &Versions) {
    for expression in expressions {
        *expression = expression.clone().map_expr(|part| {
            let replacement =
                stand_ins.rule_for(&part).or_else(|| as_in_a_rule(&part)).or_else(|| versions.extreme(&part));
            replacement.unwrap_or_else(|| with_bounded_width(part))
        });
    }
}

fn as_in_a_rule(expression: &Expr) -> Option<Expr> {
    match expression {
        Expr::BinaryExpr { left, op, right } => {
            let name = match op {
                Operator::Plus => "+",
                Operator::Minus => "-",
                Operator::Multiply => "*",
                Operator::TrueDivide => "/",
                Operator::FloorDivide => "//",
                Operator::Modulus => "%",
                _ => return None,
            };
            let operator = *op;
            let in_polars = move |sides: Vec<Expr>| binary_expr(sides[0].clone(), operator, sides[1].clone());
            Some(arithmetic(name, vec![(**left).clone(), (**right).clone()], in_polars))
        }
        Expr::Function { input, function } => {
            let scale = |decimals: &u32| vec![lit(10_f64.powi((*decimals).min(22) as i32))];
            let (name, more) = match function {
                FunctionExpr::Abs => ("abs", Vec::new()),
                FunctionExpr::Round { decimals, .. } => ("round", scale(decimals)),
                FunctionExpr::Truncate { decimals } => ("trunc", scale(decimals)),
                FunctionExpr::Pow(PowFunction::Generic) => ("power", Vec::new()),
                // polars' value is right wherever there is one, and times one is null where there is none.
                FunctionExpr::Pow(_) | FunctionExpr::Log | FunctionExpr::Log1p | FunctionExpr::Exp => {
                    return as_in_a_rule(&(expression.clone() * lit(1.0)));
                }
                _ => return None,
            };
            let (function, count) = (function.clone(), input.len());
            let in_polars =
                move |all: Vec<Expr>| Expr::Function { input: all[..count].to_vec(), function: function.clone() };
            Some(arithmetic(name, [input.clone(), more].concat(), in_polars))
        }
        _ => None,
    }
}
