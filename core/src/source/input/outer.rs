//! Crosses an object as far as the one list in it that can be of any length, so that its items can be streamed.

use super::text::JsonText;
use super::values::Splitter;

pub struct Outer {
    /// Such as `.samples`.
    pub path: &'static str,
    /// The object so far, without the list's items or any white space.
    text: Vec<u8>,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    pub newlines: i64,
}

impl Outer {
    pub fn new(path: &'static str) -> Self {
        Self { path, text: Vec::new(), depth: 0, in_string: false, is_escaped: false, newlines: 0 }
    }

    /// Returns how many of `bytes` come before the list's `[`, if that is among them.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            self.newlines += i64::from(byte == b'\n');
            match byte {
                _ if self.in_string => {
                    self.in_string = self.is_escaped || byte != b'"';
                    self.is_escaped = !self.is_escaped && byte == b'\\';
                }
                b'[' if self.depth == 1 && self.text.ends_with(format!("\"{}\":", &self.path[1..]).as_bytes()) => {
                    self.text.extend(b"[]");
                    return Some(at);
                }
                b'{' if self.depth == 0 => (self.text, self.depth) = (Vec::new(), 1),
                _ if self.depth == 0 || byte.is_ascii_whitespace() => continue,
                b'"' => self.in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            self.text.push(byte);
        }
        None
    }

    pub(super) fn list(&self, longest: usize) -> Splitter {
        Splitter::of_list(longest, self.path, self.newlines)
    }

    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    pub(super) fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// The members so far, as an object.
    pub fn members(&self) -> String {
        String::from(JsonText::of(&self.text)) + if self.is_open() { "}" } else { "" }
    }
}
