//! A filter: how each built-in rule is set, and the user's own rules after them.

use std::sync::{Arc, LazyLock};

use crate::analysis::Needs;
use crate::analysis::columns::added;
use crate::analysis::providers::ColumnProvider;
use crate::analysis::providers::counts::Count;
use crate::analysis::providers::measures::Measure;
use crate::analysis::providers::overlap::Benchmark;
use itertools::Itertools;
use serde_json::json;

use super::built_in::{
    BUILT_IN_RULES, EXCLUDE_NEAR_DUPLICATES, EXCLUDE_OVERLAP, MAX_PER_TASK, MIN_EVENTS, PROFILES, Profile, Setting,
    USUAL_SHARE, rule_names,
};
use super::rule::Rule;
use crate::error::{Error, Result};

/// The rules that a session must pass. The default is the `full-cycle` profile.
#[derive(Debug, Clone, PartialEq)]
pub struct Filter {
    /// In the order of [`BUILT_IN_RULES`].
    settings: Vec<Setting>,
    custom: Vec<Rule>,
    pub(crate) counts: Vec<Count>,
    pub(crate) measures: Vec<Measure>,
    /// Keys of `--sort`.
    pub(crate) prefer: Vec<String>,
    pub(crate) benchmark: Option<Arc<Benchmark>>,
    pub(crate) seed: u64,
}

impl Default for Filter {
    fn default() -> Self {
        Self::of(&PROFILES[0])
    }
}

impl From<&Filter> for Needs {
    fn from(filter: &Filter) -> Self {
        let rules = filter.rules();
        let observed = rules.iter().flat_map(|rule| &rule.observes).map(String::as_str);
        let grouped_by = rules.iter().filter_map(|rule| Some(rule.thinning?.group_column()));
        let preferred = rules.iter().flat_map(|rule| &rule.prefer).map(|key| key.trim_start_matches('-'));
        Self {
            counts: filter.counts(),
            measures: filter.measures.clone(),
            benchmark: filter.benchmark.clone(),
            near_duplicates: filter.near_duplicate_share(),
            chosen_runs: rules.iter().flat_map(Rule::choices_of_runs).map(|choice| choice.condition).collect(),
            ..Self::columns(observed.chain(grouped_by).chain(preferred))
        }
    }
}

impl Needs {
    /// What any built-in rule or profile needs, for a question that tries those beside its own filter.
    pub(crate) fn of_any_profile() -> Self {
        static OF_ANY: LazyLock<Needs> = LazyLock::new(|| {
            let of_profiles: Needs = PROFILES.iter().map(|profile| Needs::from(&Filter::of(profile))).collect();
            of_profiles.and(Needs::columns(BUILT_IN_RULES.iter().map(|rule| rule.column)))
        });
        OF_ANY.clone()
    }
}

impl Filter {
    /// A built-in profile: `full-cycle`, `spawning`, `reviewing`, `coordinator`, `lenient`, `all`, `clean` or `solved`.
    pub fn profile(name: &str) -> Result<Self> {
        let profile = PROFILES.iter().find(|profile| profile.name == name);
        profile.map(Self::of).ok_or_else(|| Error::unknown("profile", name, PROFILES.iter().map(Profile::name)))
    }

    /// Sets `minEvents`. Zero turns the rule off.
    pub fn min_events(self, events: u32) -> Self {
        self.with(&[(MIN_EVENTS, Setting::Threshold(events))])
    }

    /// Sets one of the [`BUILT_IN_RULES`], by its name.
    pub fn set(self, name: &str, setting: Setting) -> Result<Self> {
        let rule = BUILT_IN_RULES.iter().find(|rule| rule.name == name);
        let rule = rule.ok_or_else(|| Error::unknown("rule", name, rule_names()))?;
        if rule.has_threshold() != matches!(setting, Setting::Threshold(_)) {
            let wanted = if rule.has_threshold() { "a threshold" } else { "a switch" };
            return Err(Error::usage(format!("the rule `{name}` is set with {wanted}")));
        }
        match setting {
            Setting::Share(_) if !rule.has_share() => {
                Err(Error::usage(format!("the rule `{name}` is set with a switch")))
            }
            Setting::Share(share) if !(0.0..=1.0).contains(&share) => {
                Err(Error::usage(format!("the share of `{name}` is {share}, and must be from 0 to 1")))
            }
            _ => Ok(self.with(&[(name, setting)])),
        }
    }

    /// Adds a SQL condition over the columns of `sessions`, or replaces the rule of that name.
    pub fn rule(mut self, name: &str, condition: &str) -> Result<Self> {
        let rule = Rule::custom(name, condition)?;
        match self.custom.iter_mut().find(|rule| rule.name == name) {
            Some(replaced) => *replaced = rule,
            None => self.custom.push(rule),
        }
        Ok(self)
    }

    /// Adds the column `count_NAME`: a session's events that meet a SQL condition over the columns of `events`.
    pub fn count(self, name: &str, condition: &str) -> Result<Self> {
        Ok(self.with_count(Count::new(name, condition)?))
    }

    /// Adds one of the counts that ship with sessift. A rule can use those without this.
    pub fn named_count(self, name: &str) -> Result<Self> {
        Ok(self.with_count(Count::named(name)?))
    }

    fn with_count(mut self, count: Count) -> Self {
        self.counts.retain(|other| other.column != count.column);
        self.counts.push(count);
        self
    }

    /// Adds the column `measure_NAME`: a SQL aggregate over a session's events.
    pub fn measure(mut self, name: &str, sql: &str) -> Result<Self> {
        let measure = Measure::new(name, sql)?;
        self.measures.retain(|other| other.column != measure.column);
        self.measures.push(measure);
        Ok(self)
    }

    /// Has `maxPerTask` and `excludeNearDuplicates` keep the first by these columns. A `-` in front sorts downwards.
    pub fn prefer(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let keys = columns.into_iter().map(|key| key.as_ref().trim().to_lowercase());
        Self { prefer: keys.filter(|key| !key.is_empty()).collect(), ..self }
    }

    /// False if it has no rule that chooses whom to keep, so that [`Self::prefer`] changes nothing.
    pub fn can_prefer(&self) -> bool {
        self.is_on(MAX_PER_TASK) || self.is_on(EXCLUDE_NEAR_DUPLICATES)
    }

    /// True if it has a rule whose verdict on one session depends on which others are left, as with duplicates.
    pub fn thins(&self) -> bool {
        self.rules().iter().any(|rule| rule.thinning.is_some())
    }

    fn near_duplicate_share(&self) -> Option<f64> {
        match self.setting(EXCLUDE_NEAR_DUPLICATES).filter(|setting| setting.is_on())? {
            Setting::Share(share) => Some(share),
            _ => Some(USUAL_SHARE),
        }
    }

    /// Sets the seed that chooses whom `maxPerTask` keeps.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Its own counts, and the named ones that its rules use.
    pub(crate) fn counts(&self) -> Vec<Count> {
        let observed = self.custom.iter().flat_map(|rule| &rule.observes).map(String::as_str);
        let named = observed.chain(self.prefer.iter().map(|key| key.trim_start_matches('-')));
        let named = named.filter(|name| added::is_count(name));
        let named = named.filter_map(|name| Count::named(name).ok());
        self.counts.iter().cloned().chain(named).unique_by(|count| count.column.clone()).collect()
    }

    /// Who makes the columns of its rules that are not built in.
    pub(crate) fn providers(&self) -> Vec<Arc<dyn ColumnProvider>> {
        Needs::from(self).providers()
    }

    /// The filter as a profile file that stands on its own.
    pub fn to_toml(&self) -> String {
        self.to_table().to_string()
    }

    pub(crate) fn to_table(&self) -> toml::Table {
        let mut table = toml::Table::new();
        for (name, setting) in rule_names().zip(&self.settings) {
            let value = match *setting {
                Setting::Switch(is_on) => is_on.into(),
                Setting::Threshold(least) => least.into(),
                Setting::Share(share) => share.into(),
            };
            table.insert(name.into(), value);
        }
        if let Some(benchmark) = &self.benchmark {
            table.insert(EXCLUDE_OVERLAP.into(), benchmark.path.to_string_lossy().as_ref().into());
        }
        if self.seed != 0 {
            // TOML has no integer above 2^63 - 1, and a profile's negative seed stands for one.
            table.insert("seed".into(), self.seed.cast_signed().into());
        }
        if !self.prefer.is_empty() {
            table.insert("prefer".into(), self.prefer.clone().into());
        }
        if !self.measures.is_empty() {
            let measures = self.measures.iter().map(|measure| (measure.name().to_owned(), measure.sql.as_str().into()));
            table.insert("measures".into(), measures.collect::<toml::Table>().into());
        }
        if !self.counts.is_empty() {
            let counts = self.counts.iter().map(|count| (count.name().to_owned(), count.condition.as_str().into()));
            table.insert("counts".into(), counts.collect::<toml::Table>().into());
        }
        if !self.custom.is_empty() {
            let rules = self.custom.iter().map(|rule| (rule.name.clone(), rule.condition.as_str().into()));
            table.insert("rules".into(), rules.collect::<toml::Table>().into());
        }
        table
    }

    pub(crate) fn of(profile: &Profile) -> Self {
        let all_off = BUILT_IN_RULES.iter().map(|rule| rule.off()).collect();
        let rule =
            |(name, condition): &(&str, &str)| Rule::custom(name, condition).expect("a test judges by each profile");
        let custom =
            profile.rules.iter().map(rule).map(|rule| Rule { shortfall: "fails the rule".into(), ..rule }).collect();
        let (counts, measures, prefer) = Default::default();
        Self { settings: all_off, custom, counts, measures, prefer, benchmark: None, seed: 0 }.with(profile.settings)
    }

    /// The same counts, measures, preference and seed, with every rule off.
    pub(crate) fn without_rules(&self) -> Self {
        let settings = BUILT_IN_RULES.iter().map(|rule| rule.off()).collect();
        Self { settings, custom: Vec::new(), benchmark: None, ..self.clone() }
    }

    pub(crate) fn with(mut self, settings: &[(&str, Setting)]) -> Self {
        for (name, current) in rule_names().zip(&mut self.settings) {
            if let Some((_, setting)) = settings.iter().find(|(wanted, _)| *wanted == name) {
                *current = *setting;
            }
        }
        self
    }

    pub(crate) fn setting(&self, name: &str) -> Option<Setting> {
        rule_names().position(|other| other == name).map(|index| self.settings[index])
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.setting(name).is_some_and(Setting::is_on)
    }

    pub(crate) fn threshold(&self, name: &str) -> u32 {
        match self.setting(name) {
            Some(Setting::Threshold(least)) => least,
            _ => 0,
        }
    }

    /// The rules that are on, in the order of the cascade.
    pub(crate) fn rules(&self) -> Vec<Rule> {
        let on = BUILT_IN_RULES.iter().zip(&self.settings).filter(|(_, setting)| setting.is_on());
        let built_in = on.map(|(rule, setting)| Rule::built_in(rule, *setting, self.seed, &self.prefer));
        let (last, first): (Vec<Rule>, Vec<Rule>) = built_in.partition(|rule| rule.thinning.is_some());
        let overlap = self.benchmark.iter().map(|_| Rule::excluding_overlap()).collect();
        [first, self.custom.clone(), overlap, last].concat()
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        let settings = rule_names().zip(&self.settings).map(|(name, setting)| (name, json!(setting)));
        let rules = self.rules().iter().map(|rule| json!({"name": rule.name, "sql": rule.condition})).collect();
        let counts = self.counts().iter().map(|count| json!({"name": count.name(), "sql": count.condition})).collect();
        let overlap = json!(self.benchmark.as_ref().map(|benchmark| benchmark.path.to_string_lossy()));
        let measures = self.measures.iter().map(|it| json!({"name": it.name(), "sql": it.sql})).collect();
        settings
            .chain([(EXCLUDE_OVERLAP, overlap), ("prefer", json!(self.prefer)), ("seed", self.seed.into())])
            .chain([("counts", counts), ("measures", measures), ("rules", rules)])
            .collect()
    }
}
