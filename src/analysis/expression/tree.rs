//! The typed tree. Every conversion in it is explicit, so no engine gets to choose one.

use polars::prelude::{DataType, Expr};

use super::operations::{Compute, Operation};
use super::value::{Type, Value};
use super::window::Window;

#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Type,
    pub form: Form,
    pub arguments: Vec<Node>,
    /// The number of nodes on the longest way down, and in all.
    pub depth: usize,
    pub size: usize,
}

#[derive(Debug, Clone)]
pub enum Form {
    Column(String),
    Constant(Value),
    Call(&'static Operation),
    /// `AND` and `OR`, of any number of arguments, so that a long rule is not a deep one.
    All,
    Any,
    Coalesce,
    /// The arguments are pairs of a condition and its result, and then the result for the rest.
    Case,
    /// The one argument is among these values, none of which is null.
    Among(Vec<Value>),
    /// The one argument has a match of this regular expression.
    Matches(String),
    /// The arguments are the value, the keys of the partition, and the keys of the order.
    Window(Window),
    /// One of polars' own functions, over the columns that [`placeholder`] names.
    Borrowed {
        name: String,
        call: Box<Expr>,
        gives: DataType,
    },
}

pub fn placeholder(index: usize) -> String {
    format!("argument_{index}")
}

impl Node {
    pub fn new(kind: Type, form: Form, arguments: Vec<Self>) -> Self {
        let depth = 1 + arguments.iter().map(|argument| argument.depth).max().unwrap_or(0);
        let size = 1 + arguments.iter().map(|argument| argument.size).sum::<usize>();
        Self { kind, form, arguments, depth, size }
    }

    pub fn constant(kind: Type, value: Value) -> Self {
        Self::new(kind, Form::Constant(value), Vec::new())
    }

    pub fn null(kind: Type) -> Self {
        Self::constant(kind, Value::Null)
    }

    pub fn boolean(flag: bool) -> Self {
        Self::constant(Type::Boolean, Value::Boolean(flag))
    }

    pub fn integer(number: i64) -> Self {
        Self::constant(Type::Integer, Value::Integer(number))
    }

    pub fn float(number: f64) -> Self {
        Self::constant(Type::Float, Value::finite(number))
    }

    pub fn text(text: &str) -> Self {
        Self::constant(Type::Text, Value::Text(text.into()))
    }

    /// An operation on arguments that already have its types. On constants it is worked out at once.
    pub fn call(operation: &'static Operation, arguments: Vec<Self>) -> Self {
        let constants: Option<Vec<&Value>> = arguments.iter().map(Self::value).collect();
        match (operation.compute, constants) {
            (Compute::Rows(compute), Some(values)) => {
                Self::constant(operation.gives, compute(&values).unwrap_or(Value::Null))
            }
            _ => Self::new(operation.gives, Form::Call(operation), arguments),
        }
    }

    /// Takes its microseconds, or its null, as another type without converting them.
    pub fn taken_as(self, kind: Type) -> Self {
        match self.form {
            // A column's own type says how it is read, so that must stay.
            Form::Column(_) | Form::Borrowed { .. } if kind != self.kind => Self::new(kind, Form::Coalesce, vec![self]),
            _ => Self { kind, ..self },
        }
    }

    pub fn value(&self) -> Option<&Value> {
        if let Form::Constant(value) = &self.form { Some(value) } else { None }
    }

    pub fn has_window(&self) -> bool {
        matches!(self.form, Form::Window(_)) || self.arguments.iter().any(Self::has_window)
    }
}
