//! Cuts a JSON array, or a run of pretty-printed objects, into the lines that JSONL would have had.

use serde::de::IgnoredAny;

/// How many of a file's first bytes say what kind it is.
pub const HEAD: usize = 4096;

/// True if text that starts like this has its records in an array, or spread over several lines.
pub fn is_spread(head: &[u8]) -> bool {
    match head.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{"),
        text @ [b'{', ..] => {
            let Some(end) = memchr::memchr(b'\n', text) else { return false };
            match text[..end].trim_ascii_end() {
                b"{" => true,
                [.., b'{' | b'[' | b','] => goes_on_past_its_line(text.trim_ascii_end(), head.len() == HEAD),
                _ => false,
            }
        }
        _ => false,
    }
}

/// Tells an object that has several lines from JSONL whose first line is torn, and whose next ones do not fit on.
fn goes_on_past_its_line(text: &[u8], has_more: bool) -> bool {
    match serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>().next() {
        Some(Err(error)) => error.is_eof() && (has_more || error.line() > 2),
        _ => true,
    }
}

/// Takes bytes until a value ends. It only follows strings and brackets; the reader checks the rest.
#[derive(Default)]
pub struct Splitter {
    /// The value so far, without the white space between its tokens.
    pub value: Vec<u8>,
    /// Its length with that white space.
    pub length: u64,
    /// Where it starts: the line from 1, and its index if it is in an array.
    pub start_line: i64,
    pub index: Option<i64>,
    /// The index of the next item, while inside an array.
    pub next_index: Option<i64>,
    pub is_too_long: bool,
    /// Set if it takes only the items of the array at this path, and ends with that.
    pub list: Option<&'static str>,
    pub is_list_closed: bool,
    pub newlines: i64,
    longest: usize,
    column: usize,
    /// Nothing but white space has come on this line.
    is_line_start: bool,
    start_column: usize,
    is_indented: bool,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    follows_space: bool,
}

enum Step {
    Continue,
    EndsAfter,
    EndsBefore,
}

impl Splitter {
    pub fn new(longest: usize) -> Self {
        Self { longest, ..Self::default() }
    }

    pub fn of_list(longest: usize, path: &'static str, newlines: i64) -> Self {
        Self { list: Some(path), newlines, ..Self::new(longest) }
    }

    pub fn begin_value(&mut self) {
        self.value.clear();
        self.length = 0;
        (self.depth, self.in_string, self.is_escaped, self.is_indented, self.is_too_long) =
            (0, false, false, false, false);
    }

    /// Returns how many of `bytes` belong to the value, if it ends within them.
    pub fn feed(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            at += self.take_plain_text(&bytes[at..]);
            let byte = *bytes.get(at)?;
            let step = self.step(byte);
            if matches!(step, Step::EndsBefore) {
                return Some(at);
            }
            if byte == b'\n' {
                (self.newlines, self.column, self.is_line_start) = (self.newlines + 1, 0, true);
            } else {
                self.column += 1;
                self.is_line_start &= is_space(byte);
            }
            at += 1;
            self.length += u64::from(!self.value.is_empty());
            if matches!(step, Step::EndsAfter) || self.is_list_closed {
                return Some(at);
            }
        }
    }

    /// Most bytes are inside strings, and are taken a run at a time.
    fn take_plain_text(&mut self, bytes: &[u8]) -> usize {
        if !self.in_string || self.is_escaped {
            return 0;
        }
        let length = memchr::memchr3(b'"', b'\\', b'\n', bytes).unwrap_or(bytes.len());
        self.is_too_long |= self.value.len() + length > self.longest;
        if !self.is_too_long {
            self.value.extend_from_slice(&bytes[..length]);
        }
        self.column += length;
        self.length += length as u64;
        length
    }

    fn step(&mut self, byte: u8) -> Step {
        if self.value.is_empty() && !self.starts_value(byte) {
            return Step::Continue;
        }
        // A string cannot hold a line break, so one that does was cut off there.
        if self.in_string && byte != b'\n' {
            self.in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            self.push(byte);
            return Step::Continue;
        }
        (self.in_string, self.is_escaped) = (false, false);
        let is_outermost = self.depth == 0 && !self.value.is_empty();
        match byte {
            b'\n' if is_outermost => return Step::EndsAfter,
            b',' | b']' if is_outermost && self.next_index.is_some() => return Step::EndsBefore,
            b'{' if self.starts_next_record() => return Step::EndsBefore,
            _ if is_space(byte) => {
                self.follows_space = true;
                return Step::Continue;
            }
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.is_indented |= self.is_line_start && self.column > self.start_column;
        // Without its space, the invalid `1 2` would become a number.
        if std::mem::take(&mut self.follows_space)
            && self.value.last().is_some_and(|last| is_word(*last))
            && is_word(byte)
        {
            self.push(b' ');
        }
        self.push(byte);
        if self.depth == 0 && matches!(byte, b'}' | b']') { Step::EndsAfter } else { Step::Continue }
    }

    /// Passes over what lies between values.
    fn starts_value(&mut self, byte: u8) -> bool {
        match (byte, self.next_index) {
            (b'[', None) => self.next_index = Some(0),
            (b']', Some(_)) => (self.next_index, self.is_list_closed) = (None, self.list.is_some()),
            (b',', _) => {}
            _ if is_space(byte) => {}
            _ => {
                (self.start_line, self.start_column, self.index) = (self.newlines + 1, self.column, self.next_index);
                self.next_index = self.next_index.map(|index| index + 1);
                return true;
            }
        }
        false
    }

    /// An object that opens as far left as this record did shows that this record was left unfinished.
    fn starts_next_record(&self) -> bool {
        let could_be_nested = !self.is_indented && matches!(self.value.last(), Some(b'[' | b',' | b':'));
        !self.value.is_empty() && self.is_line_start && self.column <= self.start_column && !could_be_nested
    }

    fn push(&mut self, byte: u8) {
        self.is_too_long |= self.value.len() >= self.longest.max(1);
        if !self.is_too_long {
            self.value.push(byte);
        }
    }
}

/// A crash can leave NUL padding.
fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each value with its line, fed `chunk` bytes at a time.
    fn split(text: &str, chunk: usize) -> Vec<(i64, String)> {
        let (mut splitter, mut rest, mut values) = (Splitter::new(1000), text.as_bytes(), Vec::new());
        while !rest.is_empty() {
            let fed = &rest[..chunk.min(rest.len())];
            let ended = splitter.feed(fed);
            rest = &rest[ended.unwrap_or(fed.len())..];
            if ended.is_some() {
                values.push((splitter.start_line, String::from_utf8(splitter.value.clone()).unwrap()));
                splitter.begin_value();
            }
        }
        values
    }

    #[test]
    fn every_layout_gives_the_compact_records_whatever_the_chunks() {
        let records = [json!({"a": "} \" \\", "b": [{"c": 1}, [], -2.5e3]}), json!({}), json!({"d": "é\n{"})];
        let expected = records.each_ref().map(ToString::to_string);
        let pretty: String = records.iter().map(|record| format!("{record:#}\n")).collect();
        let flush_left: String = pretty.lines().map(|line| line.trim_start().to_owned() + "\r\n").collect();
        for text in [json!(records).to_string(), format!("{:#}", json!(records)), pretty, flush_left] {
            for chunk in [1, 7, 1000] {
                let values: Vec<String> = split(&text, chunk).into_iter().map(|(_, value)| value).collect();
                assert_eq!(values, expected, "{text}");
            }
        }
    }

    #[test]
    fn an_unfinished_record_costs_only_itself() {
        let values = split("{\n  \"a\": \"cut\n{\n  \"b\": 1 2,\n{\n  \"c\": 3\n}\n", 5);
        assert_eq!(values, [(1, r#"{"a":"cut"#.into()), (3, r#"{"b":1 2,"#.into()), (5, r#"{"c":3}"#.into())]);
    }
}
