//! Groups the sessions that are nearly the same, for the rule that keeps one of each group.
//!
//! Every prompt of a harness shares its template, and every attempt at a task its prompt. So attempts are compared by
//! what they did, and only sessions without a task by their prompts.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;
use rayon::prelude::*;

use super::{ColumnProvider, Materials, Provided};
use crate::analysis::columns::added::NEAR_GROUP;
use crate::analysis::frame::{FrameExt, any, columns, is_kind};
use crate::analysis::needs::Kept;
use crate::analysis::similarity::sketch::{Sketch, leaders};
use crate::analysis::similarity::template::Template;
use crate::analysis::similarity::words::{hash_of_run, word_and_sign_hashes, word_hashes};
use crate::analysis::{Needs, Population};
use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{ASSISTANT_MESSAGE, TOOL_CALL, USER_MESSAGE};
use crate::model::{ColumnType, identity};

pub struct NearDuplicates {
    /// The least similarity, from 0 to 1.
    pub share: f64,
}

/// One event's subtype, text and tool.
type Said<'a> = (&'a str, &'a str, Option<&'a str>);

/// What one session is compared by.
struct Features {
    /// The words of its prompts. Empty if it has a task.
    prompts: Vec<u64>,
    /// Its calls or, if it has a task and made none, its replies.
    deeds: Sketch,
    /// A digest of which tools it called. One more can make all the difference, however few words it takes.
    tools: i64,
}

impl Features {
    fn of(events: &[Said], has_task: bool) -> Self {
        let texts =
            |subtype: &'static str| events.iter().filter(move |(own, ..)| *own == subtype).map(|(_, text, _)| *text);
        let mut deeds = texts(TOOL_CALL.subtype).flat_map(words_of_call).collect_vec();
        if deeds.is_empty() && has_task {
            deeds.extend(texts(ASSISTANT_MESSAGE.subtype).flat_map(word_and_sign_hashes));
        }
        let prompts = texts(USER_MESSAGE.subtype).filter(|_| !has_task).flat_map(word_hashes).collect();
        let tools = identity(&events.iter().filter_map(|(.., tool)| *tool).sorted().dedup().collect_vec());
        Self { prompts, deeds: Sketch::of(&deeds), tools }
    }
}

/// The names of the arguments are the tool's, and a time to wait is no part of what a command does.
fn words_of_call(call: &str) -> Vec<u64> {
    let arguments = Json::embedded(call);
    if !arguments.is_object() {
        return word_and_sign_hashes(call);
    }
    let values = arguments
        .members()
        .into_iter()
        .filter(|(name, value)| value.is_set() && !matches!(&**name, "duration" | "timeout"));
    let values = values.sorted_by(|a, b| a.0.cmp(&b.0)).filter_map(|(_, value)| value.text_or_raw());
    values.flat_map(|value| word_and_sign_hashes(&value)).collect()
}

impl NearDuplicates {
    /// For each session, the number of its group's leader.
    fn group(&self, tasks: &[Option<&str>], features: Vec<Features>) -> Vec<usize> {
        let distinct = features
            .iter()
            .map(|it| &it.prompts)
            .filter(|words| !words.is_empty())
            .unique_by(|words| hash_of_run(words));
        let template = Template::of(distinct.collect_vec().into_iter());
        let tools = features.iter().map(|it| it.tools.cast_unsigned()).collect_vec();
        let sketches: Vec<(Sketch, Sketch)> =
            features.into_par_iter().map(|it| (Sketch::of(&template.strip(it.prompts)), it.deeds)).collect();
        // Sessions that were asked nearly the same stand in for the attempts at one task.
        let by_prompt = sketches.iter().map(|(prompt, deeds)| (u64::from(deeds.is_empty()), prompt)).collect_vec();
        let by_prompt = leaders(&by_prompt, self.share);
        let problem = |row: usize| tasks[row].map_or(by_prompt[row] as u64, |task| identity(&[task]).cast_unsigned());
        let by_deeds = sketches
            .iter()
            .enumerate()
            .map(|(row, (_, deeds))| (hash_of_run(&[problem(row), tools[row]]), deeds))
            .collect_vec();
        let by_deeds = leaders(&by_deeds, self.share);
        (0..tasks.len()).map(|row| if sketches[row].1.is_empty() { by_prompt[row] } else { by_deeds[row] }).collect()
    }
}

impl ColumnProvider for NearDuplicates {
    fn columns(&self) -> Vec<Provided> {
        let meaning = "Equal in the sessions that --exclude-near-duplicates finds alike";
        vec![Provided { name: NEAR_GROUP.into(), kind: ColumnType::Integer, meaning, fact: None }]
    }

    fn needs(&self) -> Needs {
        Needs::events(Kept::WithoutOutputs)
    }

    fn add_to(&self, population: &mut Population, from: &Materials) -> Result<Vec<String>> {
        let keys = ["source", "session_id"];
        let places = population.members.select(keys)?.lazy().with_row_index("place", None);
        let events = (from.events)()?
            .filter(any([USER_MESSAGE, ASSISTANT_MESSAGE, TOOL_CALL].map(is_kind)))
            .join_on(places, &keys, JoinType::Inner)
            .select(columns(["place", "seq", "subtype", "text", "tool"]))
            .order_by(&["place", "seq"])
            .collect()?;
        let [subtypes, texts, tools] = ["subtype", "text", "tool"].map(|name| events.column(name)?.str());
        let events =
            izip!(events.column("place")?.idx()?.into_no_null_iter(), subtypes?.iter(), texts?.iter(), tools?.iter());
        let mut by_place: HashMap<IdxSize, Vec<Said>> = HashMap::default();
        events.for_each(|(place, subtype, text, tool)| {
            by_place.entry(place).or_default().extend(subtype.zip(text).map(|(subtype, text)| (subtype, text, tool)))
        });

        let tasks = population.members.column("task")?.str()?.iter().collect_vec();
        let features = tasks.par_iter().enumerate().map(|(place, task)| {
            Features::of(by_place.get(&(place as IdxSize)).map_or(&[], Vec::as_slice), task.is_some())
        });
        let groups = self.group(&tasks, features.collect()).into_iter().map(|leader| leader as i64).collect_vec();
        population.add_column(Column::new(NEAR_GROUP.into(), groups), col(NEAR_GROUP).first()).map(|()| Vec::new())
    }
}
