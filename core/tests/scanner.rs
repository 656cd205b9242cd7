//! Holds the JSON scanner to what serde_json accepts and decodes.
//!
//! These are a program of their own so that CI can also run them optimised, where a miscompiled vector loop would show.

use sessift_core::json::{Cursor, Fault, Json};

#[test]
fn accepts_exactly_what_serde_json_accepts() {
    let seed =
        r#"{"a":[1,-0.5e+3,{"b":null,"c":[]},{}],"long key that crosses a chunk é":"x\n\"\u00e9\ud83d\\", "t":true}"#;
    let alphabet: Vec<char> = "{}[]\",:\\ \t\n\0u0e9.-+tné".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut characters: Vec<char> = seed.chars().collect();
        for _ in 0..random.usize(0..3) {
            let at = random.usize(..characters.len());
            let replacement = random.bool().then(|| alphabet[random.usize(..alphabet.len())]);
            characters.splice(at..at + random.usize(0..2), replacement);
        }
        let text: String = characters.into_iter().collect();
        let valid = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(Json::parse(&text, 64).is_ok(), valid, "{text}");
        let mut cursor = Cursor::new(&text, 64);
        let walked = cursor.object(|cursor, _| cursor.value().map(drop)).and_then(|()| cursor.end());
        assert_eq!(walked.is_ok(), valid, "{text}");
        if valid {
            let (whole, mut again) = (Json::trusted(&text), Cursor::within(Json::trusted(&text)));
            assert_eq!(again.value(), Ok(whole), "{text}");
        }
        accepted += usize::from(valid);
    }
    assert!((2_000..18_000).contains(&accepted), "both outcomes must be exercised");
}

#[test]
fn a_long_string_is_decoded_as_a_short_one_is() {
    let quoted = format!("\"{}\"", r#"é\n\\ \"\ud83d\ude00"#.repeat(150_000));
    assert!(Json::embedded(&quoted).text().unwrap() == "é\n\\ \"😀".repeat(150_000));
}

#[test]
fn nesting_is_limited_exactly() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Json::parse(&nested(8), 8).is_ok());
    assert_eq!(Json::parse(&nested(9), 8).err(), Some(Fault::TooDeep));
    assert!(Json::parse(&nested(100_000), 100_000).is_ok());
}

#[test]
fn strings_end_and_decode_as_in_serde_json_wherever_a_block_ends() {
    #[rustfmt::skip]
    let pieces = [
        "a", "word ", "é", "設定", r"\n", r"\\", r#"\""#, r"\/", r"\r", r"\b\f\t", r"\u00e9", r"\ud83d\ude00", r"\\\\\\",
        "a run of plain text that is long enough to fill more than one whole block",
    ];
    let faults = ["\\", "\n", r"\x", r"\u12", "\""];
    let (mut dice, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut parts: Vec<&str> = (0..dice.usize(0..60)).map(|_| pieces[dice.usize(..pieces.len())]).collect();
        if dice.bool() {
            parts.insert(dice.usize(..=parts.len()), faults[dice.usize(..faults.len())]);
        }
        let quoted = format!("\"{}\"", parts.concat());
        let is_valid = serde_json::from_str::<serde::de::IgnoredAny>(&quoted).is_ok();
        let scanned = Json::parse(&quoted, 1);
        assert_eq!(scanned.is_ok(), is_valid, "{quoted}");
        // serde_json skips half of a surrogate pair, but does not decode it.
        if let Ok(expected) = serde_json::from_str::<String>(&quoted) {
            assert_eq!(scanned.unwrap().text(), Some(expected.into()), "{quoted}");
            accepted += 1;
        }
    }
    assert!((8_000..16_000).contains(&accepted), "both outcomes must be exercised");
}

#[test]
fn half_of_a_surrogate_pair_is_one_replacement_character() {
    for (content, expected) in [
        (r"cut\ud83d", "cut\u{fffd}"),
        (r"\ude00\ud83d\n", "\u{fffd}\u{fffd}\n"),
        (r"\ud83d\ud83d\ude00\ud83d\u0041", "\u{fffd}😀\u{fffd}A"),
    ] {
        assert_eq!(Json::embedded(&format!("\"{content}\"")).text().as_deref(), Some(expected));
    }
}
