//! The rarer functions, which polars' own SQL supplies. They run in sessift, and `sessift sql` refuses them.

use polars::prelude::*;
use sqlparser::ast::Expr as Syntax;

use super::padding::with_bounded_width;
use super::to_polars::natural_type;
use super::tree::{Form, Node, placeholder};
use super::value::Type;
use crate::error::{Error, Result};

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    "sin", "cos", "tan", "cot", "asin", "acos", "atan", "atan2", "sind", "cosd", "tand", "cotd", "asind", "acosd",
    "atand", "atan2d", "degrees", "radians", "log1p", "lpad", "rpad", "reverse", "normalize", "strftime", "strptime",
    "string_to_array", "array_agg", "array_contains", "array_get", "array_length", "array_lower", "array_upper",
    "array_mean", "array_sum", "array_reverse", "array_unique", "array_to_string", "corr", "covar", "covar_pop",
    "covar_samp", "quantile_disc", "string_agg", "listagg", "group_concat",
];

pub fn has(name: &str, arguments: usize) -> bool {
    let has_format = matches!(name, "date" | "time" | "timestamp" | "datetime");
    NAMES.contains(&name) || arguments == 2 && (has_format || name == "log")
}

pub fn call(name: &str, written: &[&Syntax], check: &dyn Fn(&Syntax) -> Result<Node>) -> Result<Node> {
    let (mut arguments, mut texts, mut no_rows) = (Vec::new(), Vec::new(), Vec::new());
    for (index, argument) in written.iter().enumerate() {
        // polars wants formats, separators and the like written out.
        if matches!(argument, Syntax::Value(_) | Syntax::Array(_)) || name == "normalize" && index == 1 {
            texts.push(argument.to_string());
            continue;
        }
        let node = check(argument)?;
        texts.push(placeholder(arguments.len()));
        no_rows.push(Column::new_empty(placeholder(arguments.len()).into(), &natural_type(&node)));
        arguments.push(node);
    }
    let refused = |error: PolarsError| {
        let message = error.to_string();
        Error::usage(format!("`{name}` cannot take these arguments: {}", message.lines().next().unwrap_or_default()))
    };
    let call = polars::sql::sql_expr(format!("{name}({})", texts.join(", "))).map_err(refused)?;
    let call = call.map_expr(with_bounded_width);
    let trial = DataFrame::new(0, no_rows)?.lazy().select([call.clone().alias("result")]).collect().map_err(refused)?;
    let gives = trial.column("result")?.dtype().clone();
    let kind = Type::of(&gives).ok_or_else(|| Error::usage(format!("a rule cannot use what `{name}` gives")))?;
    Ok(Node::new(kind, Form::Borrowed { name: name.into(), call: Box::new(call), gives }, arguments))
}
