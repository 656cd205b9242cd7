//! Finds the sessions that a benchmark's tasks have got into, by their ids or by the words of their prompts.

mod ids;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;
use regex::Regex;

pub use ids::ID_COLUMNS;
use ids::{Evidence, Ids};

use super::{ColumnProvider, Materials, Provided};
use crate::analysis::columns::added::OVERLAP;
use crate::analysis::frame::{FrameExt, columns, is, is_kind};
use crate::analysis::needs::Kept;
use crate::analysis::{Needs, Population};
use crate::error::Result;
use crate::model::vocabulary::{HARNESS_MESSAGE, USER_MESSAGE, status};
use crate::model::{ColumnType, identity};

/// So many words in a row are not shared by chance.
const LONG_RUN: usize = 13;
/// A text with fewer words than this must be the whole prompt. One between the two must be in it whole.
const SHORT_TEXT: usize = 8;

/// The task ids and texts of a benchmark.
#[derive(Debug, Default, PartialEq)]
pub struct Benchmark {
    pub path: PathBuf,
    /// The lines or rows of its file. The maps hold places in this list.
    places: Vec<String>,
    ids: Ids,
    runs: HashMap<u64, usize>,
    run_lengths: BTreeSet<usize>,
    short_texts: HashMap<u64, usize>,
}

/// Case and punctuation do not count. In scripts without spaces, each character is a word.
fn words(text: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+|\p{L}").expect("valid"));
    WORD.find_iter(text).map(|word| word.as_str()).collect()
}

fn hashes(words: &[&str]) -> Vec<u64> {
    words.iter().map(|word| identity(&[word]).cast_unsigned()).collect()
}

fn hash_of_run(run: &[u64]) -> u64 {
    run.iter().fold(0, |sum, word| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
}

impl Benchmark {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    /// Adds a row of its file. `cells` are those that may be ids, although their column does not say so.
    pub fn add<'a>(
        &mut self,
        place: String,
        ids: impl Iterator<Item = String>,
        cells: impl Iterator<Item = String>,
        texts: impl Iterator<Item = &'a str>,
    ) {
        let number = self.places.len();
        self.places.push(place);
        self.ids.add(number, ids, cells);
        for text in texts {
            let words = hashes(&words(&text.to_lowercase()));
            if words.len() >= SHORT_TEXT {
                let length = words.len().min(LONG_RUN);
                self.run_lengths.insert(length);
                words.windows(length).for_each(|run| _ = self.runs.entry(hash_of_run(run)).or_insert(number));
            } else if !words.is_empty() {
                self.short_texts.entry(hash_of_run(&words)).or_insert(number);
            }
        }
    }

    fn shared_with(&self, prompt: &str) -> Option<String> {
        let prompt = prompt.to_lowercase();
        let words = words(&prompt);
        let hashes = hashes(&words);
        let mut runs =
            self.run_lengths.iter().rev().flat_map(|length| hashes.windows(*length).zip(words.windows(*length)));
        let as_whole = || Some((self.short_texts.get(&hash_of_run(&hashes))?, &words[..]));
        let (place, shared) =
            runs.find_map(|(run, words)| Some((self.runs.get(&hash_of_run(run))?, words))).or_else(as_whole)?;
        Some(format!("\"{}\" is in {}", shared.join(" "), self.places[*place]))
    }
}

/// Its one column says what each session shares with it.
impl ColumnProvider for Benchmark {
    fn columns(&self) -> Vec<Provided> {
        let meaning = "What it shares with the file of --exclude-overlap";
        vec![Provided { name: OVERLAP.into(), kind: ColumnType::Text, meaning, fact: None }]
    }

    fn needs(&self) -> Needs {
        Needs { attributes: true, ..Needs::columns(["name"]).and(Needs::events(Kept::WithoutOutputs)) }
    }

    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>> {
        let prompts = (from.events)()?
            .filter(is_kind(USER_MESSAGE).or(is_kind(HARNESS_MESSAGE).and(is("status", status::REQUEST))))
            .select(columns(["source", "session_id", "seq", "text"]));
        let prompts = prompts.order_by(&["seq"]).collect()?;
        let [sources, ids, texts] = ["source", "session_id", "text"].map(|name| prompts.column(name)?.str());
        let mut by_session: HashMap<_, String> = HashMap::default();
        for (source, id, text) in izip!(sources?.iter(), ids?.iter(), texts?.iter()) {
            if let Some(shared) = text.and_then(|text| self.shared_with(text)) {
                by_session.entry((source, id)).or_insert(shared);
            }
        }
        let members = population.members.clone();
        let [sources, ids, runs] = ["source", "session_id", "run"].map(|name| members.column(name)?.str());
        let texts = izip!(sources?.iter(), ids?.iter()).map(|session| by_session.remove(&session)).collect_vec();
        let shares_text = (!self.runs.is_empty()).then(|| texts.iter().map(Option::is_some).collect());
        let mut found = self.ids.find(&members)?;
        let doubts =
            ids::settle(&mut found, &Evidence { file: &self.path, runs: runs?.iter().collect(), shares_text })?;
        let overlaps = found.into_iter().zip(texts).map(|(id, text)| {
            id.map(|id| format!("the {} {} is in {}", id.column, id.value, self.places[id.row_in_file])).or(text)
        });
        population.add_column(Column::new(OVERLAP.into(), overlaps.collect_vec()), col(OVERLAP).first_non_null())?;
        Ok(doubts)
    }
}
