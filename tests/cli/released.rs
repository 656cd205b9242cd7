//! Programs are written against the JSON of earlier releases. `tests/released` has what those printed: never rewrite it.

use std::mem::discriminant;

use serde_json::Value;

use crate::support::*;

/// Where a value has been corrected since, so that only its key and its type must stay.
fn is_corrected(place: &str, released: &Value) -> bool {
    // More sources can now tell of lost turns and retries, which these two checks are about.
    let covers_more = ["/0/coverage/4/", "/0/coverage/5/"].iter().any(|check| place.contains(check));
    let is_about_a_run = place.contains("/roots/") && (place.contains("/coverage/") || place.ends_with("/4/outcome"));
    // A diagnosis no longer says what a filter favours from a handful of sessions.
    let is_bias =
        place.starts_with("audit") && released.as_str().is_some_and(|text| text.contains(" kept against the "));
    // Any answer includes an empty target, so a recording now has a criterion for a grader.
    let is_target = place.starts_with("dataset-inspect") && place.ends_with("/target");
    is_bias || is_target || place.starts_with("inspect") && (covers_more || is_about_a_run)
}

/// Every released key is still there with its value. New keys may come beside them.
#[track_caller]
fn assert_extends(now: &Value, released: &Value, place: &str) {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => {
            for (key, value) in released {
                let kept = now.get(key).unwrap_or_else(|| panic!("{place}/{key} is gone"));
                assert_extends(kept, value, &format!("{place}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(released)) => {
            // A timeline has gained an entry for each edit.
            let now: Vec<&Value> = now.iter().filter(|entry| entry["kind"] != "edit").collect();
            assert_eq!(now.len(), released.len(), "the length of {place}");
            for (index, (now, released)) in now.iter().zip(released).enumerate() {
                assert_extends(now, released, &format!("{place}/{index}"));
            }
        }
        _ if is_corrected(place, released) => assert_eq!(discriminant(now), discriminant(released), "{place}"),
        _ => assert_eq!(now, released, "{place}"),
    }
}

#[test]
fn released_json_keeps_its_keys_and_values() {
    let sandbox = Sandbox::new();
    sandbox.copy_first_samples().copy(&fixture("archive-v1"), "archive-v1").copy(&fixture("released"), "released");
    let fixtures = sandbox.tree("released");
    assert!(!fixtures.is_empty());
    for (name, bytes) in fixtures {
        let released: Value = serde_json::from_slice(&bytes).unwrap();
        let mut text = sandbox.ok(released["command"].as_str().unwrap());
        if let Some(written) = released["file"].as_str() {
            text = sandbox.read(written);
        }
        let text = sandbox.without_root(&text);
        let values: Value =
            serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap).collect();
        assert_extends(&values, &released["values"], &name.to_string_lossy());
    }
}
