//! The first generation: rows of a task, a trial, a reward and messages. Only the file's name has the model.

use super::{FIRST, task_of};
use crate::json::Json;
use crate::model::vocabulary::ending;
use crate::model::{Address, Details, Given, Text};
use crate::source::input::lines::find_in;
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::addresses::{self, attempt_id};
use crate::source::runs::attempt::labels::{describe, score_of};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Conversation, conversation, owned};
use crate::source::{Input, Limits, Sink, stem};

const DOMAINS: [&str; 2] = ["airline", "retail"];

pub struct Run {
    address: Address,
    model: Option<Text>,
    domain: Option<&'static str>,
}

impl Run {
    pub fn new(input: &Input) -> Self {
        let name = stem(input.named_path());
        let domain = DOMAINS.into_iter().find(|domain| name.contains(domain));
        let address = addresses::of_file(input.named_path()).with_run(|run| run.model_is_from_name = true);
        Self { address, model: model_in(&name).map(Into::into), domain: domain.or_else(|| domain_in(input)) }
    }

    pub fn read(&self, sink: &mut Sink, record: &mut Record, row: Json) -> Result<(), Malformed> {
        let [task_id, trial, reward, info, messages] = row.pick(["task_id", "trial", "reward", "info", "traj"]);
        let task_id: String =
            owned(task_id).ok_or_else(|| Malformed::shape("it is not a trial: it has no `task_id`"))?;
        let mut conversation = conversation(".traj", messages);
        for answer in
            conversation.iter_mut().filter_map(|(_, message)| message.as_mut()).flat_map(|message| &mut message.results)
        {
            answer.is_error = Some(answer.text.starts_with("Error"));
        }
        let task =
            domain_of(&conversation).or(self.domain).map_or(task_id.clone(), |domain| format!("{domain}/{task_id}"));
        let number = trial.amount().map(|trial| trial + 1);
        let name = format!("{task}/{}", number.unwrap_or(1));
        let address =
            Address { key: Some(name.as_str().into()), local_task: task_of(FIRST, &task), ..self.address.clone() };
        let mut details = Details {
            model: self.model.clone(),
            task: Some(task.into()),
            given: Given::attempt(number),
            score: score_of(reward),
            address: Some(address),
            ..Details::default()
        };
        describe(&mut details, "user_cost", info.get("user_cost"));
        for part in ["r_actions", "r_outputs"] {
            describe(&mut details, &part.replace("r_", "reward_"), info.at("reward_info.info").get(part));
        }
        let mut attempt = Attempt::begin(sink, record, &attempt_id(&name, None, &conversation), details, None);
        attempt.say_all(sink, record, &conversation);
        let ending = match info.get("error").filled() {
            Some(error) => Ending::new(ending::ERROR, &error),
            // The environment gives this only once the conversation is over.
            None if info.get("reward_info").raw() == Some("null") => Ending::new(ending::LIMIT, "it ran out of steps"),
            None => Ending::COMPLETED,
        };
        attempt.end(sink, record, ending, None);
        Ok(())
    }
}

/// From `gpt-4o-airline`, or from `tool-calling-gpt-4o-0.0_range_0--1_user-…`.
fn model_in(name: &str) -> Option<&str> {
    let with_temperature = || {
        ["tool-calling-", "few-shot-", "react-", "act-"]
            .iter()
            .find_map(|strategy| name.split_once("_range_")?.0.strip_prefix(strategy))
    };
    let published = DOMAINS.iter().find_map(|domain| name.strip_suffix(domain)?.strip_suffix('-'));
    published.or_else(|| Some(with_temperature()?.rsplit_once('-')?.0))
}

/// The policy that opens a conversation names its domain in its title.
fn domain_of(conversation: &Conversation) -> Option<&'static str> {
    let title = conversation.first()?.1.as_ref()?.text.lines().next()?.to_lowercase();
    DOMAINS.into_iter().find(|domain| title.starts_with(&format!("# {domain}")))
}

/// For the trials that crashed before they had one.
fn domain_in(input: &Input) -> Option<&'static str> {
    find_in(input, Limits::default(), |row| {
        let messages = Json::embedded(row).get("traj");
        (!messages.items().is_empty() || !messages.is_set()).then(|| domain_of(&conversation("", messages)))
    })?
}
