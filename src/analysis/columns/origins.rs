//! What a session's origins say of it, apart from its events.

use itertools::Itertools;

use crate::model::{Details, Fragment, Problem, Text};

/// The fragments of every session, in the order of the sessions' sources and ids.
#[derive(Clone, Copy)]
pub struct AllOrigins<'a> {
    pub fragments: &'a [&'a Fragment],
    /// Where each session's start, and where the last one's end.
    pub starts: &'a [u32],
}

impl<'a> AllOrigins<'a> {
    pub fn len(self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(self, row: usize) -> SessionOrigins<'a> {
        SessionOrigins(&self.fragments[self.starts[row] as usize..self.starts[row + 1] as usize])
    }

    pub fn iter(self) -> impl Iterator<Item = SessionOrigins<'a>> {
        (0..self.len()).map(move |row| self.of(row))
    }

    /// The row of the session with this source and id.
    pub fn row_of(self, key: (&str, &str)) -> Option<usize> {
        self.starts[..self.len()].binary_search_by(|start| self.fragments[*start as usize].session().cmp(&key)).ok()
    }

    /// The row after the last session of a source.
    pub fn end_of(self, source: &str) -> usize {
        self.starts[..self.len()].partition_point(|start| *self.fragments[*start as usize].source <= *source)
    }
}

/// The fragments of one session, the most trusted first.
pub struct SessionOrigins<'a>(pub &'a [&'a Fragment]);

impl<'a> SessionOrigins<'a> {
    pub fn most_trusted(&self) -> &'a Fragment {
        self.0[0]
    }

    pub fn key(&self) -> (&'a str, &'a str) {
        self.most_trusted().session()
    }

    pub fn parent_id(&self) -> Option<&'a str> {
        self.label(|fragment| &fragment.extras.parent_id)
    }

    /// A label from the most trusted fragment that has it.
    pub fn label(&self, field: fn(&Fragment) -> &Option<Text>) -> Option<&'a str> {
        self.0.iter().find_map(|fragment| field(fragment).as_deref())
    }

    /// A detail from the most trusted fragment that has it, of those that are in view.
    pub fn detail<T>(&self, field: impl Fn(&'a Details) -> Option<T>) -> Option<T> {
        let in_view = self.0.iter().filter(|fragment| !fragment.is_shadowed);
        in_view.filter_map(|fragment| fragment.details.as_deref()).find_map(field)
    }

    /// A detail that only an attempt has. A try that a retry has replaced is none.
    pub fn of_attempt<T>(&self, field: impl Fn(&'a Details) -> Option<T>) -> Option<T> {
        self.detail(|details| field(details).filter(|_| details.address.as_ref().is_none_or(|it| !it.is_earlier_try)))
    }

    /// A file and its archive report the same problem, which is one problem.
    pub fn problems(&self) -> impl Iterator<Item = &'a Problem> + use<'a> {
        let all = self.0.iter().flat_map(|fragment| &fragment.extras.problems);
        all.unique_by(|problem| (&problem.locator, &problem.kind))
    }

    pub fn invalid_lines(&self) -> Option<i64> {
        self.0.iter().map(|fragment| fragment.extras.invalid_lines as i64).max()
    }
}
