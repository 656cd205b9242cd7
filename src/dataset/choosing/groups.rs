//! The groups that a split must not divide: a family, a task's attempts, and duplicates.
//! Where no task is named, sessions that open with the same request are attempts at one.

use foldhash::{HashMap, HashSet};
use itertools::izip;
use polars::prelude::*;

use crate::error::Result;
use crate::model::identity;

/// A group goes by the least of its keys: by a task before a family, and then by name.
type Key = (Kind, String, i64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Value,
    Family,
    Conversation,
    Request,
}

/// Sets of keys, each of which is led by its least.
#[derive(Default)]
struct Groups {
    places: HashMap<i64, usize>,
    keys: Vec<Key>,
    leaders: Vec<usize>,
}

impl Groups {
    fn place(&mut self, kind: Kind, parts: &[&str]) -> usize {
        let hash = identity(parts);
        *self.places.entry(hash).or_insert_with(|| {
            self.keys.push((kind, parts.join("\n"), hash));
            self.leaders.push(self.leaders.len());
            self.leaders.len() - 1
        })
    }

    fn leader(&mut self, mut place: usize) -> usize {
        while self.leaders[place] != place {
            self.leaders[place] = self.leaders[self.leaders[place]];
            place = self.leaders[place];
        }
        place
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        let (least, other) = if self.keys[a] <= self.keys[b] { (a, b) } else { (b, a) };
        self.leaders[other] = least;
    }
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
    let (mut groups, mut places) = (Groups::default(), HashMap::default());
    for (unit, source, family, value, hash) in
        izip!(numbers?.iter(), sources?.iter(), families?.iter(), values.str()?.iter(), hashes?.iter())
    {
        let unit = unit.unwrap_or_default() as usize;
        let own = groups.place(Kind::Family, &["split", source.unwrap_or_default(), family.unwrap_or_default()]);
        let by_value = value.map(|value| groups.place(Kind::Value, &["split by", value]));
        let hash = hash.filter(|_| is_chosen.contains(&unit));
        let by_conversation = hash.map(|hash| groups.place(Kind::Conversation, &["conversation", &hash.to_string()]));
        let by_request = requests.get(&unit).map(|hash| groups.place(Kind::Request, &["request", &hash.to_string()]));
        by_value.into_iter().chain(by_conversation).chain(by_request).for_each(|other| groups.join(own, other));
        places.insert(unit, own);
    }
    let key_of = |unit: &usize| {
        let leader = groups.leader(places[unit]);
        groups.keys[leader].2
    };
    Ok(chosen.iter().map(key_of).collect())
}
