//! A share that is known from a sample, with its 95% interval, and sums and ratios of such.

use statrs::distribution::{ContinuousCDF, Normal};

use super::scoring::LEVEL;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Wilson's interval for a share of `count` observations.
    pub fn of_share(share: f64, count: f64) -> Self {
        let squared = Normal::standard().inverse_cdf(1.0 - LEVEL / 2.0).powi(2);
        let centre = (count * share + squared / 2.0) / (count + squared);
        let margin = (squared * (count * share * (1.0 - share) + squared / 4.0)).sqrt() / (count + squared);
        let low = if share == 0.0 { 0.0 } else { centre - margin };
        Self { value: share, low, high: if share == 1.0 { 1.0 } else { centre + margin } }
    }

    pub fn interval(self) -> [f64; 2] {
        [self.low, self.high]
    }

    pub fn times(self, factor: f64) -> Self {
        let [a, b] = [self.low * factor, self.high * factor];
        Self { value: self.value * factor, low: a.min(b), high: a.max(b) }
    }

    /// The sum of independent estimates, whose margins add in squares. This is the method known as MOVER.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut value, mut below, mut above) = (0.0, 0.0_f64, 0.0_f64);
        for part in parts {
            value += part.value;
            below = below.hypot(part.value - part.low);
            above = above.hypot(part.high - part.value);
        }
        Self { value, low: value - below, high: value + above }
    }

    /// `self / (self + rest)`. Its interval has each share `r` for which `(1 - r) * self - r * rest` may be 0.
    pub fn share_beside(self, rest: Self) -> Option<Self> {
        let value = Some(self.value / (self.value + rest.value)).filter(|share| share.is_finite())?;
        let balance = |share: f64| Self::sum([self.times(1.0 - share), rest.times(-share)]);
        let low = boundary(value, 0.0, |share| balance(share).low <= 0.0);
        Some(Self { value, low, high: boundary(value, 1.0, |share| balance(share).high >= 0.0) })
    }
}

/// How far from `inside` towards `outside` a condition holds, by bisection.
fn boundary(mut inside: f64, mut outside: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if holds(outside) {
        return outside;
    }
    for _ in 0..50 {
        let middle = inside.midpoint(outside);
        *(if holds(middle) { &mut inside } else { &mut outside }) = middle;
    }
    inside
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(estimate: Estimate) -> [f64; 2] {
        estimate.interval().map(|end| (end * 1e4).round() / 1e4)
    }

    /// The examples are from Newcombe's two papers of 1998.
    #[test]
    fn intervals_equal_the_published_ones() {
        let share = |part: u32, whole: u32| Estimate::of_share(f64::from(part) / f64::from(whole), whole.into());
        assert_eq!([rounded(share(81, 263)), rounded(share(0, 20))], [[0.2553, 0.3662], [0.0, 0.1611]]);
        assert_eq!(rounded(Estimate::sum([share(56, 70), share(48, 80).times(-1.0)])), [0.0524, 0.3339]);
    }
}
