//! Finds user names in the paths of home folders.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::plain::{ends_a_word, last_bytes};
use crate::cued::Cued;

/// Folders beside the homes, the accounts of services and containers, and the placeholders of manuals.
#[rustfmt::skip]
const NOBODY: &[&str] = &[
    "shared", "public", "default", "linuxbrew", "user", "users", "username", "name", "you", "yourname", "me", "foo",
    "example", "root", "admin", "administrator", "test", "tester", "testuser", "dev", "developer", "demo", "guest", "nobody",
    "app", "appuser", "nonroot", "web", "www", "www-data", "node", "runner", "runneradmin", "worker", "service", "ubuntu",
    "debian", "ec2-user", "azureuser", "docker", "vagrant", "vscode", "codespace", "gitpod", "jovyan", "git", "build",
    "builder", "ci", "circleci", "travis", "jenkins", "deploy", "agent", "coder", "sandbox", "claude", "codex", "openhands",
    "opencode", "postgres", "mysql", "redis", "airflow", "spark", "hadoop", "conda", "workspace", "work", "project",
    "projects", "data", "backup", "bot", "ops", "operator", "analyst", "student", "ftp", "mail", "fixme", "todo", "daemon", "bin", "sys", "man", "list", "news", "syslog", "postfix", "mailman", "nginx", "apache", "sshd", "wheel", "tomcat", "mongodb", "elasticsearch",
];

pub fn is_nobody(account: &str) -> bool {
    let account = account.to_lowercase();
    let is_listed = |word: &str| NOBODY.contains(&word.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    account.is_empty()
        || account.contains("username")
        || is_listed(&account)
        || account.split(['_', '-']).all(is_listed)
}

/// The name in each home folder, whether that is written as a path, in a URL's encoding, or as a project's name.
pub fn in_homes(text: &str) -> impl Iterator<Item = Range<usize>> {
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
        // In a project's name, a dash ends the name, so `ec2-user` shows only by what follows.
        (!is_nobody(name) && !rest.starts_with("ec2-user")).then(|| homes.end()..homes.end() + name.len())
    })
}

/// False for a folder called `home` inside a project or a URL.
fn starts_a_path(before: &str) -> bool {
    static MOUNT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[^A-Za-z0-9_.])(?:[A-Za-z]|var|export|usr|Data|host|mnt|Ubuntu)$").expect("valid")
    });
    if ["GET ", "POST ", "PUT ", "DELETE "].iter().any(|method| before.ends_with(method)) {
        return false;
    }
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
