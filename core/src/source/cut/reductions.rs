//! Takes the reductions out of an Inspect log, since they quote the answer of every sample, dropped or not.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::IgnoredAny;

use crate::error::Result;
use crate::source::input::text::JsonText;

/// The entry of a zip that has them. Inspect reads a log without it.
pub const ENTRY: &str = "reductions.json";

/// `text` is a part of a log's JSON outside its samples. Earlier logs have them in `results`.
pub fn without_reductions(text: Vec<u8>) -> Result<Vec<u8>> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(sample_)?reductions"\s*:\s*\["#).expect("valid"));
    let Some(start) = LIST.find(&text).map(|list| list.end() - 1) else { return Ok(text) };
    let rest = JsonText::of(&text[start..]);
    let mut values = serde_json::Deserializer::from_str(&rest).into_iter::<IgnoredAny>();
    values.next().transpose()?;
    Ok([&text[..start], b"null", &without_reductions(rest[values.byte_offset()..].into())?].concat())
}
