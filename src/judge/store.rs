//! Every reply that has been paid for, by the hash of its request. The file only grows, by a line at a time.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::reply::{NoAnswer, Reply};
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::private;

pub struct Store {
    path: PathBuf,
    /// Absent if nothing will be added.
    file: Option<File>,
    /// The failures are those of this run. They cost nothing, so the next run tries them again.
    outcomes: Mutex<HashMap<String, Result<Reply, NoAnswer>>>,
}

impl Store {
    /// The store that lies beside a file of answers.
    pub fn open(out: &Path, is_for_adding: bool) -> Result<Self> {
        let path = out.with_added_extension("replies");
        let file = is_for_adding.then(|| locked(&path)).transpose()?;
        let bytes = if path.exists() { std::fs::read(&path).at("read", &path)? } else { Vec::new() };
        // A kill can leave half a line, whose request is then asked again.
        let replies = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Reply>(line).ok());
        let outcomes = Mutex::new(replies.map(|reply| (reply.id.clone(), Ok(reply))).collect());
        if let Some(mut file) = file.as_ref().filter(|_| bytes.last().is_some_and(|last| *last != b'\n')) {
            file.write_all(b"\n").at("write", &path)?;
        }
        Ok(Self { path, file, outcomes })
    }

    fn outcomes(&self) -> MutexGuard<'_, HashMap<String, Result<Reply, NoAnswer>>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, id: &str) -> Result<Reply, NoAnswer> {
        self.outcomes().get(id).cloned().unwrap_or(Err(NoAnswer::NotAsked))
    }

    pub fn add(&self, reply: Reply) -> Result<()> {
        let (mut outcomes, line) = (self.outcomes(), serde_json::to_string(&reply)? + "\n");
        if let Some(mut file) = self.file.as_ref() {
            file.write_all(line.as_bytes()).at("write", &self.path)?;
        }
        outcomes.insert(reply.id.clone(), Ok(reply));
        Ok(())
    }

    /// A failure never takes the place of a reply.
    pub fn add_failure(&self, id: &str, failure: NoAnswer) {
        self.outcomes().entry(id.into()).or_insert(Err(failure));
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
