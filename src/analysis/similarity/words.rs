//! Cuts text into words, and hashes them.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

/// Punctuation does not count. In scripts without spaces, each character is a word.
pub fn words(text: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+|\p{L}").expect("valid"));
    if text.is_ascii() {
        return text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    }
    WORD.find_iter(text).map(|word| word.as_str()).collect()
}

pub fn hashes(words: &[&str]) -> Vec<u64> {
    words.iter().map(|word| xxh3_64(word.as_bytes())).collect()
}

/// The hash of each word, whatever its case.
pub fn word_hashes(text: &str) -> Vec<u64> {
    hashes(&words(&text.to_lowercase()))
}

/// The same, with the signs that change what code or a number means.
pub fn word_and_sign_hashes(text: &str) -> Vec<u64> {
    let is_sign = |letter: char| "-+*<>!".contains(letter);
    let sign_of = |piece: &str| piece.chars().next_back().filter(|last| is_sign(*last)).map(u64::from);
    text.split_inclusive(is_sign).flat_map(|piece| word_hashes(piece).into_iter().chain(sign_of(piece))).collect()
}

pub fn hash_of_run(run: &[u64]) -> u64 {
    run.iter().fold(0, |sum, word| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23))
}
