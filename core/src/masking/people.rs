//! What points at a person: names, email addresses and public IP addresses. Each gets a numbered stand-in.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use itertools::{Itertools, chain};
use regex::Regex;
use serde::Serialize;

use super::names::{NameFinder, NameKind};
use super::plain::{ends_a_word, last_bytes};
use super::{real_names, replaced};
use crate::cued::Cued;

/// Stand-ins for IPv4 addresses come from this block, 198.18.0.0/15, which is reserved for benchmarks.
const STAND_IN_BLOCK: u32 = Ipv4Addr::new(198, 18, 0, 0).to_bits();
/// What `icon@2x.png` and its like end in.
const NO_DOMAINS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "mjs", "ts", "css", "json", "yaml", "yml", "txt", "service",
    "patch",
];

const NOBODYS_MAILBOXES: [&str; 3] = ["git", "noreply", "no-reply"];

/// How many different ones a dataset's text had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PeopleSeen {
    /// The names of home folders.
    pub user_names: u64,
    /// People's own names.
    pub real_names: u64,
    /// Email addresses.
    pub emails: u64,
    /// Public IP addresses.
    pub ip_addresses: u64,
}

/// A name that was replaced. It is for the curator's eyes, and is in no file of the dataset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ReplacedName {
    /// As it was learnt or given.
    pub name: String,
    /// What took its place.
    pub stand_in: String,
    /// How often.
    pub times: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Trace {
    Email,
    Name(NameKind),
    Address,
}

/// A kind of trace, and what all the ways to write this one share.
type Identity = (Trace, String);

#[derive(Default)]
pub struct People {
    pub names: NameFinder,
    /// For each kind of trace, the number of each one so far. A number, unlike a hash, cannot be guessed back.
    numbers: Arc<Mutex<HashMap<Trace, HashMap<String, u32>>>>,
    /// Those that are to be numbered, in order.
    expected: Vec<Identity>,
    uses: BTreeMap<Identity, u64>,
}

impl People {
    /// For one session of the same dataset, with its own names.
    pub fn with_names(&self, names: NameFinder) -> Self {
        Self { names, numbers: self.numbers.clone(), ..Self::default() }
    }

    pub fn expect_those_in(&mut self, text: &str) {
        self.expected.extend(self.traces(text).into_iter().map(|(_, identity)| identity));
    }

    pub fn number_expected(&mut self) {
        std::mem::take(&mut self.expected).iter().for_each(|identity| drop(self.stand_in(identity)));
    }

    pub fn add_uses_of(&mut self, other: &Self) {
        other.uses.iter().for_each(|(identity, uses)| *self.uses.entry(identity.clone()).or_default() += uses);
    }

    pub fn seen(&self) -> PeopleSeen {
        let kinds = [Trace::Name(NameKind::Account), Trace::Name(NameKind::Real), Trace::Email, Trace::Address];
        let [user_names, real_names, emails, ip_addresses] =
            kinds.map(|kind| self.uses.keys().filter(|(trace, _)| *trace == kind).count() as u64);
        PeopleSeen { user_names, real_names, emails, ip_addresses }
    }

    /// The commonest first.
    pub fn replaced_names(&self) -> Vec<ReplacedName> {
        let names = self.uses.iter().filter(|((trace, _), _)| matches!(trace, Trace::Name(_)));
        let names =
            names.map(|(it, times)| ReplacedName { name: it.1.clone(), stand_in: self.stand_in(it), times: *times });
        names.sorted_by_key(|name| Reverse(name.times)).collect()
    }

    /// Counts the traces in `text`, and with `replaces` puts their stand-ins in their place.
    pub fn go_through(&mut self, text: &mut String, replaces: bool) {
        let traces = self.traces(text);
        if !replaces {
            // Nothing has been learnt from the session, so a name counts only where its shape gives it away.
            for name in real_names(text) {
                *self.uses.entry((Trace::Name(NameKind::of(name)), name.to_lowercase())).or_default() += 1;
            }
        } else if !traces.is_empty() {
            *text = replaced(text, traces.iter().map(|(span, identity)| (span.clone(), self.stand_in(identity))));
        }
        traces.into_iter().for_each(|(_, identity)| *self.uses.entry(identity).or_default() += 1);
    }

    /// In order, and without those that lie in an earlier one.
    fn traces(&self, text: &str) -> Vec<(Range<usize>, Identity)> {
        let as_written = |trace| move |span: Range<usize>| (span.clone(), (trace, text[span].to_lowercase()));
        let all = chain!(
            emails(text).map(as_written(Trace::Email)),
            self.names.find(text).into_iter().map(|(span, kind, name)| (span, (Trace::Name(kind), name))),
            ipv4_addresses(text).chain(ipv6_addresses(text)).map(as_written(Trace::Address)),
        );
        let mut traces: Vec<(Range<usize>, Identity)> = Vec::new();
        for (span, identity) in all.sorted_by_key(|(span, (trace, _))| (span.start, Reverse(span.end), *trace)) {
            if traces.last().is_none_or(|(last, _)| last.end <= span.start) {
                traces.push((span, identity));
            }
        }
        traces.retain(|(span, _)| !self.names.is_kept(&text[span.clone()]));
        traces
    }

    fn stand_in(&self, (trace, identity): &Identity) -> String {
        let mut numbers = self.numbers.lock().unwrap_or_else(PoisonError::into_inner);
        let numbers = numbers.entry(*trace).or_default();
        let next = numbers.len() as u32 + 1;
        let number = *numbers.entry(identity.to_lowercase()).or_insert(next);
        match trace {
            Trace::Email => format!("person{number}@example.invalid"),
            Trace::Name(NameKind::Account) => format!("user{number}"),
            Trace::Name(NameKind::Real) => format!("Person{number}"),
            Trace::Address if identity.contains(':') => {
                Ipv6Addr::from_bits(0x2001_0db8 << 96 | u128::from(number)).to_string()
            }
            Trace::Address => Ipv4Addr::from_bits(STAND_IN_BLOCK.wrapping_add(number)).to_string(),
        }
    }
}

fn emails(text: &str) -> impl Iterator<Item = Range<usize>> {
    // The second form is an address that was cut short.
    static DOMAIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"@(?:(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}(?-u:\b)|[A-Za-z][A-Za-z0-9.-]*…)").expect("valid")
    });
    DOMAIN.find_iter(text).filter_map(|domain| {
        let before = last_bytes(&text[..domain.start()], 80);
        let is_in_mailbox = |letter: char| letter.is_alphanumeric() || "._+-".contains(letter);
        let earliest = domain.start() - (before.len() - before.trim_end_matches(is_in_mailbox).len());
        let mailbox =
            text[earliest..domain.start()].split_at(code_length(&text[..earliest], &text[earliest..domain.start()])).1;
        let mailbox = mailbox.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        let is_file = domain.as_str().rsplit('.').next().is_some_and(|last| NO_DOMAINS.contains(&last));
        // Python multiplies matrices with this sign.
        let is_code = text[domain.end()..].starts_with('(') || domain.as_str().starts_with("@self.");
        let is_nobodys = NOBODYS_MAILBOXES.contains(&mailbox) || is_for_examples(&domain.as_str()[1..]);
        let is_address = !mailbox.is_empty() && !is_nobodys && !is_file && !is_code;
        is_address.then(|| domain.start() - mailbox.len()..domain.end())
    })
}

/// RFC 2606 keeps these domains for examples.
fn is_for_examples(domain: &str) -> bool {
    let domain = format!(".{}", domain.to_lowercase());
    [".example.com", ".example.org", ".example.net"].iter().any(|ending| domain.ends_with(ending))
}

/// How much of `word` is really the end of an escape or a colour code that began in `before`.
fn code_length(before: &str, word: &str) -> usize {
    let is_in_code = |end: &usize| {
        let joined = last_bytes(before, 24).to_owned() + &word[..*end];
        joined.ends_with(char::is_alphanumeric) && ends_a_word(&joined)
    };
    (1..=4).filter(|end| word.is_char_boundary(*end)).find(is_in_code).unwrap_or(0)
}

fn ipv4_addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    static DOTTED: LazyLock<Cued> = LazyLock::new(|| Cued::new(r"\.[0-9]+\.[0-9]+\.[0-9]", r"[0-9]+(?:\.[0-9]+){3,}"));
    DOTTED.find_iter(text).map(|found| found.range()).filter(|span| {
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let is_word = ends_a_word(before) && !after.starts_with(char::is_alphanumeric);
        let is_address = |address: Ipv4Addr| is_public(address) && !is_version(address, before, after);
        is_word && text[span.clone()].parse().is_ok_and(is_address)
    })
}

/// Few addresses start with three small numbers, as versions do. Those few are told by what stands around them.
fn is_version(number: Ipv4Addr, before: &str, after: &str) -> bool {
    static OF_VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)(?:version[\s:="'\\>-]*|chrome/|edg/|section )$"#).expect("valid"));
    static OF_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"\b(?:ip|host|ssh|ping|curl|server|addr|address|inet|dns|from)";
        Regex::new(&format!(r#"(?i-u)(?:://|@|{word}[\s:="'\\]*)$"#)).expect("valid")
    });
    let ([first, second, third, _], before) = (number.octets(), last_bytes(before, 16));
    let has_port = after.strip_prefix(':').is_some_and(|port| port.starts_with(|first: char| first.is_ascii_digit()));
    // The well-known ones repeat a number, as 8.8.4.4 does.
    let is_small = (first != second || first == 1) && [first, second, third].iter().all(|part| *part < 32);
    OF_VERSION.is_match(before) || is_small && !has_port && !OF_ADDRESS.is_match(before)
}

fn is_public(address: Ipv4Addr) -> bool {
    let [first, second, ..] = address.octets();
    let is_reserved = first == 0 || first >= 224 || first == 100 && (64..128).contains(&second);
    let is_local = address.is_private() || address.is_loopback() || address.is_link_local();
    !is_reserved && !is_local && address.to_bits() >> 17 != STAND_IN_BLOCK >> 17
}

/// Public ones all start with 2 or 3.
fn ipv6_addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    static GROUPS: LazyLock<Cued> = LazyLock::new(|| {
        Cued::new(r"(?i-u):[0-9a-f]{1,4}:", r"(?i-u)[23][0-9a-f]{3}:[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4})+")
    });
    GROUPS.find_iter(text).map(|found| found.range()).filter(|span| {
        let is_word = ends_a_word(&text[..span.start]) && !text[span.end..].starts_with(char::is_alphanumeric);
        is_word && text[span.clone()].parse::<Ipv6Addr>().is_ok()
    })
}
