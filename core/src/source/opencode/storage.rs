//! The `storage/` trees that came before the database: a JSON file per session, message and part.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Era;
use super::session::{ORPHANS, Session, SessionInfo};
use crate::error::Result;
use crate::json::Json;
use crate::source::input::compression::plain_name;
use crate::source::input::limit::is_past_limit;
use crate::source::input::text::read_small_file;
use crate::source::record::{Malformed, Place, Record};
use crate::source::sink::Sink;
use crate::source::{file_name, stem};

pub(super) fn era(root: &Path) -> Option<Era> {
    let has_sessions = || children(&root.join("session")).iter().any(|project| !documents(project).is_empty());
    if root.join("session/info").is_dir() && root.join("session/message").is_dir() {
        Some(Era::ProjectStorage)
    } else {
        (root.join("message").is_dir() && has_sessions()).then_some(Era::Storage)
    }
}

pub fn read(root: &Path, sink: &mut Sink) -> Result<()> {
    let era = era(root).unwrap_or(Era::Storage);
    let is_earliest = matches!(era, Era::ProjectStorage);
    let base = if is_earliest { root.join("session") } else { root.to_owned() };
    let projects = if is_earliest { vec![base.join("info")] } else { children(&base.join("session")) };
    // A session whose own file is lost still has its messages.
    let mut sessions: BTreeMap<String, Option<PathBuf>> =
        children(&base.join("message")).iter().filter(|path| path.is_dir()).map(|path| (stem(path), None)).collect();
    sessions.extend(projects.iter().flat_map(|project| documents(project)).map(|path| (stem(&path), Some(path))));
    let mut part_folders = children(&base.join("part"));
    if is_earliest {
        part_folders = part_folders.iter().flat_map(|session| children(session)).collect();
    }
    let mut unclaimed = BTreeSet::from_iter(part_folders);

    for (id, info_file) in sessions {
        let text = info_file.as_ref().and_then(|path| read_small_file(path, sink.limits).ok()).unwrap_or_default();
        let mut session = Session::open(sink, SessionInfo::from_document(Json::embedded(&text), id.clone()), era);
        if let Some(path) = info_file.filter(|_| !Json::embedded(&text).is_object()) {
            read_document(sink, &path, |_, _, _| {});
        }
        let mut messages = documents(&base.join("message").join(&id));
        messages.sort_by_cached_key(|path| {
            let text = read_small_file(path, sink.limits).unwrap_or_default();
            Json::embedded(&text).get("time").get("created").integer()
        });
        for message in messages {
            read_document(sink, &message, |sink, record, data| session.read_message(sink, record, data, None, None));
            let parts = if is_earliest { base.join("part").join(&id) } else { base.join("part") };
            let parts = parts.join(stem(&message));
            unclaimed.remove(&parts);
            for part in documents(&parts) {
                read_document(sink, &part, |sink, record, data| session.read_part(sink, record, data));
            }
        }
    }
    let orphans = unclaimed.iter().map(|folder| documents(folder).len() as u64).sum();
    sink.expect_records(orphans);
    sink.ignore_rows(ORPHANS, orphans);
    Ok(())
}

fn read_document(sink: &mut Sink, path: &Path, read: impl FnOnce(&mut Sink, &mut Record, Json)) {
    let (file, text) = (sink.name_of(path), read_small_file(path, sink.limits));
    sink.expect_records(1);
    sink.read(Place { file: Some(&file), ..Place::line(1) }, text.as_deref().unwrap_or_default(), |sink, record| {
        let text = match &text {
            Err(error) if is_past_limit(error) => return Err(Malformed::too_long(sink.limits.line_bytes)),
            Err(error) => return Err(Malformed::shape(format!("cannot be read: {error}"))),
            Ok(text) => text,
        };
        read(sink, record, sink.object(record)?);
        text.note_bad_bytes(record, sink);
        Ok(())
    });
}

/// A folder's entries in name order. A folder that is not there has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn documents(folder: &Path) -> Vec<PathBuf> {
    children(folder).into_iter().filter(|path| plain_name(&file_name(path)).ends_with(".json")).collect()
}
