//! Knows a forgotten attempt again when it is scored again, grows, moves or is copied.
//!
//! Its session id cannot do that: the id of a row goes by its number, which the next row takes once it is deleted.
//! So an archive keeps digests of what the attempt was, called marks here. Archives store them, so how they are
//! made must never change.

use foldhash::HashSet;

use super::attempt::{Attempt, RunKey, attempts, remove};
use super::prefixes::Prefixes;
use super::version_2;
use crate::error::Result;
use crate::ingest::forgotten::Forgotten;
use crate::ingest::job::Job;
use crate::ingest::shard::{FragmentRef, Shard, fragment, fragment_mut};
use crate::model::{OriginKey, identity, identity_after};

/// Marks that are found from an attempt's address alone.
struct Marks {
    /// This very session, which goes even if it was spared when its like was forgotten.
    own: Vec<i64>,
    /// The same attempt in any run.
    alike: Vec<i64>,
}

impl Marks {
    fn of(attempt: &Attempt) -> Self {
        let (address, source, id) = (attempt.address, &*attempt.fragment.source, attempt.fragment.given_id());
        if attempt.is_trace() {
            let own = vec![identity_after(address.run_id.unwrap_or(0), &["trace", id])];
            return Self { own, alike: Vec::new() };
        }
        let mut own = vec![identity_after(address.transcript_digest, &["session", source, &address.place, id])];
        // This one holds even if another --map gives it another task.
        let mut alike = vec![identity_after(address.transcript_digest, &["in file", &attempt.fragment.origin])];
        if let Some((run, key)) = address.run_id.zip(attempt.key()) {
            own.push(identity_after(run, &["at key", source, &address.place, key]));
            alike = vec![identity_after(run, &["in run", source, key]), identity(&["with id", source, id])];
        }
        Self { own, alike }
    }
}

/// The mark of a transcript. Until it has a reply, a transcript is like too many others, so it counts only at its address.
fn transcript_mark(attempt: &Attempt, role: &str, digest: i64, has_reply: bool) -> i64 {
    let scope = if has_reply { ["", ""] } else { [&*attempt.address.place, attempt.fragment.given_id()] };
    identity_after(identity_after(attempt.subject() ^ digest.rotate_left(1), &[role]), &scope)
}

/// The mark of an attempt's key at its place, whatever is said there.
fn key_mark(attempt: &Attempt) -> Option<i64> {
    let id = attempt.fragment.given_id();
    match attempt.is_trace() {
        true => Some(identity(&["in file", id, &attempt.address.place])),
        false => attempt.key().map(|_| identity_after(attempt.subject(), &["key", &attempt.address.place])),
    }
}

/// The mark of a traced conversation in its folder, in whose other files it may go on.
fn folder_mark(attempt: &Attempt) -> Option<i64> {
    attempt.is_trace().then(|| identity(&["in folder", attempt.fragment.given_id(), &attempt.folder()]))
}

/// A cheap test of whether an attempt's transcript is worth comparing.
fn subject_mark(attempt: &Attempt) -> i64 {
    identity_after(attempt.subject(), &["subject"])
}

/// Marks the end of an attempt's transcript with the word `ends`, and each step on the way there with `passes`.
fn transcript_marks(attempt: &Attempt, prefixes: &mut Prefixes, [ends, passes]: [&str; 2]) -> Result<Vec<i64>> {
    let end = prefixes.growth_point(attempt.at)?;
    let (mut marks, mut has_reply) = (Vec::new(), false);
    for prefix in prefixes.of(attempt.at)?.iter().filter(|prefix| !prefix.is_result) {
        has_reply |= prefix.is_reply;
        marks.push(transcript_mark(attempt, passes, prefix.digest, has_reply));
    }
    marks.push(transcript_mark(attempt, ends, end, has_reply));
    Ok(marks)
}

/// Notes these attempts as forgotten. Returns the given ids of their likes in other runs, which stay.
pub fn remember(
    shards: &mut [Shard],
    targets: &[FragmentRef],
    forgotten: &mut Forgotten,
    may_spare: impl Fn(&Attempt) -> bool,
) -> Result<Vec<String>> {
    let mut prefixes = Prefixes::new(shards);
    let mut new = Forgotten::default();
    for attempt in targets.iter().filter_map(|at| Attempt::at(shards, *at)) {
        let Marks { own, alike } = Marks::of(&attempt);
        new.attempts.marks.extend(own.into_iter().chain(alike).chain(key_mark(&attempt)).chain(folder_mark(&attempt)));
        if attempt.address.run_id.is_none() {
            new.attempts.marks.insert(subject_mark(&attempt));
            new.attempts.marks.extend(transcript_marks(&attempt, &mut prefixes, ["end", "step"])?);
        }
    }
    let targets: HashSet<FragmentRef> = targets.iter().copied().collect();
    let mut likes = Vec::new();
    for attempt in attempts(shards).filter(|attempt| !targets.contains(&attempt.at) && may_spare(attempt)) {
        if is_alike(&attempt, &new, &mut prefixes)? {
            likes.push((attempt.at, attempt.fragment.given_id().to_owned()));
        }
    }
    for address in likes.iter().map(|(at, _)| *at) {
        fragment_mut(shards, address).address_mut().into_iter().for_each(|address| address.is_spared = true);
    }
    forgotten.attempts.marks.extend(new.attempts.marks);
    Ok(likes.into_iter().map(|(_, id)| id).collect())
}

fn is_alike(attempt: &Attempt, forgotten: &Forgotten, prefixes: &mut Prefixes) -> Result<bool> {
    let is_marked = |mark: &i64| forgotten.attempts.marks.contains(mark);
    // It has grown from a forgotten transcript if it passes that one's end, and it is an earlier state of one if it
    // ends at one of its steps.
    Ok(Marks::of(attempt).alike.iter().any(is_marked)
        || is_marked(&subject_mark(attempt))
            && transcript_marks(attempt, prefixes, ["step", "end"])?.iter().any(is_marked))
}

/// The attempts that were forgotten.
pub fn matches(shards: &[Shard], forgotten: &Forgotten) -> Result<HashSet<FragmentRef>> {
    let (mut found, mut prefixes) = (HashSet::default(), Prefixes::new(shards));
    let all = || attempts(shards).take_while(|_| !forgotten.sessions.is_empty());
    let stored_runs: HashSet<RunKey> = all().filter(|it| it.address.is_stored).map(|it| it.run_key()).collect();
    for attempt in all() {
        let is_marked = |mark: i64| forgotten.attempts.marks.contains(&mark);
        let is_at_its_key = key_mark(&attempt).is_some_and(is_marked);
        // What has overwritten the forgotten attempt's run or file has a session of its own at that key.
        let goes_on = match attempt.is_trace() {
            true => !is_at_its_key && folder_mark(&attempt).is_some_and(is_marked),
            false => is_at_its_key && !attempt.address.is_stored && stored_runs.contains(&attempt.run_key()),
        };
        let is_itself = goes_on || Marks::of(&attempt).own.into_iter().any(is_marked);
        let has_its_id = version_2::was_forgotten_as(&attempt, attempt.fragment.given_id(), forgotten);
        if is_itself || has_its_id || !attempt.address.is_spared && is_alike(&attempt, forgotten, &mut prefixes)? {
            found.insert(attempt.at);
        }
    }
    Ok(found)
}

/// Marks for removal every attempt that was forgotten, with its workers. Returns the origins that held one.
pub fn remove_forgotten(shards: &mut [Shard], forgotten: &mut Forgotten, job: &Job) -> Result<HashSet<OriginKey>> {
    // From here on they are known by their marks too, and so stay out when they change.
    let by_earlier_id = version_2::forgotten_attempts(shards, forgotten, job)?;
    if !by_earlier_id.is_empty() {
        remember(shards, &by_earlier_id, forgotten, |like| like.address.is_stored)?;
    }
    let found = matches(shards, forgotten)?;
    found.iter().for_each(|at| remove(shards, *at));
    Ok(found.into_iter().map(|at| fragment(shards, at).origin_key()).collect())
}
