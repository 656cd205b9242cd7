//! Finds the images, other media and encrypted messages in a transcript's records. No event's text holds them.

use std::sync::LazyLock;

use regex::Regex;

/// A quote inside a JSON string is escaped, so text that only looks like these members never matches.
pub fn holds_media(record: &str) -> bool {
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        let of_any = r#""(?:media_type|mime)": ?"(?:image/|audio/|video/|application/pdf)"#;
        let of_codex = r#""type": ?"(?:(?:input|local)_image|encrypted_content)"|"(?:local_)?images": ?\[\s*""#;
        Regex::new(&format!("(?-u){of_any}|{of_codex}")).expect("valid")
    });
    // The pattern starts with a quote, at each of which its search would stop. These words are found far sooner.
    static CUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"media_type"|mime"|_image"|encrypted_content"|images""#).expect("valid"));
    CUE.is_match(record) && MEMBER.is_match(record)
}
