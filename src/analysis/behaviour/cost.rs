//! A session's cost, and each model's share of it. Both depend on the totals that its family records.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::dollars::Dollars;
use super::follower::Behaviour;
use super::spending::{Estimate, OfModel, Spending};
use crate::model::model_name::is_same_model;

/// What stands for the model of a request that names none.
pub const UNNAMED_MODEL: &str = "(unnamed)";

/// The values of a session's cost columns.
#[derive(Debug, Default, PartialEq)]
pub struct Cost {
    /// The cost of the requests that have one.
    pub priced: Option<f64>,
    pub basis: Option<&'static str>,
    /// Nothing if the session shows no request at all.
    pub unpriced_requests: Option<i64>,
    pub unpriced_models: Option<String>,
    /// Its shares as JSON, unless they are all of its main model.
    pub usage_by_model: Option<String>,
}

/// What a session spent on one model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub model: Option<String>,
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub priced_cost_usd: Option<Dollars>,
    pub unpriced_requests: i64,
    /// Its cost has a part of a total that was recorded for several models together.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_apportioned: bool,
    /// Its cost lacks its part of such a total, which could not be divided.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_in_undivided_total: bool,
}

/// The totals that the members of a family record. They hold what its workers spent.
#[derive(Debug, Default, PartialEq)]
pub struct FamilyTotals {
    has_shared_cost: bool,
    models_with_total: Vec<Option<String>>,
    /// By model, the workers' requests whose cost is in the shared cost.
    workers_requests: Vec<(Option<String>, Estimate)>,
}

impl FamilyTotals {
    /// Each member comes with whether it is a worker. Nothing if none has a total.
    pub fn of<'a>(members: impl Iterator<Item = (&'a Spending, bool)> + Clone) -> Option<Self> {
        let all = || members.clone().map(|(spending, _)| spending);
        let workers = || members.clone().filter(|(_, is_worker)| *is_worker).map(|(spending, _)| spending);
        if !all().any(|spending| spending.has_total) {
            return None;
        }
        let with_total = all().flat_map(|spending| &spending.models).filter(|model| model.has_recorded_total);
        let mut totals = Self {
            has_shared_cost: all().any(|spending| spending.shared_cost.is_some()),
            models_with_total: with_total.map(|model| model.name.clone()).unique().collect(),
            workers_requests: Vec::new(),
        };
        for model in workers().flat_map(|spending| &spending.models) {
            if !totals.has_total_of(model) {
                add_requests(&mut totals.workers_requests, &model.name, model.unrecorded);
            }
        }
        Some(totals)
    }

    fn has_total_of(&self, model: &OfModel) -> bool {
        self.models_with_total.iter().any(|name| is_same_model(name.as_deref(), model.name.as_deref()))
    }
}

/// The requests of a session that are priced by estimate: not those of a worker whose family has recorded their cost.
fn estimated(model: &OfModel, is_worker: bool, family: Option<&FamilyTotals>) -> Estimate {
    let is_recorded = is_worker && family.is_some_and(|totals| totals.has_shared_cost || totals.has_total_of(model));
    // The output's price is only a part of the cost, unless the input is in a total of the family's.
    let lacks_input = model.input_tokens.is_none() && model.output_tokens > Some(0) && !(is_worker && family.is_some());
    match model.unrecorded {
        _ if is_recorded => Estimate::default(),
        requests if model.lacks_some_input && !lacks_input => Estimate { unpriced: requests.unpriced + 1, ..requests },
        requests if lacks_input && !requests.is_empty() => {
            Estimate { dollars: None, unpriced: requests.unpriced.max(1) }
        }
        requests => requests,
    }
}

/// The names of the models that lack a price for some request of these members.
pub fn unpriced_models<'a>(
    members: impl Iterator<Item = (&'a Spending, bool)>,
    family: Option<&FamilyTotals>,
) -> Option<String> {
    let unpriced = members.flat_map(|(spending, is_worker)| {
        let has_no_price = |model: &&OfModel| model.unrecorded.unpriced > 0;
        spending.models.iter().filter(has_no_price).filter(move |it| estimated(it, is_worker, family).unpriced > 0)
    });
    let names = unpriced.map(|model| model.name.as_deref().unwrap_or(UNNAMED_MODEL)).sorted().dedup().join(", ");
    Some(names).filter(|names| !names.is_empty())
}

impl Cost {
    pub fn of(own: &Behaviour, main_model: Option<&str>, is_worker: bool, family: Option<&FamilyTotals>) -> Self {
        let (spending, replies) = (&*own.conversation.spending, i64::from(own.replies));
        if !spending.is_measured {
            let is_in_a_total = is_worker && family.is_some();
            let unpriced_requests = (replies > 0).then_some(if is_in_a_total { 0 } else { replies });
            return Self { unpriced_requests, ..Self::default() };
        }
        let estimates = || spending.models.iter().map(|model| estimated(model, is_worker, family));
        let estimate = Dollars::sum(estimates().map(|estimate| estimate.dollars));
        let recorded = spending.models.iter().map(|model| model.recorded);
        let priced = Dollars::sum(recorded.chain([spending.shared_cost, estimate]));

        let of_workers = family.filter(|_| !is_worker).map_or(&[][..], |totals| &totals.workers_requests);
        let mut names = spending.models.iter().map(|model| &model.name).chain(of_workers.iter().map(|(name, _)| name));
        let has_other_model = names.any(|name| !is_same_model(name.as_deref(), main_model));
        let shares = has_other_model.then(|| shares(spending, estimates(), of_workers));
        Self {
            priced: priced.map(f64::from),
            basis: priced.map(|_| if estimate.is_some() { "estimated" } else { "recorded" }),
            unpriced_requests: Some(estimates().map(|estimate| estimate.unpriced).sum()),
            unpriced_models: unpriced_models([(spending, is_worker)].into_iter(), family),
            usage_by_model: shares.map(|shares| serde_json::json!(shares).to_string()),
        }
    }

    /// The cost of all its requests.
    pub fn whole(&self) -> Option<f64> {
        self.priced.filter(|_| self.unpriced_requests == Some(0))
    }
}

fn shares(
    spending: &Spending,
    estimates: impl Iterator<Item = Estimate>,
    of_workers: &[(Option<String>, Estimate)],
) -> Vec<Share> {
    let own_share = |(model, estimate): (&OfModel, Estimate)| Share {
        model: model.name.clone(),
        input_tokens: model.input_tokens,
        output_tokens: model.output_tokens,
        priced_cost_usd: Dollars::sum([model.recorded, estimate.dollars]),
        unpriced_requests: estimate.unpriced,
        ..Share::default()
    };
    let mut shares = spending.models.iter().zip(estimates).map(own_share).collect_vec();
    if let Some(cost) = spending.shared_cost.filter(|cost| *cost != Dollars::ZERO) {
        divide(cost, &sharers(spending, of_workers), &mut shares);
    }
    // A total that has only a cost names a model without being a request of it.
    shares.retain(|share| {
        let has_tokens = share.input_tokens.or(share.output_tokens).is_some();
        has_tokens || share.priced_cost_usd.is_some() || share.unpriced_requests > 0 || share.is_in_undivided_total
    });
    shares
}

/// By model, the requests that a shared cost is for: those without a cost of their own, and else all of them.
fn sharers(spending: &Spending, of_workers: &[(Option<String>, Estimate)]) -> Vec<(Option<String>, Estimate)> {
    let mut sharers = of_workers.to_vec();
    spending.models.iter().for_each(|model| add_requests(&mut sharers, &model.name, model.in_shared_cost));
    if sharers.is_empty() {
        let recorded = |model: &OfModel| Estimate { dollars: model.recorded, unpriced: 0 };
        spending.models.iter().for_each(|model| add_requests(&mut sharers, &model.name, recorded(model)));
    }
    if sharers.is_empty() {
        sharers.extend(spending.models.iter().map(|model| (model.name.clone(), Estimate::default())));
    }
    sharers
}

fn add_requests(by_model: &mut Vec<(Option<String>, Estimate)>, model: &Option<String>, requests: Estimate) {
    match by_model.iter_mut().find(|(name, _)| is_same_model(name.as_deref(), model.as_deref())) {
        Some((_, sum)) => sum.add(requests),
        None if requests.is_empty() => {}
        None => by_model.push((model.clone(), requests)),
    }
}

/// Gives each model its part of a shared cost, in proportion to list prices. If one has no price, none gets a part.
fn divide(cost: Dollars, sharers: &[(Option<String>, Estimate)], shares: &mut Vec<Share>) {
    let weight = |(_, requests): &(_, Estimate)| requests.dollars.filter(|_| requests.unpriced == 0);
    let parts = match sharers {
        [_] => Some(vec![cost]),
        _ => sharers.iter().map(weight).collect::<Option<Vec<_>>>().and_then(|weights| cost.divided(&weights)),
    };
    let Some(parts) = parts else {
        sharers.iter().for_each(|(model, _)| share_of(shares, model).is_in_undivided_total = true);
        return shares.push(Share { priced_cost_usd: Some(cost), ..Share::default() });
    };
    for ((model, _), part) in sharers.iter().zip(parts) {
        let share = share_of(shares, model);
        share.priced_cost_usd = Dollars::sum([share.priced_cost_usd, Some(part)]);
        share.is_apportioned = sharers.len() > 1;
    }
}

fn share_of<'s>(shares: &'s mut Vec<Share>, model: &Option<String>) -> &'s mut Share {
    let place = shares.iter().position(|share| share.model == *model).unwrap_or_else(|| {
        shares.push(Share { model: model.clone(), ..Share::default() });
        shares.len() - 1
    });
    &mut shares[place]
}
