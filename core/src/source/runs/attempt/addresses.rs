//! Where a run is, what it is called, and the ids of its sessions.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use itertools::Itertools;
use regex::Regex;

use crate::model::{Address, LocalTask, RunKind, Text, identity, identity_after};
use crate::source::runs::dialects::{Conversation, Role};
use crate::source::{ShardName, file_name, stem};

/// Names that say nothing about which run it is.
#[rustfmt::skip]
const GENERIC: &[&str] = &[
    "", "output", "result", "results", "data", "default", "trajectory", "trajectories", "trajs", "traces", "agent",
    "simulations", "shard", "part",
];
const SPLITS: [&str; 3] = ["train", "test", "validation"];

/// The run that a file is, or that it is one shard of.
pub fn of_file(file: &Path) -> Address {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:0\d{3,}|(?:part|shard|chunk)[-_]?\d+(?:-.*)?)$").expect("valid"));
    let (own, folder) = (stem(file), file.parent().unwrap_or(Path::new("")));
    match ShardName::of(&file_name(file)) {
        Some(ShardName { set, .. }) => {
            let before_number = set.rsplit_once('*').map_or("", |(start, _)| start.trim_end_matches(['-', '_', '.']));
            named(&folder.join(&set), Some(before_number), folder)
        }
        None if NUMBERED.is_match(&own) => of_folder(folder),
        None => named(file, Some(&own), folder),
    }
}

/// The run that a folder is.
pub fn of_folder(folder: &Path) -> Address {
    named(folder, None, folder)
}

/// The rows of `file` whose column `run` has this value.
pub fn labelled(file: &Address, run_name: Text) -> Address {
    file.clone().with_run(|run| (run.run_name, run.kind) = (run_name, RunKind::Labelled))
}

/// A conversation that stands alone at `place`, among others in `folder`.
pub fn loose(place: &Path, folder: &Path, key: &str) -> Address {
    Address { key: Some(key.into()), ..named(place, None, folder).with_run(|run| run.kind = RunKind::Loose) }
}

/// The conversations in a file of traces. They take the folder's name if they go on in its other files.
pub fn of_traces(file: &Path, is_spread: bool) -> Address {
    let own = Some(stem(file)).filter(|_| !is_spread);
    named(file, own.as_deref(), file.parent().unwrap_or(Path::new(""))).with_run(|run| run.kind = RunKind::Trace)
}

/// A run at `place` is called by its `own` name or, where that is generic, by that of the nearest folder that has one.
fn named(place: &Path, own: Option<&str>, folder: &Path) -> Address {
    let names = own.map(String::from).into_iter().chain(folder_names(folder));
    let mut telling = names.filter(|name| !GENERIC.contains(&name.as_str()));
    let run_name = match (telling.next(), telling.next()) {
        (Some(split), Some(set)) if SPLITS.contains(&split.as_str()) => format!("{set}/{split}"),
        (name, _) => name.unwrap_or_else(|| stem(place)),
    };
    Address::default().with_run(|run| (run.place, run.run_name) = (place.to_string_lossy().into(), run_name.into()))
}

/// The names of a folder and of those above it. The top of a zip or tar goes by that file's name.
pub fn folder_names(folder: &Path) -> impl Iterator<Item = String> {
    let names = folder.ancestors().filter(|folder| folder.file_name().is_some()).map(file_name);
    names.map(|name| name.strip_suffix('!').map_or(name.to_string(), |container| stem(Path::new(container))))
}

/// The part of a digest that a session id shows.
pub fn short_digest(digest: i64) -> i64 {
    (digest.cast_unsigned() >> 16).cast_signed()
}

/// An id for a session whose own name is not unique. `digest` tells its run from others.
pub fn session_id(name: &str, digest: i64) -> CompactString {
    // This is `{name}@{:012x}`, which takes five times as long through the formatter.
    let (mut id, mut digits) = (CompactString::new(name), [b'@'; 13]);
    hex::encode_to_slice(&digest.to_be_bytes()[..6], &mut digits[1..]).expect("two digits a byte");
    id.push_str(str::from_utf8(&digits).expect("ASCII"));
    id
}

/// An id for an attempt whose run has neither an id nor a file of its own. It survives a move, growth and rescoring.
pub fn attempt_id(key: &str, model: Option<&str>, conversation: &Conversation) -> CompactString {
    session_id(key, identity_after(opening_digest(conversation), &[model.unwrap_or_default()]))
}

/// A digest of a conversation as far as its first reply, which stays as it is while the conversation grows.
pub fn opening_digest(conversation: &Conversation) -> i64 {
    let messages = conversation.iter().filter_map(|(_, message)| message.as_ref());
    messages.take_while_inclusive(|message| message.role != Role::Assistant).fold(0, |digest, message| {
        let calls = message.calls.iter().flat_map(|call| [call.id.as_deref().unwrap_or_default(), &call.arguments]);
        let texts = calls.chain([&*message.text, &message.reasoning]).collect_vec();
        identity_after(digest ^ message.time.unwrap_or(0), &texts)
    })
}

/// True for a UUID, or as long a run of random letters and digits.
pub fn is_unique_anywhere(id: &str) -> bool {
    let is_random =
        |word: &str| word.len() >= 12 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    id.len() == 36 && id.split('-').count() == 5 || id.len() >= 20 && id.split(['-', '_']).any(is_random)
}

/// What is the same in every copy of a traced conversation: its id if that is unique, and else its first trace.
pub fn conversation_digest(id: &str, first_trace: &str) -> i64 {
    identity(&[if is_unique_anywhere(id) { id } else { first_trace }])
}

/// Describes `task` if `id`, its part that the benchmark gave it, is only a number, such as `17` or `q17`.
pub fn local_task(
    task: &str,
    id: &str,
    benchmark: Option<Text>,
    question_digest: Option<i64>,
) -> Option<Arc<LocalTask>> {
    const COUNTED: [&str; 11] =
        ["", "q", "question", "problem", "task", "sample", "example", "item", "id", "idx", "test"];
    let word = id.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_local = word.len() < id.len()
        && COUNTED.iter().any(|known| known.eq_ignore_ascii_case(word.trim_end_matches(['-', '_', ' ', '/'])));
    is_local.then(|| Arc::new(LocalTask { id: task.into(), benchmark, question_digest }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_have_one_place_and_a_generic_name_gives_way_to_its_folder() {
        for (file, place, name) in [
            ("/runs/gpt/eval.jsonl.gz", "/runs/gpt/eval.jsonl.gz", "eval"),
            ("/runs/gpt/results.jsonl", "/runs/gpt/results.jsonl", "gpt"),
            ("/set/data/train-00001-of-00002-ab12.parquet", "/set/data/train-*-of-00002.parquet", "set/train"),
            ("/set/test/0003.parquet", "/set/test", "set/test"),
            ("/spark/part-00007-c000.snappy.parquet", "/spark", "spark"),
            ("/logs/2026.jsonl", "/logs/2026.jsonl", "2026"),
            ("/in/job.tar.gz!/output.jsonl", "/in/job.tar.gz!/output.jsonl", "job"),
        ] {
            let address = of_file(Path::new(file));
            assert_eq!((&*address.run.place, &*address.run.run_name), (place, name));
        }
    }

    #[test]
    fn only_a_bare_number_is_a_local_task() {
        let is_local = |id: &&str| local_task(id, id, None, None).is_some();
        assert!(["17", "q3", "Task_04", "test/12"].iter().all(is_local));
        assert!(!["HumanEval/0", "django__django-11099", "task", "gsm8k-3", ""].iter().any(is_local));
    }
}
