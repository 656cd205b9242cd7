//! Tells whether the leaves of one list or map agree on how many items it has.
//!
//! The leaves are cut one by one. If they disagreed, the members of different rows could end up side by side.

use parquet::basic::Repetition;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type};

/// How many of a leaf's entries have each level: of repetition, and then of definition.
#[derive(Clone)]
pub struct Histograms([Vec<usize>; 2]);

impl Histograms {
    pub fn new(leaf: &ColumnDescriptor) -> Self {
        Self([leaf.max_rep_level(), leaf.max_def_level()].map(|highest| vec![0; highest as usize + 1]))
    }

    /// Counts some entries, by their levels of each kind. Nothing if a level is higher than the leaf allows.
    pub fn count<L: Copy + PartialEq + TryFrom<usize>>(&mut self, levels: [&[L]; 2]) -> Option<()> {
        for (histogram, levels) in self.0.iter_mut().zip(levels) {
            let mut uncounted = levels.len();
            for (level, count) in histogram.iter_mut().enumerate() {
                let level = L::try_from(level).ok()?;
                let found = levels.iter().map(|other| u32::from(*other == level)).sum::<u32>() as usize;
                (*count, uncounted) = (*count + found, uncounted - found);
            }
            (uncounted == 0).then_some(())?;
        }
        Some(())
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().flatten().zip(other.0.iter().flatten()).for_each(|(count, more)| *count += more);
    }

    /// Whether they have as many items, and as many lists without any, down to the `shared` levels of each kind.
    pub fn agrees_with(&self, other: &Self, [repetition, definition]: [usize; 2]) -> bool {
        // A repetition level of 0 starts a row, and the rows have been counted.
        let (items, empty) = (1..repetition + 1, 0..definition);
        self.0[0][items.clone()] == other.0[0][items] && self.0[1][empty.clone()] == other.0[1][empty]
    }
}

/// For each leaf, the levels of the innermost list that it shares with the leaf before it.
pub fn shared_levels(schema: &SchemaDescriptor) -> Vec<[usize; 2]> {
    let mut shared = Vec::new();
    add_leaves(schema.root_schema(), 0, [0, 0], [0, 0], &mut shared);
    shared
}

/// `node` has the level `definition`, and lies in a list with the levels `of_list`. Its first leaf shares `of_first`.
fn add_leaves(node: &Type, definition: usize, of_list: [usize; 2], of_first: [usize; 2], shared: &mut Vec<[usize; 2]>) {
    if node.is_primitive() {
        return shared.push(of_first);
    }
    let leaves_before = shared.len();
    for member in node.get_fields() {
        let of_first = if shared.len() == leaves_before { of_first } else { of_list };
        match member.get_basic_info().repetition() {
            Repetition::REQUIRED => add_leaves(member, definition, of_list, of_first, shared),
            Repetition::OPTIONAL => add_leaves(member, definition + 1, of_list, of_first, shared),
            Repetition::REPEATED => {
                add_leaves(member, definition + 1, [of_list[0] + 1, definition + 1], of_first, shared)
            }
        }
    }
}
