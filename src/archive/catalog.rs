//! What was read from where: the record that lets a later export read only what has changed.

use std::io::{BufWriter, Write};

use serde::{Deserialize, Serialize};

use super::{Staging, StoredFile};
use crate::error::{AtPath, Result};
use crate::model::{Fragment, Origin};

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub origins: Vec<Origin>,
    /// The fragments of each of the manifest's parts, in the order of their `fragment` numbers.
    pub parts: Vec<Vec<Fragment>>,
}

impl Catalog {
    pub fn read(file: &StoredFile) -> Result<Self> {
        let bytes = zstd::decode_all(file.open()?).at("read", &file.location)?;
        serde_json::from_slice(&bytes).at("read", &file.location)
    }

    pub fn write(&self, staging: &Staging) -> Result<StoredFile> {
        let mut encoder = zstd::Encoder::new(staging.create("catalog", "json.zst")?, 1)?;
        let mut out = BufWriter::with_capacity(1 << 16, &mut encoder);
        serde_json::to_writer(&mut out, self)?;
        out.flush()?;
        drop(out);
        encoder.finish()?.finish()
    }
}
