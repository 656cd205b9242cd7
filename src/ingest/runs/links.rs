//! Groups items that are linked, directly or through others, by the digests that they share.

use foldhash::HashMap;

use crate::analysis::columns::family::DisjointSets;

/// For each item, given as its digests, the number of the first item of its group.
pub fn linked_groups(items: &[[Option<i64>; 2]]) -> Vec<usize> {
    let (mut sets, mut first_holders) = (DisjointSets::new(items.len()), HashMap::default());
    for (item, digests) in items.iter().enumerate() {
        for digest in digests.iter().flatten() {
            sets.join(item, *first_holders.entry(*digest).or_insert(item));
        }
    }
    (0..items.len()).map(|item| sets.find(item)).collect()
}
