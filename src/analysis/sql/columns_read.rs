//! Finds the columns that a query may read, so that no others need be worked out.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, JoinConstraint, OrderByKind, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, SetExpr, Statement, TableFactor, Value, VisitMut, VisitorMut,
};

use super::headings::{column_of, known_columns};
use super::mistakes::TABLES;
use super::names::{aliases_in, constraint_of};

/// The tables whose columns are worked out on demand.
const COMPUTED_TABLES: [&str; 2] = ["sessions", "verdicts"];

/// The names in lower case, or `None` if the query may read any column of `sessions` or `verdicts`.
///
/// The statement's names must have been resolved. Where a name could be an alias or a column, it counts as a column.
pub fn columns_read(statement: &Statement) -> Option<BTreeSet<String>> {
    let mut finder = Finder::default();
    statement.clone().visit(&mut finder).continue_value()?;
    let Finder { mut of_tables, of_subqueries, aliases, .. } = finder;
    // A name that no subquery defines is a column of an enclosing query.
    of_tables.extend(of_subqueries.difference(&aliases).cloned());
    Some(of_tables)
}

/// It breaks off at whatever stands for columns without naming them.
#[derive(Default)]
struct Finder {
    /// For each query around the place being visited, whether it reads one of sessift's tables directly.
    reads_table: Vec<bool>,
    of_tables: BTreeSet<String>,
    of_subqueries: BTreeSet<String>,
    aliases: BTreeSet<String>,
}

impl Finder {
    fn add(&mut self, name: &str) {
        let is_of_table = self.reads_table.last() == Some(&true);
        if is_of_table { &mut self.of_tables } else { &mut self.of_subqueries }.insert(name.to_lowercase());
    }
}

impl VisitorMut for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let with = query.with.iter().flat_map(|with| &with.cte_tables);
        self.aliases.extend(with.flat_map(|table| &table.alias.columns).map(|column| column.name.value.to_lowercase()));
        self.reads_table.push(query.body.as_select().is_some_and(reads_a_table));
        if let (SetExpr::Select(select), Some(order)) = (&*query.body, &mut query.order_by)
            && let OrderByKind::Expressions(keys) = &mut order.kind
        {
            let aliases: Vec<String> = aliases_in(select).collect();
            keys.retain(|key| !matches!(&key.expr, Expr::Identifier(name) if aliases.contains(&name.value)));
            keys.iter_mut().for_each(|key| drop_aliases(&mut key.expr, &aliases));
        }
        break_if(has_bare_table(&query.body))
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.reads_table.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.reads_table.push(reads_a_table(select));
        break_if(takes_every_column(select))?;
        let aliases: Vec<String> = aliases_in(select).collect();
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            keys.iter_mut().for_each(|key| drop_aliases(key, &aliases));
        }
        select.having.iter_mut().chain(&mut select.qualify).for_each(|clause| drop_aliases(clause, &aliases));
        self.aliases.extend(aliases.iter().map(|alias| alias.to_lowercase()));
        for join in select.from.iter_mut().flat_map(|table| &mut table.joins) {
            match constraint_of(&mut join.join_operator) {
                Some(JoinConstraint::Natural) => return ControlFlow::Break(()),
                Some(JoinConstraint::Using(paths)) => {
                    paths.iter().filter_map(|path| path.0.last()?.as_ident()).for_each(|name| self.add(&name.value))
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<()> {
        self.reads_table.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        match table {
            TableFactor::Derived { alias: Some(alias), .. } => {
                self.aliases.extend(alias.columns.iter().map(|column| column.name.value.to_lowercase()));
                ControlFlow::Continue(())
            }
            // `sessions AS s(a, b)` names columns by their place.
            TableFactor::Table { alias: Some(alias), .. } => break_if(!alias.columns.is_empty()),
            TableFactor::NestedJoin { .. } => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if let Some(name) = column_of(expression) {
            self.add(&name.value);
        }
        break_if(is_pattern_of_columns(expression))
    }
}

fn break_if(condition: bool) -> ControlFlow<()> {
    if condition { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// The name of each table after `FROM` and `JOIN`, with what the query calls it.
fn tables_in(select: &Select) -> impl Iterator<Item = (String, String)> {
    let joined =
        select.from.iter().flat_map(|from| from.joins.iter().map(|join| &join.relation).chain([&from.relation]));
    joined.filter_map(|table| match table {
        TableFactor::Table { name, alias, .. } => {
            let name = &name.0.first()?.as_ident()?.value;
            Some((name.clone(), alias.as_ref().map_or(name, |alias| &alias.name.value).clone()))
        }
        _ => None,
    })
}

fn reads_a_table(select: &Select) -> bool {
    tables_in(select).any(|(name, _)| TABLES.contains(&name.as_str()))
}

fn takes_every_column(select: &Select) -> bool {
    let mut computed = tables_in(select).filter(|(name, _)| COMPUTED_TABLES.contains(&name.as_str()));
    computed.any(|(name, called)| {
        let is_wildcard = |item: &SelectItem| match item {
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                table.0.iter().filter_map(|part| part.as_ident()).any(|part| [&name, &called].contains(&&part.value))
            }
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => true,
            _ => false,
        };
        select.projection.is_empty() || select.projection.iter().any(is_wildcard)
    })
}

/// `TABLE sessions` is short for `SELECT * FROM sessions`.
fn has_bare_table(body: &SetExpr) -> bool {
    match body {
        SetExpr::SetOperation { left, right, .. } => has_bare_table(left) || has_bare_table(right),
        other => matches!(other, SetExpr::Table(_)),
    }
}

/// `COLUMNS(…)`, a quoted `"^regex$"`, or a `*` in any call but a plain `count(*)`.
fn is_pattern_of_columns(expression: &Expr) -> bool {
    let Expr::Function(call) = expression else {
        let is_wildcard = matches!(expression, Expr::Wildcard(_) | Expr::QualifiedWildcard(..));
        return is_wildcard || column_of(expression).is_some_and(|name| name.value.starts_with('^'));
    };
    let FunctionArguments::List(list) = &call.args else { return false };
    let name = call.name.to_string().to_lowercase();
    let has_wildcard = list.args.iter().any(
        |argument| matches!(argument, FunctionArg::Unnamed(argument) if !matches!(argument, FunctionArgExpr::Expr(_))),
    );
    name == "columns" || has_wildcard && (name != "count" || list.duplicate_treatment.is_some())
}

/// Takes the query's own aliases out of a clause that can use them.
///
/// A name stays if sessift has such a column, or if it is in a call, which may be an aggregate over the table.
fn drop_aliases(clause: &mut Expr, aliases: &[String]) {
    match clause {
        Expr::Identifier(name) if aliases.contains(&name.value) && !known_columns().contains(&name.value) => {
            *clause = Expr::value(Value::Null);
        }
        Expr::BinaryOp { left, right, .. } => [left, right].into_iter().for_each(|side| drop_aliases(side, aliases)),
        Expr::Nested(expr)
        | Expr::UnaryOp { expr, .. }
        | Expr::Between { expr, .. }
        | Expr::InList { expr, .. }
        | Expr::IsNull(expr)
        | Expr::IsNotNull(expr) => drop_aliases(expr, aliases),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::Query;

    fn read_by(sql: &str) -> Option<String> {
        Query::new(sql).unwrap().columns.map(|names| names.iter().join(" "))
    }

    #[test]
    fn a_query_reads_the_columns_that_it_names_and_not_its_own_aliases() {
        for (sql, names) in [
            ("SELECT count(*) AS count_all FROM sessions ORDER BY count_all", ""),
            ("SELECT Model, count(*) AS count_all FROM sessions GROUP BY 1 HAVING count_all > 1", "model"),
            ("SELECT sum(count_git) AS count_git FROM sessions WHERE Events > 3", "count_git events"),
            ("SELECT max(events) AS model FROM sessions GROUP BY model", "events model"),
            ("SELECT count(*) AS events FROM sessions ORDER BY events", ""),
            ("WITH t AS (SELECT edits AS count_x FROM sessions) SELECT * FROM t WHERE count_x > 1", "edits"),
            ("SELECT e.* FROM events e JOIN sessions s USING (session_id) WHERE s.passed", "passed session_id"),
            ("SELECT * FROM events WHERE text = 'count_git' -- score_x", "text"),
            ("SELECT 1 FROM sessions WHERE EXISTS (SELECT 1 FROM (SELECT 1 AS n) t WHERE n < edits)", "edits"),
        ] {
            assert_eq!(read_by(sql).as_deref(), Some(names), "{sql}");
        }
    }

    #[test]
    fn a_wildcard_over_sessions_or_verdicts_may_read_any_column() {
        for sql in [
            "SELECT * FROM Sessions",
            "SELECT events FROM (SELECT * FROM sessions) t",
            "SELECT v.* FROM events JOIN verdicts v USING (session_id)",
            "SELECT COLUMNS('^count_.*$') FROM sessions",
            "SELECT seq FROM events NATURAL JOIN sessions",
        ] {
            assert_eq!(read_by(sql), None, "{sql}");
        }
    }
}
