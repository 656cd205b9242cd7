//! Words polars' errors in terms of the user's query.

use regex::Regex;

use super::headings::known_columns;
use crate::error::{Error, ErrorCode};
use crate::wording::preview;

pub const TABLES: [&str; 6] = ["events", "sessions", "verdicts", "problems", "attributes", "findings"];

pub fn in_query(error: Error) -> Error {
    let general = format!("the tables are {}", TABLES.join(", "));
    if error.hint().is_some() { error } else { error.with_hint(general) }
        .with_code(ErrorCode::InvalidQuery)
        .during("in the query")
}

pub fn explain(error: &Error, sql: &str) -> Error {
    // The lines after the first are polars' plan.
    let message = error.to_string();
    let message = message.lines().next().unwrap_or_default();
    let captured = |pattern: &str| Some(Regex::new(pattern).ok()?.captures(message)?.get(1)?.as_str());
    let columns = known_columns();
    if let Some(name) = captured("relation '(.*)' was not found") {
        return Error::unknown("table", name, TABLES);
    }
    let missing = captured(r#"(?:unable to find column|no column named|not found:?) ["']([^"']*)["']"#);
    if let Some(name) = missing.or(captured(r#"["']([^"']*)["'] not found"#)) {
        if columns.iter().any(|column| column == name) {
            return Error::usage(format!("there is no column `{name}` where it is used")).with_hint(
                "`SELECT * FROM table LIMIT 1` shows a table's columns; after GROUP BY, order by what is selected",
            );
        }
        return Error::unknown("column", name, columns.iter().map(String::as_str));
    }
    if let Some(name) = captured("duplicate[^']*'([^']*)'").or(captured("name '([^']*)' .*(?:duplicate|more than)")) {
        return Error::usage(format!("two columns here are called `{name}`")).with_hint("rename one with AS");
    }
    if let Some(name) = captured("no table or struct column named '(.*)' found") {
        return Error::usage(format!("there is no table `{name}` where it is used")).with_hint(
            "a subquery can use the outer query's tables only in `inner.a = outer.b`; write anything else as a JOIN",
        );
    }
    if message.starts_with("expression Exists") {
        return Error::usage("this EXISTS cannot be run").with_hint(
            "it must be joined to the WHERE by AND, and tied to it by `inner.a = outer.b`; or use IN (SELECT …)",
        );
    }
    if message.starts_with("unsupported join constraint") {
        return Error::usage("the ON of this outer join cannot be run")
            .with_hint("a condition on two tables, or on one that was joined earlier, must be a comparison");
    }
    if message.starts_with("HAVING clause not valid") {
        return Error::usage("HAVING needs a GROUP BY").with_hint("select from the query, and use WHERE");
    }
    if message.contains("unexpected subquery") || message.contains("subquery comparisons") {
        return Error::usage("a subquery cannot be used as a value").with_hint("join it, or use IN (SELECT …)");
    }
    // Some messages hold a dump of the syntax tree, or advice about polars' Python API.
    if let Some(what) = captured(r"^(?:expression|operator|datatype|value) (\w+).*not (?:currently |a )?supported") {
        return Error::usage(format!("`{}` has a form that is not supported ({what})", preview(sql, 200)));
    }
    if message.contains("sort expressions must have same length") {
        return Error::usage("ORDER BY has an aggregate that is not selected").with_hint("add it to the SELECT list");
    }
    if message.starts_with("statement type") {
        return Error::usage("only a SELECT can be run");
    }
    let cause = [" (lhs:", " Consider ", " Try ", "; try ", " Hint:", " Did not show"]
        .iter()
        .fold(message, |cause, advice| cause.split(advice).next().unwrap_or(cause));
    Error::usage(format!("`{}` cannot be run: {}", preview(sql, 200), with_sql_types(cause)))
}

fn with_sql_types(message: &str) -> String {
    let words = message.split_inclusive(|letter: char| !letter.is_alphanumeric()).map(|piece| {
        let word = piece.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        let in_sql = match word {
            "str" | "String" => "text",
            "i8" | "i16" | "i32" | "i64" | "u32" | "u64" | "Int32" | "Int64" => "integer",
            "f32" | "f64" | "Float64" => "float",
            "dtype" => "type",
            "dtypes" => "types",
            other => other,
        };
        format!("{in_sql}{}", &piece[word.len()..])
    });
    words.collect()
}
