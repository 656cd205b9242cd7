//! What is worked out from an archive's events and kept beside them, so that it need not be worked out again.
//!
//! None of it is an answer in itself. Where it is absent or outdated, the events give the same.

use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Staging, StoredFile};
use crate::error::{AtPath, Error, ErrorKind, Result};

/// The ending of such a file, which lies in the folder `catalog`.
pub const ENDING: &str = "bin.zst";

pub fn write_derived(value: &impl Serialize, staging: &Staging) -> Result<StoredFile> {
    let mut file = staging.create("catalog", ENDING)?;
    zstd::stream::copy_encode(&postcard::to_stdvec(value).map_err(undecodable)?[..], &mut file, 1)?;
    file.finish()
}

pub fn read_derived<T: DeserializeOwned>(file: &StoredFile) -> Result<T> {
    let mut bytes = Vec::new();
    zstd::Decoder::new(file.open()?).and_then(|mut plain| plain.read_to_end(&mut bytes)).at("read", &file.location)?;
    postcard::from_bytes(&bytes).map_err(undecodable).at("read", &file.location)
}

fn undecodable(error: postcard::Error) -> Error {
    Error::new(ErrorKind::Compute, &error).with_source(error)
}

/// Finds the parts that hold a session's events. It has the identity of each session with a part's number, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct PartIndex(Vec<(i64, u32)>);

impl PartIndex {
    pub fn parts_of(&self, session: i64) -> impl Iterator<Item = usize> {
        let from_first = self.0[self.0.partition_point(|(other, _)| *other < session)..].iter();
        from_first.take_while(move |(other, _)| *other == session).map(|(_, part)| *part as usize)
    }
}

impl FromIterator<(i64, u32)> for PartIndex {
    fn from_iter<I: IntoIterator<Item = (i64, u32)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_unstable();
        pairs.dedup();
        Self(pairs)
    }
}
