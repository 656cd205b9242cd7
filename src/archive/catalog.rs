//! What was read from where: the record that lets a later export read only what has changed.

use std::collections::BTreeSet;
use std::io::{BufWriter, Read, Write};

use serde::{Deserialize, Serialize};

use super::{Manifest, Staging, StoredFile, version_1};
use crate::error::{AtPath, Result};
use crate::model::{Fragment, Origin};

/// Room for this many times its stored size spares most catalogs being copied as they grow.
const USUAL_COMPRESSION: usize = 6;

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub origins: Vec<Origin>,
    /// The fragments of each of the manifest's parts, in the order of their `fragment` numbers.
    pub parts: Vec<Vec<Fragment>>,
    /// The copy keys of forgotten sessions' events, by which their history is known in a fork.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub forgotten_history: BTreeSet<i64>,
    #[serde(default)]
    pub former_attempts: FormerAttempts,
}

/// Digests by which the attempts that an archive has forgotten or replaced are known when they turn up again.
#[derive(Default, Serialize, Deserialize)]
pub struct FormerAttempts {
    /// Of the attempts that were forgotten: where they were, and what was said in them.
    pub marks: BTreeSet<i64>,
    /// The tombstones from format version 2, which kept nothing else of an attempt.
    pub by_id_alone: BTreeSet<String>,
    /// The places that a run has moved from and to. An earlier edition at the first gives way to the one at the second.
    pub moves: BTreeSet<(i64, i64)>,
    /// The trials that their harness deleted and ran again under other names.
    pub retried: BTreeSet<i64>,
}

impl FormerAttempts {
    pub fn extend(&mut self, other: Self) {
        self.marks.extend(other.marks);
        self.by_id_alone.extend(other.by_id_alone);
        self.moves.extend(other.moves);
        self.retried.extend(other.retried);
    }
}

impl Catalog {
    /// An earlier format's catalog is brought up to date in memory.
    pub fn read(manifest: &Manifest) -> Result<Self> {
        let file = &manifest.tables.catalog;
        let (compressed, mut bytes) = (file.open()?, Vec::with_capacity(file.bytes as usize * USUAL_COMPRESSION));
        zstd::Decoder::new(compressed).and_then(|mut text| text.read_to_end(&mut bytes)).at("read", &file.location)?;
        let mut catalog: Self = serde_json::from_slice(&bytes).at("read", &file.location)?;
        if manifest.format_version == 1 {
            version_1::upgrade(&mut catalog.origins, &mut catalog.parts);
        }
        if manifest.format_version <= 2 {
            catalog.former_attempts.by_id_alone = manifest.forgotten.clone();
        }
        Ok(catalog)
    }

    /// This uses it up, so that a large one is freed on the thread that writes it.
    pub fn write(self, staging: &Staging) -> Result<StoredFile> {
        let mut encoder = zstd::Encoder::new(staging.create("catalog", "json.zst")?, 1)?;
        let mut out = BufWriter::with_capacity(1 << 16, &mut encoder);
        serde_json::to_writer(&mut out, &self)?;
        out.flush()?;
        drop(out);
        encoder.finish()?.finish()
    }
}
