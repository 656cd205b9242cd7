//! All that a page shows follows from its address: the rules, and what is chosen.
//!
//! Each `rule=NAME` starts a rule, and the `sql`, `same` and `off` after it belong to it. The rules before the last
//! change have the same keys after `was_`. An address without any has the rules that `sessift view` was started with.

use form_urlencoded::Serializer;
use minijinja::{HtmlEscape, Value};

use crate::analysis::filter::draft::DraftRule;

/// A longer condition that has not been edited goes by its number, since an address has only 8 kB.
const LONGEST_SPELT_OUT: usize = 200;
const BEFORE: &str = "was_";

pub struct State<'a> {
    first_draft: &'a [DraftRule],
    rules: Option<Vec<DraftRule>>,
    pub before: Option<Vec<DraftRule>>,
    choices: Vec<(String, String)>,
}

impl<'a> State<'a> {
    pub fn parse(query: &str, first_draft: &'a [DraftRule]) -> Self {
        let mut state = Self { first_draft, rules: None, before: None, choices: Vec::new() };
        for (key, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            let (draft, part) = match key.strip_prefix(BEFORE) {
                Some(part) => (&mut state.before, part),
                None => (&mut state.rules, key.as_str()),
            };
            match (part, draft.as_mut().and_then(|draft| draft.last_mut())) {
                ("rule", _) => {
                    draft.get_or_insert_default().push(DraftRule { name: value, text: String::new(), is_on: true })
                }
                ("sql", Some(rule)) => rule.text = value,
                ("same", Some(rule)) => {
                    let same = value.parse().ok().and_then(|number: usize| first_draft.get(number));
                    rule.text = same.map(|same| same.text.clone()).unwrap_or_default();
                }
                ("off", Some(rule)) => rule.is_on = false,
                _ => state.choices.push((key, value)),
            }
        }
        state
    }

    pub fn rules(&self) -> &[DraftRule] {
        self.rules.as_deref().unwrap_or(self.first_draft)
    }

    /// The value of a choice such as `sort`, unless it is empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.choices.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str()).filter(|it| !it.is_empty())
    }

    pub fn number(&self, key: &str) -> usize {
        self.get(key).and_then(|number| number.parse::<u32>().ok()).unwrap_or(0) as usize
    }

    /// The number that a long condition goes by.
    pub fn same_as(&self, rule: &DraftRule) -> Option<usize> {
        self.first_draft.iter().position(|first| first.text == rule.text && rule.text.len() > LONGEST_SPELT_OUT)
    }

    /// A link to a page with the same rules and these choices. Captured text in those must be masked already.
    pub fn link(&self, page: &str, choices: &[(&str, &str)]) -> Value {
        let mut query = Serializer::new(String::new());
        query.extend_pairs(choices.iter().filter(|(_, value)| !value.is_empty()));
        let has_before = choices.iter().any(|(key, value)| *key == "since" && *value == "change");
        for (prefix, draft) in [("", self.rules.as_ref()), (BEFORE, self.before.as_ref().filter(|_| has_before))] {
            for rule in draft.into_iter().flatten() {
                let text = self.same_as(rule).map_or(("sql", rule.text.clone()), |same| ("same", same.to_string()));
                let parts = [Some(("rule", rule.name.clone())), Some(text), (!rule.is_on).then(|| ("off", "1".into()))];
                query.extend_pairs(parts.into_iter().flatten().map(|(part, value)| (format!("{prefix}{part}"), value)));
            }
        }
        own_text(format!("./{page}?{}", query.finish()).trim_end_matches('?'))
    }

    /// A link with the present choices, and some of them changed.
    pub fn link_changing(&self, page: &str, changes: &[(&str, &str)]) -> Value {
        let kept = self.choices.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let kept = kept.filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key));
        self.link(page, &kept.chain(changes.iter().copied()).collect::<Vec<_>>())
    }
}

/// What the user wrote is escaped and not masked, since it comes back when the page is next drawn.
pub fn own_text(text: &str) -> Value {
    Value::from_safe_string(HtmlEscape(text).to_string())
}
