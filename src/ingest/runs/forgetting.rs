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

/// Replies of this many bytes in all are not written twice by chance, as "4" or "B" is.
const DISTINCTIVE_BYTES: usize = 80;

/// This very session, wherever its harness's id puts it or with whatever text it has at its place.
fn session_mark(attempt: &Attempt) -> i64 {
    let (address, source, id) = (attempt.address, &*attempt.fragment.source, attempt.fragment.given_id());
    match address.run.run_id {
        Some(conversation) if attempt.is_trace() => identity_after(conversation, &["trace", id]),
        Some(run) => identity_after(run, &["at key", source, &address.run.place, attempt.key().unwrap_or_default()]),
        None => identity_after(address.transcript_digest, &["session", source, &address.run.place, id]),
    }
}

/// What its harness says is the same attempt, at any place.
fn harness_marks(attempt: &Attempt) -> impl Iterator<Item = i64> {
    let (source, id) = (&*attempt.fragment.source, attempt.fragment.given_id());
    let keyed = attempt.address.run.run_id.zip(attempt.key());
    keyed
        .map(|(run, key)| [identity_after(run, &["in run", source, key]), identity(&["with id", source, id])])
        .into_iter()
        .flatten()
}

/// Its key at its place, whatever is said there.
fn key_mark(attempt: &Attempt) -> Option<i64> {
    match attempt.is_trace() {
        true => Some(identity(&["in file", attempt.fragment.given_id(), &attempt.address.run.place])),
        false => attempt.key().map(|_| identity_after(attempt.subject(), &["key", &attempt.address.run.place])),
    }
}

/// A traced conversation in its folder, in whose other files it may go on.
fn folder_mark(attempt: &Attempt) -> Option<i64> {
    attempt.is_trace().then(|| identity(&["in folder", attempt.fragment.given_id(), &attempt.folder()]))
}

/// Its whole transcript, whatever columns a copy or another `--map` gives it. `kind` says what may be made of that.
fn text_mark(attempt: &Attempt, kind: &str) -> i64 {
    identity_after(attempt.address.transcript_digest, &[kind])
}

/// A cheap test of whether an attempt's transcript is worth comparing step by step.
fn subject_mark(attempt: &Attempt) -> i64 {
    identity_after(attempt.subject(), &["subject"])
}

/// Marks the end of an attempt's transcript with the word `ends`, and each step on the way there with `passes`.
fn step_marks(attempt: &Attempt, prefixes: &mut Prefixes, [ends, passes]: [&str; 2]) -> Result<Vec<i64>> {
    // Until it has a reply, a transcript is like too many others, so it counts only at its own address.
    let mark = |word: &str, digest: i64, has_reply: bool| {
        let scope =
            if has_reply { [word, "", ""] } else { [word, &attempt.address.run.place, attempt.fragment.given_id()] };
        identity_after(attempt.subject() ^ digest.rotate_left(1), &scope)
    };
    let end = prefixes.growth_point(attempt.at)?;
    let (mut marks, mut has_reply) = (Vec::new(), false);
    for prefix in prefixes.of(attempt.at)?.iter().filter(|prefix| !prefix.is_result) {
        has_reply |= prefix.reply_bytes.is_some();
        marks.push(mark(passes, prefix.digest, has_reply));
    }
    marks.push(mark(ends, end, has_reply));
    Ok(marks)
}

/// Notes these attempts as forgotten. Returns the given ids of their likes in other runs, which stay.
pub fn remember(
    shards: &mut [Shard],
    targets: &[FragmentRef],
    forgotten: &mut Forgotten,
    may_spare: impl Fn(&Attempt) -> bool,
) -> Result<Vec<String>> {
    let (mut prefixes, mut marks) = (Prefixes::new(shards), HashSet::default());
    for attempt in targets.iter().filter_map(|at| Attempt::at(shards, *at)) {
        marks.insert(session_mark(&attempt));
        marks.extend(harness_marks(&attempt).chain(key_mark(&attempt)).chain(folder_mark(&attempt)));
        if attempt.address.run.run_id.is_none() {
            marks.insert(subject_mark(&attempt));
            marks.extend(step_marks(&attempt, &mut prefixes, ["end", "step"])?);
        }
        let written = prefixes.of(attempt.at)?.iter().filter_map(|prefix| prefix.reply_bytes).reduce(|a, b| a + b);
        let kind = |bytes| if bytes >= DISTINCTIVE_BYTES { "distinctive" } else { "text" };
        marks.extend(written.filter(|_| !attempt.is_trace()).map(|bytes| text_mark(&attempt, kind(bytes))));
    }
    let (targets, mut likes): (HashSet<FragmentRef>, _) = (targets.iter().copied().collect(), Vec::new());
    let is_marked = |mark| marks.contains(&mark);
    for attempt in attempts(shards).filter(|attempt| !targets.contains(&attempt.at) && may_spare(attempt)) {
        let has_its_text = ["distinctive", "text"].map(|kind| text_mark(&attempt, kind)).into_iter().any(is_marked);
        if has_its_text || harness_marks(&attempt).any(is_marked) || shares_steps(&attempt, &mut prefixes, is_marked)? {
            likes.push((attempt.at, attempt.fragment.given_id().to_owned()));
        }
    }
    for (at, _) in &likes {
        fragment_mut(shards, *at).address_mut().into_iter().for_each(|address| address.is_spared = true);
    }
    forgotten.attempts.marks.extend(marks);
    Ok(likes.into_iter().map(|(_, id)| id).collect())
}

/// True if the attempt has grown from a marked one, and so passes its end, or is an earlier state and ends at one of its steps.
fn shares_steps(attempt: &Attempt, prefixes: &mut Prefixes, is_marked: impl Fn(i64) -> bool) -> Result<bool> {
    Ok(is_marked(subject_mark(attempt)) && step_marks(attempt, prefixes, ["step", "end"])?.into_iter().any(is_marked))
}

/// The runs that answer some prompt otherwise than any run that the archive had, and so are no copies of those.
fn other_runs<'a>(
    all: &[Attempt<'a>],
    stored_runs: &HashSet<RunKey>,
    is_marked: impl Fn(i64) -> bool,
) -> HashSet<RunKey<'a>> {
    let replied = || all.iter().filter(|attempt| attempt.address.opening_digest != 0);
    let known = replied().filter(|attempt| stored_runs.contains(&attempt.run_key()));
    let (prompts, openings): (HashSet<i64>, HashSet<i64>) =
        known.map(|attempt| (attempt.address.prompt_digest, attempt.address.opening_digest)).unzip();
    let differs =
        |it: &&Attempt| prompts.contains(&it.address.prompt_digest) && !openings.contains(&it.address.opening_digest);
    // The archive no longer has the forgotten answer, so that one says nothing.
    let may_be_forgotten = |it: &&Attempt| {
        [subject_mark(it), text_mark(it, "text"), text_mark(it, "distinctive")].into_iter().any(&is_marked)
    };
    replied().filter(differs).filter(|it| !may_be_forgotten(it)).map(Attempt::run_key).collect()
}

/// The attempts that were forgotten.
pub fn matches(shards: &[Shard], forgotten: &Forgotten) -> Result<HashSet<FragmentRef>> {
    let all: Vec<Attempt> = attempts(shards).take_while(|_| !forgotten.sessions.is_empty()).collect();
    let stored = || all.iter().filter(|attempt| attempt.address.is_stored);
    let stored_runs: HashSet<RunKey> = stored().map(Attempt::run_key).collect();
    let spared: HashSet<(i64, i64)> = stored().filter(|it| it.address.is_spared).map(Attempt::content).collect();
    let is_marked = |mark: i64| forgotten.attempts.marks.contains(&mark);
    let other_runs = other_runs(&all, &stored_runs, is_marked);

    let (mut found, mut prefixes) = (HashSet::default(), Prefixes::new(shards));
    for attempt in &all {
        let (address, is_at_its_key) = (attempt.address, key_mark(attempt).is_some_and(is_marked));
        let is_new_in_old_run = !address.is_stored && stored_runs.contains(&attempt.run_key());
        // Another run may well have given the same short answer, even in the file that it has overwritten.
        let may_be_a_copy = !other_runs.contains(&attempt.run_key());
        let is_itself = match attempt.is_trace() {
            true => !is_at_its_key && folder_mark(attempt).is_some_and(is_marked),
            false => is_at_its_key && is_new_in_old_run,
        };
        let is_itself = is_itself
            || (may_be_a_copy || address.run.run_id.is_some()) && is_marked(session_mark(attempt))
            || version_2::was_forgotten_as(attempt, attempt.fragment.given_id(), forgotten);
        // A session that stayed when its like was forgotten can have copies of its own.
        let has_its_text =
            is_marked(text_mark(attempt, "distinctive")) || may_be_a_copy && is_marked(text_mark(attempt, "text"));
        let is_alike = !address.is_spared
            && (harness_marks(attempt).any(is_marked)
                || has_its_text && !spared.contains(&attempt.content())
                || may_be_a_copy && shares_steps(attempt, &mut prefixes, is_marked)?);
        found.extend((is_itself || is_alike).then_some(attempt.at));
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
    let mut found = matches(shards, forgotten)?;
    found.extend(by_earlier_id);
    found.iter().for_each(|at| remove(shards, *at));
    Ok(found.into_iter().map(|at| fragment(shards, at).origin_key()).collect())
}
