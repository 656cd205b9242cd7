//! Removes one session from an archive for good.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use polars::prelude::DataFrame;
use regex::Regex;

use super::prepare::prepare_commit;
use super::upgrade;
use crate::analysis::columns::tables::of_sources;
use crate::analysis::{SessionKey, find_session};
use crate::archive::{self, Columns, Disk, FORMAT_VERSION, Writer, read_table};
use crate::error::{Error, Result};
use crate::ingest::assemble::assemble;
use crate::ingest::forgotten::{Forgotten, tombstone};
use crate::ingest::job::Job;
use crate::ingest::options::ReadOptions;
use crate::ingest::purge::purge;
use crate::ingest::runs::forgetting::remember;
use crate::ingest::runs::{has_attempts, replace_editions, settle};
use crate::ingest::shard::{Shard, fragment, fragment_refs, fragments};
use crate::ingest::warnings::Warnings;
use crate::model::Fragment;
use crate::parallel::in_parallel;
use crate::source::{self, Related};

/// Stands for the source in the tombstone of a prefix or name, so that giving it twice cannot reach a second session.
const ASKED_AS: &str = "asked as";

/// Which session is meant, where an id alone does not say.
#[derive(Default)]
#[non_exhaustive]
pub struct ForgetOptions {
    /// Look only in these sources. Empty means all.
    pub sources: Vec<String>,
    /// Given the whole id when the session was named by a prefix or a name. Unless it returns true, nothing is removed.
    pub confirm: Option<fn(&str) -> bool>,
}

/// What was forgotten.
#[derive(Debug)]
#[non_exhaustive]
pub struct ForgetReport {
    /// The archive.
    pub archive: PathBuf,
    /// The whole id of the session removed. There is none if it had been forgotten already.
    pub removed: Option<String>,
    /// The other sessions whose own records or paths still have its id, such as its workers; those that it copied
    /// from; and the same attempt in other runs.
    pub named_by: Vec<String>,
}

/// Removes a session from an archive, and keeps later exports and merges from bringing it back.
///
/// `session` is an id, a unique prefix of one, or a name.
pub fn forget(archive: &Path, session: &str, options: &ForgetOptions) -> Result<ForgetReport> {
    if session.trim().is_empty() {
        return Err(
            Error::usage("the session to forget is empty").with_hint("`sessift sessions ARCHIVE` lists the ids")
        );
    }
    let not_an_archive = || Error::archive(format!("{} is not a sessift archive", archive.display()));
    if !archive::is_archive(archive) {
        return Err(not_an_archive());
    }
    let writer = Writer::begin(archive, &Disk)?;
    let previous = writer.previous.as_ref().ok_or_else(not_an_archive)?;
    let mut forgotten = Forgotten::default();
    let mut shards = Shard::stored(previous, &mut forgotten)?;
    let (read_options, warnings, related) = (ReadOptions::default(), Warnings::new(&()), Related::new(&[], &[]));
    let job = Job::new(&related, &read_options, &warnings, Some(&writer.staging));
    upgrade::refuse_later_columns(&shards)?;
    // The ids that an earlier format has stored need not be the ones that its sessions are shown under.
    let sessions = if previous.manifest.format_version < FORMAT_VERSION && has_attempts(&shards) {
        replace_editions(&mut shards, &mut forgotten)?;
        shards = upgrade::rewrite_outdated(shards, &job)?;
        settle(&mut shards, &job)?;
        assemble(&mut shards, &job, &job.needs)?.tables.finish()?.sessions
    } else {
        read_table(&previous.manifest.tables.sessions)?
    };
    let sessions = of_sources(sessions, &options.sources)?;
    let mut report = ForgetReport { archive: archive.to_owned(), removed: None, named_by: Vec::new() };
    let Some(key) = resolve(session, &sessions, &forgotten, options)? else { return Ok(report) };

    forgotten.sessions.insert(tombstone((&key.source, &key.session_id)));
    if key.session_id != session {
        forgotten.sessions.insert(tombstone((ASKED_AS, session)));
    }
    let shared_history = forget_history(&key, &shards, &mut forgotten)?;
    let likes = forget_attempt(&key, &mut shards, &mut forgotten)?;
    let (mut shards, _) = purge(shards, &mut forgotten, &job)?;
    settle(&mut shards, &job)?;
    report.named_by = sessions_naming(&key.session_id, &shared_history, &shards)?;
    let is_like =
        |it: &&Fragment| it.address().is_some_and(|address| address.is_spared) && likes.contains(it.given_id());
    report.named_by.extend(fragments(&shards).filter(is_like).map(|it| it.session_id.to_string()));
    report.named_by = report.named_by.into_iter().sorted().dedup().collect();
    let inputs = previous.manifest.inputs.clone();
    let manifest = prepare_commit(upgrade::rewrite_outdated(shards, &job)?, &job, inputs, forgotten)?;
    let manifest = manifest.remembering(previous.manifest.input_options.clone());
    drop(job);
    writer.commit(&manifest)?;
    Ok(ForgetReport { removed: Some(key.session_id), ..report })
}

/// The session that is meant, or none if that one is forgotten already.
fn resolve(
    asked: &str,
    sessions: &DataFrame,
    forgotten: &Forgotten,
    options: &ForgetOptions,
) -> Result<Option<SessionKey>> {
    let has =
        |column: &str| -> Result<bool> { Ok(sessions.column(column)?.str()?.iter().any(|value| value == Some(asked))) };
    if has("session_id")? {
        return find_session(sessions, asked).map(Some);
    }
    let mut sources = source::source_names();
    sources.retain(|name| options.sources.is_empty() || options.sources.iter().any(|wanted| wanted == name));
    if sources.iter().any(|source| forgotten.has((source, asked))) {
        return Ok(None);
    }
    let found = find_session(sessions, asked);
    if forgotten.has((ASKED_AS, asked)) && !has("name")? {
        let Ok(other) = found else { return Ok(None) };
        return Err(Error::input(format!(
            "`{asked}` has been forgotten already, and would now mean {}",
            other.session_id
        ))
        .with_hint("give the whole id to forget that one too"));
    }
    let key = found?;
    if options.confirm.is_some_and(|confirm| !confirm(&key.session_id)) {
        return Err(Error::input("nothing was removed"));
    }
    Ok(Some(key))
}

/// Notes what a session of a run was, with its copies and earlier tries. Returns the given ids of its likes in other runs.
fn forget_attempt(key: &SessionKey, shards: &mut [Shard], forgotten: &mut Forgotten) -> Result<BTreeSet<String>> {
    let is_its = |it: &Fragment| {
        let is_try = it.address().is_some_and(|address| address.is_earlier_try);
        it.source == key.source
            && (it.session_id == key.session_id || is_try && it.extras.parent_id.as_deref() == Some(&key.session_id))
    };
    let own = fragment_refs(shards).filter(|at| is_its(fragment(shards, *at))).collect_vec();
    // A worker's id changes with its attempt's.
    let workers = own.iter().map(|at| fragment(shards, *at)).filter(|it| it.address().is_none());
    forgotten.sessions.extend(workers.map(|it| tombstone((&it.source, it.given_id()))));
    Ok(remember(shards, &own, forgotten, |_| true)?.into_iter().collect())
}

/// Notes the copy keys of the session's own events. What counted in another session stays there, and is returned.
fn forget_history(key: &SessionKey, shards: &[Shard], forgotten: &mut Forgotten) -> Result<BTreeSet<i64>> {
    let mut shared = BTreeSet::new();
    let session = (key.source.as_str(), key.session_id.as_str());
    let holders = shards.iter().filter(|shard| shard.fragments.iter().any(|fragment| fragment.session() == session));
    for part in holders.filter_map(|shard| shard.part.as_ref()) {
        part.for_each_event(Columns::Only(&["source", "session_id", "seq", "copy_key"]), |event| {
            if event.source.zip(event.session_id) == Some(session) {
                if event.seq.is_some() { &mut forgotten.history } else { &mut shared }.extend(event.copy_key);
            }
        })?;
    }
    forget_copies(shards, &mut forgotten.history)?;
    Ok(shared)
}

/// Adds the keys that forks gave to their copies, since a fork of a fork names only those.
fn forget_copies(shards: &[Shard], history: &mut BTreeSet<i64>) -> Result<()> {
    let mut copies: Vec<(i64, i64)> = Vec::new();
    for part in shards.iter().filter_map(|shard| shard.part.as_ref()) {
        part.for_each_event(Columns::Only(&["copy_key", "copied_from"]), |event| {
            copies.extend(event.copy_key.zip(event.copied_from));
        })?;
    }
    loop {
        let found: Vec<(i64, i64)> = copies.extract_if(.., |(_, source)| history.contains(source)).collect();
        if found.is_empty() {
            return Ok(());
        }
        history.extend(found.into_iter().map(|(key, _)| key));
    }
}

fn sessions_naming(id: &str, shared_history: &BTreeSet<i64>, shards: &[Shard]) -> Result<Vec<String>> {
    const COLUMNS: [&str; 6] = ["copy_key", "session_id", "peer_id", "file", "payload", "envelope"];
    // `run-12` does not name `run-1`.
    let whole_id =
        Regex::new(&format!("(^|[^[:alnum:]]){}([^[:alnum:]]|$)", regex::escape(id))).map_err(Error::input)?;
    let found = in_parallel(shards.iter().collect(), |shard| {
        let mut naming = BTreeSet::new();
        if let Some(part) = &shard.part {
            part.for_each_event(Columns::Only(&COLUMNS), |event| {
                let texts = [event.session_id, event.peer_id, event.file, event.payload, event.envelope];
                let is_shared = event.copy_key.is_some_and(|key| shared_history.contains(&key));
                if is_shared || texts.into_iter().flatten().any(|text| text.contains(id) && whole_id.is_match(text)) {
                    naming.extend(event.session_id.map(str::to_owned));
                }
            })?;
        }
        Ok(naming)
    })?;
    Ok(Vec::from_iter(found.into_iter().flatten().collect::<BTreeSet<_>>()))
}
