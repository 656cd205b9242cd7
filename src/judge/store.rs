//! Every reply that has been paid for, by the hash of its request. The file only grows, by a line at a time.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::question::Question;
use super::reply::{NoAnswer, Reply};
use super::request::Request;
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::private;

pub struct Store {
    path: PathBuf,
    /// Absent if nothing will be added.
    file: Option<File>,
    outcomes: Mutex<HashMap<String, Outcome>>,
}

/// What has come of one request.
#[derive(Default)]
struct Outcome {
    /// The oldest is first.
    replies: Vec<Reply>,
    /// That of this run. It cost nothing, so the next run tries again.
    failure: Option<NoAnswer>,
}

impl Store {
    /// The store that lies beside a file of answers.
    pub fn open(out: &Path, is_for_adding: bool) -> Result<Self> {
        let path = out.with_added_extension("replies");
        let file = is_for_adding.then(|| locked(&path)).transpose()?;
        let bytes = if path.exists() { std::fs::read(&path).at("read", &path)? } else { Vec::new() };
        // A kill can leave half a line, whose request is then asked again.
        let replies = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Reply>(line).ok());
        let mut outcomes: HashMap<String, Outcome> = HashMap::default();
        replies.for_each(|reply| outcomes.entry(reply.id.clone()).or_default().replies.push(reply));
        if let Some(mut file) = file.as_ref().filter(|_| bytes.last().is_some_and(|last| *last != b'\n')) {
            file.write_all(b"\n").at("write", &path)?;
        }
        Ok(Self { path, file, outcomes: outcomes.into() })
    }

    fn outcomes(&self) -> MutexGuard<'_, HashMap<String, Outcome>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn was_asked(&self, id: &str) -> bool {
        self.outcomes().contains_key(id)
    }

    /// The newest reply that gives an answer, or else the newest.
    pub fn reply_to(&self, request: &Request, question: &Question) -> Result<Reply, NoAnswer> {
        let outcomes = self.outcomes();
        let Outcome { replies, failure } = outcomes.get(&request.id).ok_or(NoAnswer::NotAsked)?;
        let best = replies.iter().max_by_key(|reply| reply.finding(request, question).is_ok());
        best.cloned().ok_or_else(|| failure.clone().unwrap_or(NoAnswer::NotAsked))
    }

    pub fn add(&self, reply: Reply) -> Result<()> {
        let (mut outcomes, line) = (self.outcomes(), serde_json::to_string(&reply)? + "\n");
        let replies = &mut outcomes.entry(reply.id.clone()).or_default().replies;
        if let Some(mut file) = self.file.as_ref().filter(|_| !replies.contains(&reply)) {
            file.write_all(line.as_bytes()).at("write", &self.path)?;
            replies.push(reply);
        }
        Ok(())
    }

    pub fn add_failure(&self, id: &str, failure: NoAnswer) {
        self.outcomes().entry(id.into()).or_default().failure.get_or_insert(failure);
    }
}

fn locked(path: &Path) -> Result<File> {
    if !path.exists() {
        private::create_file(path)?;
    }
    let file = OpenOptions::new().append(true).open(path).at("write", path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::input(format!("another judge is writing to {}", path.display()))
            .with_code(ErrorCode::Locked)
            .with_hint("wait for it, or give another --out")),
        // Some file systems have no locks.
        _ => Ok(file),
    }
}
