//! The names that one session gives away, which then turn up anywhere in it: in listings, prompts and commits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexBuilder, bytes};

use super::homes::{in_homes, is_nobody};
use super::plain::{ends_a_word, last_bytes};
use super::real_names::{is_of_a_person, real_names};
use crate::error::{Error, Result};
use crate::model::Event;
use crate::model::vocabulary::TOOL_RESULT;

/// Names that are also everyday words of code or prose. So is any of three letters or fewer.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "will", "mark", "bill", "grant", "frank", "jack", "chase", "drew", "dean", "april", "june", "july", "august", "march",
    "dawn", "rose", "ruby", "julia", "hope", "grace", "page", "long", "young", "white", "black", "green", "brown", "gray",
    "field", "price", "read", "main", "master", "home", "code", "local", "index", "static", "assets", "components", "nick",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NameKind {
    Account,
    Real,
}

impl NameKind {
    /// A lone word is taken for an account.
    pub fn of(name: &str) -> Self {
        if name.contains(' ') { Self::Real } else { Self::Account }
    }
}

/// Where one way to write a name stands for its person.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Everywhere,
    /// It is a part of a real name, and only a name with its capital.
    Capitalised,
    /// It is also a word, so only where an account belongs.
    AsAnAccount,
}

#[derive(Clone)]
struct Spelling {
    name: String,
    kind: NameKind,
    reach: Reach,
}

/// The names to look for.
#[derive(Clone, Default)]
pub struct Names {
    /// By each way to write one, in lower case.
    spellings: BTreeMap<String, Spelling>,
    /// In lower case.
    kept: Vec<String>,
}

impl Names {
    /// The user's corrections: names to replace wherever they are words, and names never to replace.
    pub fn given(replaced: &[String], kept: &[String]) -> Self {
        let mut names = Self { kept: kept.iter().map(|name| name.trim().to_lowercase()).collect(), ..Self::default() };
        for name in replaced.iter().map(|name| name.trim()) {
            names.add(name, name, NameKind::of(name), Reach::Everywhere);
        }
        names
    }

    /// Learns from a path that is known to be one.
    pub fn learn_from_path(&mut self, path: &str) {
        in_homes(path).for_each(|span| self.learn_account(&path[span]));
    }

    /// Learns the accounts that a session's folders, edits and `whoami` show.
    pub fn learn_from_events(&mut self, events: &[Event]) {
        for event in events {
            let paths = event.directory.into_iter().chain(event.paths.unwrap_or_default().lines());
            paths.for_each(|path| self.learn_from_path(path));
            if event.is(TOOL_RESULT) && matches!(event.command, Some("whoami" | "id -un" | "echo $USER")) {
                let is_a_name =
                    |line: &&str| line.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
                event.text.unwrap_or_default().lines().filter(is_a_name).for_each(|name| self.learn_account(name));
            }
        }
    }

    /// In free text `/home/about` may be a route, or cut short. So the path must go on, or be used as a folder.
    pub fn learn_from_text(&mut self, text: &str) {
        static AS_FOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:^|\n|\\n|cd |HOME=|PWD=)/(?:home|Users)/$").expect("valid"));
        static BEFORE_SHELL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[:|,;](?:/usr)?/s?bin/").expect("valid"));
        // Services own files and have ids too, but on macOS no group `staff`, and no id past 499.
        static AS_ACCOUNT: LazyLock<Regex> = LazyLock::new(|| {
            let name = "([a-z][a-z0-9._-]*)";
            let shapes = [
                format!(r"LOGNAME={name}"),
                format!(r"uid=(?:[5-9]\d\d|\d{{4,}})\({name}\)"),
                format!(r"\d {name} +staff "),
            ];
            Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("valid")
        });
        static OWNER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)rw[-rwxsStT]{7}[+.]? +\d+ ([a-z][\w.-]*) +([a-z][\w.-]*) ").expect("valid")
        });
        for span in in_homes(text) {
            let (before, after) = (last_bytes(&text[..span.start], 16), &text[span.end..]);
            let is_folder = AS_FOLDER.is_match(before) && !after.starts_with('…') || BEFORE_SHELL.is_match(after);
            if after.starts_with(['/', '\\']) || is_folder {
                self.learn_account(&text[span]);
            }
        }
        for found in AS_ACCOUNT.captures_iter(text) {
            found.iter().skip(1).flatten().for_each(|name| self.learn_account(name.as_str()));
        }
        // The owner of a file may be a service that no list has, so nothing else is taken for its name.
        for found in OWNER.captures_iter(text).filter(|found| found[1] == found[2] && !is_nobody(&found[1])) {
            self.add(&found[1], &found[1], NameKind::Account, Reach::AsAnAccount);
        }
        for name in real_names(text) {
            match NameKind::of(name) {
                NameKind::Real => self.learn_real(name),
                NameKind::Account => self.learn_account(name),
            }
        }
    }

    /// An account is often a first name. This learns the whole name from a quoted value that starts with it.
    pub(super) fn learn_surnames(&mut self, text: &str) {
        static QUOTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""((\p{Lu}\p{Ll}+) \p{Lu}[\p{L}-]*\p{Ll})\\?""#).expect("valid"));
        let is_account = |it: &Spelling| it.kind == NameKind::Account && it.reach == Reach::Everywhere;
        if self.spellings.values().any(is_account) {
            for found in QUOTED.captures_iter(text).filter(|found| is_of_a_person(&found[1])) {
                if self.spellings.get(&found[2].to_lowercase()).is_some_and(is_account) {
                    self.learn_real(&found[1]);
                }
            }
        }
    }

    /// Learns the owner of a repository that has a known account as one of its words, since the others give it away.
    pub(super) fn learn_handles(&mut self, text: &str) {
        static OWNER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)git(?:hub|lab)\.com[/:]([A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)+)").expect("valid")
        });
        for found in OWNER.captures_iter(text) {
            let is_known =
                |word: &str| self.spellings.get(&word.to_lowercase()).is_some_and(|it| it.reach == Reach::Everywhere);
            if !is_known(&found[1]) && found[1].split(['.', '_', '-']).any(is_known) {
                self.learn_account(&found[1]);
            }
        }
    }

    /// Learns from a name that is known to be an account's.
    pub fn learn_account(&mut self, name: &str) {
        let name = name.to_lowercase();
        if name.contains(char::is_alphabetic) && !is_nobody(&name) {
            let reach = if is_a_word(&name) { Reach::AsAnAccount } else { Reach::Everywhere };
            // A project's name is its path with a dash for every other character.
            let encoded = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
            let spellings = [name.clone(), name.replace(' ', "%20"), encoded];
            for spelling in spellings.iter().filter(|spelling| spelling.contains(char::is_alphabetic)) {
                self.add(spelling, &name, NameKind::Account, reach);
            }
        }
    }

    /// Learns that the session has a known `name`, which is `written` so.
    pub(super) fn learn_spelling(&mut self, written: &str, name: &str) {
        self.add(written, name, NameKind::Real, Reach::Everywhere);
        // A given name may be a firm's, whose single words are everyone's.
        if is_of_a_person(name) {
            self.learn_real(name);
        }
    }

    pub(super) fn real(&self) -> impl Iterator<Item = String> {
        self.spellings.values().filter(|it| it.kind == NameKind::Real).map(|it| it.name.clone())
    }

    fn learn_real(&mut self, name: &str) {
        self.add(name, name, NameKind::Real, Reach::Everywhere);
        for joint in ["-", ".", "_"] {
            self.add(&name.replace(' ', joint), name, NameKind::Real, Reach::Everywhere);
        }
        for part in name.split([' ', ',']).filter(|part| !is_a_word(&part.to_lowercase())) {
            self.add(part, name, NameKind::Real, Reach::Capitalised);
        }
    }

    fn add(&mut self, spelling: &str, name: &str, kind: NameKind, reach: Reach) {
        if !spelling.is_empty() && !self.is_kept(name) && !self.is_kept(spelling) {
            let new = Spelling { name: name.into(), kind, reach };
            let known = self.spellings.entry(spelling.to_lowercase()).or_insert_with(|| new.clone());
            if reach == Reach::Everywhere {
                *known = new;
            }
        }
    }

    fn is_kept(&self, name: &str) -> bool {
        !self.kept.is_empty() && self.kept.contains(&name.to_lowercase())
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        other.spellings.iter().for_each(|(spelling, it)| self.add(spelling, &it.name, it.kind, it.reach));
    }

    pub(super) fn into_finder(self) -> Result<NameFinder> {
        let longest_first = self.spellings.keys().sorted_by_key(|name| Reverse(name.len()));
        let pattern = longest_first.map(|name| regex::escape(name)).join("|");
        let build = || RegexBuilder::new(&pattern).case_insensitive(true).size_limit(1 << 30).build();
        let pattern = (!pattern.is_empty()).then(build).transpose();
        let pattern = pattern.map_err(|error| Error::input(format!("cannot look for so many names: {error}")))?;
        Ok(NameFinder { pattern, names: self })
    }
}

fn is_a_word(name: &str) -> bool {
    name.chars().count() <= 3 && name.is_ascii() || WORDS.contains(&name)
}

#[derive(Clone, Default)]
pub struct NameFinder {
    pattern: Option<Regex>,
    pub(super) names: Names,
}

impl NameFinder {
    /// Notes the learnt names that this text of their session uses as ordinary words. Those that were `given` stay.
    pub(super) fn learn_words(&mut self, text: &str, given: &Names) {
        static ARTICLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)(?:^|[^a-z0-9_-])(?:an?|each|every|another|per) $").expect("valid"));
        for span in self.words_in(text).collect_vec() {
            let (before, written, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
            let is_in_prose = before.ends_with(' ') && after.starts_with([' ', ',']);
            let Some(spelling) = self.names.spellings.get_mut(written).filter(|_| is_in_prose) else { continue };
            let is_a_noun = ARTICLE.is_match(last_bytes(before, 10)) && !given.spellings.contains_key(written);
            if spelling.reach == Reach::Capitalised || is_a_noun {
                spelling.reach = Reach::AsAnAccount;
            }
        }
    }

    fn words_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let known = self.pattern.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        known.filter(|span| ends_a_word(&text[..span.start]) && !text[span.end..].starts_with(char::is_alphanumeric))
    }

    /// The names in home folders, and the known ones where they stand for their person. Some may overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, NameKind, String)> {
        let known = self.words_in(text).filter_map(|span| {
            let Spelling { name, kind, reach } = self.names.spellings.get(&text[span.clone()].to_lowercase())?;
            let is_the_person = match reach {
                Reach::Everywhere => true,
                Reach::Capitalised => text[span.start..].starts_with(char::is_uppercase),
                Reach::AsAnAccount => is_an_account(&text[..span.start], &text[span.end..]),
            };
            is_the_person.then(|| (span, *kind, name.clone()))
        });
        let at_home = in_homes(text).filter(|span| !self.is_kept(&text[span.clone()])).map(|span| {
            let written = text[span.clone()].to_lowercase();
            let account = self.names.spellings.get(&written).filter(|it| it.kind == NameKind::Account);
            (span, NameKind::Account, account.map_or(written, |it| it.name.to_lowercase()))
        });
        known.chain(at_home).collect()
    }

    pub fn is_kept(&self, written: &str) -> bool {
        self.names.is_kept(written)
    }
}

/// True for the places of an account: in a prompt, a listing, a setting or a profile's address.
fn is_an_account(before: &str, after: &str) -> bool {
    static LEAD: LazyLock<bytes::Regex> = LazyLock::new(|| {
        let listing = r"[-dl][-rwxsStT]{9}[@+.]? +\d+ +(?:\S+ +)?";
        let setting = r#"(?:USER|LOGNAME|USERNAME|[Uu]ser(?:name)?|Author|[Oo]wner)\\?"?(?:=|: +)\\?"?"#;
        let command = r"(?:chown (?:-R )?(?:\w+:)?|sudo -u |su (?:- )?)";
        bytes::Regex::new(&format!(r"(?-u)(?:{listing}|{setting}|{command}|git(?:hub|lab)\.com[/:]|[ug]id=\d+\(|~)$"))
            .expect("valid")
    });
    let is_at_a_host = after.strip_prefix('@').is_some_and(|host| host.starts_with(char::is_alphanumeric));
    // `whoami` prints nothing else.
    is_at_a_host || before.is_empty() && after.trim().is_empty() || LEAD.is_match(last_bytes(before, 64).as_bytes())
}
