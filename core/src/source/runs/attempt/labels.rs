//! Scores and attributes, as every run source reads them.

use itertools::Itertools;

use crate::json::Json;
use crate::model::Details;
use crate::value::Value;

/// A number, a boolean, or the text of either.
pub fn score_of<'a>(value: impl Into<Value<'a>>) -> Option<f64> {
    let value = value.into();
    value.number().or_else(|| match value.text_or_raw()?.trim().to_lowercase().as_str() {
        "true" | "yes" => Some(1.0),
        "false" | "no" => Some(0.0),
        number => number.parse().ok().filter(|number: &f64| number.is_finite()),
    })
}

/// The reward that is the score: the one that `--map score` names, else the one called `reward`, else the only one.
///
/// The error says why none is. A value that is no object is the only reward.
pub fn headline_reward<'a>(rewards: Json<'a>, mapped: Option<&str>) -> Result<Json<'a>, String> {
    let named = rewards.members();
    let called = |wanted: &str| named.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    let names = || named.iter().map(|(name, _)| format!("`{name}`")).sorted().join(", ");
    match (mapped, &named[..]) {
        (_, []) => Ok(rewards),
        (Some(mapped), _) => called(mapped).ok_or_else(|| {
            format!("it is unscored: --map names the score `{mapped}`, and its rewards are {}", names())
        }),
        (None, [(_, only)]) => Ok(*only),
        (None, _) => called("reward").ok_or_else(|| {
            format!(
                "it is unscored, since none of its rewards is the headline; choose one of {} with --map score=NAME",
                names()
            )
        }),
    }
}

/// Keeps a value as an attribute, if it is a scalar.
pub fn describe(details: &mut Details, name: &str, value: Json) {
    if !value.is_object() && !value.is_array() {
        details.set_attribute(name, value.to_value());
    }
}

/// Keeps each scalar member of an object, but for those that are columns already.
pub fn describe_all(details: &mut Details, object: Json, except: &[&str]) {
    object.for_each_member(|name, value| {
        if !except.contains(&name) {
            describe(details, name, value);
        }
    });
}
