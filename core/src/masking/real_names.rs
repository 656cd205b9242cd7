//! Finds people's own names where a fixed shape gives them away, as in `Author: NAME <address>`.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A name with one of these words is that of a program, a firm or a placeholder.
#[rustfmt::skip]
const NO_PERSON: &[&str] = &[
    "bot", "claude", "codex", "copilot", "cursor", "gemini", "openhands", "opencode", "github", "actions", "agent", "ai",
    "test", "user", "your", "name", "example", "author", "authors", "developer", "developers", "dev", "team", "project",
    "contributors", "community", "maintainers", "foundation", "software", "inc", "llc", "ltd", "gmbh", "corp",
    "corporation", "company", "labs", "university", "institute", "group", "the", "all", "free", "admin", "support",
    "system", "systems", "build", "ci", "unknown", "doe", "technologies", "swe", "bench", "setup", "root", "ubuntu", "google", "microsoft", "apple", "amazon", "meta", "facebook", "intel", "nvidia", "oracle", "research", "open", "source", "red", "hugging",
];

const WORD: &str = r"\p{Lu}[\p{L}'’-]*\p{Ll}";

/// Names of several words, and the lone word that an author may give in their place.
pub fn real_names(text: &str) -> impl Iterator<Item = &str> {
    static CUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"email|[Aa]uthor|user\.name|Git user|Copyright|AUTHOR").expect("valid"));
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let name = format!(r"{WORD}(?: (?:(?:\p{{Lu}}\.|van|von|de|der|da|di|la) )*{WORD}){{1,3}}");
        let (address, start) = (r"<[\w.+-]+@[\w.-]+>", r#"(?:^|\\[nt]|[\n\t"'(\[,:;|#*/&-]| [a-z]+ ) *"#);
        let signed = r"(?:(?:Author|Commit|Committer|Tagger|-[Bb]y|From):|(?:^|\n)(?:author|committer|tagger)) +";
        let set = r#"(?:user\.name|Git user|AUTHOR_NAME|(?-u:\b)[Aa]uthor|__author__)\\?["']? *[ =:] *\\?["']?"#;
        let owned = r"Copyright (?:\([cC]\) |© )?\d{4}(?:[-, ]+\d{4})*,? ";
        let shapes = [
            format!(r"(?:{signed}|{owned})([^<>\n\\]{{2,60}}?) +{address}"),
            format!(r"{start}({name}) +{address}"),
            format!(r#"{set}({name})(?: *(?:$|[\n\r"'\\<,;&]))"#),
            format!(r#"(?:Authors?: +|name *= *\\?")({name})(?:\\?", *email| \([\w.+-]+@)"#),
            format!(r#"{owned}({name})(?: *(?:$|[\n\r"\\<.]))"#),
        ];
        Regex::new(&shapes.join("|")).expect("valid")
    });
    // Among the words, a cue of one byte would slow the search for all of them.
    let is_cued = text.contains('@') || CUE.is_match(text);
    let found = is_cued.then(|| SHAPES.captures_iter(text)).into_iter().flatten();
    // Outside a package's description, an author is that of a book, and is what the text is about.
    let is_of_a_package = LazyCell::new(|| ["ersion", "icense", "__author__"].iter().any(|word| text.contains(word)));
    let is_telling =
        move |groups: &Captures| groups.get(3).is_none() || !groups[0].contains("uthor") || *is_of_a_package;
    let names = found.filter(is_telling).filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str()));
    names.filter(|name| is_of_a_person(name))
}

pub fn is_of_a_person(name: &str) -> bool {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || " .,'’-_".contains(letter);
    let mut words = name.split(|letter: char| !letter.is_alphabetic());
    name.chars().all(is_in_a_name) && !words.any(|word| NO_PERSON.contains(&word.to_lowercase().as_str()))
}
