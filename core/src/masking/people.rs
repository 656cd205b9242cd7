//! What points at a person: user names, email addresses and public IP addresses. Each gets a numbered stand-in.

use std::cmp::Reverse;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::{Itertools, chain};
use regex::Regex;
use serde::Serialize;

use super::cued::Cued;
use super::names::NameFinder;
use super::plain::{ends_a_word, last_bytes};

/// Stand-ins for IPv4 addresses come from this block, 198.18.0.0/15, which is reserved for benchmarks.
const STAND_IN_BLOCK: u32 = Ipv4Addr::new(198, 18, 0, 0).to_bits();
/// What `icon@2x.png` and its like end in.
const NO_DOMAINS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "mjs", "ts", "css", "json", "yaml", "yml", "txt", "service",
    "patch",
];

/// How many different ones a dataset's text had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PeopleSeen {
    /// The names of home folders.
    pub user_names: u64,
    /// Email addresses.
    pub emails: u64,
    /// Public IP addresses.
    pub ip_addresses: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trace {
    Email,
    UserName,
    Address,
}

#[derive(Default)]
pub struct People {
    pub names: NameFinder,
    /// For each kind of trace, the number of each one so far. A number, unlike a hash, cannot be guessed back.
    numbers: [HashMap<String, u32>; 3],
}

impl People {
    pub fn seen(&self) -> PeopleSeen {
        let [emails, user_names, ip_addresses] = self.numbers.each_ref().map(|numbers| numbers.len() as u64);
        PeopleSeen { user_names, emails, ip_addresses }
    }

    /// The traces in `text`, in order, each with its stand-in.
    pub fn stand_ins(&mut self, text: &str) -> Vec<(Range<usize>, String)> {
        let traces = chain!(
            emails(text).map(|span| (span, Trace::Email)),
            self.names.find(text).into_iter().map(|span| (span, Trace::UserName)),
            ipv4_addresses(text).chain(ipv6_addresses(text)).map(|span| (span, Trace::Address)),
        );
        let mut stand_ins: Vec<(Range<usize>, String)> = Vec::new();
        for (span, trace) in traces.sorted_by_key(|(span, trace)| (span.start, Reverse(span.end), *trace)) {
            if stand_ins.last().is_none_or(|(last, _)| last.end <= span.start) {
                stand_ins.push((span.clone(), self.stand_in(trace, &text[span])));
            }
        }
        stand_ins
    }

    fn stand_in(&mut self, trace: Trace, written: &str) -> String {
        let numbers = &mut self.numbers[trace as usize];
        let next = numbers.len() as u32 + 1;
        let number = *numbers.entry(self.names.identity(written)).or_insert(next);
        match trace {
            Trace::Email => format!("person{number}@example.invalid"),
            Trace::UserName => format!("user{number}"),
            Trace::Address if written.contains(':') => {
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
        let is_address = !mailbox.is_empty() && mailbox != "git" && !is_file && !is_code;
        is_address.then(|| domain.start() - mailbox.len()..domain.end())
    })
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
    let is_small = first != second && [first, second, third].iter().all(|part| *part < 32);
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
