//! User names, which home folders give away and which then turn up anywhere: in listings, prompts and project names.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::cued::Cued;
use super::plain::{ends_a_word, last_bytes};
use crate::error::{Error, Result};

/// Folders beside the homes, which are nobody's.
const NOBODY: &[&str] = &["shared", "public", "default", "linuxbrew"];
/// Accounts that are also everyday words of code or prose. They are replaced only in a home folder.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "user", "users", "username", "name", "you", "yourname", "root", "admin", "administrator", "test", "tester", "dev",
    "developer", "demo", "example", "foo", "guest", "home", "work", "workspace", "app", "web", "www", "node", "runner",
    "ubuntu", "debian", "docker", "vagrant", "vscode", "git", "build", "builder", "deploy", "data", "agent", "coder", "code",
    "sandbox", "claude", "codex", "openhands", "postgres", "jenkins", "max", "min", "will", "mark", "bill", "rob", "art",
    "main", "master", "project", "projects", "src", "lib", "bin", "local", "index", "api", "static", "assets", "components",
];

/// The names to look for outside home folders too.
#[derive(Default)]
pub struct UserNames {
    /// By each way to write a name, in lower case, the name.
    spellings: BTreeMap<String, String>,
}

impl UserNames {
    /// Learns from a path that is known to be one.
    pub fn learn_from_path(&mut self, path: &str) {
        in_homes(path).for_each(|span| self.learn(&path[span]));
    }

    /// In free text `/home/about` may be a route, or cut short. So the path must go on, or be used as a folder.
    pub fn learn_from_text(&mut self, text: &str) {
        static AS_FOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:^|\n|\\n|cd |HOME=|PWD=)/(?:home|Users)/$").expect("valid"));
        for span in in_homes(text) {
            let (before, after) = (last_bytes(&text[..span.start], 16), &text[span.end..]);
            if after.starts_with(['/', '\\']) || AS_FOLDER.is_match(before) && !after.starts_with('…') {
                self.learn(&text[span]);
            }
        }
    }

    fn learn(&mut self, name: &str) {
        let name = name.to_lowercase();
        if name.chars().count() >= 3 && name.contains(char::is_alphabetic) && !WORDS.contains(&name.as_str()) {
            // A project's name is its path with a dash for every other character.
            let encoded = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
            if encoded.contains(char::is_alphabetic) {
                self.spellings.entry(encoded).or_insert_with(|| name.clone());
            }
            self.spellings.entry(name.replace(' ', "%20")).or_insert_with(|| name.clone());
            self.spellings.insert(name.clone(), name);
        }
    }

    pub(super) fn into_finder(self) -> Result<NameFinder> {
        let longest_first = self.spellings.keys().sorted_by_key(|name| std::cmp::Reverse(name.len()));
        let pattern = longest_first.map(|name| regex::escape(name)).join("|");
        let build = || RegexBuilder::new(&pattern).case_insensitive(true).size_limit(1 << 30).build();
        let pattern = (!pattern.is_empty()).then(build).transpose();
        let pattern = pattern.map_err(|error| Error::input(format!("cannot look for so many user names: {error}")))?;
        Ok(NameFinder { pattern, spellings: self.spellings })
    }
}

#[derive(Default)]
pub struct NameFinder {
    pattern: Option<Regex>,
    spellings: BTreeMap<String, String>,
}

impl NameFinder {
    /// The names in home folders, and the known ones wherever they are words. Some may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.pattern.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        let is_word = |span: &Range<usize>| {
            ends_a_word(&text[..span.start]) && !text[span.end..].starts_with(char::is_alphanumeric)
        };
        known.filter(is_word).chain(in_homes(text)).collect()
    }

    /// What all the spellings of one name share.
    pub fn identity(&self, spelling: &str) -> String {
        let spelling = spelling.to_lowercase();
        self.spellings.get(&spelling).cloned().unwrap_or(spelling)
    }
}

/// The name in each home folder, whether that is written as a path, in a URL's encoding, or as a project's name.
fn in_homes(text: &str) -> impl Iterator<Item = Range<usize>> {
    const SLASH: &str = r"(?:\\*/|\\+|%2[Ff]|%5[Cc])";
    static HOMES: LazyLock<Cued> = LazyLock::new(|| {
        Cued::new("home|[Uu]sers", &format!(r"{SLASH}(?:home|Users){SLASH}|:{SLASH}users{SLASH}|-(?:home|Users)-"))
    });
    HOMES.find_iter(text).filter_map(|homes| {
        let (before, rest) = (&text[..homes.start()], &text[homes.end()..]);
        let name = match homes.as_str().starts_with('-') {
            true => encoded_name(before, rest)?,
            false => name_in_path(rest).filter(|_| homes.as_str().starts_with(':') || starts_a_path(before))?,
        };
        let is_nobody = name.is_empty() || NOBODY.contains(&name.to_lowercase().as_str());
        (!is_nobody).then(|| homes.end()..homes.end() + name.len())
    })
}

/// False for a folder called `home` inside a project or a URL.
fn starts_a_path(before: &str) -> bool {
    static MOUNT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[^A-Za-z0-9_.])(?:[A-Za-z]|var|export|usr|Data|host|mnt|Ubuntu)$").expect("valid")
    });
    let is_relative = before.ends_with(['.', '~', '@', '_', '}', '*']) && !before.ends_with("...");
    ends_a_word(before) && !is_relative || MOUNT.is_match(last_bytes(before, 8))
}

fn name_in_path(rest: &str) -> Option<&str> {
    const PAGES: [&str; 9] = [".html", ".js", ".jsx", ".ts", ".tsx", ".css", ".php", ".md", ".json"];
    let word = |text: &str| {
        text.find(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter)).unwrap_or(text.len())
    };
    let mut end = word(rest);
    // A Windows account can have a first and a last name.
    if let Some(second) = rest[end..].strip_prefix(' ').filter(|second| second.starts_with(char::is_uppercase))
        && second[word(second)..].starts_with(['\\', '/'])
    {
        end += 1 + word(second);
    }
    let name = rest[..end].trim_end_matches('.');
    (name.starts_with(char::is_alphanumeric) && !PAGES.iter().any(|page| name.ends_with(page))).then_some(name)
}

/// In `-Users-name-project` or `C--Users-name-project`, and not in a flag such as `--home-dir`.
fn encoded_name<'t>(before: &str, rest: &'t str) -> Option<&'t str> {
    let is_after_drive = before.strip_suffix('-').is_some_and(|drive| drive.ends_with(char::is_uppercase));
    let is_at_start = is_after_drive || before.ends_with("-mnt-c") || ends_a_word(before) && !before.ends_with('-');
    rest.split(|letter: char| !letter.is_alphanumeric()).next().filter(|_| is_at_start)
}
