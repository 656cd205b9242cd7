//! Finds the sessions that a benchmark's tasks have got into, by their ids or by the words of their prompts.

mod ids;
mod texts;

use std::path::PathBuf;

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;
use rayon::prelude::*;

pub use ids::ID_COLUMNS;
use ids::{Evidence, Ids};
use texts::{Index, RowTexts};

use super::{ColumnProvider, Materials, Provided};
use crate::analysis::columns::added::OVERLAP;
use crate::analysis::frame::{FrameExt, columns, is, is_kind};
use crate::analysis::needs::Kept;
use crate::analysis::similarity::template::Template;
use crate::analysis::similarity::words::word_hashes;
use crate::analysis::{Needs, Population};
use crate::error::Result;
use crate::model::ColumnType;
use crate::model::vocabulary::{HARNESS_MESSAGE, USER_MESSAGE, status};

/// The task ids and texts of a benchmark.
#[derive(Debug, Default, PartialEq)]
pub struct Benchmark {
    pub path: PathBuf,
    /// The lines or rows of its file. `texts` has an entry for each.
    places: Vec<String>,
    ids: Ids,
    texts: Vec<RowTexts>,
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
        cells: impl Iterator<Item = &'a str>,
        texts: impl Iterator<Item = &'a str>,
    ) {
        let number = self.places.len();
        self.places.push(place);
        self.ids.add(number, ids, cells);
        self.texts.push(texts.map(word_hashes).filter(|words| !words.is_empty()).map(Into::into).collect());
    }
}

/// What the first prompts of different tasks share. Without tasks, alike prompts may be one question that has leaked.
fn template_of(tasks: &StringChunked, prompts: &[Vec<&str>]) -> Template {
    let firsts = tasks.iter().zip(prompts).filter_map(|(task, prompts)| Some((task?, *prompts.first()?)));
    let distinct = firsts.unique_by(|(task, _)| *task).map(|(_, prompt)| prompt).unique().collect_vec();
    Template::of(distinct.into_iter().map(word_hashes))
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
        let mut by_session: HashMap<_, Vec<&str>> = HashMap::default();
        for (source, id, text) in izip!(sources?.iter(), ids?.iter(), texts?.iter()) {
            by_session.entry((source, id)).or_default().extend(text);
        }
        let members = population.members.clone();
        let [sources, ids, runs, tasks] =
            ["source", "session_id", "run", "task"].map(|name| members.column(name)?.str());
        let prompts =
            izip!(sources?.iter(), ids?.iter()).map(|key| by_session.remove(&key).unwrap_or_default()).collect_vec();
        let index = Index::new(&self.texts, template_of(tasks?, &prompts));
        let shared = prompts.par_iter().map(|own| own.iter().find_map(|prompt| index.shared_with(prompt)));
        let texts: Vec<Option<String>> =
            shared.map(|shared| shared.map(|(words, row)| format!("\"{words}\" is in {}", self.places[row]))).collect();
        let shares_text = index.has_long_texts().then(|| texts.iter().map(Option::is_some).collect());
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
