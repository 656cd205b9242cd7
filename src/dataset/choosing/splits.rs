//! Divides a dataset into named parts, such as for training and testing.

use std::str::FromStr;

use itertools::Itertools;
use serde::Serialize;

use crate::error::{Error, Result};

/// Named shares that add up to 1. They parse from text such as `train=0.8,test=0.2`.
#[derive(Debug, Clone, Serialize)]
pub struct Splits(Vec<(String, f64)>);

impl FromStr for Splits {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let splits: Vec<(String, f64)> = text.split(',').map(named_share).try_collect()?;
        let total: f64 = splits.iter().map(|(_, share)| share).sum();
        match splits.iter().map(|(name, _)| name).duplicates().next() {
            Some(name) => Err(Error::usage(format!("`{name}` is named twice"))),
            None if (total - 1.0).abs() > 1e-6 => Err(Error::usage(format!("the shares add up to {total}, not 1"))),
            None => Ok(Self(splits)),
        }
    }
}

fn named_share(part: &str) -> Result<(String, f64)> {
    let (name, share) = part.split_once('=').ok_or_else(|| Error::usage("write the shares as train=0.8,test=0.2"))?;
    let name = name.trim();
    let is_word = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_word || ["manifest", "excluded", "all"].contains(&name.to_lowercase().as_str()) {
        let advice = "use letters, digits and _, and not manifest, excluded or all";
        return Err(Error::usage(format!("`{name}` cannot name a split: {advice}")));
    }
    let share = share.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share));
    let share = share.ok_or_else(|| Error::usage(format!("the share of `{name}` must be a number from 0 to 1")))?;
    Ok((name.to_owned(), share))
}

impl Splits {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, share)| *share > 0.0).map(|(name, _)| name.as_str())
    }

    /// As it is parsed.
    pub(crate) fn written(&self) -> String {
        self.0.iter().map(|(name, share)| format!("{name}={share}")).join(",")
    }

    /// Depends on nothing but the key of the group, so other sessions move nobody.
    pub(super) fn of(&self, key: i64) -> Option<&str> {
        let mut point = (key.cast_unsigned() >> 11) as f64 / (1_u64 << 53) as f64;
        let reaches = |(_, share): &&(String, f64)| {
            point -= share;
            point < 0.0
        };
        self.0.iter().find(reaches).or(self.0.last()).map(|(name, _)| name.as_str())
    }
}
