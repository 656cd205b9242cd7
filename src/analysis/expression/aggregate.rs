//! An expression that gives one value for all the events of a session.
//!
//! Each aggregate in it becomes a window over its session, so that it means what it does in a rule, in every engine.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, Ident, OrderByExpr, Visit,
    Visitor, WindowSpec, WindowType, visit_expressions_mut,
};

use super::checked::Expression;
use super::syntax;
use super::tree::{Form, Node, placeholder};
use super::value::Type;
use crate::error::{Error, Result};

/// The column of events that tells their sessions apart.
pub const SESSION_NUMBER: &str = "session_number";

/// The aggregates that a rule has too.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "count", "sum", "total", "avg", "min", "max", "median", "quantile_cont", "variance", "var", "var_samp", "stddev",
    "stdev", "stddev_samp", "stdev_samp",
];
/// These have a value for each event, with or without `OVER`.
const OF_EACH_EVENT: &[&str] = &["lag", "lead", "row_number", "rank", "dense_rank"];

/// An aggregate that is written in terms of others. `kept` is its `FILTER`, and `x` and `key` are its arguments.
fn template_of(name: &str, arguments: usize) -> Option<&'static str> {
    Some(match (name, arguments) {
        ("bool_or", 1) => "max(x AND true) FILTER (WHERE kept) OVER ()",
        ("bool_and" | "every", 1) => "min(x AND true) FILTER (WHERE kept) OVER ()",
        ("count_if", 1) => "count(*) FILTER (WHERE kept AND x) OVER ()",
        ("first" | "first_value", 1) => "first_value(CASE WHEN kept THEN x END) OVER (ORDER BY kept IS NOT TRUE, seq)",
        ("last" | "last_value", 1) => {
            "first_value(CASE WHEN kept THEN x END) OVER (ORDER BY kept IS NOT TRUE, seq DESC)"
        }
        ("arg_min" | "min_by", 2) => {
            "first_value(CASE WHEN kept AND key IS NOT NULL THEN x END) OVER (ORDER BY kept IS NOT TRUE, key, seq)"
        }
        ("arg_max" | "max_by", 2) => {
            "first_value(CASE WHEN kept AND key IS NOT NULL THEN x END) OVER (ORDER BY kept IS NOT TRUE, key DESC, seq)"
        }
        _ => return None,
    })
}

#[derive(Debug, Clone)]
pub struct Aggregate {
    /// It has the same value in every event of a session.
    pub expression: Expression,
    /// The conditions of its `FILTER`s that look at one event alone.
    pub filters: Vec<Expression>,
}

impl Aggregate {
    /// `columns` are those of the events. They have [`SESSION_NUMBER`] too, and are in the order of `seq`.
    pub fn parse(text: &str, columns: &[(&str, Type)]) -> Result<Self> {
        let columns = [columns, &[(SESSION_NUMBER, Type::Integer)]].concat();
        syntax::with_deep_stack(|| {
            let mut tree = syntax::expression(text)?;
            let mut scan = Scan::default();
            if let ControlFlow::Break(part) = tree.visit(&mut scan) {
                return Err(Error::usage(format!("`{part}` has a value for each event, and not one for the session"))
                    .with_hint("put it in an aggregate, as in `min(seq) FILTER (WHERE action = 'edit')`"));
            }
            let in_session = |part: &mut Expr| as_window(part).map_or_else(ControlFlow::Break, ControlFlow::Continue);
            if let ControlFlow::Break(error) = visit_expressions_mut(&mut tree, in_session) {
                return Err(error);
            }
            let filters = scan.filters.iter().filter_map(|filter| Expression::from_syntax(filter, &columns).ok());
            let filters = filters.filter(|filter| !filter.has_window()).collect();
            Ok(Self { expression: Expression::from_syntax(&tree, &columns)?, filters })
        })
    }

    /// Its parts that look at one event alone, and the rest of it over their [`placeholder`]s.
    ///
    /// The parts can be worked out before the events are sorted, so that no long text is held for a `length(text)`.
    pub fn split(&self) -> (Vec<(String, Expression)>, Expression) {
        let mut parts = Vec::new();
        let tree = hoist(&self.expression.tree, &mut parts);
        (parts, Expression { tree })
    }
}

fn hoist(node: &Node, parts: &mut Vec<(String, Expression)>) -> Node {
    if node.value().is_some() {
        return node.clone();
    }
    if node.has_window() {
        return Node::new(node.kind, node.form.clone(), node.arguments.iter().map(|it| hoist(it, parts)).collect());
    }
    let name = placeholder(parts.len());
    parts.push((name.clone(), Expression { tree: node.clone() }));
    Node::new(node.kind, Form::Column(name), Vec::new())
}

fn name_of(function: &Function) -> String {
    function.name.to_string().to_lowercase()
}

fn arguments_of(function: &Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let expression = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expression)) => Some(expression),
        _ => None,
    };
    list.args.iter().filter_map(expression).collect()
}

fn is_aggregate(function: &Function) -> bool {
    let name = name_of(function);
    function.over.is_none() && (PLAIN.contains(&&*name) || template_of(&name, arguments_of(function).len()).is_some())
}

/// Stops at whatever has a value for each event and is in no aggregate.
#[derive(Default)]
struct Scan {
    aggregates_around: usize,
    filters: Vec<Expr>,
}

impl Visitor for Scan {
    type Break = String;

    fn pre_visit_expr(&mut self, part: &Expr) -> ControlFlow<String> {
        let is_of_one_event = match part {
            Expr::Function(function) if is_aggregate(function) => {
                self.aggregates_around += 1;
                self.filters.extend(function.filter.as_deref().cloned());
                if matches!(&*name_of(function), "bool_or" | "count_if") && function.filter.is_none() {
                    self.filters.extend(arguments_of(function).into_iter().cloned());
                }
                false
            }
            Expr::Function(function) => function.over.is_some() || OF_EACH_EVENT.contains(&&*name_of(function)),
            other => matches!(other, Expr::Identifier(_)),
        };
        match is_of_one_event && self.aggregates_around == 0 {
            true => ControlFlow::Break(part.to_string()),
            false => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, part: &Expr) -> ControlFlow<String> {
        self.aggregates_around -= usize::from(matches!(part, Expr::Function(function) if is_aggregate(function)));
        ControlFlow::Continue(())
    }
}

/// Keeps an aggregate or a window function within its session.
fn as_window(part: &mut Expr) -> Result<()> {
    let Expr::Function(function) = part else { return Ok(()) };
    let name = name_of(function);
    if let Some(template) = template_of(&name, arguments_of(function).len()).filter(|_| function.over.is_none()) {
        *function = filled(template, function)?;
    } else if function.over.is_none() && !PLAIN.contains(&&*name) && !OF_EACH_EVENT.contains(&&*name) {
        return Ok(());
    }
    let whole = WindowSpec { window_name: None, partition_by: Vec::new(), order_by: Vec::new(), window_frame: None };
    if let WindowType::WindowSpec(window) = function.over.get_or_insert(WindowType::WindowSpec(whole)) {
        window.partition_by.insert(0, Expr::Identifier(Ident::new(SESSION_NUMBER)));
    }
    Ok(())
}

fn filled(template: &str, call: &Function) -> Result<Function> {
    let (mut tree, arguments) = (syntax::expression(template)?, arguments_of(call));
    let kept = call.filter.as_deref().cloned().map_or_else(|| syntax::expression("true"), Ok)?;
    let _: ControlFlow<()> = visit_expressions_mut(&mut tree, |part| {
        let given = match part.to_string().as_str() {
            "kept" => Some(&kept),
            "x" => arguments.first().copied(),
            "key" => arguments.get(1).copied(),
            _ => None,
        };
        given.into_iter().for_each(|given| *part = Expr::Nested(given.clone().into()));
        ControlFlow::Continue(())
    });
    let Expr::Function(mut function) = tree else { return Err(Error::usage("it is no call")) };
    if let Some(WindowType::WindowSpec(window)) = function.over.as_mut().filter(|_| template.starts_with("first")) {
        window.order_by.splice(1..1, own_order(call));
    }
    Ok(function)
}

/// The `ORDER BY` inside a call. The last in an order is the first in its reverse.
fn own_order(call: &Function) -> Vec<OrderByExpr> {
    let FunctionArguments::List(list) = &call.args else { return Vec::new() };
    let keys = list.clauses.iter().flat_map(|clause| match clause {
        FunctionArgumentClause::OrderBy(keys) => keys.clone(),
        _ => Vec::new(),
    });
    let reversed = |mut key: OrderByExpr| {
        key.options.asc = Some(key.options.asc == Some(false));
        key.options.nulls_first = Some(key.options.nulls_first != Some(true));
        key
    };
    if name_of(call).starts_with("last") { keys.map(reversed).collect() } else { keys.collect() }
}
