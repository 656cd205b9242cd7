//! Gives a condition anywhere in a query the meaning that it has as a rule.
//!
//! polars' SQL resolves the names, the aggregates and the windows, which are the condition's operands. So the condition
//! is swapped for a stand-in that only lists those, and in polars' plan the stand-in is swapped for the rule:
//!
//! ```sql
//! max(e.timestamp) > '2025-12-24'                        -- as written
//! concat_ws('0', (max(e.timestamp)) IS NULL) ~ '(rule'   -- the stand-in for rule 0
//! ```
//!
//! A registered function would be plainer, but polars' SQL forgets those in a subquery.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use polars::prelude::*;
use sqlparser::ast::{self, BinaryOperator, Expr as Syntax, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

use super::operands::Template;
use crate::analysis::expression::syntax::{binary, with_deep_stack};
use crate::analysis::expression::{Expression, Type, height};
use crate::error::{Error, ErrorKind, Result};

/// No regular expression, so a stand-in that stayed in the plan would fail, and not give a wrong answer.
const MARK: &str = "(rule";

/// The conditions of one query.
#[derive(Debug, Clone, Default)]
pub struct StandIns {
    templates: Vec<Arc<Template>>,
    /// Why a condition is no rule. polars' own error could hold only the text of that.
    mistake: Arc<Mutex<Option<Error>>>,
}

impl StandIns {
    /// The stand-in for a condition. Equal conditions get equal ones, so that `GROUP BY` can match them.
    pub fn add(&mut self, template: Template) -> Syntax {
        let number = self.templates.iter().position(|known| **known == template).unwrap_or(self.templates.len());
        let text = |text: String| Syntax::value(Value::SingleQuotedString(text));
        // A test for null takes a value of any type.
        let operands = template.operands.iter().map(|(_, it)| Syntax::IsNull(Syntax::Nested(it.clone().into()).into()));
        let list = call("concat_ws", [text(number.to_string())].into_iter().chain(operands));
        if number == self.templates.len() {
            self.templates.push(template.into());
        }
        binary(list, BinaryOperator::PGRegexMatch, text(MARK.into()))
    }

    /// The rule that this part of polars' plan stands in for, if it is a stand-in.
    pub fn rule_for(&self, part: &Expr) -> Option<Expr> {
        let Expr::Function { input, function: FunctionExpr::StringExpr(StringFunction::Contains { .. }) } = part else {
            return None;
        };
        let [Expr::Function { input: tests, function: FunctionExpr::StringExpr(list) }, Expr::Literal(mark)] =
            &input[..]
        else {
            return None;
        };
        let (StringFunction::ConcatHorizontal { delimiter: number, .. }, Some(MARK)) = (list, mark.extract_str())
        else {
            return None;
        };
        let template = self.templates.get(number.parse::<usize>().ok()?)?;
        let operands = tests.iter().map(|test| match test {
            Expr::Function { input, .. } => input.first().cloned(),
            _ => None,
        });
        Some(self.rule_over(template, operands.collect::<Option<_>>()?))
    }

    /// The operands' types are known only once polars resolves its plan, so the rule is checked then.
    fn rule_over(&self, template: &Arc<Template>, operands: Vec<Expr>) -> Expr {
        let [(of_values, for_values), (of_types, for_types)] = [(); 2].map(|()| (template.clone(), self.clone()));
        let compute =
            move |columns: &mut [Column]| for_values.or_note(with_deep_stack(|| evaluate(&of_values, columns)));
        let field = move |_: &Schema, fields: &[Field]| {
            for_types.or_note(with_deep_stack(|| check(&of_types, fields.iter().map(Field::dtype)).map(drop)))?;
            Ok(Field::new(fields[0].name().clone(), DataType::Boolean))
        };
        map_multiple(compute, operands, field)
    }

    fn or_note<T>(&self, outcome: Result<T>) -> PolarsResult<T> {
        outcome.map_err(|error| {
            let failure = PolarsError::ComputeError(error.to_string().into());
            if let (Ok(mut mistake), ErrorKind::Usage) = (self.mistake.lock(), error.kind()) {
                mistake.get_or_insert(error);
            }
            failure
        })
    }

    /// The mistake in a condition that made the query fail, if there was one.
    pub fn mistake(&self) -> Option<Error> {
        self.mistake.lock().ok()?.take()
    }
}

pub fn is_stand_in(syntax: &Syntax) -> bool {
    let Syntax::BinaryOp { op: BinaryOperator::PGRegexMatch, right, .. } = syntax else { return false };
    matches!(&**right, Syntax::Value(text) if matches!(&text.value, Value::SingleQuotedString(text) if text == MARK))
}

fn call(name: &str, arguments: impl Iterator<Item = Syntax>) -> Syntax {
    let args = arguments.map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Syntax::Function(ast::Function {
        name: vec![ast::Ident::new(name)].into(),
        args: FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn check<'a>(template: &Template, types: impl Iterator<Item = &'a DataType>) -> Result<Expression> {
    let mut columns = Vec::new();
    for ((name, _), data_type) in template.operands.iter().zip(types) {
        let kind = Type::of(&data_type.clone().materialize_unknown(true)?);
        let no_type =
            || Error::usage(format!("a condition cannot use `{name}`")).with_hint("cast it to a number or to text");
        columns.push((name.as_str(), kind.ok_or_else(no_type)?));
    }
    Expression::from_syntax(&template.condition, &columns)?.into_condition()
}

fn evaluate(template: &Template, operands: &[Column]) -> Result<Column> {
    let rule = check(template, operands.iter().map(Column::dtype))?;
    let rows = height(operands);
    let named = template.operands.iter().zip(operands).map(|((name, _), values)| {
        if values.len() == rows { values.clone() } else { values.new_from_index(0, rows) }.with_name(name.into())
    });
    // No operand has an empty name.
    let judged = DataFrame::new(rows, named.collect_vec())?.lazy().with_column(rule.to_polars().alias("")).collect()?;
    Ok(judged.column("")?.clone().with_name(operands[0].name().clone()))
}
