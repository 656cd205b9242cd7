//! Marks for removal what is certainly gone from an input that this run named and read.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::ingest::found::Found;
use crate::ingest::options::ReadOptions;
use crate::ingest::shard::{Shard, fragments, fragments_mut, origins};
use crate::model::{Fragment, Origin, OriginKey, Text};
use crate::source::{self, Input};
use crate::wording::counted;

/// What pruning removed of one session.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct PrunedSession {
    /// Its source.
    pub source: String,
    /// Its id.
    pub session_id: String,
    /// The file that it had been in.
    pub file: String,
    /// The session stays, with what its other files hold.
    pub has_other_files: bool,
}

pub struct Pruning<'a> {
    /// The real paths of the inputs.
    pub roots: &'a [PathBuf],
    pub found: &'a Found,
    /// The sessions of each archive that was imported.
    pub imported: &'a HashMap<Text, HashSet<i64>>,
    /// Files that were read, and whose origins are not kept since they hold only forgotten sessions.
    pub emptied: &'a [Origin],
    pub options: &'a ReadOptions,
    /// No folder failed to be listed.
    pub is_search_complete: bool,
    pub may_empty_an_input: bool,
}

impl Pruning<'_> {
    pub fn apply(&self, shards: &mut [Shard]) -> Result<Vec<PrunedSession>> {
        let (gone, left_behind) = self.classify(shards);
        let has_vanished = |key: &OriginKey| gone.contains(key) || left_behind.contains(key);
        // A file is known by its name, so that one which was moved or compressed is still the same file.
        let in_file = |fragment: &Fragment| (source::stem(Path::new(&*fragment.origin)), fragment.session_identity());
        let present: HashSet<(String, i64)> = fragments(shards)
            .filter(|fragment| fragment.extras.via.is_none() && !has_vanished(&fragment.origin_key()))
            .map(in_file)
            .collect();
        let live: HashSet<i64> = present.iter().map(|(_, session)| *session).collect();
        let is_pruned = |fragment: &Fragment| {
            let is_gone = match &fragment.extras.via {
                Some(archive) => {
                    self.imported.get(archive).is_some_and(|theirs| !theirs.contains(&fragment.given_identity()))
                }
                // The earlier history of a session stays for as long as the session is anywhere.
                None if fragment.is_earlier_history && live.contains(&fragment.session_identity()) => false,
                None => has_vanished(&fragment.origin_key()) && !present.contains(&in_file(fragment)),
            };
            is_gone && self.options.wants(&fragment.source)
        };
        let verdicts: Vec<bool> = fragments(shards).map(is_pruned).collect();
        if !self.may_empty_an_input {
            self.roots.iter().try_for_each(|root| self.refuse_to_empty(root, fragments(shards).zip(&verdicts)))?;
        }

        let (mut thinned, mut removed) = (HashSet::default(), Vec::new());
        for (fragment, _) in fragments_mut(shards).zip(verdicts).filter(|(_, is_pruned)| *is_pruned) {
            fragment.is_removed = true;
            thinned.insert(fragment.origin_key());
            removed.extend((!fragment.is_sessionless).then(|| fragment.clone()));
        }
        let in_use: HashSet<OriginKey> = fragments(shards).map(Fragment::origin_key).collect();
        let is_spent = |key: OriginKey| !in_use.contains(&key) && (gone.contains(&key) || thinned.contains(&key));
        shards.iter_mut().for_each(|shard| shard.origins.retain(|origin| !is_spent(origin.key())));
        let staying: HashSet<i64> = fragments(shards).map(Fragment::session_identity).collect();
        let describe = |fragment: Fragment| PrunedSession {
            has_other_files: staying.contains(&fragment.session_identity()),
            source: fragment.source.to_string(),
            session_id: fragment.session_id.into(),
            file: fragment.origin.to_string(),
        };
        Ok(removed.into_iter().map(describe).sorted().dedup().collect())
    }

    /// The past origins whose files are gone, and those whose files have since been read whole.
    fn classify(&self, shards: &[Shard]) -> (HashSet<OriginKey>, HashSet<OriginKey>) {
        let discovered: HashSet<Cow<str>> = self.found.inputs.iter().map(Input::name).collect();
        let is_direct = |origin: &&Origin| origin.via.is_none();
        // A torn line may be what is left of a session that seems to be gone.
        let damaged: HashSet<OriginKey> =
            fragments(shards).filter(|fragment| fragment.extras.malformed > 0).map(Fragment::origin_key).collect();
        let current: HashMap<&str, &Origin> = origins(shards)
            .chain(self.emptied)
            .filter(is_direct)
            .filter(|origin| !origin.is_past)
            .map(|origin| (&*origin.path, origin))
            .collect();
        let is_sound =
            |origin: &&Origin| !origin.is_partial && origin.malformed == 0 && !damaged.contains(&origin.key());
        let has_faulty_member: HashSet<&str> = current
            .values()
            .filter(|origin| origin.is_partial)
            .filter_map(|origin| origin.container.as_deref())
            .collect();

        let (mut gone, mut left_behind) = (HashSet::default(), HashSet::default());
        for origin in origins(shards).filter(is_direct).filter(|origin| origin.is_past) {
            let on_disk = origin.on_disk();
            let is_wanted =
                origin.source.as_ref().map_or(self.options.sources.is_empty(), |source| self.options.wants(source));
            if !is_wanted || !self.roots.iter().any(|root| is_under(on_disk, root)) {
                continue;
            }
            let was_unpacked_whole =
                current.get(on_disk).is_some_and(|container| container.is_container && is_sound(container))
                    && !has_faulty_member.contains(on_disk);
            if let Some(now) = current.get(&*origin.path) {
                let was_read_whole =
                    now.source == origin.source && is_sound(now) && (now.container.is_none() || was_unpacked_whole);
                left_behind.extend(was_read_whole.then(|| origin.key()));
            } else if discovered.contains(on_disk) {
                gone.extend((origin.container.is_some() && was_unpacked_whole).then(|| origin.key()));
            } else if self.is_absent(on_disk) {
                gone.insert(origin.key());
            }
        }
        (gone, left_behind)
    }

    /// For a path that the search did not find. One that merely cannot be checked is not absent.
    fn is_absent(&self, path: &str) -> bool {
        // The name of a path that is not UTF-8 leads nowhere, so only the search can speak for it.
        if path.contains(char::REPLACEMENT_CHARACTER) {
            return self.is_search_complete;
        }
        Path::new(path).try_exists().is_ok_and(|exists| !exists)
    }

    /// An input that has lost everything is more likely an unmounted disk than a wish to lose it all.
    fn refuse_to_empty<'f>(&self, root: &Path, verdicts: impl Iterator<Item = (&'f Fragment, &'f bool)>) -> Result<()> {
        let mut pruned = HashSet::default();
        for (fragment, is_pruned) in
            verdicts.filter(|(fragment, _)| !fragment.is_sessionless && self.options.wants(&fragment.source))
        {
            if is_under(fragment.extras.via.as_ref().unwrap_or(&fragment.origin), root) {
                if !is_pruned {
                    return Ok(());
                }
                pruned.insert(fragment.session_identity());
            }
        }
        if pruned.is_empty() {
            return Ok(());
        }
        Err(Error::input(format!(
            "{} is empty now, and --prune would remove its {}",
            root.display(),
            counted(pruned.len(), "session")
        ))
        .with_hint("check that it is mounted; to remove them all the same, add --force"))
    }
}

/// True for `root` itself, for what is in it, and for its members if it is a container.
pub fn is_under(name: &str, root: &Path) -> bool {
    let root = root.to_string_lossy();
    let rest = name.strip_prefix(root.trim_end_matches(std::path::is_separator));
    rest.is_some_and(|rest| {
        rest.is_empty() || rest == "!" || rest.starts_with("!/") || rest.starts_with(std::path::is_separator)
    })
}
