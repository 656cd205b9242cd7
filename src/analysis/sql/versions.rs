//! Orders `agent_version` as a version in a query, under whatever name it has been given.

use std::collections::BTreeSet;

use itertools::Itertools;
use polars::prelude::*;

use crate::analysis::expression::in_version_order;
use crate::analysis::frame::VERSION;

/// The names of a plan's columns that hold versions.
pub struct Versions(BTreeSet<PlSmallStr>);

impl Versions {
    pub fn of(plan: &DslPlan) -> Self {
        let mut versions = Self([VERSION.into()].into());
        // From the tables outwards, so that a name is known before it is renamed.
        for step in plan.into_iter().collect_vec().into_iter().rev() {
            let outputs = match step {
                DslPlan::Select { expr, .. } | DslPlan::HStack { exprs: expr, .. } => expr.clone(),
                DslPlan::GroupBy { keys, aggs, .. } => [&keys[..], aggs].concat(),
                _ => continue,
            };
            let holding = outputs.into_iter().filter(|output| versions.holds(output));
            let names = holding.filter_map(|output| output.meta().output_name().ok()).collect_vec();
            versions.0.extend(names);
        }
        versions
    }

    pub fn sort_key(&self, key: Expr) -> Expr {
        if self.holds(&key) { in_version_order(key) } else { key }
    }

    /// What stands for the `min` or `max` of versions.
    pub fn extreme(&self, aggregate: &Expr) -> Option<Expr> {
        let (input, is_max) = match aggregate {
            Expr::Agg(AggExpr::Min { input, .. }) => (&**input, false),
            Expr::Agg(AggExpr::Max { input, .. }) => (&**input, true),
            _ => return None,
        };
        let order = SortMultipleOptions::default().with_order_descending(is_max).with_nulls_last(true);
        self.holds(input).then(|| input.clone().sort_by([in_version_order(input.clone())], order).first())
    }

    fn holds(&self, expression: &Expr) -> bool {
        use AggExpr::{First, Last, Max, Min};
        match expression {
            Expr::Column(name) => self.0.contains(name),
            Expr::Alias(inner, _)
            | Expr::Filter { input: inner, .. }
            | Expr::SortBy { expr: inner, .. }
            | Expr::Over { function: inner, .. }
            | Expr::Agg(Min { input: inner, .. } | Max { input: inner, .. } | First(inner) | Last(inner)) => {
                self.holds(inner)
            }
            _ => false,
        }
    }
}
