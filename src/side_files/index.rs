//! Finds sessions by an id from the user's file, which another program may have spelt in its own way.

use std::cell::OnceCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::cells::whole_number;
use crate::masking::credentials;

/// The rows of `sessions` by the value of one column.
pub struct Index<'a> {
    rows: HashMap<&'a str, Vec<usize>>,
    /// Some values are such as `1.0`, so that is no other spelling of `1`.
    has_decimals: bool,
    /// The values by each end of theirs that follows a `/`.
    ends: OnceCell<HashMap<&'a str, Vec<&'a str>>>,
    /// The values that a report masks, by what it prints for them.
    masked: OnceCell<HashMap<String, Vec<&'a str>>>,
}

impl<'a> Index<'a> {
    pub fn new(values: impl Iterator<Item = Option<&'a str>>) -> Self {
        let rows = values.enumerate().filter_map(|(row, value)| Some((value?, row))).into_group_map();
        Self {
            has_decimals: rows.keys().any(|value| whole_number(value).is_some()),
            rows,
            ends: OnceCell::new(),
            masked: OnceCell::new(),
        }
    }

    /// The rows, in order, that have exactly this value. If none has, those that it is another spelling for.
    pub fn get(&self, written: &str) -> Option<&[usize]> {
        let exactly = |value: &str| self.rows.get(value).map(Vec::as_slice);
        exactly(written)
            .or_else(|| exactly(whole_number(written).filter(|_| !self.has_decimals)?))
            // sessift's CSV has an apostrophe before what a spreadsheet would take for a formula.
            .or_else(|| exactly(written.strip_prefix('\'')?))
            .or_else(|| exactly(self.unmasked(written)?))
    }

    /// The values that are `id` behind a prefix, such as `law/17` for `17`, each with its rows.
    pub fn behind_prefixes(&self, id: &str) -> impl Iterator<Item = (&'a str, &[usize])> {
        let ends = |value: &'a str| value.match_indices('/').map(move |(at, _)| (&value[at + 1..], value));
        let by_end = self.ends.get_or_init(|| self.rows.keys().copied().sorted().flat_map(ends).into_group_map());
        let values = by_end.get(id).or_else(|| by_end.get(whole_number(id)?));
        values.into_iter().flatten().map(|value| (*value, &self.rows[value][..]))
    }

    fn unmasked(&self, written: &str) -> Option<&'a str> {
        if !written.contains(credentials::MARK) {
            return None;
        }
        let by_mask = || self.rows.keys().copied().into_group_map_by(|value| credentials::mask(value).into_owned());
        self.masked.get_or_init(by_mask).get(written)?.iter().copied().exactly_one().ok()
    }
}
