//! The hybrid of run lengths and bit packing in which Parquet stores levels and the indexes into a dictionary.
//!
//! The library keeps its own private. Each run starts with a varint. If that is even, half of it is how often one
//! value repeats. If it is odd, half of it is how many groups of eight packed values follow.

/// The width of values up to `highest`.
pub fn bits_for(highest: u32) -> usize {
    (u32::BITS - highest.leading_zeros()) as usize
}

/// The first `count` values that `encoded` holds. Nothing if it is too short.
pub fn decode(encoded: &[u8], width: usize, count: usize) -> Option<Vec<u32>> {
    // With this padding, a word can be read wherever a value starts, also in a last group that is cut short.
    let padded = [encoded, &[0; 48]].concat();
    let word_at = |bit: usize| padded[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word)) >> (bit % 8);
    let (mask, mut at) = (u32::try_from(1_u64.checked_shl(width as u32)? - 1).ok()?, 0);
    // A damaged page can claim any count.
    let mut values = Vec::with_capacity(count.min(1 << 20) + 8);
    while values.len() < count {
        let header = read_varint(encoded, &mut at)?;
        let (length, missing) = (header / 2, count - values.len());
        let start = at * 8;
        if header % 2 == 0 {
            at = Some(at + width.div_ceil(8)).filter(|end| *end <= encoded.len())?;
            values.resize(values.len() + length.min(missing), word_at(start) as u32 & mask);
            continue;
        }
        let length = (length * 8).min(missing);
        at = Some(at + (length * width).div_ceil(8)).filter(|end| *end <= encoded.len())?;
        for group in (0..length.div_ceil(8)).map(|number| start + number * 8 * width) {
            let word = word_at(group);
            let unpacked: [u32; 8] = match width {
                ..=8 => std::array::from_fn(|place| (word >> (place * width)) as u32 & mask),
                _ => std::array::from_fn(|place| word_at(group + place * width) as u32 & mask),
            };
            values.extend_from_slice(&unpacked);
        }
    }
    values.truncate(count);
    Some(values)
}

/// Appends `values` as one run. The page's codec finds any other repeats.
pub fn encode(values: &[u32], width: usize, out: &mut Vec<u8>) {
    if let [first, rest @ ..] = values
        && rest.iter().all(|value| value == first)
    {
        write_varint(values.len() * 2, out);
        return out.extend(&first.to_le_bytes()[..width.div_ceil(8)]);
    }
    let groups = values.len().div_ceil(8);
    write_varint(groups * 2 + 1, out);
    let (end, mut word, mut bits) = (out.len() + groups * width, 0_u64, 0);
    for value in values {
        (word, bits) = (word | u64::from(*value) << bits, bits + width);
        if bits >= 32 {
            out.extend_from_slice(&(word as u32).to_le_bytes());
            (word, bits) = (word >> 32, bits - 32);
        }
    }
    out.extend_from_slice(&word.to_le_bytes());
    out.resize(end, 0);
}

fn read_varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.get(*at)?;
        (*at, number) = (*at + 1, number | usize::from(byte & 0x7f) << shift);
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_and_writes_the_formats_own_example() {
        let packed = [0b11, 0b1000_1000, 0b1100_0110, 0b1111_1010];
        let mut encoded = Vec::new();
        encode(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut encoded);
        assert_eq!(encoded, packed);
        let after_a_run = [&[4, 5], &packed[..]].concat();
        assert_eq!(decode(&after_a_run, 3, 7), Some(vec![5, 5, 0, 1, 2, 3, 4]));
        assert_eq!(decode(&after_a_run, 3, 11), None);
        assert_eq!(decode(&packed[..3], 3, 8), None);
        assert_eq!(decode(&packed, 33, 1), None);
    }

    #[test]
    fn values_of_every_width_come_back() {
        let mut dice = fastrand::Rng::with_seed(1);
        for width in 0..=32 {
            for count in [0, 1, 7, 8, 9, 700] {
                let values: Vec<u32> = (0..count).map(|_| dice.u64(..1 << width) as u32).collect();
                let mut encoded = Vec::new();
                encode(&values, width, &mut encoded);
                assert_eq!(decode(&encoded, width, count), Some(values));
            }
        }
    }
}
