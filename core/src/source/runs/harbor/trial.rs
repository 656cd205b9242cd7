//! One trial: its result, its trajectories and, where the result is missing, its config and its verifier's reward.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::atif::{Trajectories, Within};
use super::verifier;
use crate::json::{Json, Opening, json_record};
use crate::model::vocabulary::{SESSION_CREATED, ending, problem};
use crate::model::{Address, Details, Event, Given, identity, time};
use crate::source::input::compression::plain_or_compressed;
use crate::source::input::lines::head_of;
use crate::source::input::text::{JsonText, read_small_file};
use crate::source::record::{Malformed, Place, Record};
use crate::source::runs::attempt::addresses::{self, local_task, session_id, short_digest};
use crate::source::runs::attempt::labels::{describe, describe_all, headline_reward, score_of};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{Usage, owned, time_of};
use crate::source::runs::documents::Document;
use crate::source::{Context, Input, Limits, Sink, file_name};

json_record!(Trial {
    id,
    task_name,
    task_checksum,
    trial_name,
    source,
    config,
    agent_info,
    agent_result,
    verifier_result,
    exception_info,
    started_at,
    finished_at,
    step_results,
    reward_valid,
});

fn text_in(folder: &Path, name: &str) -> Option<JsonText<'static>> {
    let path = Some(plain_or_compressed(folder.join(name))).filter(|path| path.is_file())?;
    Some(read_small_file(&path, Limits::default()).unwrap_or_default())
}

pub fn is_trial(folder: &Path) -> bool {
    let says_so = |text: &JsonText| Opening::of(text).has("trial_name");
    let result = text_in(folder, "result.json");
    if result.as_ref().is_some_and(says_so) || text_in(folder, "config.json").as_ref().is_some_and(says_so) {
        return true;
    }
    // A damaged trial must not drop out of its job without a word.
    let has_agent = folder.join("agent").is_dir();
    (result.is_some() || has_agent) && is_in_job(folder) || has_agent && folder.join("verifier").is_dir()
}

pub fn is_in_job(folder: &Path) -> bool {
    job_id_in(&plain_or_compressed(folder.with_file_name("result.json"))).is_some()
}

/// Only the start of a job's result is read, since the rest can list every trial.
fn job_id_in(result: &Path) -> Option<String> {
    let text = head_of(result)?;
    let job = Opening::of(&text);
    job.has("n_total_trials").then(|| owned(job.get("id")).unwrap_or_default())
}

pub fn read_folder(folder: &Path, context: &Context, sink: &mut Sink) {
    let result = Document::open(&folder.join("result.json"), sink);
    let json = result.as_ref().map(Document::json).unwrap_or_default();
    let is_finished = json.get("trial_name").is_set();
    let beside = |name: &str| if is_finished { None } else { Document::open(&folder.join(name), sink) };
    let (config, reward) =
        (beside("config.json"), beside("verifier/reward.json").or_else(|| beside("verifier/reward.txt")));
    let mut trial = Trial::from(json);
    trial.config = config.as_ref().map_or(trial.config, Document::json);

    let named = PathBuf::from(sink.name_of(folder));
    let name =
        owned(trial.trial_name.or(trial.config.get("trial_name"))).unwrap_or_else(|| file_name(&named).to_string());
    let id_above = || job_id_in(&context.neighbour(&folder.with_file_name("result.json"), sink)?);
    let job = owned(trial.config.get("job_id")).or_else(id_above).filter(|id| !id.is_empty());
    let (id, mut details) = trial.identify(&name, job, addresses::of_folder(named.parent().unwrap_or(&named)));
    let rewards = reward.as_ref().map_or(trial.verifier_result.get("rewards"), Document::json);
    let fault = trial.set_score(&mut details, rewards, context).err();
    let mut attempt = Attempt::open(sink, &id, Some(name.as_str().into()), details);
    attempt.provider = trial.provider();
    let stages = stages(folder, trial.step_results);
    let trajectories = trajectories(&stages, sink);
    let [start, end] = trial.times(trajectories.first().map(|(_, document)| document));
    for document in [&result, &config, &reward].into_iter().flatten() {
        document.read(sink, |sink, record, json| {
            if record.place.file == result.as_ref().map(|result| &*result.name) && !json.get("trial_name").is_set() {
                return Err(Malformed::shape("it is not a trial's result: it has no `trial_name`"));
            }
            attempt.emit(sink, record, Event::of(SESSION_CREATED, start));
            Ok(())
        });
    }
    let (mut family, mut claimed) = (Trajectories::default(), Usage::default());
    for (agent_folder, document) in &trajectories {
        family.linked.push(agent_folder.join("trajectory.json"));
        let folder_name = sink.name_of(agent_folder) + "/";
        let within = Within { folder: agent_folder, folder_name: &folder_name, is_compaction: false };
        document.read(sink, |sink, record, json| {
            claimed = claimed.plus(family.read(sink, record, &mut attempt, json, within)?);
            Ok(())
        });
    }
    let record = &mut Record::reference(result.as_ref().map_or(Place::default(), Document::place));
    if let Some(fault) = fault {
        sink.note(record, problem::BAD_SCORE, fault);
    }
    let ending = match &result {
        _ if is_finished => trial.ending(),
        Some(_) => Ending::default(),
        None => Ending::new(ending::INTERRUPTED, "the trial has no result.json"),
    };
    // The job's own totals are sums of its results'.
    let totals = Some(trial.usage()).filter(|usage| *usage != Usage::default()).unwrap_or(claimed);
    attempt.spend_up_to(sink, record, totals);
    stages.iter().for_each(|stage| verifier::read(stage, &attempt, sink));
    attempt.end(sink, record, ending, end);
}

/// A result that has been taken out of its folder.
pub fn read_result_alone(
    sink: &mut Sink,
    record: &mut Record,
    json: Json,
    input: &Input,
    context: &Context,
) -> Result<(), Malformed> {
    let trial = Trial::from(json);
    let name: String =
        owned(trial.trial_name).ok_or_else(|| Malformed::shape("it is neither ATIF nor a trial's result"))?;
    let (id, mut details) =
        trial.identify(&name, owned(trial.config.get("job_id")), addresses::of_file(input.named_path()));
    let fault = trial.set_score(&mut details, trial.verifier_result.get("rewards"), context).err();
    let [start, end] = trial.times(None);
    let mut attempt = Attempt::begin(sink, record, &id, details, start);
    attempt.provider = trial.provider();
    if let Some(fault) = fault {
        sink.note(record, problem::BAD_SCORE, fault);
    }
    attempt.spend_up_to(sink, record, trial.usage());
    attempt.end(sink, record, trial.ending(), end);
    Ok(())
}

/// The trial's folder, and then that of each of its steps.
fn stages(folder: &Path, step_results: Json) -> Vec<PathBuf> {
    let order = step_results.items().into_iter().map(|step| step.get("step_name").tag()).collect_vec();
    let steps = std::fs::read_dir(folder.join("steps")).into_iter().flatten().flatten().map(|entry| entry.path());
    let steps = steps
        .sorted_by_key(|step| (order.iter().position(|name| step.ends_with(name)).unwrap_or(usize::MAX), step.clone()));
    [folder.to_owned()].into_iter().chain(steps).collect()
}

/// Those that are there, each with its folder.
fn trajectories(stages: &[PathBuf], sink: &Sink) -> Vec<(PathBuf, Document)> {
    let agents = stages.iter().map(|folder| folder.join("agent"));
    agents
        .filter_map(|agent| Document::open(&agent.join("trajectory.json"), sink).map(|document| (agent, document)))
        .collect()
}

impl<'a> Trial<'a> {
    /// Its session id and details. A trial has its name and its job from the start, and its own `id` only once it has ended.
    fn identify(&self, name: &str, job: Option<String>, run: Address) -> (String, Details) {
        let details = self.details(name);
        let run_id = job.as_ref().map(|job| short_digest(identity(&[job])));
        let question = self.task_checksum.filled().map(|checksum| identity(&[&checksum]));
        let local_task = details.task.as_deref().and_then(|task| local_task(task, task, owned(self.source), question));
        let address = Some(Address { key: Some(name.into()), local_task, ..run.with_run(|run| run.run_id = run_id) });
        (
            session_id(name, identity(&[&job.or(owned(self.id)).unwrap_or_default()])).into(),
            Details { address, ..details },
        )
    }

    /// The headline reward is the score, and the others are attributes. The error says why none is the headline.
    fn set_score(&self, details: &mut Details, rewards: Json, context: &Context) -> Result<(), String> {
        let mapped = context.columns.score.as_deref();
        describe_all(details, rewards, if mapped.is_some() { &[] } else { &["reward"] });
        let score = score_of(headline_reward(rewards, mapped)?);
        match self.reward_valid.boolean() {
            Some(false) => details.set_attribute("invalid_reward", score),
            _ => details.score = score,
        }
        // The releases that say whether a reward is valid leave the others out of the mean.
        details.unscored_as_zero = self.trial_name.is_set() && !self.reward_valid.is_set();
        Ok(())
    }

    fn details(&self, name: &str) -> Details {
        let [agent, version, model] = self.agent_info.pick(["name", "version", "model_info"]);
        let [configured_task, configured_agent] = self.config.pick(["task", "agent"]);
        // The trial's name has only the start of a long task's.
        let in_path = || {
            owned::<String>(configured_task.get("path"))
                .map(|path| file_name(Path::new(path.trim_end_matches('/'))).into())
        };
        let in_name = || name.rsplit_once("__").map(|(task, _)| task.into());
        let without_provider = |model: String| model.split_once('/').map_or(model.as_str(), |(_, name)| name).into();
        let mut details = Details {
            given: Given::agent(owned(agent.or(configured_agent.get("name"))), owned(version)),
            model: owned(model.get("name")).or_else(|| owned(configured_agent.get("model_name")).map(without_provider)),
            task: owned(self.task_name.or(configured_task.get("name"))).or_else(in_path).or_else(in_name),
            ..Details::default()
        };
        describe(&mut details, "trial_id", self.id);
        describe(&mut details, "dataset", self.source);
        describe(&mut details, "exception", self.exception().get("exception_type"));
        details
    }

    /// Times without a zone would be hours away from those of steps that have one.
    fn times(&self, trajectory: Option<&Document>) -> [Option<i64>; 2] {
        let has_zone = |written: Json| time::parse(written.tag()).is_some();
        let first_step = |document: &Document| has_zone(Opening::of(document.text()).inside("steps").get("timestamp"));
        let is_comparable = has_zone(self.started_at) || !trajectory.is_some_and(first_step);
        [self.started_at, self.finished_at].map(|written| time_of(written).filter(|_| is_comparable))
    }

    fn exception(&self) -> Json<'a> {
        let of_steps = self.step_results.items().into_iter().map(|step| step.get("exception_info"));
        of_steps.fold(self.exception_info, Json::or)
    }

    fn ending(&self) -> Ending {
        match self.exception().pick(["exception_type", "exception_message"]).map(Json::text) {
            [Some(name), message] => Ending::after_error(&name, &message.unwrap_or_default()),
            _ => Ending::COMPLETED,
        }
    }

    fn provider(&self) -> Option<String> {
        let in_name = || Some(self.config.at("agent.model_name").text()?.split_once('/')?.0.into());
        owned(self.agent_info.at("model_info.provider")).or_else(in_name)
    }

    fn usage(&self) -> Usage {
        let of_agent = |result: Json| {
            let [input, output, cached, cost] =
                result.pick(["n_input_tokens", "n_output_tokens", "n_cache_tokens", "cost_usd"]);
            Usage::counting([input, output, cached, Json::default(), Json::default()]).costing(cost)
        };
        let of_steps = self.step_results.items().into_iter().map(|step| of_agent(step.get("agent_result")));
        if self.agent_result.is_set() {
            of_agent(self.agent_result)
        } else {
            of_steps.fold(Usage::default(), Usage::plus)
        }
    }
}
