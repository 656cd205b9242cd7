//! The groups that a split must not divide: a family, a task's attempts, and duplicates.
//! Where no task is named, sessions that open with the same request are attempts at one.

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, izip};
use polars::prelude::*;

use crate::analysis::columns::family::DisjointSets;
use crate::error::Result;
use crate::model::identity;

/// A group goes by the least of its keys: by a task before a family, and then by name.
type Key = (Kind, String, i64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Value,
    Family,
    Conversation,
    Request,
}

fn key(kind: Kind, parts: &[&str]) -> Key {
    (kind, parts.join("\n"), identity(parts))
}

/// For each of the `chosen` units, a hash that all of its group have.
///
/// A session that was dropped still ties its workers to its task. It ties nothing as a duplicate: attempts that
/// crashed at the start look alike, and would join every task into one group.
///
/// `requests` has a digest of the opening request of some units.
pub fn keys(units: &DataFrame, chosen: &[usize], by: Option<&str>, requests: &HashMap<usize, i64>) -> Result<Vec<i64>> {
    let values = units.column(by.unwrap_or("task"))?.cast(&DataType::String)?;
    let [sources, families] = ["source", "family_id"].map(|name| units.column(name)?.str());
    let [numbers, hashes] = ["unit", "conversation_hash"].map(|name| units.column(name)?.i64());
    let is_chosen: HashSet<usize> = chosen.iter().copied().collect();
    let mut keys_of_unit: HashMap<usize, Vec<Key>> = HashMap::default();
    for (unit, source, family, value, hash) in
        izip!(numbers?.iter(), sources?.iter(), families?.iter(), values.str()?.iter(), hashes?.iter())
    {
        let unit = unit.unwrap_or_default() as usize;
        let hash = hash.filter(|_| is_chosen.contains(&unit));
        let mut own = vec![key(Kind::Family, &["split", source.unwrap_or_default(), family.unwrap_or_default()])];
        own.extend(value.map(|value| key(Kind::Value, &["split by", value])));
        own.extend(hash.map(|hash| key(Kind::Conversation, &["conversation", &hash.to_string()])));
        own.extend(requests.get(&unit).map(|hash| key(Kind::Request, &["request", &hash.to_string()])));
        keys_of_unit.insert(unit, own);
    }

    // In order, so that the least place of a set is that of its least key.
    let all = keys_of_unit.values().flatten().sorted_unstable().dedup().collect_vec();
    let places: HashMap<&Key, usize> = all.iter().copied().zip(0..).collect();
    let mut groups = DisjointSets::new(all.len());
    for (a, b) in keys_of_unit.values().flat_map(|own| own.iter().tuple_windows()) {
        groups.join(places[a], places[b]);
    }
    Ok(chosen.iter().map(|unit| all[groups.find(places[&keys_of_unit[unit][0]])].2).collect())
}
