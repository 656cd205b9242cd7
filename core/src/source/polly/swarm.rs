//! A coordinator's swarm records, by kind and id.

use std::collections::{BTreeMap, BTreeSet};

use super::store::Store;
use super::transcript::Reviews;
use crate::json::Json;

/// One session's swarm records.
pub struct Swarm<'a> {
    pub root: &'a str,
    pub reviews: &'a Reviews,
    pub admitted_mail: &'a BTreeSet<String>,
    pub store: &'a Store<'a>,
    pub records: BTreeMap<&'a str, BTreeMap<&'a str, Json<'a>>>,
}

impl<'a> Swarm<'a> {
    pub fn get(&self, kind: &str, id: &str) -> Json<'a> {
        self.records.get(kind).and_then(|records| records.get(id)).copied().unwrap_or_default()
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        self.records.get(kind).into_iter().flatten().map(|(id, record)| (*id, *record))
    }

    pub fn created(&self, session_id: &str) -> Option<i64> {
        self.store.sessions.get(session_id)?.created_micros()
    }
}
