//! Reads captures into shards, in parallel.

use std::ops::Range;
use std::path::Path;

use super::job::Job;
use super::shard::Shard;
use crate::error::Result;
use crate::parallel::{in_parallel, threads_for_each};
use crate::source::{Input, stem};

const SHARD_BYTES: Range<u64> = 1 << 20..32 << 20;
const SHARD_FILES: usize = 4096;

pub fn read_all<'a>(inputs: &'a [Input], job: &Job, keep_events: bool) -> Result<Vec<Shard<'a>>> {
    let observer = &job.options.observer;
    // Opening a file costs about as much as reading a page of it.
    let work = |inputs: &[Input]| inputs.iter().map(|input| input.stamp.bytes + 4096).sum();
    observer.began("reading", work(inputs));
    let plan = plan(inputs);
    let threads = threads_for_each(plan.len());
    let mut shards = in_parallel(plan, |inputs| {
        let shard = Shard::read(inputs, job, keep_events || are_named_for(inputs, &job.needs.families), threads);
        observer.advanced(work(inputs));
        shard
    })?;
    job.warnings.add_from_files(shards.iter_mut().flat_map(|shard| shard.warnings.drain(..)));
    Ok(shards)
}

/// True if each file, or a folder above it, is called as one of these sessions is. Those are nearly always its family's,
/// and would otherwise be read a second time for their events.
fn are_named_for(inputs: &[Input], sessions: &[String]) -> bool {
    let is_named = |place: &Path| sessions.iter().any(|session| stem(place) == *session);
    !sessions.is_empty() && inputs.iter().all(|input| input.named_path().ancestors().any(is_named))
}

/// Cuts the inputs into runs by their size and count, so that the thread count changes no byte of the result.
fn plan(inputs: &[Input]) -> Vec<&[Input]> {
    let total: u64 = inputs.iter().map(|input| input.stamp.bytes).sum();
    let target = (total / 16).clamp(SHARD_BYTES.start, SHARD_BYTES.end);
    let (mut bytes, mut files) = (0, 0);
    let is_last_of_run = |input: &Input| {
        (bytes, files) = (bytes + input.stamp.bytes, files + 1);
        let is_full = bytes >= target || files == SHARD_FILES;
        if is_full {
            (bytes, files) = (0, 0);
        }
        is_full
    };
    inputs.split_inclusive(is_last_of_run).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_named_for_a_session_by_their_own_names_or_a_folders() {
        let are_named = |paths: &[&str], sessions: &[&str]| {
            let inputs: Vec<_> = paths.iter().map(|path| Input { path: path.into(), ..Input::default() }).collect();
            are_named_for(&inputs, &sessions.iter().map(|id| id.to_string()).collect::<Vec<_>>())
        };
        assert!(are_named(&["in/root.jsonl.gz", "in/root/subagents/agent-1.jsonl"], &["root"]));
        assert!(!are_named(&["in/root.jsonl", "in/rooted.jsonl"], &["root"]));
        assert!(!are_named(&[], &[]));
    }
}
