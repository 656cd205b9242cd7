//! Masks all the captured text of one dataset or report, and keeps count.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Map, Value};

use super::assignments::may_name_secret;
use super::credentials::{self, Secret};
use super::names::UserNames;
use super::people::{People, PeopleSeen};
use super::replaced;
use crate::error::Result;

/// The kind of what the user's own patterns match.
pub const OWN_KIND: &str = "custom";

pub struct Masker {
    masks_credentials: bool,
    own_patterns: Vec<Regex>,
    /// A dataset's people are counted even when they are not replaced. A report does not look for any.
    people: Option<People>,
    replaces_people: bool,
    /// How often each kind of secret was masked.
    pub counts: BTreeMap<&'static str, u64>,
}

impl Masker {
    /// With `user_names`, which may be none, it replaces people too.
    pub fn new(masks_credentials: bool, own_patterns: Vec<Regex>, user_names: Option<UserNames>) -> Result<Self> {
        let (replaces_people, mut people) = (user_names.is_some(), People::default());
        people.names = user_names.unwrap_or_default().into_finder()?;
        Ok(Self { masks_credentials, own_patterns, people: Some(people), replaces_people, counts: BTreeMap::new() })
    }

    /// A masker that looks for credentials and nothing else.
    pub fn of_credentials(masks_credentials: bool) -> Self {
        Self {
            masks_credentials,
            own_patterns: Vec::new(),
            people: None,
            replaces_people: false,
            counts: BTreeMap::new(),
        }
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
        let secrets = self.secrets_in(name, text);
        secrets.iter().for_each(|secret| *self.counts.entry(secret.kind).or_default() += 1);
        if !secrets.is_empty() {
            *text = replaced(text, secrets.into_iter().map(Secret::replacement));
        }
        let stand_ins = self.people.as_mut().map(|people| people.stand_ins(text)).unwrap_or_default();
        if self.replaces_people && !stand_ins.is_empty() {
            *text = replaced(text, stand_ins);
        }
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
