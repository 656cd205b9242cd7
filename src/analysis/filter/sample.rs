//! A random sample of sessions, which a seed repeats.

use std::cmp::Reverse;

use itertools::Itertools;
use polars::prelude::*;

use crate::error::Result;
use crate::model::{identity, identity_after};

/// Takes `size` rows, from each value of `stratify` in proportion, with leftover places going to the largest remainders.
///
/// Returns the rows that are taken, and the rest.
pub fn sample(units: &DataFrame, size: usize, seed: u64, stratify: Option<&str>) -> Result<(Vec<usize>, Vec<usize>)> {
    let [sources, ids] = ["source", "session_id"].map(|name| units.column(name)?.str());
    let (sources, ids) = (sources?.rechunk(), ids?.rechunk());
    let mut strata: Vec<(String, Vec<usize>)> = match stratify {
        Some(name) => {
            let values = crate::analysis::frame::rows(units.select([name])?).map(|row| row[name].to_string());
            values.zip(0..).into_group_map().into_iter().collect()
        }
        None => vec![(String::new(), (0..units.height()).collect())],
    };
    let (total, size, seed) = (units.height().max(1), size.min(units.height()), seed.to_string());
    let quota = |stratum: &[usize]| stratum.len() * size / total;
    let remainder = |stratum: &[usize]| stratum.len() * size % total;
    strata.sort_by_key(|(name, stratum)| (Reverse(remainder(stratum)), identity(&[&seed, name])));
    let leftover = size - strata.iter().map(|(_, stratum)| quota(stratum)).sum::<usize>();

    let (mut chosen, mut rest, start) = (Vec::new(), Vec::new(), identity(&[&seed]));
    let lot = |row: &usize| identity_after(start, &[&sources, &ids].map(|texts| texts.get(*row).unwrap_or_default()));
    for (rank, (_, mut stratum)) in strata.into_iter().enumerate() {
        stratum.sort_by_cached_key(lot);
        rest.extend(stratum.split_off(quota(&stratum) + usize::from(rank < leftover)));
        chosen.extend(stratum);
    }
    chosen.sort_unstable();
    rest.sort_unstable();
    Ok((chosen, rest))
}
