//! Finds the images, other media and encrypted messages in a transcript's records. No event's text holds them.

use std::sync::LazyLock;

use crate::cued::Cued;

/// A quote inside a JSON string is escaped, so text that only looks like these members never matches.
pub fn holds_media(record: &str) -> bool {
    static MEMBER: LazyLock<Cued> = LazyLock::new(|| {
        let of_any = r#""(?:media_type|mime)": ?"(?:image/|audio/|video/|application/pdf)"#;
        let of_codex = r#""type": ?"(?:(?:input|local)_image|encrypted_content)"|"(?:local_)?images": ?\[\s*""#;
        Cued::new(r#"media_type"|mime"|_image"|encrypted_content"|images""#, &format!("(?-u){of_any}|{of_codex}"))
    });
    MEMBER.find_iter(record).next().is_some()
}
