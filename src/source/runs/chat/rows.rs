//! Makes a session of each row of one file.

use foldhash::HashMap;

use super::columns::{Cell, ColumnMap, Row};
use crate::json::Json;
use crate::model::vocabulary::problem;
use crate::model::{Details, identity, identity_after};
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::labels::{
    attempt_id, content_id, describe, describe_all, digest, lineage, run_name, score_of,
};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Conversation, Usage, owned};
use crate::source::{Input, Sink};
use crate::wording::preview;

pub struct Rows<'a> {
    map: &'a ColumnMap,
    run: Box<str>,
    /// Harbor exports a trial as a row for each episode, each the start of the next. By trial, its last.
    last_episodes: HashMap<i64, i64>,
    /// How many rows have had each id.
    uses: HashMap<i64, u32>,
    /// Which of the mapped columns some row has had.
    is_found: [bool; 4],
}

fn episode_of(row: &Row) -> Option<(i64, i64)> {
    let number = row.get("episode").text_or_raw()?.trim_start_matches("episode-").parse().ok()?;
    Some((identity(&[&row.get("trial_name").filled()?, row.get("run_id").tag(), row.get("task").tag()]), number))
}

/// A UUID, or as long a run of random letters and digits.
fn is_unique_anywhere(id: &str) -> bool {
    let is_random =
        |word: &str| word.len() >= 12 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    id.len() == 36 && id.split('-').count() == 5 || id.len() >= 20 && id.split(['-', '_']).any(is_random)
}

impl<'a> Rows<'a> {
    pub fn new(input: &Input, map: &'a ColumnMap) -> Self {
        let (last_episodes, uses, is_found) = Default::default();
        Self { map, run: run_name(input.named_path(), false), last_episodes, uses, is_found }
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
            *is_found |= name.as_ref().is_some_and(|name| row.get(name).raw().is_some());
        }
        let episode = episode_of(&row);
        if episode.is_some_and(|(trial, number)| self.last_episodes.get(&trial).is_some_and(|last| number < *last)) {
            sink.duplicate(record);
            return Ok(());
        }
        let no_messages =
            || Malformed::shape("no column of this row is a list of messages; name it with --map messages=COLUMN");
        let conversation = row.conversation(true).ok_or_else(no_messages)?;
        let (id, score) = (row.id(), row.score());
        let mut details = self.details(&row, [id, row.task(), score]);
        let given: Option<String> = id.and_then(|(_, value)| owned(value));
        let name = given.as_deref().or(details.task.as_deref()).map_or("row".into(), |name| preview(name, 80));
        let said = digest(&conversation);
        details.content = episode.is_none().then_some(said);
        let id = match (given, episode) {
            (Some(given), _) if self.map.id.is_some() || is_unique_anywhere(&given) => given,
            (_, Some((trial, _))) => content_id(&name, trial),
            _ => {
                details.lineage = lineage(&name, &conversation);
                content_id(&name, identity_after(said, &[&facts_of(&details), row.get("run").tag()]))
            }
        };
        let Some(mut attempt) = self.begin(sink, record, id, details) else { return Ok(()) };
        sink.fragment(attempt.session).snapshot_rank = Some(episode.map_or(0, |(_, number)| number));
        if let Some((column, value)) =
            score.filter(|(_, value)| value.is_set() && value.raw() != Some("\"\"") && score_of(*value).is_none())
        {
            let shown = preview(value.raw().unwrap_or_default(), 40);
            sink.note(
                record,
                problem::BAD_SCORE,
                format!("its `{column}` is {shown}, which is no number or boolean, so it is unscored"),
            );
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
        let mut details =
            Details { run: Some(self.run.clone()), lineage: lineage("row", &conversation), ..Details::default() };
        let id = attempt_id(&mut details, "row", digest(&conversation));
        if let Some(mut attempt) = self.begin(sink, record, id, details) {
            attempt.say_all(sink, record, &conversation);
            attempt.end(sink, record, Ending::default(), None);
        }
    }

    /// A row that repeats another is a session too: whether to drop it is the filter's decision.
    fn begin(&mut self, sink: &mut Sink, record: &mut Record, id: String, details: Details) -> Option<Attempt> {
        let uses = *self.uses.entry(identity(&[&id])).and_modify(|uses| *uses += 1).or_insert(1);
        Attempt::begin(sink, record, &if uses == 1 { id } else { format!("{id}#{uses}") }, details, None)
    }

    fn details(&self, row: &Row, [id, task, score]: [Option<Cell>; 3]) -> Details {
        let mut details = Details {
            agent: owned(row.get("agent")),
            model: owned(row.get("model").or(row.get("model_name")).or(row.get("response.model"))),
            run: owned(row.get("run")).or_else(|| Some(self.run.clone())),
            task: task.and_then(|(_, value)| owned(value)),
            score: score.and_then(|(_, value)| score_of(value)),
            ..Details::default()
        };
        let used = [id, task, score].into_iter().flatten().map(|(name, _)| name);
        let used: Vec<&str> =
            used.chain(self.map.message_columns()).chain(["agent", "model", "run", "system", "tools"]).collect();
        for (name, value) in row.members.iter().filter(|(name, _)| !used.contains(&name.as_str())) {
            describe(&mut details, name, *value);
        }
        describe_all(&mut details, row.get("metadata"), &[]);
        details
    }

    pub fn finish(&self, sink: &mut Sink) {
        let absent = self.map.named().into_iter().zip(self.is_found).filter(|(_, is_found)| !is_found);
        for name in absent.filter_map(|(name, _)| name.as_ref()) {
            sink.warn(format_args!("no row has the column `{name}` that --map names"));
        }
    }
}

/// What tells two rows with one conversation apart. It leaves out the run, which can change with the file's name.
fn facts_of(details: &Details) -> String {
    serde_json::json!([details.agent, details.model, details.task, details.score, details.attributes]).to_string()
}
