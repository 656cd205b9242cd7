//! An expression that has been parsed and type-checked.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use polars::prelude::Expr;
use sqlparser::ast::{self, Query, Visit, Visitor, visit_expressions};

use super::check::Checker;
use super::tree::{Form, Node};
use super::value::Type;
use super::versions::version_order;
use super::{casts, syntax, to_polars};
use crate::analysis::frame::VERSION;
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct Expression {
    pub(super) tree: Node,
}

impl Expression {
    /// Every error is a usage error. `columns` are all that it can see.
    pub fn parse(text: &str, columns: &[(&str, Type)]) -> Result<Self> {
        syntax::with_deep_stack(|| Self::from_syntax(&syntax::expression(text)?, columns))
    }

    /// Checks an expression that is parsed already. Call it within [`syntax::with_deep_stack`].
    pub fn from_syntax(syntax: &ast::Expr, columns: &[(&str, Type)]) -> Result<Self> {
        if syntax.visit(&mut FindsQuery).is_break() {
            return Err(Error::usage("a rule sees only its own columns, and cannot hold a subquery")
                .with_hint("to compare with other rows, use an aggregate, as in `events > avg(events) OVER ()`"));
        }
        Ok(Self { tree: Checker::new(columns).check(syntax)? })
    }

    /// Parses an expression that must be true, false or null.
    pub fn condition(text: &str, columns: &[(&str, Type)]) -> Result<Self> {
        syntax::with_deep_stack(|| Self::from_syntax(&syntax::expression(text)?, columns)?.into_condition())
    }

    /// Refuses an expression that is not true, false or null.
    pub fn into_condition(self) -> Result<Self> {
        let tree = self.tree;
        if !matches!(tree.kind, Type::Boolean | Type::Null) {
            return Err(Error::usage(format!("it is {}, and not true or false", tree.kind))
                .with_hint("compare it with something, as in `events > 0`"));
        }
        Ok(Self { tree: casts::convert(tree, Type::Boolean)? })
    }

    /// The names in a text that could be columns, in lower case and in alphabetical order.
    pub fn names_in(text: &str) -> Result<BTreeSet<String>> {
        syntax::with_deep_stack(|| {
            let mut names = BTreeSet::new();
            let _: ControlFlow<()> = visit_expressions(&syntax::expression(text)?, |part| {
                if let ast::Expr::Identifier(name) = part {
                    names.insert(name.value.to_lowercase());
                }
                ControlFlow::Continue(())
            });
            Ok(names)
        })
    }

    /// The columns that it reads, in alphabetical order.
    pub fn columns(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        let mut pending = vec![&self.tree];
        while let Some(node) = pending.pop() {
            if let Form::Column(name) = &node.form {
                names.insert(name.clone());
            }
            pending.extend(&node.arguments);
        }
        names.into_iter().collect()
    }

    /// Two conditions that both hold where this one does: its parts that read only these columns, and its others.
    pub fn split_by(&self, columns: &[&str]) -> [Option<Self>; 2] {
        let (mut within, mut beyond, mut pending) = (Vec::new(), Vec::new(), vec![&self.tree]);
        while let Some(node) = pending.pop() {
            let part = Self { tree: node.clone() };
            if part.columns().iter().all(|name| columns.contains(&name.as_str())) {
                within.push(part.tree);
            } else if matches!(node.form, Form::All) {
                pending.extend(node.arguments.iter().rev());
            } else {
                beyond.push(part.tree);
            }
        }
        [within, beyond]
            .map(|parts| (!parts.is_empty()).then(|| Self { tree: Node::new(Type::Boolean, Form::All, parts) }))
    }

    /// What `agent_version` sorts by.
    pub fn version_order() -> Self {
        Self { tree: version_order(Node::new(Type::Text, Form::Column(VERSION.into()), Vec::new())) }
    }

    pub fn kind(&self) -> Type {
        self.tree.kind
    }

    /// True if it looks at other rows.
    pub fn has_window(&self) -> bool {
        self.tree.has_window()
    }

    /// If it reads no column it is one value, which `with_column` repeats for every row.
    pub fn to_polars(&self) -> Expr {
        to_polars::natural(&self.tree)
    }
}

struct FindsQuery;

impl Visitor for FindsQuery {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}
