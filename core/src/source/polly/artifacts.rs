//! Verifies content-addressed artifacts, a chunk at a time.

use std::io::Write;
use std::path::Path;

use foldhash::HashMap;

use super::store::Store;
use crate::digest::Hashing;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::model::Event;
use crate::model::vocabulary::{ARTIFACT, status};
use crate::source::input::sqlite::{self, Database};
use crate::source::record::Record;
use crate::source::sink::Sink;

const CHUNK_BYTES: i64 = 1 << 20;

#[derive(Clone)]
enum Blob {
    Whole { bytes: i64 },
    Missing,
    Corrupt(String),
}

pub struct Artifacts<'a> {
    store: &'a Store<'a>,
    verified: HashMap<String, Blob>,
}

impl<'a> Artifacts<'a> {
    pub fn new(store: &'a Store<'a>) -> Self {
        Self { store, verified: HashMap::default() }
    }

    /// Emits the verdict on each reference in a record of `readers[0]`. Access by any of `readers` will do.
    pub fn check<'j>(
        &mut self,
        sink: &mut Sink,
        record: &mut Record,
        readers: &[&str],
        references: impl IntoIterator<Item = Json<'j>>,
    ) {
        for reference in references {
            let [id, bytes] = reference.pick(["id", "bytes"]);
            if id.is_string() && self.store.database.has_table("artifact_blobs") {
                let (status, reason) = self.verdict(id.tag(), bytes.integer(), readers);
                let event = Event {
                    call_id: Some(id.tag()),
                    status: Some(status),
                    detail: reason.as_deref(),
                    ..Event::of(ARTIFACT, None)
                };
                let session = sink.session(readers[0]);
                sink.emit(record, session, event);
            }
        }
    }

    fn verdict(&mut self, id: &str, claimed_bytes: Option<i64>, readers: &[&str]) -> (&'static str, Option<String>) {
        let database = self.store.database;
        let blob = self.verified.entry(id.to_owned()).or_insert_with(|| {
            verify(database, id, &mut std::io::sink()).unwrap_or_else(|error| Blob::Corrupt(error.to_string()))
        });
        match (blob.clone(), claimed_bytes) {
            (Blob::Missing, _) => ("missing", None),
            (Blob::Corrupt(reason), _) => ("corrupt", Some(reason)),
            // A publication's reference may say 0.
            (Blob::Whole { bytes }, Some(claimed)) if claimed != 0 && claimed != bytes => {
                ("corrupt", Some(format!("its reference says {claimed} bytes, but {bytes} are stored")))
            }
            _ if readers.iter().any(|reader| self.has_access(id, reader)) => (status::OK, None),
            _ => ("inaccessible", None),
        }
    }

    fn has_access(&self, id: &str, reader: &str) -> bool {
        let is_listed = |table: &str, column: &str, session: &str| {
            let sql = format!("SELECT 1 FROM {table} WHERE {column} = unhex(?) AND digest = ?");
            self.store.database.collect(&sql, (session, digest_of(id)), |_| ()).is_ok_and(|rows| !rows.is_empty())
        };
        is_listed("session_artifacts", "session_id", reader)
            || self.store.lineage(reader).any(|ancestor| is_listed("swarm_artifacts", "parent_id", ancestor))
    }
}

fn digest_of(id: &str) -> Vec<u8> {
    hex::decode(id.trim_start_matches("sha256:")).unwrap_or_default()
}

fn verify(database: &Database, id: &str, out: &mut dyn Write) -> Result<Blob> {
    let digest = digest_of(id);
    let sizes =
        database.collect("SELECT byte_count, chunk_count FROM artifact_blobs WHERE digest = ?", [&digest], |row| {
            [0, 1].map(|column| sqlite::integer(row, column).unwrap_or(-1))
        })?;
    let Some(&[bytes, chunks]) = sizes.first() else { return Ok(Blob::Missing) };
    let (mut out, mut seen_chunks, mut seen_bytes, mut fault) = (Hashing::new(out), 0, 0, None);
    database.for_each(
        "SELECT chunk_index, data FROM artifact_chunks WHERE digest = ? ORDER BY chunk_index",
        [&digest],
        |row| {
            if sqlite::integer(row, 0) != Some(seen_chunks) {
                fault.get_or_insert(format!("chunk {seen_chunks} is missing"));
            } else if seen_bytes != seen_chunks * CHUNK_BYTES {
                fault.get_or_insert(format!("chunk {} is not full", seen_chunks - 1));
            }
            let data = sqlite::bytes(row, 1);
            (seen_chunks, seen_bytes) = (seen_chunks + 1, seen_bytes + data.len() as i64);
            Ok(out.write_all(data)?)
        },
    )?;
    let expected_chunks = bytes.unsigned_abs().div_ceil(CHUNK_BYTES.unsigned_abs()).cast_signed();
    Ok(match fault {
        Some(fault) => Blob::Corrupt(fault),
        None if (seen_chunks, chunks, seen_bytes) != (expected_chunks, expected_chunks, bytes) => {
            Blob::Corrupt(format!(
                "it should be {bytes} bytes in {chunks} chunks, but {seen_bytes} bytes are stored in {seen_chunks}"
            ))
        }
        None if out.digest() != hex::encode(&digest) => Blob::Corrupt("its content does not match its digest".into()),
        None => Blob::Whole { bytes },
    })
}

/// Writes an artifact's bytes, and none of them unless all are sound.
pub fn write_artifact(store: &Path, id: &str, out: &mut dyn Write) -> Result<()> {
    let database = Database::open(store).map_err(|error| {
        error.during(store.display()).with_hint("an artifact's bytes are only in its store, not in an archive")
    })?;
    match verify(&database, id, &mut std::io::sink())? {
        Blob::Whole { .. } => verify(&database, id, out).map(drop),
        Blob::Missing => Err(Error::input(format!("artifact {id} is not in {}", store.display()))),
        Blob::Corrupt(reason) => Err(Error::input(format!("artifact {id} is corrupt: {reason}"))),
    }
}
