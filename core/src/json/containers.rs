//! Skips an object or array that is known to be valid, by counting the brackets outside its strings.

use fearless_simd::{Level, Simd, dispatch};

use super::blocks::{BLOCK, Block, Escapes, places};

/// The place after the container that opens at `start`.
pub fn end_of_valid(bytes: &[u8], start: usize) -> Option<usize> {
    dispatch!(Level::new(), simd => end_by_blocks(simd, bytes, start))
}

#[inline(always)]
fn end_by_blocks<S: Simd>(simd: S, bytes: &[u8], start: usize) -> Option<usize> {
    let (mut escapes, mut is_in_string, mut depth) = (Escapes::default(), false, 0_isize);
    for at in (start..bytes.len()).step_by(BLOCK) {
        let block = Block::at(simd, bytes, at);
        let quotes = block.equal_to(b'"') & !escapes.letters(block.equal_to(b'\\'));
        if is_in_string && quotes == 0 {
            continue;
        }
        let in_strings = if is_in_string { !after_odd_count(quotes) } else { after_odd_count(quotes) };
        is_in_string = in_strings >> 63 == 1;
        let (opening, closing) = (block.either(b'{', b'['), block.either(b'}', b']'));
        for place in places((opening | closing) & !in_strings) {
            depth += if opening >> place & 1 == 1 { 1 } else { -1 };
            if depth == 0 {
                return Some(at + place + 1);
            }
        }
    }
    None
}

/// The bits that have an odd number of the mask's at or before them.
#[inline(always)]
fn after_odd_count(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |odd, shift| odd ^ odd << shift)
}
