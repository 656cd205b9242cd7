//! Finds where a string ends, and undoes its escapes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

use super::blocks::{BLOCK, Block, Escapes, before_first, places};

/// Where the closing quote is of the string whose content begins at `start`, and whether it has an escape.
/// Nothing if it is not a valid string.
#[inline(always)]
pub fn closing_quote(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    // Most strings are short and plain. What every processor has is enough for those, and needs no call.
    if let Some(opening) = bytes.get(start..).and_then(<[u8]>::first_chunk) {
        let special = dispatch!(Level::baseline(), simd => special_bytes(simd, opening));
        let first = special.trailing_zeros() as usize;
        if opening.get(first) == Some(&b'"') {
            return Some((start + first, false));
        }
    }
    closing_quote_of_any(bytes, start)
}

#[inline(always)]
fn special_bytes<S: Simd>(simd: S, bytes: &[u8; 32]) -> u64 {
    let bytes = u8x32::load_array_ref(simd, bytes);
    (bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_le(0x1f)).to_bitmask()
}

#[inline(never)]
fn closing_quote_of_any(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    dispatch!(Level::new(), simd => closing_quote_by_blocks(simd, bytes, start))
}

#[inline(always)]
fn closing_quote_by_blocks<S: Simd>(simd: S, bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let (mut escapes, mut any_escape) = (Escapes::default(), 0);
    loop {
        let block = Block::at(simd, bytes, at);
        let (quotes, backslashes) = (block.equal_to(b'"'), block.equal_to(b'\\'));
        let letters = escapes.letters(backslashes);
        // The zeros past the end are control characters too, so the loop ends there.
        let ends = quotes & !letters | block.control_characters();
        let letters = letters & before_first(ends);
        any_escape |= letters;
        for place in places(letters & !(quotes | backslashes | block.either(b'n', b't'))) {
            escape_at(&bytes[at + place..])?;
        }
        if ends != 0 {
            let end = at + ends.trailing_zeros() as usize;
            return (bytes.get(end) == Some(&b'"')).then_some((end, any_escape != 0));
        }
        at += BLOCK;
    }
}

/// Most strings are short, and for those a call to `memchr` would take longer than the search.
#[inline(always)]
pub fn has_escape(string: &[u8]) -> bool {
    if !(8..=32).contains(&string.len()) {
        return memchr::memchr(b'\\', string).is_some();
    }
    // Four words cover it, and overlap where it is shorter.
    let word_at =
        |start: usize| string[start.min(string.len() - 8)..].first_chunk().map_or(0, |it| u64::from_ne_bytes(*it));
    (backslashes(word_at(0)) | backslashes(word_at(8)) | backslashes(word_at(16)) | backslashes(word_at(24))) != 0
}

/// Not 0 if any byte of a word is a backslash. Such a byte becomes 0, and only a 0 gets its top bit from losing 1.
#[inline(always)]
fn backslashes(word: u64) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = word ^ (ONES * b'\\' as u64);
    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
}

/// What each letter stands for after a backslash, or 0. A table, since a branch for each is often mispredicted.
const SHORT_ESCAPES: [u8; 256] = {
    let (letters, meanings) = (br#""\/bfnrt"#, b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut index) = ([0; 256], 0);
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

/// Of what follows a backslash, the UTF-16 unit that it stands for, and its length.
///
/// Half of a surrogate pair is accepted: agents write them when they cut text short.
#[inline(always)]
fn escape_at(after_backslash: &[u8]) -> Option<(u16, usize)> {
    match after_backslash {
        [letter, ..] if SHORT_ESCAPES[usize::from(*letter)] != 0 => {
            Some((SHORT_ESCAPES[usize::from(*letter)].into(), 1))
        }
        [b'u', digits @ ..] => {
            let add_digit = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
            Some((digits.first_chunk::<4>()?.iter().try_fold(0, add_digit)?, 5))
        }
        _ => None,
    }
}

/// The text that a string's content stands for. Half of a surrogate pair becomes U+FFFD.
pub fn unescaped(content: &str) -> Option<String> {
    dispatch!(Level::new(), simd => unescaped_by_blocks(simd, content))
}

#[inline(always)]
fn unescaped_by_blocks<S: Simd>(simd: S, content: &str) -> Option<String> {
    let (bytes, mut text, mut done) = (content.as_bytes(), String::with_capacity(content.len() + BLOCK), 0);
    for start in (0..bytes.len()).step_by(BLOCK) {
        for place in places(Block::at(simd, bytes, start).equal_to(b'\\')) {
            let backslash = start + place;
            if backslash >= done {
                push_start_of(&mut text, &content[done..], backslash - done);
                done = backslash + push_escaped(&mut text, &bytes[backslash..])?;
            }
        }
    }
    text.push_str(&content[done..]);
    Some(text)
}

/// Copying a whole block and dropping the excess is quicker than a copy whose length varies.
#[inline(always)]
fn push_start_of(text: &mut String, source: &str, length: usize) {
    let wanted = text.len() + length;
    match source.get(..BLOCK).filter(|_| length <= BLOCK) {
        Some(block) => text.push_str(block),
        None => text.push_str(&source[..length]),
    }
    text.truncate(wanted);
}

/// Adds the character that `escape` starts with, and returns how many bytes spell it.
#[inline(always)]
fn push_escaped(text: &mut String, escape: &[u8]) -> Option<usize> {
    let (unit, length) = escape_at(&escape[1..])?;
    if let Some(letter) = char::from_u32(unit.into()) {
        text.push(letter);
        return Some(1 + length);
    }
    let second_half = escape[1 + length..].strip_prefix(b"\\").and_then(escape_at);
    let pair = second_half.and_then(|(second, _)| char::decode_utf16([unit, second]).next()?.ok());
    text.push(pair.unwrap_or(char::REPLACEMENT_CHARACTER));
    Some(if pair.is_some() { 12 } else { 6 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_is_found_at_every_place_and_no_other_byte_is_taken_for_one() {
        for length in 0..40 {
            assert!((0..=255).all(|byte| has_escape(&vec![byte; length]) == (byte == b'\\' && length > 0)));
            for place in 0..length {
                let mut string = vec![b']'; length];
                string[place] = b'\\';
                assert!(has_escape(&string), "{place} of {length}");
            }
        }
    }
}
