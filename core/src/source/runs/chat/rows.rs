//! Makes a session of each row of one file.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::ToCompactString;
use foldhash::HashMap;

use super::categories::Categories;
use super::header::Header;
use super::map::ColumnMap;
use super::row::{Cell, Labels, Row, shared};
use crate::json::Json;
use crate::model::vocabulary::problem;
use crate::model::{Address, Details, Given, LocalTask, RunKind, Text, identity, identity_after, name_in};
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::addresses::{self, is_unique_anywhere, local_task, opening_digest, session_id};
use crate::source::runs::attempt::labels::{headline_reward, score_of};
use crate::source::runs::attempt::{Attempt, Ending, OF_MISFITS};
use crate::source::runs::dialects::{Conversation, owned};
use crate::source::{Input, Sink, stem};
use crate::value::Value;
use crate::wording::preview;

/// The longest name that an id starts with.
const NAME_LENGTH: usize = 80;

pub struct Rows<'a> {
    map: &'a ColumnMap,
    header: Header,
    /// What the first rows have shown, until the reading starts.
    categories: Option<Categories>,
    labeller: Labeller,
    numbering: Numbering,
    /// Harbor exports a trial as a row for each episode, each the start of the next. By trial, its last.
    last_episodes: HashMap<i64, i64>,
    /// The trial and the record number of each earlier episode.
    earlier_episodes: Vec<(i64, u32)>,
    /// By trial, the record number of its last episode.
    last_records: HashMap<i64, u32>,
    /// Which of the mapped columns some row has had.
    is_found: [bool; 4],
}

impl<'a> Rows<'a> {
    pub fn new(input: &Input, map: &'a ColumnMap) -> Self {
        let (last_episodes, earlier_episodes, last_records, is_found) = Default::default();
        let labeller = Labeller::new(addresses::of_file(input.named_path()));
        let numbering = Numbering { file_digest: identity(&[&stem(input.named_path())]), rows_read: 0 };
        let header = Header::new(Vec::new(), map);
        Self {
            map,
            header,
            categories: None,
            labeller,
            numbering,
            last_episodes,
            earlier_episodes,
            last_records,
            is_found,
        }
    }

    /// Nothing for a row whose column of messages is null or empty, which does not show what the others hold.
    pub fn is_chat(&mut self, row: Value) -> Option<bool> {
        match Row::new(row, &mut self.header, self.map).conversation(true) {
            Some(messages) if messages.is_empty() => None,
            found => Some(found.is_some()),
        }
    }

    /// To be given the first rows before they are read, until it returns false.
    pub fn sample(&mut self, row: Value) -> bool {
        let row = Row::new(row, &mut self.header, self.map);
        let task = row.labels().task.filter(|_| self.map.task.is_none() && row.episode().is_none());
        let Some((column, value)) = task.and_then(|(column, value)| Some((column, value.text()?))) else {
            return false;
        };
        self.categories.get_or_insert_default().add(column, &value, || row.conversation(false))
    }

    /// To be given the rows before they are read, until it returns false.
    pub fn note_episode(&mut self, row: Value) -> bool {
        if let Some((trial, number)) = Row::new(row, &mut self.header, self.map).episode() {
            let last = self.last_episodes.entry(trial).or_insert(number);
            *last = number.max(*last);
        }
        !self.last_episodes.is_empty()
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, row: Value) -> Result<(), Malformed> {
        if let Some(categories) = self.categories.take() {
            self.header = Header::new(Vec::new(), self.map).without_task(categories.column());
        }
        let row = Row::new(row, &mut self.header, self.map);
        if self.is_found != self.map.named().map(Option::is_some) {
            self.is_found.iter_mut().zip(row.has_mapped()).for_each(|(is_found, has)| *is_found |= has);
        }
        let episode = row.episode();
        if let Some((trial, number)) = episode {
            if self.last_episodes.get(&trial).is_some_and(|last| number < *last) {
                self.earlier_episodes.push((trial, sink.record_number()));
                sink.duplicate(record);
                return Ok(());
            }
            self.last_records.entry(trial).or_insert(sink.record_number());
        }
        let no_messages =
            || Malformed::shape("no column of this row is a list of messages; name it with --map messages=COLUMN");
        // The first row's conversation goes into the ids of all.
        let list = row.usual_list().filter(|_| self.numbering.rows_read > 0);
        let conversation = if list.is_some() { Vec::new() } else { row.conversation(true).ok_or_else(no_messages)? };
        let labels = row.labels();
        let mut details = self.labeller.details_of(&row, labels, sink.wants_attributes());
        let fault = set_score(&mut details, &row, labels.score, self.map).err();

        self.numbering.count(&conversation);
        let given: Option<Cow<str>> = labels.id.and_then(|(_, value)| owned(value));
        let name = name_of(given.as_deref(), &details);
        let run = row.run().escaped();
        let told_by = [details.task.as_deref(), details.model.as_deref(), Some(&run)];
        let with_labels = |digest| session_id(&name, identity_after(digest, &told_by.map(Option::unwrap_or_default)));
        let id = match (&given, episode) {
            (Some(given), _) if self.map.id.is_some() || is_unique_anywhere(given) => given.as_ref().into(),
            (_, Some((trial, _))) => session_id(&name, trial),
            (Some(given), _) => with_labels(identity_after(self.numbering.file_digest, &[given])),
            (None, _) => with_labels(self.numbering.row_digest()),
        };
        // Rows that share an id are sessions of their own, like any other rows.
        let key = episode.map(|(trial, _)| trial.to_string().into()).or(given).filter(|_| sink.find(&id).is_none());
        let is_keyed_by_id = !sink.keeps_events() && key.is_some() && key.as_deref() == name_in(&id);
        let key = key.filter(|_| !is_keyed_by_id).map(Into::into);
        let address = Address { is_keyed_by_id, ..self.labeller.address_of(&row, key, details.task.as_deref()) };
        // Such a row's transcript is only compared to find copies, and what seems one is read again with its events.
        let is_outlined = !sink.keeps_events() && address.run.kind != RunKind::Labelled;
        details.address = Some(address);

        let mut attempt = Attempt::begin(sink, record, &id, details, None);
        attempt.is_outlined = is_outlined;
        sink.fragment(attempt.session).snapshot_rank = Some(episode.map_or(0, |(_, number)| number));
        if let Some(fault) = fault {
            sink.note(record, problem::BAD_SCORE, fault);
        }
        if sink.wants(OF_MISFITS) {
            attempt.declare_tools(sink, Json::embedded(&row.tools().text_or_raw().unwrap_or_default()));
        }
        match &list {
            Some(list) => attempt.say_list(sink, record, list),
            None => attempt.say_all(sink, record, &conversation),
        }
        if let Some(usage) = row.usage() {
            attempt.spend_up_to(sink, record, usage);
        }
        let [patch, verifier_output] = row.patch_and_verifier_output();
        if let Some((path, patch)) = patch {
            record.inside(path, |record| attempt.submit_patch(sink, record, Some(&patch)));
        }
        if let Some((path, output)) = verifier_output.filter(|(_, output)| !output.is_empty()) {
            record.inside(path, |record| attempt.verifier_printed(sink, record, &output));
        }
        attempt.end(sink, record, Ending::default(), None);
        sink.end_sessions();
        Ok(())
    }

    /// For a row that is only a list of messages.
    pub fn read_conversation(&mut self, sink: &mut Sink, record: &mut Record, conversation: Conversation) {
        self.numbering.count(&conversation);
        let id = session_id("row", self.numbering.row_digest());
        let details = Details { address: Some(self.labeller.file.clone()), ..Details::default() };
        let mut attempt = Attempt::begin(sink, record, &id, details, None);
        attempt.is_outlined = !sink.keeps_events();
        attempt.say_all(sink, record, &conversation);
        attempt.end(sink, record, Ending::default(), None);
        sink.end_sessions();
    }

    pub fn finish(&self, sink: &mut Sink) {
        let with_its_last = |(trial, record): &(i64, u32)| Some((*record, *self.last_records.get(trial)?));
        sink.origin.earlier_episodes = self.earlier_episodes.iter().filter_map(with_its_last).collect();
        if let Some(column) = &self.header.category {
            sink.warn(format_args!("rows with the same `{column}` have different prompts, so it is taken for a category and not for the task; if it is the task, say --map task={column}"));
        }
        let absent = self.map.named().into_iter().zip(self.is_found).filter(|(_, is_found)| !is_found);
        for name in absent.filter_map(|(name, _)| name.as_ref()) {
            sink.warn(format_args!("no row has the column `{name}` that --map names"));
        }
    }
}

/// What a row's session id starts with.
pub fn name_of<'a>(given_id: Option<&'a str>, details: &'a Details) -> Cow<'a, str> {
    match given_id.or(details.task.as_deref()) {
        None => "row".into(),
        Some(name) if name.len() <= NAME_LENGTH && name.bytes().all(|byte| byte.is_ascii_graphic()) => name.into(),
        Some(name) => preview(name, NAME_LENGTH).into(),
    }
}

/// Tells rows apart that have no id.
struct Numbering {
    /// Tells this file's rows from another's. It is a digest of the file's name, and then of how its first row opens.
    file_digest: i64,
    rows_read: u64,
}

impl Numbering {
    fn count(&mut self, conversation: &Conversation) {
        if self.rows_read == 0 {
            self.file_digest ^= opening_digest(conversation);
        }
        self.rows_read += 1;
    }

    /// A digest of the latest row's file and its number there.
    fn row_digest(&self) -> i64 {
        identity_after(self.file_digest, &[&self.rows_read.to_compact_string()])
    }
}

/// The error says why the row is unscored, although it has something for a score.
fn set_score(details: &mut Details, row: &Row, cell: Option<Cell>, map: &ColumnMap) -> Result<(), String> {
    let (mapped, (verdict, is_count)) = (map.score.as_deref(), row.verdict());
    // A score that the user names says what a success is too.
    (details.verdict, details.has_count_for_flag) = (verdict.filter(|_| mapped.is_none()), is_count);
    let (column, value) = match cell.filter(|(_, value)| value.is_set()) {
        Some(cell) => cell,
        None => {
            let Some((column, rewards)) = row.rewards() else { return Ok(()) };
            (column, headline_reward(rewards.json(), mapped)?.into())
        }
    };
    details.score = score_of(value);
    if details.score.is_some()
        || value.text_or_raw().is_none_or(|text| text.is_empty() || value.is_object() && text == "{}")
    {
        return Ok(());
    }
    let shown = if value.is_string() { format!("\"{}\"", value.escaped()) } else { owned(value).unwrap_or_default() };
    let shown = preview(&shown, 40);
    Err(format!("its `{column}` is {shown}, which is no number or boolean, so it is unscored"))
}

/// Gives rows their labels. Neighbours mostly have the same, and then share one copy.
#[derive(Default)]
pub struct Labeller {
    file: Address,
    agent: Option<Text>,
    model: Option<Text>,
    task: Option<Text>,
    /// The address of the run that the latest column `run` has named.
    labelled: Option<Address>,
    benchmark: Option<Text>,
    local_task: Option<Arc<LocalTask>>,
}

impl Labeller {
    pub fn new(file: Address) -> Self {
        Self { file, ..Self::default() }
    }

    /// What a row says of its session, but for its score.
    pub fn details_of(&mut self, row: &Row, labels: Labels, with_attributes: bool) -> Details {
        let mut details = Details {
            given: Given::agent(shared(row.agent(), &mut self.agent).cloned(), None),
            model: shared(row.model(), &mut self.model).cloned(),
            task: labels.task.and_then(|(_, value)| shared(value, &mut self.task)).cloned(),
            lacks_attributes: !with_attributes,
            ..Details::default()
        };
        if with_attributes {
            row.describe(&mut details, labels);
        }
        details
    }

    /// Where a row is, in the run that its column `run` names or else in that of its file.
    pub fn address_of(&mut self, row: &Row, key: Option<Text>, task: Option<&str>) -> Address {
        let benchmark = shared(row.benchmark(), &mut self.benchmark);
        if self.local_task.as_ref().is_none_or(|last| Some(&*last.id) != task || last.benchmark.as_ref() != benchmark) {
            self.local_task = task.and_then(|task| local_task(task, task, benchmark.cloned(), None));
        }
        let run = match owned::<Cow<str>>(row.run()) {
            None => &self.file,
            Some(name) => {
                self.labelled.take_if(|last| *last.run.run_name != *name);
                self.labelled.get_or_insert_with(|| addresses::labelled(&self.file, name.into()))
            }
        };
        Address { key, local_task: self.local_task.clone(), ..run.clone() }
    }
}
