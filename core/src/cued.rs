//! Spares most texts a slow search.

use regex::{Match, Regex};

/// A pattern that starts with something common, such as a digit, which makes searching for it slow.
pub struct Cued {
    /// Something rarer that every match holds. Most texts lack it, and are not searched further.
    cue: Regex,
    pattern: Regex,
}

impl Cued {
    pub fn new(cue: &str, pattern: &str) -> Self {
        Self { cue: Regex::new(cue).expect("valid"), pattern: Regex::new(pattern).expect("valid") }
    }

    pub fn find_iter<'t>(&self, text: &'t str) -> impl Iterator<Item = Match<'t>> {
        self.cue.is_match(text).then(|| self.pattern.find_iter(text)).into_iter().flatten()
    }
}
