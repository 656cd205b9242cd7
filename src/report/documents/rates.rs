//! `stats --rate` as a document.

use super::quality::with_interval;
use super::scores::Named;
use crate::analysis::stats::scoring::{FEW_RATINGS, Rate, Stats};
use crate::report::{Document, Table};
use crate::wording::{counted, grouped};

fn share(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
}

pub fn document(condition: &str, truth: Option<&str>, stats: &Stats, groups: &[Named]) -> Document {
    let rates: Vec<(&Named, &Rate)> =
        groups.iter().filter_map(|named| Some((named, named.group.rate.as_ref()?))).collect();
    let (noun, estimate) = (stats.unit.noun(), |rate: &Rate| with_interval(rate.estimate, rate.interval));
    let mut document = Document::new(match (&rates[..], truth) {
        ([(_, only)], _) if only.judged == 0 => format!("{condition} is null for every {noun}."),
        ([(_, only)], None) => format!("{condition} holds for {} of {}.", estimate(only), counted(only.judged, noun)),
        ([(_, only)], Some(truth)) => format!(
            "{condition} holds for {} of {}. Corrected by {truth}, the rate is {}.",
            share(only.raw),
            counted(only.judged, noun),
            estimate(only)
        ),
        _ => format!("The rate of {condition} in {} by {}.", counted(rates.len(), "group"), stats.by.join(" and ")),
    });
    let of_truth = [">Rated", ">Agreement", ">Kappa"].into_iter().filter(|_| truth.is_some());
    let titles =
        stats.by.iter().map(String::as_str).chain([">Judged", ">Raw"]).chain(of_truth).chain([">Rate (95% interval)"]);
    let rows = rates.iter().map(|(named, rate)| {
        let kappa = rate.kappa.map_or("-".into(), |kappa| format!("{kappa:.2}"));
        let of_truth = [grouped(rate.labelled), share(rate.agreement), kappa].into_iter().filter(|_| truth.is_some());
        let own = [grouped(rate.judged), share(rate.raw)].into_iter().chain(of_truth).chain([estimate(rate)]);
        named.names.iter().cloned().chain(own).collect::<Vec<_>>()
    });
    document.section("Rates", Table::new(titles, rows));
    let unknown: usize = rates.iter().map(|(named, rate)| named.group.sessions - rate.judged).sum();
    if unknown > 0 {
        document.text(format!("The condition is null for {}, which no figure counts.", counted(unknown, noun)));
    }
    if truth.is_some() {
        let is_few = rates.iter().any(|(_, rate)| rate.labelled < FEW_RATINGS);
        let few = if is_few {
            format!(" With fewer than {FEW_RATINGS} of them, an interval is only rough.")
        } else {
            String::new()
        };
        document.text(format!("The correction holds only if those that are rated were drawn at random.{few}"));
    }
    document
}
