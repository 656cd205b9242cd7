//! A filter as a person edits it: a list of rules, any of which may be off, out of order or mistaken.

use itertools::Itertools;

use super::bound::Bound;
use super::built_in::{BUILT_IN_RULES, BuiltInRule, EXCLUDE_OVERLAP, Setting, USUAL_SHARE, rule_names};
use super::rule::Rule;
use super::settings::Filter;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct DraftRule {
    /// It is empty for a rule that goes by its condition.
    pub name: String,
    /// Its condition. For a rule that thins, its number.
    pub text: String,
    pub is_on: bool,
}

/// What became of a rule of a draft.
#[derive(Debug)]
pub enum Fate {
    Unused,
    /// It is in the filter, under this name.
    Applied(String),
    Mistaken(Error),
}

impl DraftRule {
    /// Every rule of a filter, and then those that thin, whether they are on or not.
    pub fn all_of(filter: &Filter) -> Vec<Self> {
        let judging = filter.rules().into_iter().filter(|rule| rule.thinning.is_none()).map(|rule| {
            let name = if rule.name == rule.condition { String::new() } else { rule.name };
            Self { name, text: rule.condition, is_on: true }
        });
        let thinning = BUILT_IN_RULES.iter().filter(|rule| rule.thins()).map(|rule| {
            let text = match filter.setting(rule.name).filter(|setting| setting.is_on()) {
                Some(Setting::Threshold(most)) => most.to_string(),
                Some(Setting::Share(share)) => share.to_string(),
                _ if rule.has_share() => USUAL_SHARE.to_string(),
                _ if rule.has_threshold() => "1".into(),
                _ => String::new(),
            };
            Self { name: rule.name.into(), text, is_on: filter.is_on(rule.name) }
        });
        judging.chain(thinning).collect()
    }

    pub fn built_in(&self) -> Option<&'static BuiltInRule> {
        BUILT_IN_RULES.iter().find(|rule| rule.name == self.name)
    }

    /// False for those that always come last, and are not written as SQL.
    pub fn is_movable(&self) -> bool {
        self.name != EXCLUDE_OVERLAP && !self.built_in().is_some_and(BuiltInRule::thins)
    }

    /// Adds it after the rules of `filter`, and gives the name that it has there. `start` has the benchmark.
    fn add_to(&self, filter: &Filter, start: &Filter) -> Result<(Filter, String)> {
        let (rules, filter, text) = (filter.rules(), filter.clone(), self.text.trim());
        let setting = match self.built_in() {
            Some(rule) if rule.thins() => Some(number_for(rule, text)?),
            Some(rule) => setting_for(rule, text).filter(|_| rules.iter().all(|other| comes_before(other, rule))),
            None => None,
        };
        if let Some(setting) = setting {
            return Ok((filter.set(&self.name, setting)?, self.name.clone()));
        }
        if self.name == EXCLUDE_OVERLAP {
            let mut filter = filter;
            filter.benchmark = start.benchmark.clone();
            return Ok((filter, self.name.clone()));
        }
        // A built-in rule that was moved or rewritten is a rule of the user's own.
        let name = if self.name.is_empty() || self.built_in().is_some() { text } else { &self.name };
        if rules.iter().any(|rule| rule.name == name) {
            return Err(Error::usage("an earlier rule is the same"));
        }
        Ok((filter.rule(name, text)?, name.into()))
    }
}

/// The filter of the rules that are on and sound, with the counts, measures and seed of `start`.
///
/// `check` can refuse a rule that only fails on the data.
pub fn to_filter(draft: &[DraftRule], start: &Filter, check: impl Fn(&Filter) -> Result<()>) -> (Filter, Vec<Fate>) {
    let mut filter = start.without_rules();
    let fate = |rule: &DraftRule| {
        if !rule.is_on || rule.is_movable() && rule.text.trim().is_empty() {
            return Fate::Unused;
        }
        match rule.add_to(&filter, start).and_then(|(longer, name)| Ok((check(&longer)?, longer, name))) {
            Ok(((), longer, name)) => {
                filter = longer;
                Fate::Applied(name)
            }
            Err(error) => Fate::Mistaken(error),
        }
    };
    let fates = draft.iter().map(fate).collect_vec();
    (filter, fates)
}

fn comes_before(other: &Rule, rule: &BuiltInRule) -> bool {
    other.thinning.is_some() || rule_names().take_while(|name| *name != rule.name).any(|name| name == other.name)
}

/// The setting under which a built-in rule has exactly this condition.
fn setting_for(rule: &BuiltInRule, condition: &str) -> Option<Setting> {
    let setting = match rule.has_threshold() {
        true => Setting::Threshold(Bound::of(condition)?.value as u32),
        false => Setting::Switch(true),
    };
    (setting.is_on() && Rule::built_in(rule, setting, 0, &[]).condition == condition).then_some(setting)
}

fn number_for(rule: &BuiltInRule, text: &str) -> Result<Setting> {
    let (setting, wanted) = match () {
        _ if rule.has_threshold() => (text.parse().ok().map(Setting::Threshold), "a whole number, 1 or more"),
        _ if rule.has_share() => (text.parse().ok().map(Setting::Share), "a share above 0, up to 1"),
        _ => return Ok(Setting::Switch(true)),
    };
    setting.filter(|setting| setting.is_on()).ok_or_else(|| Error::usage(format!("give {wanted}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::filter::built_in::PROFILES;

    fn names(draft: &[DraftRule], start: &Filter) -> Vec<String> {
        to_filter(draft, start, |_| Ok(())).0.rules().into_iter().map(|rule| rule.name).collect()
    }

    #[test]
    fn a_draft_that_is_not_edited_gives_its_filter_back() {
        for start in PROFILES.iter().map(Filter::of) {
            let (filter, _) = to_filter(&DraftRule::all_of(&start), &start, |_| Ok(()));
            assert_eq!(filter.to_toml(), start.to_toml());
        }
    }

    #[test]
    fn a_built_in_rule_keeps_the_place_that_it_is_moved_to() {
        let start = Filter::default();
        let mut draft = DraftRule::all_of(&start);
        draft.swap(0, 1);
        assert_eq!(names(&draft, &start), ["requireWorkerSpawn", "events >= 3", "reviews >= 1"]);
    }
}
