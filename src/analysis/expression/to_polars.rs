//! The tree as a polars expression.

use itertools::Itertools;
use polars::prelude::*;

use super::casts::find;
use super::operations::times::DAY;
use super::operations::{Compute, Operation, numbers};
use super::tree::{Form, Node, placeholder};
use super::value::{Type, Value, at, read, write};
use super::window::Window;
use crate::analysis::frame::TIME;

/// A [`Value`] is several times as large as a cell of a column, so only this many rows are held as values.
const ROWS_AT_A_TIME: usize = 4096;

/// The type that polars itself would give a node's values.
pub fn natural_type(node: &Node) -> DataType {
    match (node.kind, &node.form) {
        (Type::Time, _) => TIME,
        (Type::Date, _) => DataType::Date,
        (Type::Clock, _) => DataType::Time,
        (Type::Interval, _) => DataType::Duration(TimeUnit::Microseconds),
        (Type::List, Form::Borrowed { gives, .. }) => gives.clone(),
        (other, _) => other.held_as(),
    }
}

/// A node's values in their [`natural_type`].
pub fn natural(node: &Node) -> Expr {
    match node.kind {
        Type::Date => held(node).cast(TIME).cast(DataType::Date),
        Type::Clock => (held(node) * lit(1000)).cast(DataType::Time),
        Type::Time | Type::Interval => held(node).cast(natural_type(node)),
        _ => held(node),
    }
}

/// The other way: from polars' own type to the one that values of `kind` are held as.
fn hold(values: Expr, kind: Type) -> Expr {
    match kind {
        Type::Time => values.dt().timestamp(TimeUnit::Microseconds),
        Type::Date => values.cast(DataType::Int64) * lit(DAY),
        Type::Clock => values.cast(DataType::Int64).floor_div(lit(1000)),
        Type::Interval => values.cast(DataType::Duration(TimeUnit::Microseconds)).cast(DataType::Int64),
        Type::List => values,
        other => values.cast(other.held_as()),
    }
}

fn held(node: &Node) -> Expr {
    let arguments = || node.arguments.iter().map(held).collect_vec();
    match &node.form {
        // `col` would take a name such as `*` for a pattern.
        Form::Column(name) => hold(Expr::Column(name.into()), node.kind),
        Form::Constant(value) => constant(value, node.kind),
        Form::Call(operation) => call(operation, node.kind, arguments()),
        Form::All => arguments().into_iter().tree_reduce(Expr::and).unwrap_or(lit(true)),
        Form::Any => arguments().into_iter().tree_reduce(Expr::or).unwrap_or(lit(false)),
        Form::Coalesce => coalesce(&arguments()),
        Form::Case => map_multiple(|columns| case(columns), arguments(), gives(node.kind)),
        Form::Among(values) => {
            let list = write(PlSmallStr::EMPTY, node.arguments[0].kind, values).take_materialized_series();
            held(&node.arguments[0]).is_in(lit(list).implode(false), false)
        }
        Form::Matches(pattern) => held(&node.arguments[0]).str().contains(lit(pattern.as_str()), true),
        Form::Window(window) => over_rows(window.clone(), node.kind, arguments()),
        Form::Borrowed { call: borrowed, .. } => {
            let argument =
                |name: &str| node.arguments.iter().enumerate().find(|(index, _)| placeholder(*index) == name);
            let filled = (**borrowed).clone().map_expr(|part| match &part {
                Expr::Column(name) => argument(name).map_or(part, |(_, argument)| natural(argument)),
                _ => part,
            });
            let values = hold(filled, node.kind);
            if node.kind == Type::Float { call(&numbers::FINITE, node.kind, vec![values]) } else { values }
        }
    }
}

/// A typed scalar. A plain `lit(30)` would let polars choose 32 bits.
fn constant(value: &Value, kind: Type) -> Expr {
    let value = match value {
        Value::Null => AnyValue::Null,
        Value::Boolean(flag) => AnyValue::Boolean(*flag),
        Value::Integer(number) => AnyValue::Int64(*number),
        Value::Float(number) => AnyValue::Float64(*number),
        Value::Text(text) => AnyValue::StringOwned(text.into()),
    };
    lit(Scalar::new(kind.held_as(), value))
}

fn gives(kind: Type) -> impl Fn(&Schema, &[Field]) -> PolarsResult<Field> + Send + Sync {
    move |_, fields| Ok(Field::new(fields[0].name().clone(), kind.held_as()))
}

fn call(operation: &'static Operation, kind: Type, mut arguments: Vec<Expr>) -> Expr {
    match operation.compute {
        Compute::Unary(compute) => compute(arguments.remove(0)),
        Compute::Binary(compute) => compute(arguments.remove(0), arguments.remove(0)),
        Compute::Rows(compute) => map_multiple(move |columns| by_row(compute, kind, columns), arguments, gives(kind)),
    }
}

/// A column of one value stands for any number of rows.
pub fn height(columns: &[Column]) -> usize {
    columns.iter().map(Column::len).find(|rows| *rows != 1).unwrap_or(1)
}

fn by_row(compute: fn(&[&Value]) -> Option<Value>, kind: Type, columns: &[Column]) -> PolarsResult<Column> {
    let of_rows = |start: usize, rows: usize| -> PolarsResult<Column> {
        let part = |column: &Column| if column.len() == 1 { column.clone() } else { column.slice(start as i64, rows) };
        let values: Vec<Vec<Value>> = columns.iter().map(|column| read(&part(column))).try_collect()?;
        let mut arguments = Vec::new();
        let results = (0..rows).map(|row| {
            arguments.clear();
            arguments.extend(values.iter().map(|column| at(column, row)));
            compute(&arguments).unwrap_or(Value::Null)
        });
        Ok(write(columns[0].name().clone(), kind, &results.collect_vec()))
    };
    let rows = height(columns);
    if rows > 1 && columns.iter().all(|column| column.as_scalar_column().is_some()) {
        return Ok(of_rows(0, 1)?.new_from_index(0, rows));
    }
    let mut result = of_rows(0, rows.min(ROWS_AT_A_TIME))?;
    for start in (ROWS_AT_A_TIME..rows).step_by(ROWS_AT_A_TIME) {
        result.append_owned(of_rows(start, (rows - start).min(ROWS_AT_A_TIME))?)?;
    }
    Ok(result.rechunk())
}

/// One step for any number of branches, where polars' `when` would nest them.
fn case(columns: &[Column]) -> PolarsResult<Column> {
    let rows = height(columns);
    let full = |column: &Column| {
        let values = column.as_materialized_series();
        if values.len() == rows { values.clone() } else { values.new_from_index(0, rows) }
    };
    let mut result = full(&columns[columns.len() - 1]);
    for branch in columns.chunks_exact(2).rev() {
        result = full(&branch[1]).zip_with(full(&branch[0]).bool()?, &result)?;
    }
    Ok(result.with_name(columns[0].name().clone()).into())
}

fn over_rows(window: Window, kind: Type, arguments: Vec<Expr>) -> Expr {
    let compute = move |columns: &mut [Column]| {
        let rows = columns[0].get(0)?.extract().unwrap_or(0);
        let values: Vec<Vec<Value>> = columns[1..].iter().map(read).try_collect()?;
        Ok(write(columns[0].name().clone(), kind, &window.compute(rows, &values)))
    };
    // The arguments may all be constants, which do not tell how many rows there are.
    apply_multiple(compute, [len()].into_iter().chain(arguments).collect_vec(), gives(kind), false)
}

/// A rule's arithmetic on operands whose types are not known yet, as in a query.
///
/// `otherwise` is polars' own form of the operation, for operands that are not numbers, such as times.
pub fn arithmetic(
    name: &'static str,
    operands: Vec<Expr>,
    otherwise: impl Fn(Vec<Expr>) -> Expr + Clone + Send + Sync + 'static,
) -> Expr {
    let fallback = otherwise.clone();
    let operation = move |types: Vec<&DataType>| {
        let known = types.into_iter().map(|data_type| Type::of(&data_type.clone().materialize_unknown(true).ok()?));
        find(name, &known.collect::<Option<Vec<_>>>()?)
    };
    let in_polars = move |columns: &[Column]| {
        let operands = columns.iter().map(|column| lit(column.as_materialized_series().clone())).collect();
        let result = DataFrame::empty().lazy().select([fallback(operands).alias("result")]).collect()?;
        Ok(result.column("result")?.clone().with_name(columns[0].name().clone()))
    };
    let compute = move |columns: &mut [Column]| match operation(columns.iter().map(Column::dtype).collect()) {
        Some(Operation { compute: Compute::Rows(compute), takes, gives, .. }) => {
            let widened = columns.iter().zip(*takes).map(|(column, kind)| column.cast(&kind.held_as()));
            by_row(*compute, *gives, &widened.collect::<PolarsResult<Vec<_>>>()?)
        }
        _ => in_polars(columns),
    };
    let field = move |_: &Schema, fields: &[Field]| {
        let data_type = match operation(fields.iter().map(Field::dtype).collect()) {
            Some(operation) => operation.gives.held_as(),
            None => {
                let named =
                    fields.iter().enumerate().map(|(index, field)| field.clone().with_name(placeholder(index).into()));
                let operands = (0..fields.len()).map(|index| col(placeholder(index))).collect();
                otherwise(operands).to_field(&named.collect())?.dtype
            }
        };
        Ok(Field::new(fields[0].name().clone(), data_type))
    };
    map_multiple(compute, operands, field)
}
