//! Text as it would look on a screen: without colour codes, and with JSON's escapes undone.
//!
//! Tools print a key after a colour code, with one inside it, or in JSON that is inside JSON. The patterns need
//! know of none of that, since they run on this view.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const COLOUR_CODE: &str = r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))\[[0-9;?]*[A-Za-z]";

pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// Each code or escape: where it is in the plain text, and where in the original.
    changes: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Plain<'a> {
    pub fn of(original: &'a str) -> Self {
        static NOISE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r#"{COLOUR_CODE}|\\+[nrt"'/]"#)).expect("valid"));
        if memchr::memchr2(b'\\', 0x1b, original.as_bytes()).is_none() {
            return Self { text: original.into(), changes: Vec::new() };
        }
        let (mut text, mut changes, mut done) = (String::with_capacity(original.len()), Vec::new(), 0);
        for noise in NOISE.find_iter(original) {
            text += &original[done..noise.start()];
            let meaning = match noise.as_str().trim_start_matches('\\') {
                "n" | "r" => "\n",
                "t" => "\t",
                escaped if escaped.len() == 1 => escaped,
                _ => "",
            };
            changes.push((text.len()..text.len() + meaning.len(), noise.range()));
            text += meaning;
            done = noise.end();
        }
        text += &original[done..];
        Self { text: text.into(), changes }
    }

    /// Where a span of the plain text is in the original, without any codes at its edges.
    pub fn in_original(&self, span: Range<usize>) -> Range<usize> {
        let after = |changes: usize, offset: usize| match changes.checked_sub(1) {
            Some(last) => self.changes[last].1.end + offset - self.changes[last].0.end,
            None => offset,
        };
        let before_start = self.changes.partition_point(|(plain, _)| plain.end <= span.start);
        let before_end = self.changes.partition_point(|(plain, _)| plain.start < span.end);
        after(before_start, span.start)..after(before_end, span.end)
    }
}

/// True if a word could start after `before`: it ends in no letter or digit, but for those of a code or an escape.
pub fn ends_a_word(before: &str) -> bool {
    static CODE_AT_END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"(?:{COLOUR_CODE}|\\[nrt]|%[0-9A-F][0-9A-F])$")).expect("valid"));
    !before.ends_with(char::is_alphanumeric) || CODE_AT_END.is_match(last_bytes(before, 32))
}

pub fn last_bytes(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}
