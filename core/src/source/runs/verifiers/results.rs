//! A row of `results.jsonl`, which is one rollout.

use foldhash::HashSet;

use super::{ending_of, setup_of};
use crate::json::{Json, json_record};
use crate::model::vocabulary::problem;
use crate::model::{Address, Details, Text, identity, identity_after};
use crate::source::input::records::for_each_record;
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::Attempt;
use crate::source::runs::attempt::addresses::{local_task, opening_digest, session_id};
use crate::source::runs::attempt::labels::{describe_all, score_of};
use crate::source::runs::dialects::{self, Conversation, Message, Role, Usage, owned};
use crate::source::{ColumnMap, Input, Limits, Sink};

json_record!(Row {
    example_id,
    prompt,
    completion,
    task,
    answer,
    info,
    reward,
    metrics,
    token_usage,
    tool_defs,
    model
});

/// The columns that are no attributes. The old `id` names neither the rollout nor, as a rule, the problem.
const READ: [&str; 6] = ["id", "example_id", "prompt", "completion", "reward", "info"];

pub struct Results<'a> {
    run: &'a Address,
    map: &'a ColumnMap,
    environment: Option<String>,
    model: Option<Text>,
    /// The number of problems that the rows cycle through, where their prompts do not tell them.
    cycle: Option<u64>,
    /// A digest of how the first row opens, which tells this run's rows from another's.
    digest: Option<i64>,
    rows_read: u64,
}

impl<'a> Results<'a> {
    pub fn new(input: &Input, run: &'a Address, metadata: Json, map: &'a ColumnMap, limits: Limits) -> Self {
        let [env_id, env, model] = metadata.pick(["env_id", "env", "model"]);
        let setup = setup_of(input.named_path());
        let (in_name, model_in_name) = setup.as_deref().and_then(|setup| setup.split_once("--")).unzip();
        Self {
            run,
            map,
            environment: owned(env_id.or(env)).or(in_name.map(Into::into)),
            model: owned(model).or(model_in_name.map(|model| model.replace("--", "/").into())),
            cycle: cycle_of(input, metadata, limits),
            digest: None,
            rows_read: 0,
        }
    }

    pub fn read(&mut self, sink: &mut Sink, record: &mut Record, json: Json) -> Result<(), Malformed> {
        let row = Row::from(json);
        if row.prompt.raw().is_none() && row.completion.raw().is_none() {
            return Err(Malformed::shape("it is no rollout: it has neither `prompt` nor `completion`"));
        }
        let conversation = conversation_of(&row);
        let mapped = |column: &Option<String>| {
            column.as_deref().map(|name| json.get(name).or(json.at(name)).or(row.metrics.get(name)))
        };
        let (task, score) = (mapped(&self.map.task).and_then(owned), mapped(&self.map.score).unwrap_or(row.reward));
        let task: Text = task.unwrap_or_else(|| self.problem_of(&row).into());
        let address = Address { local_task: local_task(&task, &task, None, None), ..self.run.clone() };
        let mut details = Details {
            model: self.model.clone().or(owned(row.model)),
            task: Some(task.clone()),
            score: score_of(score),
            address: Some(address),
            ..Details::default()
        };
        self.environment.iter().for_each(|name| details.set_attribute("environment", name.as_str()));
        let info = row.info.text_or_raw().unwrap_or_default();
        [json, row.metrics, Json::embedded(&info)]
            .into_iter()
            .for_each(|object| describe_all(&mut details, object, &READ));

        let run_digest = *self.digest.get_or_insert_with(|| opening_digest(&conversation));
        self.rows_read += 1;
        let id = session_id(
            &task,
            identity_after(run_digest, &[details.model.as_deref().unwrap_or_default(), &self.rows_read.to_string()]),
        );
        let is_unreadable = details.score.is_none() && score.is_set();
        let mut attempt = Attempt::begin(sink, record, &id, details, None);
        if is_unreadable {
            sink.note(record, problem::BAD_SCORE, "its reward is no number, so it is unscored");
        }
        // A single-turn environment answers no call.
        attempt.may_lack_results =
            !conversation.iter().flat_map(|(_, message)| message).any(|it| it.role == Role::Tool);
        attempt.declare_tools(sink, row.tool_defs.or(Json::embedded(&info).get("oai_tools")));
        attempt.say_all(sink, record, &conversation);
        let [input, output] = row.token_usage.pick(["input_tokens", "output_tokens"]);
        attempt.spend_up_to(sink, record, Usage::counting([input, output, Json::NULL, Json::NULL, Json::NULL]));
        attempt.end(sink, record, ending_of(json), None);
        Ok(())
    }

    /// `task` names an environment or a subset of one, in which the problems count from 0.
    fn problem_of(&self, row: &Row) -> String {
        let subset =
            owned::<String>(row.task).filter(|name| name != "default" && Some(name) != self.environment.as_ref());
        let own = owned(row.example_id).unwrap_or_else(|| match self.cycle {
            Some(problems) => (self.rows_read % problems).to_string(),
            None => format!("{:08x}", question_digest(row) as u32),
        });
        itertools::join([self.environment.clone(), subset, Some(own)].into_iter().flatten(), "/")
    }
}

/// What the user's turn says in the completion is the environment's.
fn conversation_of<'a>(row: &Row<'a>) -> Conversation<'a> {
    let mut conversation = dialects::messages_or_text(".prompt", row.prompt, Role::User);
    dialects::mark_as_given(&mut conversation);
    for (path, message) in dialects::messages_or_text(".completion", row.completion, Role::Assistant) {
        conversation.push((path, message.map(|message| Message { is_aside: message.role == Role::User, ..message })));
    }
    conversation
}

/// The instructions are left out, since runs of one environment differ in them.
fn question_digest(row: &Row) -> i64 {
    let prompt = dialects::messages_or_text("", row.prompt, Role::User);
    let asked = prompt.iter().flat_map(|(_, message)| message).filter(|message| message.role != Role::System);
    let mut answer = row.answer.hash_without_nulls();
    if row.answer.text_or_raw().is_none_or(|answer| answer.is_empty()) {
        let facts = row.info.members().into_iter().filter(|(key, value)| key != "oai_tools" && value.is_set());
        answer = facts.fold(0, |sum, (key, value)| sum ^ identity(&[&key]).wrapping_mul(value.hash_without_nulls()));
    }
    asked.fold(answer, |digest, message| identity_after(digest, &[&message.text]))
}

/// For a whole file without `example_id` that has more prompts than problems, as when a model plays the user.
fn cycle_of(input: &Input, metadata: Json, limits: Limits) -> Option<u64> {
    let [problems, repeats] = metadata.pick(["num_examples", "rollouts_per_example"]).map(Json::amount);
    let (problems, repeats) = (problems?.unsigned_abs(), repeats.filter(|repeats| *repeats > 1)?.unsigned_abs());
    let (mut questions, mut rows) = (HashSet::default(), 0);
    for_each_record(input, limits, |json| {
        let row = Row::from(json);
        questions.insert(question_digest(&row));
        rows += 1;
        !row.example_id.is_set()
    });
    (Some(rows) == problems.checked_mul(repeats) && questions.len() as u64 > problems).then_some(problems)
}
