//! What the sessions of runs were in an archive of format version 2, which had no addresses.
//!
//! That version is fixed, and so are the ids that it made. Nothing here follows a change to a reader.

use std::path::Path;

use compact_str::CompactString;
use itertools::Itertools;

use super::attempt::addresses::{self, conversation_digest, local_task, session_id, short_digest};
use super::attempt::labels::headline_reward;
use super::dialects::{self, Conversation, Message, owned};
use super::{ColumnMap, chat, inspect, openhands, swe_bench, tau_bench};
use crate::json::Json;
use crate::model::{Address, Details, Fragment, Text, identity, identity_after};
use crate::source::stem;

pub const INSPECT: &str = "inspect";

/// A stored fragment with the address that today's reader would give it, as far as its path and its first `record` show.
pub fn with_address(stored: &Fragment, record: Option<&str>) -> Fragment {
    let mut fragment = stored.clone();
    let (path, id, record) =
        (Path::new(&*stored.origin), stored.given_id(), Json::embedded(record.unwrap_or_default()));
    let (folder, details) = (path.parent().unwrap_or(path), fragment.details.get_or_insert_default());
    let (task, run) = (details.task.clone().unwrap_or_default(), details.run.clone().unwrap_or_default());
    let text_of = |name: &str| details.attributes.get(name).and_then(|value| value.as_str()).map(Text::from);
    let address = match &*stored.source {
        _ if stored.is_child && stored.snapshot_rank.is_some() => addresses::loose(path, folder, id),
        "harbor" if details.task.is_none() => addresses::loose(path, folder, stored.name.as_deref().unwrap_or(id)),
        "harbor" => {
            // A trial's id has the digest of its job's id or, where it had none, that of its own.
            let digest = id.rsplit_once('@').and_then(|(_, digest)| i64::from_str_radix(digest, 16).ok());
            let own = short_digest(identity(&[&text_of("trial_id").unwrap_or_default()]));
            let is_folder =
                stored.name.as_deref().is_some_and(|name| path.ends_with(name)) || path.extension().is_none();
            let run = if is_folder { addresses::of_folder(folder) } else { addresses::of_file(path) };
            let question = record.get("task_checksum").filled().map(|checksum| identity(&[&checksum]));
            let local_task = local_task(&task, &task, text_of("dataset"), question);
            let run = run.with_run(|run| run.run_id = digest.filter(|digest| *digest != own));
            Address { key: stored.name.clone(), local_task, ..run }
        }
        INSPECT => {
            let sample: String = owned(record.get("id")).unwrap_or_default();
            let local_task = local_task(&task, &sample, None, inspect::question_digest(record.get("input")));
            Address { key: stored.name.clone(), local_task, ..addresses::of_file(path) }
        }
        "swe-agent" | "mini-swe-agent" => swe_bench::address_of(path, &task),
        "openhands" if !id.contains('@') => addresses::loose(path, folder, id),
        "openhands" => {
            fragment.snapshot_rank = Some(openhands::rank_of_try(path, details.given.attempt.unwrap_or(1)));
            let local_task = local_task(&task, &task, text_of("dataset"), None);
            Address { key: details.task.clone(), local_task, ..openhands::run_of(path) }
        }
        "tau-bench" => {
            let is_first = !record.get("termination_reason").is_set();
            let local_task = tau_bench::task_of(if is_first { tau_bench::FIRST } else { tau_bench::SECOND }, &task);
            let run = tau_bench::run_of(path, !is_first && folder.ends_with("simulations") && *run != stem(path));
            Address { key: stored.name.clone(), local_task, ..run.with_run(|run| run.model_is_from_name = is_first) }
        }
        "otel" => {
            let run_id = Some(conversation_digest(id, record.get("traceId").tag()));
            addresses::of_traces(path, run != addresses::of_file(path).run.run_name).with_run(|run| run.run_id = run_id)
        }
        _ => chat::stored_address(path, record, details),
    };
    // Of several rewards, the first by name was taken for the score.
    if stored.source == "harbor" && headline_reward(record.at("verifier_result.rewards"), None).is_err() {
        (details.score, details.unscored_as_zero) = (None, false);
    }
    details.address = Some(address);
    fragment
}

/// The ids that version 2 could have given the attempt that is read from `record` today.
///
/// It may have been scored again or have grown since then. For chat rows, the usual scores and each length are tried.
pub fn possible_ids(fragment: &Fragment, record: &str, columns: &ColumnMap) -> Vec<CompactString> {
    let (record, name) = (Json::embedded(record), fragment.name.as_deref().unwrap_or_default());
    let digests = match &*fragment.source {
        "chat" => return chat_ids(record, columns),
        "harbor" => vec![record.get("steps").content_hash()],
        "swe-agent" => {
            let conversation =
                swe_bench::swe_agent_conversation(record.get("history"), &record.get("trajectory").items());
            vec![whole_digest(&conversation) ^ record.at("info.model_stats").content_hash()]
        }
        "mini-swe-agent" => {
            let conversation = swe_bench::mini_conversation(record.get("messages"), false);
            vec![whole_digest(&conversation) ^ record.get("info").content_hash()]
        }
        "openhands" if record.is_array() => vec![record.content_hash()],
        "openhands" => {
            vec![record.get("history").content_hash() ^ record.get("metadata").content_hash().rotate_left(1)]
        }
        "tau-bench" => {
            let said =
                whole_digest(&dialects::conversation("", record.get("traj"))) ^ record.get("info").content_hash();
            let rewards = [record.get("reward"), Json::trusted("0"), Json::trusted("1")];
            rewards
                .map(|reward| said ^ reward.content_hash().rotate_left(1))
                .into_iter()
                .chain([record.content_hash()])
                .collect()
        }
        _ => Vec::new(),
    };
    digests.into_iter().map(|digest| session_id(name, digest)).collect()
}

fn chat_ids(record: Json, columns: &ColumnMap) -> Vec<CompactString> {
    if record.is_array() {
        return digests(&dialects::conversation("", record)).map(|digest| session_id("row", digest)).collect();
    }
    chat::as_in_version_2(record, columns, |name, details, conversation| {
        let Details { given, model, task, score, attributes, .. } = details;
        let scores = [*score, None, Some(0.0), Some(0.5), Some(1.0)].into_iter().unique_by(|it| it.map(f64::to_bits));
        let facts = scores.map(|score| serde_json::json!([given.agent, model, task, score, attributes]).to_string());
        let ids = digests(conversation).cartesian_product(facts.collect_vec());
        ids.map(|(said, facts)| session_id(name, identity_after(said, &[&facts, record.get("run").tag()]))).collect()
    })
    .unwrap_or_default()
}

fn whole_digest(conversation: &Conversation) -> i64 {
    digests(conversation).last().unwrap_or(0)
}

/// The digest of a conversation with no message, with its first, with its first two, and so on.
fn digests(conversation: &Conversation) -> impl Iterator<Item = i64> {
    let add = |digest: &mut i64, message: &Message| {
        let (role, time) = ((message.role as u8).to_string(), message.time.unwrap_or(0).to_string());
        let mut parts = vec![role.as_str(), &time, &message.text, &message.reasoning];
        parts.extend(
            message.calls.iter().flat_map(|call| [call.id.as_deref().unwrap_or_default(), &call.tool, &call.arguments]),
        );
        parts.extend(message.results.iter().map(|result| &*result.text));
        *digest = identity_after(*digest, &parts);
        Some(*digest)
    };
    std::iter::once(0).chain(conversation.iter().filter_map(|(_, message)| message.as_ref()).scan(0, add))
}
