//! Turns totals that are reported again and again into what each report adds.

/// How far `claimed` is above `most`, which it then raises. So the sum of the rises is the largest figure.
pub fn rise<const N: usize>(mut claimed: [Option<i64>; N], most: &mut [Option<i64>; N]) -> [Option<i64>; N] {
    for (claimed, most) in claimed.iter_mut().zip(most) {
        let before = std::mem::replace(most, (*claimed).max(*most));
        *claimed = claimed.map(|claimed| (claimed - before.unwrap_or(0)).max(0));
    }
    claimed
}
