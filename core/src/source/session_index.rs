//! Finds a session of the origin that is being read by its id.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::Fragment;

/// An index of the fragments from `first` on.
///
/// While their ids ascend, as those of numbered rows do, they are their own index. Most origins have one session and
/// so need no table either. A table of very many costs a cache miss for each.
#[derive(Default)]
pub struct SessionIndex {
    pub first: usize,
    /// How many there will be, where that is known.
    pub expected: usize,
    /// The number of each, once an id has come out of order.
    table: HashTable<u32>,
}

impl SessionIndex {
    pub fn restart_at(&mut self, first: usize) {
        (self.first, self.expected) = (first, 0);
        self.table.clear();
    }

    #[inline]
    pub fn find(&self, fragments: &[Fragment], id: &str) -> Option<usize> {
        let own = &fragments[self.first..];
        if !self.table.is_empty() {
            let has_id = |number: &u32| fragments[*number as usize].session_id == id;
            self.table.find(xxh3_64(id.as_bytes()), has_id).map(|number| *number as usize)
        } else if order(&own.last()?.session_id) < order(id) {
            None
        } else {
            own.binary_search_by_key(&order(id), |it| order(&it.session_id)).ok().map(|place| self.first + place)
        }
    }

    /// Takes in the last of `fragments`, whose id no other has.
    #[inline]
    pub fn add_last(&mut self, fragments: &[Fragment]) {
        let [.., before, last] = &fragments[self.first..] else { return };
        if self.table.is_empty() && order(&before.session_id) < order(&last.session_id) {
            return;
        }
        let hash = |number: &u32| xxh3_64(fragments[*number as usize].session_id.as_bytes());
        self.table.reserve(self.expected.saturating_sub(self.table.len()), hash);
        for number in (self.first + self.table.len()) as u32..fragments.len() as u32 {
            self.table.insert_unique(hash(&number), number, hash);
        }
    }
}

/// The shorter comes first, so that 9 is before 10.
#[inline]
fn order(id: &str) -> (usize, &str) {
    (id.len(), id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_of_the_origin_finds_before_and_after_the_order_breaks() {
        let mut dice = fastrand::Rng::with_seed(1);
        let (mut index, mut fragments) = (SessionIndex::default(), Vec::<Fragment>::new());
        for _ in 0..50 {
            index.restart_at(fragments.len());
            let in_order = dice.usize(0..30);
            for step in 0..30 {
                let id = format!("r{}", if step < in_order { step * 2 } else { dice.usize(0..70) });
                for asked in (0..70).map(|number| format!("r{number}")) {
                    let expected = (index.first..fragments.len()).find(|at| fragments[*at].session_id == asked);
                    assert_eq!(index.find(&fragments, &asked), expected);
                }
                if index.find(&fragments, &id).is_none() {
                    fragments.push(Fragment { session_id: id.into(), ..Fragment::default() });
                    index.add_last(&fragments);
                }
            }
        }
    }
}
