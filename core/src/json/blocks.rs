//! Looks at 64 bytes at once, as masks with a bit for each byte.
//!
//! Code and command output have an escape every few dozen bytes. Stopping at each would mislead the processor's
//! branch prediction, so they are found and checked a block at a time.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

pub const BLOCK: usize = 64;

#[derive(Clone, Copy)]
pub struct Block<S: Simd>(u8x64<S>);

impl<S: Simd> Block<S> {
    /// Past the end of `bytes` it has zeros.
    #[inline(always)]
    pub fn at(simd: S, bytes: &[u8], start: usize) -> Self {
        let rest = bytes.get(start..).unwrap_or_default();
        if let Some(whole) = rest.first_chunk::<BLOCK>() {
            return Self(u8x64::load_array_ref(simd, whole));
        }
        let mut padded = [0; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        Self(u8x64::load_array(simd, padded))
    }

    #[inline(always)]
    pub fn equal_to(self, byte: u8) -> u64 {
        self.0.simd_eq(byte).to_bitmask()
    }

    #[inline(always)]
    pub fn either(self, a: u8, b: u8) -> u64 {
        (self.0.simd_eq(a) | self.0.simd_eq(b)).to_bitmask()
    }

    #[inline(always)]
    pub fn control_characters(self) -> u64 {
        self.0.simd_le(0x1f).to_bitmask()
    }
}

/// Follows escapes from one block into the next.
#[derive(Default)]
pub struct Escapes {
    /// 1 if the last block ended in a backslash that opens an escape.
    carried: u64,
}

impl Escapes {
    /// Given a block's backslashes, the bytes that are escaped by one.
    #[inline(always)]
    pub fn letters(&mut self, backslashes: u64) -> u64 {
        let mut opening = backslashes & !self.carried;
        // Of two backslashes in a row, the second opens nothing.
        while let seconds @ 1.. = opening & opening << 1 {
            opening ^= 1 << seconds.trailing_zeros();
        }
        let letters = opening << 1 | self.carried;
        self.carried = opening >> 63;
        letters
    }
}

/// The places of a mask's bits, from the first byte on.
#[inline(always)]
pub fn places(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}

/// The bits below the first of a mask, or all if it has none.
#[inline(always)]
pub fn before_first(mask: u64) -> u64 {
    !mask & mask.wrapping_sub(1)
}
