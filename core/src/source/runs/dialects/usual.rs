//! Reads a table's list of messages where it lies, if those have only the usual members.

use std::ops::Range;

use super::message::{Message, Request, Role};
use super::roles::{self, UsualColumns};
use super::{Path, tags, without_role};
use crate::value::{Column, Value};

pub struct UsualList<'a> {
    path: &'a str,
    messages: &'a Column,
    /// Which of the `messages` are this list's.
    rows: Range<usize>,
    members: UsualColumns<'a>,
}

/// A message that has nothing but its text and its calls, as most do.
pub enum Bare<'a> {
    Said(Role, &'a str),
    Called(&'a str, Vec<Request<'a>>),
    /// The id of its call, and its text.
    Result(&'a str, &'a str),
}

impl<'a> UsualList<'a> {
    #[inline]
    pub fn of(path: &'a str, list: Value<'a>) -> Option<Self> {
        let (messages, rows) = list.items_in_column()?;
        Some(Self { path, messages, rows, members: UsualColumns::of(messages)? })
    }

    pub fn indexes(&self) -> Range<usize> {
        0..self.rows.len()
    }

    /// False if it is empty, and may be false for a list of messages in another dialect.
    #[inline]
    pub fn opens_with_a_role(&self) -> bool {
        let row = self.rows.start;
        !self.rows.is_empty() && self.messages.value(row).is_set() && roles::role_of(self.members.role(row)).is_some()
    }

    pub fn path(&self, index: usize) -> Path<'a> {
        Path::of_item(self.path, index)
    }

    /// Nothing if it is no message of any dialect.
    #[inline(always)]
    pub fn message(&self, index: usize) -> Option<Message<'a>> {
        let row = self.rows.start + index;
        let (item, mut message) = (self.messages.value(row), Message::default());
        if !item.is_set() || self.members.read(row, &mut message).is_none() {
            return without_role(item);
        }
        tags::unpack(&mut message);
        Some(message)
    }

    /// Nothing if [`Self::message`] may find more in it.
    #[inline(always)]
    pub fn bare(&self, index: usize) -> Option<Bare<'a>> {
        let (row, members) = (self.rows.start + index, self.members);
        let role = roles::role_of(members.role(row)).filter(|_| self.messages.value(row).is_set())?;
        let text = match members.content(row) {
            Value::Text(text) => text,
            Value::Null => "",
            _ => return None,
        };
        let calls = members.calls(row);
        let calls = if calls.is_set() { Some(calls.items_in_column()?) } else { None };
        match (role, calls.filter(|(_, rows)| !rows.is_empty())) {
            (Role::Tool, None) => match members.call_id(row) {
                Value::Text(call_id) if !call_id.is_empty() => Some(Bare::Result(call_id, text)),
                _ => None,
            },
            _ if tags::may_be_in(role, text) => None,
            (_, None) => Some(Bare::Said(role, text)),
            (Role::Assistant, Some((calls, rows))) => {
                let mut requests = Vec::with_capacity(rows.len());
                for row in rows {
                    requests.push(roles::request_of(calls.value(row))?);
                }
                Some(Bare::Called(text, requests))
            }
            _ => None,
        }
    }
}
