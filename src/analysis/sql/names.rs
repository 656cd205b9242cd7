//! Spells each name in a query as its table, column or alias has it. Names ignore case, but polars' SQL does not.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, Statement, TableAlias, TableFactor, Visit, VisitMut, Visitor, VisitorMut,
    visit_expressions_mut,
};

use super::headings::known_columns;
use super::mistakes::TABLES;
use crate::analysis::columns::added;
use crate::error::{Error, Result};

pub fn resolve_names(statement: &mut Statement) -> Result<()> {
    let mut names = Names { built_in: known_columns(), aliases: Vec::new() };
    names.built_in.extend(TABLES.map(String::from));
    if let ControlFlow::Break(error) = Visit::visit(&*statement, &mut names) {
        return Err(error);
    }
    let _ = VisitMut::visit(statement, &mut names);
    Ok(())
}

/// One pass over the query collects its aliases, and a second spells the names.
struct Names {
    /// sessift's tables and columns, which are all in lower case.
    built_in: Vec<String>,
    /// What the query itself calls its columns and tables, once for each time that it does so.
    aliases: Vec<String>,
}

impl Names {
    fn add_table(&mut self, alias: &TableAlias) {
        let names = alias.columns.iter().map(|column| &column.name).chain([&alias.name]);
        self.aliases.extend(names.map(|name| name.value.clone()));
    }

    /// An alias in exactly this spelling comes first, then one of sessift's names, then an alias in another case.
    fn spell(&self, name: &mut Ident) {
        if self.aliases.contains(&name.value) {
            return;
        }
        let lower = name.value.to_lowercase();
        if self.built_in.contains(&lower) || added::is_added(&lower) {
            name.value = lower;
        } else if let Some(alias) = self.aliases.iter().find(|alias| alias.to_lowercase() == lower) {
            name.value = alias.clone();
        }
    }

    fn spell_path(&self, path: &mut ObjectName) {
        for part in &mut path.0 {
            if let ObjectNamePart::Identifier(name) = part {
                self.spell(name);
            }
        }
    }

    fn spell_column(&self, expression: &mut Expr) -> ControlFlow<()> {
        match expression {
            Expr::Identifier(name) => self.spell(name),
            Expr::CompoundIdentifier(parts) => parts.iter_mut().for_each(|name| self.spell(name)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

pub fn aliases_in(select: &Select) -> impl Iterator<Item = String> {
    select.projection.iter().filter_map(|item| match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
        _ => None,
    })
}

pub fn constraint_of(join: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match join {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) | Semi(on)
        | LeftSemi(on) | RightSemi(on) | Anti(on) | LeftAnti(on) | RightAnti(on) => Some(on),
        _ => None,
    }
}

impl Visitor for Names {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            // polars would read sessift's table, and pass over the query's own without a word.
            let name = &table.alias.name.value;
            if TABLES.contains(&name.to_lowercase().as_str()) {
                let error =
                    Error::usage(format!("`{name}` is one of sessift's tables, so it cannot name a WITH table"));
                return ControlFlow::Break(error.with_hint("give that table another name"));
            }
            self.add_table(&table.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = table {
            self.add_table(alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        self.aliases.extend(aliases_in(select));
        ControlFlow::Continue(())
    }
}

impl VisitorMut for Names {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        // In `sum(Events) AS Events` the first is the table's column: a list cannot read its own aliases.
        let mut outside = Names { built_in: self.built_in.clone(), aliases: self.aliases.clone() };
        for own in aliases_in(select) {
            if let Some(place) = outside.aliases.iter().position(|alias| *alias == own) {
                outside.aliases.remove(place);
            }
        }
        visit_expressions_mut(&mut select.projection, |expression| outside.spell_column(expression))?;
        visit_expressions_mut(&mut select.selection, |expression| outside.spell_column(expression))?;
        for item in &mut select.projection {
            if let SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) = item {
                self.spell_path(table);
            }
        }
        for join in select.from.iter_mut().flat_map(|table| &mut table.joins) {
            if let Some(JoinConstraint::Using(columns)) = constraint_of(&mut join.join_operator) {
                columns.iter_mut().for_each(|column| self.spell_path(column));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, table: &mut ObjectName) -> ControlFlow<()> {
        // A column's alias may be spelt alike, as in `SELECT count(*) AS Sessions FROM Sessions`.
        match TABLES.into_iter().find(|known| table.to_string().eq_ignore_ascii_case(known)) {
            Some(known) => *table = vec![Ident::new(known)].into(),
            None => self.spell_path(table),
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        self.spell_column(expression)
    }
}
