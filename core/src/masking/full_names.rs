//! Finds people's full names however their words are joined: `Ada B. Quorra`, `ada_quorra` or `TheAdaQuorra`.

use aho_corasick::AhoCorasick;
use itertools::Itertools;

use super::plain::ends_a_word;
use crate::error::{Error, Result};

const JOINTS: [char; 5] = [' ', '_', '.', '-', '+'];

#[derive(Default)]
pub struct FullNames {
    /// Finds the last word of any name, in a time that does not depend on how many there are.
    last_words: Option<AhoCorasick>,
    /// For each of those words, the names that end in it.
    names: Vec<Vec<String>>,
}

impl FullNames {
    pub fn new(names: impl IntoIterator<Item = String>) -> Result<Self> {
        let names = names.into_iter().filter(|name| words_of(name).count() > 1).sorted().dedup();
        let by_last_word = names.into_group_map_by(|name| words_of(name).last().map(str::to_ascii_lowercase));
        let (words, names): (Vec<_>, Vec<_>) = by_last_word.into_iter().sorted().unzip();
        let build = || AhoCorasick::builder().ascii_case_insensitive(true).build(words.iter().flatten());
        let last_words = (!words.is_empty()).then(build).transpose();
        let last_words = last_words.map_err(|error| Error::input(format!("cannot look for so many names: {error}")))?;
        Ok(Self { last_words, names })
    }

    /// Each name in `text`, after the whole words in which it is written there.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let last_words = self.last_words.iter().flat_map(move |words| words.find_overlapping_iter(text));
        last_words.filter(|last| !text[last.end()..].starts_with(char::is_lowercase)).filter_map(|last| {
            let (before, name) = self.names[last.pattern()].iter().find_map(|name| {
                Some((words_of(name).rev().skip(1).try_fold(&text[..last.start()], before_word)?, name))
            })?;
            // Inside a longer word, only a capital letter shows where a name starts.
            let is_start = ends_a_word(before) || text[before.len()..].starts_with(char::is_uppercase);
            let start = (0..=before.len()).rfind(|at| text.get(..*at).is_some_and(ends_a_word)).filter(|_| is_start)?;
            let end = text.len() - text[last.end()..].trim_start_matches(char::is_alphanumeric).len();
            Some((&text[start..end], name.as_str()))
        })
    }
}

/// Without its initials, which come and go.
fn words_of(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(' ').filter(|word| word.trim_end_matches('.').chars().count() > 1)
}

/// What stands before `word`, if `text` ends in it. A joint may follow the word, and so may an initial.
fn before_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let joined = text.strip_suffix(JOINTS).unwrap_or(text);
    let initial = joined.strip_suffix('.').unwrap_or(joined).strip_suffix(char::is_uppercase);
    [Some(joined), initial.and_then(|rest| rest.strip_suffix(JOINTS))].into_iter().flatten().find_map(|rest| {
        let (before, end) = rest.split_at_checked(rest.len().checked_sub(word.len())?)?;
        end.eq_ignore_ascii_case(word).then_some(before)
    })
}
