//! A trajectory that is in no trial, and so has no task or score.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use regex::Regex;

use super::atif::{Trajectories, Within, resolve};
use crate::json::Json;
use crate::model::{Details, Given, identity_after};
use crate::source::input::compression::{plain_name, plain_path};
use crate::source::input::text::read_small_file;
use crate::source::record::Record;
use crate::source::runs::attempt::addresses::{self, session_id};
use crate::source::runs::attempt::labels::describe_all;
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::owned;
use crate::source::{Context, Input, Limits, Sink, file_name};

/// The files that the trajectories in one folder link to, each with a trajectory that does.
struct Links(HashMap<PathBuf, PathBuf>);

/// True for a child or a continuation whose root is being read too.
pub fn is_linked_from_another(input: &Input, context: &Context, sink: &mut Sink) -> bool {
    let (own, limits) = (plain_path(&input.path), sink.limits);
    let links_of = |other: &Input| {
        let from = plain_path(&other.path);
        links_in(other, limits).into_iter().map(move |to| (to, from.clone()))
    };
    let root = input.path.ancestors().skip(1).take(3).find_map(|folder| {
        let links = || Links(context.related.in_folder(folder).iter().flat_map(links_of).collect());
        context.related.once(folder, links).0.get(&own).cloned()
    });
    // Of two that link to each other, neither would be read.
    root.is_some_and(|root| context.neighbour(&root, sink).is_some() && !leads_back(input, limits))
}

pub fn may_have_links(input: &Input) -> bool {
    plain_name(&file_name(&input.path)).ends_with(".json")
}

pub fn links_in(input: &Input, limits: Limits) -> Vec<PathBuf> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:trajectory_path|continued_trajectory_ref)"\s*:\s*("(?:[^"\\]|\\.)*")"#).expect("valid")
    });
    if !may_have_links(input) {
        return Vec::new();
    }
    let text = read_small_file(&input.path, limits).unwrap_or_default();
    let links =
        LINK.captures_iter(&text).filter_map(|link| Some(resolve(input.folder(), &Json::embedded(&link[1]).text()?)));
    links.collect()
}

fn leads_back(input: &Input, limits: Limits) -> bool {
    let (mut pending, mut seen) = (links_in(input, limits), HashSet::default());
    while let Some(path) = pending.pop() {
        if seen.insert(path.clone()) {
            pending.extend(links_in(&Input { path, ..Input::default() }, limits));
        }
    }
    seen.contains(&plain_path(&input.path))
}

/// Returns the files that it links to.
pub fn read(sink: &mut Sink, record: &mut Record, json: Json, input: &Input) -> Vec<PathBuf> {
    let [own_id, trajectory_id, agent, steps, extra] =
        json.pick(["session_id", "trajectory_id", "agent", "steps", "extra"]);
    let name: String = owned(own_id.or(trajectory_id)).unwrap_or("trajectory".into());
    let [agent, agent_version, model] = agent.pick(["name", "version", "model_name"]).map(owned);
    let named_folder = input.named_path().parent().unwrap_or(Path::new(""));
    // Writers share a `session_id` between files, and some have only a placeholder.
    let steps = steps.items();
    let opening = steps.iter().take_while_inclusive(|step| step.get("source").tag() != "agent");
    let opening = opening.flat_map(|step| step.pick(["timestamp", "message"]));
    let id =
        session_id(&name, opening.fold(0, |digest, part| identity_after(digest, &[&part.text().unwrap_or_default()])));
    let address = Some(addresses::loose(input.named_path(), named_folder, &name));
    let mut details = Details { given: Given::agent(agent, agent_version), model, address, ..Details::default() };
    describe_all(&mut details, extra, &[]);
    let mut attempt = Attempt::begin(sink, record, &id, details, None);
    let mut trajectories = Trajectories::default();
    trajectories.linked.push(plain_path(&input.path));
    let folder_name = format!("{}/", named_folder.display());
    let within = Within { folder: input.folder(), folder_name: &folder_name, is_compaction: false };
    let totals = trajectories.read(sink, record, &mut attempt, json, within).unwrap_or_default();
    attempt.spend_up_to(sink, record, totals);
    attempt.end(sink, record, Ending::default(), None);
    trajectories.linked.split_off(1)
}
