//! Reads a table's list of messages where it lies, if those have only the usual members.

use std::ops::Range;

use super::message::{Answer, Message, Role};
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

/// A message that is one text and nothing more, as most are.
pub enum Bare<'a> {
    Said(Role, &'a str),
    Result(Answer<'a>),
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
        let Value::Text(text) = members.content(row) else { return None };
        let calls = members.calls(row);
        let has_no_calls = !calls.is_set() || calls.items_in_column().is_some_and(|(_, calls)| calls.is_empty());
        match roles::role_of(members.role(row)).filter(|_| has_no_calls && self.messages.value(row).is_set())? {
            Role::Tool => {
                let call_id = Some(members.call_id(row).filled()?);
                Some(Bare::Result(Answer { call_id, text: text.into(), ..Answer::default() }))
            }
            role => (!tags::may_be_in(role, text)).then_some(Bare::Said(role, text)),
        }
    }
}
