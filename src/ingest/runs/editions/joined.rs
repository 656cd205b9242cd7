//! Finds the files that were joined, or the file that was split, where the originals were deleted only later.
//!
//! While both lay on disk they were runs of their own. One deleted run that another holds all of may have been a
//! filtered copy, and stays. Several that make up another from its start, one after the other, were its parts.

use foldhash::HashMap;
use itertools::Itertools;

use super::elsewhere::content_sign;
use super::{Edition, Editions, place_of};
use crate::ingest::runs::attempt::Attempt;

/// Editions by the content of their first attempt.
type ByStart<'a, 'e> = HashMap<i64, Vec<&'e Edition<'a>>>;

impl<'a> Editions<'a, '_> {
    pub(super) fn replace_joined(&mut self, editions: &[Edition<'a>]) {
        let left = editions.iter().filter(|edition| self.first_wanted(edition).is_some());
        let (present, past): (Vec<&Edition>, Vec<&Edition>) = left.partition(|edition| edition.recency().is_on_disk);
        let [present_parts, past_parts] = [&present, &past].map(|editions| -> ByStart {
            editions
                .iter()
                .filter_map(|it| Some((content_sign(it.attempts().next()?), *it)))
                .into_group_map()
                .into_iter()
                .collect()
        });
        for whole in &present {
            let (parts, pairs) = parts_of(whole, &past_parts);
            if parts.len() > 1 {
                pairs.into_iter().for_each(|(in_part, in_whole)| self.changes.replace(in_part, Some(in_whole)));
                self.changes.moves.extend(parts.iter().map(|part| (place_of(part), place_of(whole))));
            }
        }
        for whole in &past {
            let (parts, pairs) = parts_of(whole, &present_parts);
            if parts.len() > 1 && pairs.len() == whole.attempts().count() {
                pairs.into_iter().for_each(|(in_part, in_whole)| self.changes.replace(in_whole, Some(in_part)));
                self.changes.moves.extend(parts.iter().map(|part| (place_of(whole), place_of(part))));
            }
        }
    }
}

/// The editions that `whole` starts with, and each of their attempts with its like in `whole`.
fn parts_of<'a, 'e>(
    whole: &Edition<'a>,
    editions: &ByStart<'a, 'e>,
) -> (Vec<&'e Edition<'a>>, Vec<(Attempt<'a>, Attempt<'a>)>) {
    let (mut parts, mut pairs): (Vec<&Edition>, Vec<(Attempt, Attempt)>) = Default::default();
    let attempts = whole.attempts().collect_vec();
    while let Some(next) = attempts.get(pairs.len()) {
        let rest = &attempts[pairs.len()..];
        let goes_on = |part: &&&Edition| {
            let mut rest = rest.iter();
            part.attempts()
                .all(|own| rest.next().is_some_and(|it| (it.content(), it.grade()) == (own.content(), own.grade())))
        };
        let candidates = editions.get(&content_sign(*next)).into_iter().flatten();
        let Some(part) = candidates.filter(goes_on).max_by_key(|part| part.attempts().count()) else { break };
        parts.push(part);
        pairs.extend(part.attempts().zip(rest.iter().copied()));
    }
    (parts, pairs)
}
