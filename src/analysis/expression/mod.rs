//! The SQL that rules are written in.
//!
//! polars, DuckDB and Spark disagree on overflow, nulls, rounding and time zones, so none of them is given a rule's
//! text. It is parsed and type-checked into one tree, and each engine's form is derived from that tree.
//! `docs/rules.md` describes the language.
//!
//! | Step | Files |
//! |---|---|
//! | Text to syntax | `syntax` |
//! | Syntax to a typed `tree` | `check`, with `calls`, `operators`, `functions`, `casts` and `literals` |
//! | What each operation means in each engine | `operations`, `patterns`, `window` |
//! | The tree in an engine's terms | `to_polars`, `to_sql` |

mod aggregate;
mod borrowed;
mod calls;
mod casts;
mod check;
mod checked;
mod dialect;
mod functions;
mod literals;
mod operations;
mod operators;
mod padding;
mod patterns;
pub mod syntax;
#[cfg(test)]
mod tests;
mod to_polars;
mod to_sql;
mod tree;
mod value;
mod versions;
mod window;

pub use aggregate::{Aggregate, SESSION_NUMBER};
pub use calls::is_function_of_one_row;
pub use checked::Expression;
pub use dialect::Dialect;
pub use operations::texts::in_version_order;
pub use padding::with_bounded_width;
pub use patterns::regular_expression;
pub use to_polars::{arithmetic, height};
pub use to_sql::SqlWriter;
pub use value::Type;
