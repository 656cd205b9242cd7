//! Finds the words of a benchmark's texts in a prompt.

use std::collections::BTreeSet;

use foldhash::HashMap;
use hashbrown::HashTable;
use itertools::Itertools;

use crate::analysis::similarity::template::Template;
use crate::analysis::similarity::words::{hash_of_run, hashes, words};

/// So many words in a row are not shared by chance.
const LONG_RUN: usize = 13;
/// A text with fewer words than this must be the whole prompt. One between the two must be in it whole.
const SHORT_TEXT: usize = 8;

/// The texts of one row of a benchmark, each as the hashes of its words.
pub type RowTexts = Vec<Box<[u64]>>;

#[derive(Default)]
pub struct Index<'a> {
    /// The texts that have runs, each with its row and the number of words in all those before it.
    texts: Vec<(&'a [u64], usize, u32)>,
    /// Where each run starts among the words of `texts`. There is one for nearly every word, so it is no more than that.
    runs: HashTable<u32>,
    run_lengths: BTreeSet<usize>,
    /// The row of each text that is too short to have a run.
    short_texts: HashMap<u64, usize>,
}

impl<'a> Index<'a> {
    /// What the benchmark's rows share with each other, or with the `template` of the prompts, is left out.
    pub fn new(rows: &'a [RowTexts], template: Template) -> Self {
        // A benchmark can have a row for each attempt at a task, and then their longest text is the same.
        let longest = |row: &&RowTexts| row.iter().max_by_key(|text| text.len()).map(|text| hash_of_run(text));
        let distinct = rows
            .iter()
            .filter(|row| !row.is_empty())
            .unique_by(|row| row.iter().map(|text| hash_of_run(text)).collect_vec());
        let distinct = distinct.collect_vec();
        let tasks = if distinct.iter().map(longest).all_equal() {
            distinct
        } else {
            distinct.into_iter().unique_by(longest).collect()
        };
        let template = template.and(Template::of(tasks.into_iter().map(|row| row.concat())));
        let runs = rows.iter().flatten().map(|text| text.len().saturating_sub(LONG_RUN) + 1).sum();
        let mut index = Self { runs: HashTable::with_capacity(runs), ..Self::default() };
        for (number, row) in rows.iter().enumerate() {
            let own = row.iter().map(|text| template.own_words(text)).collect_vec();
            let has_own_words = own.iter().flatten().any(|is_own| *is_own);
            for (text, is_own) in row.iter().zip(own).filter(|(_, is_own)| !has_own_words || is_own.contains(&true)) {
                index.add(number, text, &is_own);
            }
        }
        index
    }

    fn add(&mut self, row: usize, words: &'a [u64], is_own: &[bool]) {
        if words.len() < SHORT_TEXT {
            self.short_texts.entry(hash_of_run(words)).or_insert(row);
            return;
        }
        let length = words.len().min(LONG_RUN);
        self.run_lengths.insert(length);
        // A run that is mostly template could match by chance. Of a short question, it must have all that it can.
        let own_in_run = is_own.windows(length).map(|run| run.iter().filter(|is_own| **is_own).count()).collect_vec();
        let least = own_in_run.iter().copied().max().unwrap_or(0).min(SHORT_TEXT);
        let before = self.texts.last().map_or(0, |(text, _, before)| before + text.len() as u32);
        self.texts.push((words, row, before));
        let texts = &self.texts;
        for ((run, start), _) in words.windows(length).zip(before..).zip(own_in_run).filter(|(_, own)| *own >= least) {
            let hash_at = |start: &u32| hash_of_run(run_at(texts, *start).0);
            self.runs.entry(hash_of_run(run), |other| run_at(texts, *other).0 == run, hash_at).or_insert(start);
        }
    }

    fn row_with(&self, run: &[u64]) -> Option<usize> {
        let start = self.runs.find(hash_of_run(run), |start| run_at(&self.texts, *start).0 == run)?;
        Some(run_at(&self.texts, *start).1)
    }

    pub fn has_long_texts(&self) -> bool {
        !self.runs.is_empty()
    }

    /// The words that `prompt` shares with a row, and that row.
    pub fn shared_with(&self, prompt: &str) -> Option<(String, usize)> {
        let prompt = prompt.to_lowercase();
        let words = words(&prompt);
        let hashes = hashes(&words);
        let mut runs =
            self.run_lengths.iter().rev().flat_map(|length| hashes.windows(*length).zip(words.windows(*length)));
        let as_whole = || Some((*self.short_texts.get(&hash_of_run(&hashes))?, &words[..]));
        let (row, shared) = runs.find_map(|(run, words)| Some((self.row_with(run)?, words))).or_else(as_whole)?;
        Some((shared.join(" "), row))
    }
}

/// The run that starts at a word, and its row.
fn run_at<'a>(texts: &[(&'a [u64], usize, u32)], start: u32) -> (&'a [u64], usize) {
    let (text, row, before) = texts[texts.partition_point(|(.., before)| *before <= start) - 1];
    (&text[(start - before) as usize..][..text.len().min(LONG_RUN)], row)
}
