//! A filter in words, and as flags.

use std::fmt;

use itertools::Itertools;

use crate::analysis::Filter;
use crate::analysis::filter::built_in::{BUILT_IN_RULES, PROFILES, Setting};
use crate::report::documents::audit::rule_label;
use crate::wording::{preview, shell_word};

impl fmt::Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rules = self.rules().iter().map(|rule| preview(&rule_label(rule), 200)).join("; ");
        let rules = if rules.is_empty() { "no rules" } else { &rules };
        match PROFILES.iter().find(|profile| Self::of(profile).rules() == self.rules()) {
            Some(profile) => write!(out, "the profile {} ({rules})", profile.name),
            None => out.write_str(rules),
        }
    }
}

impl Filter {
    /// The flags that give the same verdicts, whatever the default profile is.
    pub(crate) fn flags(&self) -> Vec<String> {
        let flag = |name: &str, value: &str| format!("--{name} {}", shell_word(value));
        let mut flags = vec![flag("profile", "all")];
        flags.extend(self.counts.iter().map(|it| flag("count", &format!("{}={}", it.name(), it.condition))));
        flags.extend(self.measures.iter().map(|it| flag("measure", &format!("{}={}", it.name(), it.sql))));
        flags.extend(self.rules().iter().filter(|rule| !rule.is_built_in).map(|rule| flag("where", &rule.condition)));
        flags.extend(self.benchmark.iter().map(|it| flag("exclude-overlap", &it.path.to_string_lossy())));
        flags.extend(BUILT_IN_RULES.iter().filter(|rule| self.is_on(rule.name)).map(
            |rule| match self.setting(rule.name) {
                Some(Setting::Threshold(number)) => flag(rule.flag(), &number.to_string()),
                Some(Setting::Share(share)) => format!("--{}={share}", rule.flag()),
                _ => format!("--{}", rule.flag()),
            },
        ));
        flags.extend((self.can_prefer() && !self.prefer.is_empty()).then(|| flag("prefer", &self.prefer.join(","))));
        flags.extend((self.seed != 0).then(|| flag("seed", &self.seed.to_string())));
        flags
    }
}
