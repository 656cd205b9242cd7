//! A validating JSON cursor that hands out slices of its input and builds nothing.
//!
//! Most bytes of a capture are in strings that an audit never looks at, so the cursor's one trick is
//! to cross them a block at a time. It accepts exactly what serde_json accepts when skipping.

use smallvec::SmallVec;

use super::{Json, containers, strings};

/// Why a scan stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Syntax,
    TooDeep,
}

pub type Scan<T> = Result<T, Fault>;

#[derive(Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth_left: usize,
    /// The text has been checked before, so only the brackets of what is skipped matter.
    is_valid: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Self { text, at: 0, depth_left: max_depth, is_valid: false }
    }

    /// A cursor over a value that has been checked already.
    pub fn within(value: Json<'a>) -> Self {
        Self { text: value.0, at: 0, depth_left: usize::MAX, is_valid: true }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return byte,
            }
        }
    }

    /// The text that it has yet to cross.
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Succeeds if only white space is left.
    pub fn end(&mut self) -> Scan<()> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(Fault::Syntax) }
    }

    /// Checks and returns the next value.
    #[inline(always)]
    pub fn value(&mut self) -> Scan<Json<'a>> {
        self.spanning(|cursor| match cursor.byte() {
            b'"' => cursor.string().map(drop),
            b'{' | b'[' if cursor.is_valid => cursor.valid_container(),
            b'{' | b'[' => cursor.container(),
            _ => cursor.scalar(),
        })
    }

    /// Returns the value that `walk` moves over.
    #[inline(always)]
    pub fn spanning(&mut self, walk: impl FnOnce(&mut Self) -> Scan<()>) -> Scan<Json<'a>> {
        self.peek();
        let start = self.at;
        walk(self)?;
        Ok(Json(&self.text[start..self.at]))
    }

    /// Walks an object. `member` is given each key and must move over its value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Scan<()>) -> Scan<()> {
        self.sequence(b'{', b'}', |cursor| {
            cursor.peek();
            let start = cursor.at + 1;
            let has_escape = cursor.string()?;
            let key = &cursor.text[start..cursor.at - 1];
            cursor.expect(b':')?;
            let decoded = if has_escape { strings::unescaped(key) } else { None };
            member(cursor, decoded.as_deref().unwrap_or(key))
        })
    }

    /// Walks an array. `item` must move over one value.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.sequence(b'[', b']', item)
    }

    #[inline(always)]
    fn sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.expect(open)?;
        self.depth_left = self.depth_left.checked_sub(1).ok_or(Fault::TooDeep)?;
        if !self.take(close) {
            loop {
                item(self)?;
                if !self.take(b',') {
                    break self.expect(close)?;
                }
            }
        }
        self.depth_left += 1;
        Ok(())
    }

    fn valid_container(&mut self) -> Scan<()> {
        self.at = containers::end_of_valid(self.text.as_bytes(), self.at).ok_or(Fault::Syntax)?;
        Ok(())
    }

    /// Skips an object or array with a loop, so that depth costs no stack.
    fn container(&mut self) -> Scan<()> {
        let mut outer_closers = SmallVec::<[u8; 16]>::new();
        let mut closer = 0;
        loop {
            match self.peek() {
                b'"' => drop(self.string()?),
                open @ (b'{' | b'[') => {
                    if closer != 0 {
                        outer_closers.push(closer);
                    }
                    if outer_closers.len() >= self.depth_left {
                        return Err(Fault::TooDeep);
                    }
                    self.at += 1;
                    closer = if open == b'{' { b'}' } else { b']' };
                    if self.peek() != closer {
                        self.key_if_in_object(closer)?;
                        continue;
                    }
                }
                _ => self.scalar()?,
            }
            while !self.take(b',') {
                self.expect(closer)?;
                match outer_closers.pop() {
                    Some(outer) => closer = outer,
                    None => return Ok(()),
                }
            }
            self.key_if_in_object(closer)?;
        }
    }

    #[inline(always)]
    fn key_if_in_object(&mut self, closer: u8) -> Scan<()> {
        if closer == b'}' {
            self.string()?;
            self.expect(b':')?;
        }
        Ok(())
    }

    /// Skips a string and says whether it holds an escape.
    #[inline(always)]
    fn string(&mut self) -> Scan<bool> {
        self.expect(b'"')?;
        let (end, has_escape) = strings::closing_quote(self.text.as_bytes(), self.at).ok_or(Fault::Syntax)?;
        self.at = end + 1;
        Ok(has_escape)
    }

    fn scalar(&mut self) -> Scan<()> {
        let rest = &self.text.as_bytes()[self.at..];
        if let Some(word) = ["true", "false", "null"].iter().find(|word| rest.starts_with(word.as_bytes())) {
            self.at += word.len();
            return Ok(());
        }
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Scan<()> {
        let start = self.at;
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn skip_one_of(&mut self, choices: &[u8]) -> bool {
        let found = choices.contains(&self.byte());
        // Not `at += usize::from(found)`: rustc 1.95 miscompiles that here in release builds.
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.byte() == byte || self.peek() == byte;
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Scan<()> {
        if self.take(byte) { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }
}
