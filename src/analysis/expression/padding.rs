//! Bounds `lpad` and `rpad`. polars allocates whatever width it is given, and a failed allocation ends the process.

use polars::prelude::*;

const WIDEST: i64 = 10_000;

/// Makes a padding fail if its width is past the limit, and leaves any other expression as it is.
pub fn with_bounded_width(mut expression: Expr) -> Expr {
    if let Expr::Function { input, function: FunctionExpr::StringExpr(function) } = &mut expression
        && matches!(function, StringFunction::PadStart { .. } | StringFunction::PadEnd { .. })
        && let [_, width] = &mut input[..]
    {
        *width = width.clone().cast(DataType::Int64).map(check, |_, field| Ok(field.clone()));
    }
    expression
}

fn check(widths: Column) -> PolarsResult<Column> {
    match widths.i64()?.max() {
        Some(width) if width > WIDEST => {
            polars_bail!(ComputeError: "lpad and rpad pad to at most {WIDEST} characters, and were given {width}")
        }
        _ => Ok(widths),
    }
}
