//! Finds credentials and people in captured text, and puts stand-ins in their place.

mod assignments;
pub mod credentials;
mod full_names;
mod homes;
mod made_up;
mod masker;
mod names;
mod people;
mod plain;
mod private_keys;
mod real_names;
#[cfg(test)]
mod tests;

pub use full_names::FullNames;
pub use masker::{Masker, OWN_KIND};
pub use names::Names;
pub use people::{PeopleSeen, ReplacedName};
pub use real_names::real_names;

use std::ops::Range;

/// Replaces some spans of `text`, which are in order and do not overlap.
fn replaced(text: &str, replacements: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (span, stand_in) in replacements {
        result += &text[done..span.start];
        result += &stand_in;
        done = span.end;
    }
    result + &text[done..]
}
