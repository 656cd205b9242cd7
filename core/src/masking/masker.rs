//! Masks all the captured text of one dataset or report, and keeps count.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use regex::{Match, Regex, RegexBuilder};
use serde_json::{Map, Value};

use super::assignments::may_name_secret;
use super::credentials::{self, Secret};
use super::full_names::FullNames;
use super::names::Names;
use super::people::{People, PeopleSeen, ReplacedName};
use super::plain::ends_a_word;
use super::replaced;
use crate::error::Result;

/// The kind of what the user's own patterns match.
pub const OWN_KIND: &str = "custom";
/// A shorter value turns up in other words and numbers by chance.
const SHORTEST_TO_SPREAD: usize = 6;

#[derive(Default)]
pub struct Masker {
    masks_credentials: bool,
    own_patterns: Arc<[Regex]>,
    /// A dataset's people are counted even when they are not replaced. A report does not look for any.
    people: Option<People>,
    /// If people are replaced: the user's corrections, and with them the names of the sessions written so far.
    names: Option<[Names; 2]>,
    /// Those of the whole dataset. Unlike a single word, a full name means its person in any session.
    full_names: FullNames,
    /// How often each kind of secret was masked.
    pub counts: BTreeMap<&'static str, u64>,
    /// In a session's masker, the credentials that it has found, each with its kind.
    found: Option<BTreeMap<String, &'static str>>,
    /// While it masks only the other places where those stand, the pattern that finds them.
    spreading: Option<Regex>,
}

impl Masker {
    /// For a dataset. With `names`, which may be none, it replaces people too.
    pub fn new(masks_credentials: bool, own_patterns: Vec<Regex>, names: Option<Names>) -> Result<Self> {
        let people = Some(People::default().with_names(names.clone().unwrap_or_default().into_finder()?));
        let names = names.map(|names| [names.clone(), names]);
        Self { masks_credentials, own_patterns: own_patterns.into(), people, names, ..Self::default() }
            .with_full_names([])
    }

    /// Has each session searched for these names, and for the full names that the user gave.
    pub fn with_full_names(self, names: impl IntoIterator<Item = String>) -> Result<Self> {
        let given = self.names.iter().flat_map(|[given, _]| given.real());
        Ok(Self { full_names: FullNames::new(given.chain(names))?, ..self })
    }

    /// A masker that looks for credentials and nothing else.
    pub fn of_credentials(masks_credentials: bool) -> Self {
        Self { masks_credentials, ..Self::default() }
    }

    /// A masker for one of the dataset's sessions, which knows the names that its `texts` give away.
    ///
    /// `learn` adds those that its other fields do. It is only called if people are replaced.
    pub fn for_session<'a>(
        &self,
        learn: impl FnOnce(&mut Names),
        texts: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<Self> {
        let mut people = self.people.as_ref().map(|people| people.with_names(Default::default()));
        if let (Some(people), Some([given, _])) = (&mut people, &self.names) {
            let mut names = given.clone();
            learn(&mut names);
            texts.clone().for_each(|text| names.learn_from_text(text));
            texts.clone().for_each(|text| names.learn_surnames(text));
            let spellings = texts.clone().flat_map(|text| self.full_names.find(text));
            spellings.for_each(|(written, name)| names.learn_spelling(written, name));
            texts.clone().for_each(|text| names.learn_handles(text));
            people.names = names.into_finder()?;
            texts.clone().for_each(|text| people.names.learn_words(text, given));
            texts.for_each(|text| people.expect_those_in(text));
        }
        let (own_patterns, names) = (self.own_patterns.clone(), self.names.as_ref().map(|_| Default::default()));
        let found = Some(BTreeMap::new());
        Ok(Self { masks_credentials: self.masks_credentials, own_patterns, people, names, found, ..Self::default() })
    }

    /// Numbers a session's people. Calling it for each in order keeps the numbers apart from how threads are run.
    pub fn number_people(&mut self) {
        self.people.iter_mut().for_each(People::number_expected);
    }

    /// Takes over the counts and the names of a session that has been written.
    pub fn absorb(&mut self, session: &Self) {
        session.counts.iter().for_each(|(kind, count)| *self.counts.entry(kind).or_default() += count);
        if let (Some(people), Some(own)) = (&mut self.people, &session.people) {
            people.add_uses_of(own);
            self.names.iter_mut().for_each(|[_, all]| all.add_all(&own.names.names));
        }
    }

    /// From now on it looks for the names of all those sessions, and for those in `text`.
    pub fn know_all_names(&mut self, text: &str) -> Result<()> {
        if let (Some(people), Some([_, all])) = (&mut self.people, &mut self.names) {
            all.learn_from_text(text);
            people.names = all.clone().into_finder()?;
        }
        Ok(())
    }

    /// Runs `mask` once more, to mask the credentials that were found so far where nothing gave them away.
    pub fn spread(&mut self, mask: impl FnOnce(&mut Self)) {
        let values = self.found.iter().flat_map(BTreeMap::keys).sorted_by_key(|value| Reverse(value.len()));
        let pattern = values.map(|value| regex::escape(value)).join("|");
        if !pattern.is_empty() {
            self.spreading = RegexBuilder::new(&pattern).size_limit(1 << 30).build().ok();
            mask(self);
            self.spreading = None;
        }
    }

    /// Runs `mask` to mask only those credentials, in text of another session. They are not counted.
    pub fn mask_found(&self, mask: impl FnOnce(&mut Self)) {
        Self { found: self.found.clone(), ..Self::default() }.spread(mask);
    }

    pub fn replaced_names(&self) -> Vec<ReplacedName> {
        self.people.iter().filter(|_| self.names.is_some()).flat_map(People::replaced_names).collect()
    }

    pub fn credentials_masked(&self) -> u64 {
        self.counts.values().sum::<u64>() - self.own_matches()
    }

    pub fn own_matches(&self) -> u64 {
        self.counts.get(OWN_KIND).copied().unwrap_or(0)
    }

    pub fn people_seen(&self) -> PeopleSeen {
        self.people.as_ref().map(People::seen).unwrap_or_default()
    }

    pub fn text(&mut self, text: &mut String) {
        self.named_text("", text);
    }

    pub fn copy_of(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        self.text(&mut text);
        text
    }

    /// Masks every string in a captured tree, keys included.
    pub fn value(&mut self, value: &mut Value) {
        self.named_value("", value);
    }

    /// Masks the values of a tree whose keys are sessift's own.
    pub fn values_in(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.values_in(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.values_in(member)),
            _ => {}
        }
    }

    fn named_value(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => self.named_text(name, text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.named_value(name, item)),
            Value::Number(number) if may_name_secret(name) => {
                let mut text = number.to_string();
                self.named_text(name, &mut text);
                if text != number.to_string() {
                    *value = text.into();
                }
            }
            Value::Object(members) => *members = self.members(std::mem::take(members)),
            _ => {}
        }
    }

    /// Masks the texts in a row, each under its column's name. Names and figures stay as they are.
    pub fn member_values(&mut self, members: &mut Map<String, Value>) {
        let label = label_of(members);
        for (key, value) in members.iter_mut().filter(|(_, value)| !value.is_number()) {
            self.named_value(label.as_ref().filter(|_| key == "value").unwrap_or(key), value);
        }
    }

    /// Masks an object's names and values.
    pub fn members(&mut self, members: Map<String, Value>) -> Map<String, Value> {
        let label = label_of(&members);
        let mut masked = Map::new();
        for (mut key, mut value) in members {
            self.named_value(label.as_ref().filter(|_| key == "value").unwrap_or(&key), &mut value);
            self.text(&mut key);
            // Two keys can have one stand-in, and neither member may be lost.
            while masked.contains_key(&key) {
                key.push('_');
            }
            masked.insert(key, value);
        }
        masked
    }

    /// Masks a text that is the value of `name`, which can show that it is a credential.
    pub fn named_text(&mut self, name: &str, text: &mut String) {
        let secrets = match &self.spreading {
            Some(pattern) => self.other_places(pattern, text),
            None => self.secrets_in(name, text),
        };
        for Secret { span, kind } in &secrets {
            *self.counts.entry(kind).or_default() += 1;
            if let Some(found) = self.found.as_mut().filter(|_| *kind != OWN_KIND && span.len() >= SHORTEST_TO_SPREAD) {
                found.entry(text[span.clone()].into()).or_insert(kind);
            }
        }
        if !secrets.is_empty() {
            *text = replaced(text, secrets.into_iter().map(Secret::replacement));
        }
        if let Some(people) = self.people.as_mut().filter(|_| self.spreading.is_none()) {
            people.go_through(text, self.names.is_some());
        }
    }

    /// A value with a digit is itself also after a flag's letter, as in `-pVALUE`. Any other must be a whole word.
    fn other_places(&self, pattern: &Regex, text: &str) -> Vec<Secret> {
        let is_whole = |found: &Match| {
            let starts_a_word = ends_a_word(&text[..found.start()]) || found.as_str().contains(char::is_numeric);
            let is_in_a_mask = text[..found.start()].ends_with(credentials::MARK);
            starts_a_word && !is_in_a_mask && !text[found.end()..].starts_with(char::is_alphanumeric)
        };
        let secret =
            |found: Match| Some(Secret { span: found.range(), kind: self.found.as_ref()?.get(found.as_str())? });
        pattern.find_iter(text).filter(is_whole).filter_map(secret).collect()
    }

    fn secrets_in(&self, name: &str, text: &str) -> Vec<Secret> {
        let mut secrets = Vec::new();
        if self.masks_credentials {
            secrets = credentials::find(text);
        }
        if self.masks_credentials && !name.is_empty() && may_name_secret(name) {
            let lead = format!("{name}=\"");
            let assigned = credentials::find(&format!("{lead}{text}")).into_iter();
            secrets.extend(assigned.filter_map(|Secret { span, kind }| {
                Some(Secret { span: span.start.checked_sub(lead.len())?..span.end - lead.len(), kind })
            }));
        }
        let own = self.own_patterns.iter().flat_map(|pattern| pattern.find_iter(text));
        secrets
            .extend(own.filter(|found| !found.is_empty()).map(|found| Secret { span: found.range(), kind: OWN_KIND }));
        credentials::merged(secrets)
    }
}

/// Lists of variables and of headers have the name beside the value.
fn label_of(members: &Map<String, Value>) -> Option<String> {
    ["name", "key"].iter().find_map(|key| members.get(*key)?.as_str()).map(str::to_owned)
}
