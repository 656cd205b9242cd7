//! Gives a query's `WHERE` the meaning that the same words have as a rule.
//!
//! `FROM sessions WHERE events > 3` becomes a read of a new table: the rows of `sessions` that the rule passes.
//! What no rule can say, such as a subquery, stays in the `WHERE`. `stand_ins` deals with conditions elsewhere.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use itertools::Itertools;
use polars::prelude::{LazyFrame, Schema};
use sqlparser::ast::{
    BinaryOperator, Expr, Ident, Select, Statement, TableAlias, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    visit_expressions_mut,
};

use super::plan::AS_WRITTEN;
use crate::analysis::expression::syntax::{chained, conjunction};
use crate::analysis::expression::{Expression, Type};
use crate::analysis::frame::all;
use crate::error::{Error, Result};

/// The tables that a query can read, by name.
pub type NamedTables = BTreeMap<String, LazyFrame>;

/// Moves each condition that is a rule over one of `tables` out of the statement, and into a further table.
pub fn apply_rules(statement: &mut Statement, tables: &mut NamedTables) -> Result<()> {
    statement.visit(&mut RuleFinder { tables }).break_value().map_or(Ok(()), Err)
}

struct RuleFinder<'a> {
    tables: &'a mut NamedTables,
}

impl VisitorMut for RuleFinder<'_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.apply(select).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

impl RuleFinder<'_> {
    fn apply(&mut self, select: &mut Select) -> Result<()> {
        let ([TableWithJoins { relation: TableFactor::Table { name, alias, .. }, joins }], Some(condition)) =
            (&mut select.from[..], &select.selection)
        else {
            return Ok(());
        };
        let own_name = name.to_string();
        let Some(mut table) = self.tables.get(&own_name).filter(|_| joins.is_empty()).cloned() else { return Ok(()) };
        let schema = table.collect_schema()?;
        let qualifier = alias.as_ref().map_or(&own_name, |alias| &alias.name.value);

        let (mut rules, mut others) = (Vec::new(), Vec::new());
        for part in chained(condition, &BinaryOperator::And) {
            match as_rule(part, qualifier, &schema) {
                Some(rule) => rules.push(rule.to_polars()),
                None => others.push(part.clone()),
            }
        }
        if rules.is_empty() {
            return Ok(());
        }
        let filtered = format!("{own_name} {}", self.tables.len());
        self.tables.insert(filtered.clone(), table.filter(all(rules).alias(AS_WRITTEN)));
        *name = vec![Ident::with_quote('"', filtered)].into();
        alias.get_or_insert(TableAlias { explicit: true, name: Ident::new(own_name), columns: Vec::new(), at: None });
        select.selection = conjunction(others);
        Ok(())
    }
}

/// The condition as a rule over a table's columns, which it may write as `qualifier.column`.
fn as_rule(condition: &Expr, qualifier: &str, schema: &Schema) -> Option<Expression> {
    let mut condition = condition.clone();
    let _: ControlFlow<()> = visit_expressions_mut(&mut condition, |part| {
        if let Expr::CompoundIdentifier(path) = part
            && let [table, column] = &path[..]
            && table.value == qualifier
        {
            *part = Expr::Identifier(column.clone());
        }
        ControlFlow::Continue(())
    });
    let columns = schema.iter().filter_map(|(name, data_type)| Some((name.as_str(), Type::of(data_type)?)));
    Expression::from_syntax(&condition, &columns.collect_vec()).and_then(Expression::into_condition).ok()
}
