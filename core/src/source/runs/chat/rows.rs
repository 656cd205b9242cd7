//! Makes a session of each row of one file.

use foldhash::HashMap;

use super::columns::{Cell, ColumnMap, Row};
use crate::json::Json;
use crate::model::vocabulary::problem;
use crate::model::{Address, Details, identity, identity_after};
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::addresses::{self, is_unique_anywhere, local_task, opening_digest, session_id};
use crate::source::runs::attempt::labels::{describe, describe_all, headline_reward, score_of};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Conversation, Usage, owned};
use crate::source::{Input, Sink, stem};
use crate::wording::preview;

pub struct Rows<'a> {
    map: &'a ColumnMap,
    run: Address,
    /// Tells this file's rows from another's. It is a digest of the file's name, and then of how its first row opens.
    file_digest: i64,
    rows_read: u64,
    /// Harbor exports a trial as a row for each episode, each the start of the next. By trial, its last.
    last_episodes: HashMap<i64, i64>,
    /// The trial and the record number of each earlier episode.
    earlier_episodes: Vec<(i64, u32)>,
    /// By trial, the record number of its last episode.
    last_records: HashMap<i64, u32>,
    /// Which of the mapped columns some row has had.
    is_found: [bool; 4],
}

fn episode_of(row: &Row) -> Option<(i64, i64)> {
    let number = row.get("episode").text_or_raw()?.trim_start_matches("episode-").parse().ok()?;
    Some((identity(&[&row.get("trial_name").filled()?, row.get("run_id").tag(), row.get("task").tag()]), number))
}

impl<'a> Rows<'a> {
    pub fn new(input: &Input, map: &'a ColumnMap) -> Self {
        let (last_episodes, earlier_episodes, last_records, is_found, rows_read) = Default::default();
        let (run, file_digest) = (addresses::of_file(input.named_path()), identity(&[&stem(input.named_path())]));
        Self { map, run, file_digest, rows_read, last_episodes, earlier_episodes, last_records, is_found }
    }

    pub fn is_chat(&self, row: Json) -> bool {
        Row::new(row, self.map).conversation(false).is_some()
    }

    /// To be given the rows before they are read, until it returns false.
    pub fn note_episode(&mut self, row: Json) -> bool {
        if let Some((trial, number)) = episode_of(&Row::new(row, self.map)) {
            let last = self.last_episodes.entry(trial).or_insert(number);
            *last = number.max(*last);
        }
        !self.last_episodes.is_empty()
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json) -> Result<(), Malformed> {
        let row = Row::new(json, self.map);
        for (is_found, name) in self.is_found.iter_mut().zip(self.map.named()) {
            let has = |name: &String| {
                row.get(name).raw().is_some() || row.rewards().is_some_and(|(_, all)| all.get(name).is_set())
            };
            *is_found = *is_found || name.as_ref().is_some_and(has);
        }
        let episode = episode_of(&row);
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
        let conversation = row.conversation(true).ok_or_else(no_messages)?;
        let (id, task, score) = (row.id(), row.task(), row.score());
        let given: Option<String> = id.and_then(|(_, value)| owned(value));
        let mut details = details_of(&row, [id, task, score], self.map);
        let fault = self.set_score(&mut details, &row, score).err();
        let numbered = self.next_row_digest(&conversation);
        let name = given.as_deref().or(details.task.as_deref()).map_or("row".into(), |name| preview(name, 80));
        let labels = [details.task.as_deref(), details.model.as_deref(), Some(row.get("run").tag())];
        let labels = labels.map(Option::unwrap_or_default);
        let id = match (&given, episode) {
            (Some(given), _) if self.map.id.is_some() || is_unique_anywhere(given) => given.clone(),
            (_, Some((trial, _))) => session_id(&name, trial),
            (Some(given), _) => session_id(&name, identity_after(identity_after(self.file_digest, &[given]), &labels)),
            (None, _) => session_id(&name, identity_after(numbered, &labels)),
        };
        // Rows that share an id are sessions of their own, like any other rows.
        let key = episode.map(|(trial, _)| trial.to_string()).or(given).filter(|_| sink.find(&id).is_none());
        details.address = Some(address_of(&row, &self.run, key.map(Into::into), details.task.as_deref()));

        let mut attempt = Attempt::begin(sink, record, &id, details, None);
        sink.fragment(attempt.session).snapshot_rank = Some(episode.map_or(0, |(_, number)| number));
        if let Some(fault) = fault {
            sink.note(record, problem::BAD_SCORE, fault);
        }
        attempt.say_all(sink, record, &conversation);
        let totals =
            Usage::of(row.get("usage").or(row.get("response.usage"))).costing(row.get("cost_usd").or(row.get("cost")));
        attempt.spend_up_to(sink, record, totals);
        attempt.end(sink, record, Ending::default(), None);
        Ok(())
    }

    /// For a row that is only a list of messages.
    pub fn read_conversation(&mut self, sink: &mut Sink, record: &mut Record, conversation: Conversation) {
        let id = session_id("row", self.next_row_digest(&conversation));
        let details = Details { address: Some(self.run.clone()), ..Details::default() };
        let mut attempt = Attempt::begin(sink, record, &id, details, None);
        attempt.say_all(sink, record, &conversation);
        attempt.end(sink, record, Ending::default(), None);
    }

    /// Counts a row, and returns a digest of its file and its number there.
    fn next_row_digest(&mut self, conversation: &Conversation) -> i64 {
        if self.rows_read == 0 {
            self.file_digest ^= opening_digest(conversation);
        }
        self.rows_read += 1;
        identity_after(self.file_digest, &[&self.rows_read.to_string()])
    }

    /// The error says why the row is unscored, although it has something for a score.
    fn set_score(&self, details: &mut Details, row: &Row, cell: Option<Cell>) -> Result<(), String> {
        let mapped = self.map.score.as_deref();
        // A score that the user names says what a success is too.
        details.verdict = row.verdict().filter(|_| mapped.is_none());
        details.has_count_for_flag = row.has_count_for_flag();
        let (column, value) = match (cell.filter(|(_, value)| value.is_set()), row.rewards()) {
            (Some(cell), _) => cell,
            (None, Some((column, rewards))) => (column, headline_reward(rewards, mapped)?),
            (None, None) => return Ok(()),
        };
        details.score = score_of(value);
        if details.score.is_some() || matches!(value.raw(), None | Some("null" | "\"\"" | "{}")) {
            return Ok(());
        }
        let shown = preview(value.raw().unwrap_or_default(), 40);
        Err(format!("its `{column}` is {shown}, which is no number or boolean, so it is unscored"))
    }

    pub fn finish(&self, sink: &mut Sink) {
        let with_its_last = |(trial, record): &(i64, u32)| Some((*record, *self.last_records.get(trial)?));
        sink.origin.earlier_episodes = self.earlier_episodes.iter().filter_map(with_its_last).collect();
        let absent = self.map.named().into_iter().zip(self.is_found).filter(|(_, is_found)| !is_found);
        for name in absent.filter_map(|(name, _)| name.as_ref()) {
            sink.warn(format_args!("no row has the column `{name}` that --map names"));
        }
    }
}

/// Where a row is, in the run that its column `run` names or else in that of its `file`.
pub fn address_of(row: &Row, file: &Address, key: Option<Box<str>>, task: Option<&str>) -> Address {
    let run = owned::<String>(row.get("run")).map_or_else(|| file.clone(), |run| addresses::labelled(file, &run));
    let local_task = task.and_then(|task| local_task(task, task, row.benchmark(), None));
    Address { key, local_task, ..run }
}

/// What a row says of its session, but for its score. The columns that have no other use are attributes.
pub fn details_of(row: &Row, [id, task, score]: [Option<Cell>; 3], map: &ColumnMap) -> Details {
    let mut details = Details {
        agent: owned(row.get("agent")),
        model: owned(row.get("model").or(row.get("model_name")).or(row.get("response.model"))),
        task: task.and_then(|(_, value)| owned(value)),
        ..Details::default()
    };
    let used = [id, task, score].into_iter().flatten().map(|(name, _)| name);
    let used: Vec<&str> =
        used.chain(map.message_columns()).chain(["agent", "model", "run", "system", "tools"]).collect();
    for (name, value) in row.members.iter().filter(|(name, _)| !used.contains(&name.as_str())) {
        describe(&mut details, name, *value);
    }
    describe_all(&mut details, row.get("metadata"), &[]);
    details
}
