//! `agent_version` is text, but it is ordered as a version is, with 2.10 after 2.9.

use super::operations::texts::VERSION_ORDER;
use super::tree::{Form, Node};
use super::value::Type;
use crate::analysis::frame::VERSION;

/// True for the column, and for whatever picks one of its values.
pub fn is_version(node: &Node) -> bool {
    match &node.form {
        Form::Column(name) => name == VERSION,
        Form::Window(_) => node.kind == Type::Text && is_version(&node.arguments[0]),
        Form::Case | Form::Coalesce => node.arguments.iter().any(is_version),
        _ => false,
    }
}

/// A text that sorts as the version does.
pub fn version_order(version: Node) -> Node {
    Node::call(&VERSION_ORDER, vec![version])
}

pub fn sort_key(node: Node) -> Node {
    if is_version(&node) { version_order(node) } else { node }
}
