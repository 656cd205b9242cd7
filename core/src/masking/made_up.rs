//! Tells a value that someone made up for a test or an example from a secret.

/// One of these words says that the value is not real.
#[rustfmt::skip]
const MARKERS: &[&str] = &[
    "test", "tests", "testing", "dummy", "fake", "mock", "example", "sample", "demo", "placeholder", "changeme", "insecure",
    "foo", "foobar", "dev", "development", "temporary", "irrelevant", "unused", "wrong", "invalid", "reproduction",
];
/// A value of only these words is a default that everyone knows, or names what it stands for.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "secret", "password", "passwd", "pass", "key", "token", "api", "my", "a", "the", "some", "not", "so", "very", "super",
    "change", "me", "this", "here", "value", "user", "admin", "root", "postgres", "mysql", "redis", "guest", "default",
    "new", "old", "bar", "abc",
];

/// A value with anything random in it may be real, whatever its words say. So may a capital with a number.
pub fn is_made_up(value: &str) -> bool {
    let is_in_camel_case = value.bytes().all(|letter| letter.is_ascii_alphabetic());
    let value = if is_in_camel_case { &value.to_lowercase() } else { value };
    let words: Vec<&str> = value.split(['-', '_', ' ', '.']).filter(|word| !word.is_empty()).collect();
    let is_plain = |word: &&str| {
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        "1234567890".starts_with(&word[letters.len()..])
            && letters.len() <= 16
            && letters.bytes().all(|letter| letter.is_ascii_lowercase())
    };
    // Words also run together, as in `testpass` and `mysecretkey`.
    let is_marked = |word: &&str| {
        let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        MARKERS.iter().any(|marker| letters.strip_prefix(marker).is_some_and(is_filler))
    };
    words.iter().all(is_plain)
        && (words.iter().any(is_marked) || words.iter().all(|word| is_filler(word.trim_end_matches("123"))))
}

fn is_filler(word: &str) -> bool {
    word.is_empty() || FILLERS.iter().any(|filler| word.strip_prefix(filler).is_some_and(is_filler))
}
