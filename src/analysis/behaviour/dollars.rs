//! Money as a whole number, so that the order of a sum changes nothing.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const PARTS_OF_A_DOLLAR: f64 = 1e12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dollars(i128);

impl Dollars {
    pub const ZERO: Self = Self(0);

    /// The sum of those that are known, if any is.
    pub fn sum(amounts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        amounts.into_iter().flatten().reduce(|sum, amount| Self(sum.0.saturating_add(amount.0)))
    }

    /// Parts in proportion to `weights`, which add up to exactly this. Nothing if the weights add up to 0.
    pub fn divided(self, weights: &[Self]) -> Option<Vec<Self>> {
        let whole = Self::sum(weights.iter().copied().map(Some)).filter(|whole| *whole > Self::ZERO)?;
        let part = |weight: &Self| Self((self.0 as f64 * (weight.0 as f64 / whole.0 as f64)) as i128);
        let mut parts: Vec<Self> = weights.iter().map(part).collect();
        parts[0].0 += self.0 - parts.iter().map(|part| part.0).sum::<i128>();
        Some(parts)
    }
}

/// JSON has it in dollars. A part's summary has it exactly, so that an archive's sums are those of its captures.
impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() { f64::from(*self).serialize(out) } else { self.0.serialize(out) }
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            f64::deserialize(from).map(Self::from)
        } else {
            i128::deserialize(from).map(Self)
        }
    }
}

impl From<f64> for Dollars {
    fn from(dollars: f64) -> Self {
        Self((dollars * PARTS_OF_A_DOLLAR).round() as i128)
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0 as f64 / PARTS_OF_A_DOLLAR
    }
}
