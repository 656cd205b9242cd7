//! A call's arguments as a person reads them: the command, the edit as a diff, or one argument a line.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use crate::model::Event;
use crate::model::vocabulary::action;

/// The arguments in which editing tools take the text to replace, and what replaces it.
const REPLACEMENTS: [[&str; 2]; 4] =
    [["old_string", "new_string"], ["oldString", "newString"], ["old_str", "new_str"], ["oldText", "newText"]];
/// The arguments in which they take a whole file, or text to insert.
const ADDITIONS: [&str; 3] = ["content", "file_text", "new_str"];
const PATCH_START: &str = "*** Begin Patch";

/// The text of a call, and whether it is a diff.
pub fn describe(call: &Event) -> (String, bool) {
    let written = call.text.or(call.command).unwrap_or_default();
    let is_edit = call.action == Some(action::EDIT);
    let Ok(mut arguments) = serde_json::from_str::<Map<String, Value>>(written) else {
        let script = (call.action == Some(action::SCRIPT)).then(|| with_patches_unquoted(written));
        return (script.unwrap_or(written.into()), written.contains(PATCH_START));
    };
    if is_edit && let Some(diff) = take_diff(&mut arguments) {
        return (lines_of(&arguments).chain([diff]).join("\n"), true);
    }
    if let Some(command) = call.command {
        // Some harnesses take a command as a list of words, which ends with the script.
        let is_command = |value: &Value| value.as_str().is_some_and(|text| text.trim() == command.trim());
        arguments.retain(|_, value| !is_command(value.as_array().and_then(|words| words.last()).unwrap_or(value)));
        let others = lines_of(&arguments).map(|line| format!("# {line}"));
        return ([command.trim_end().to_owned()].into_iter().chain(others).join("\n"), false);
    }
    (lines_of(&arguments).join("\n"), false)
}

/// A script holds a patch as one long string, with its line breaks escaped.
fn with_patches_unquoted(script: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""\*\*\* Begin Patch(?:[^"\\]|\\.)*""#).expect("valid"));
    let unquoted = |found: &Captures| {
        serde_json::from_str(&found[0]).map_or(found[0].into(), |patch: String| format!("\n{patch}\n"))
    };
    QUOTED.replace_all(script, unquoted).into()
}

fn lines_of(arguments: &Map<String, Value>) -> impl Iterator<Item = String> {
    arguments.iter().map(|(name, value)| match value {
        Value::String(text) if text.trim_end().contains('\n') => format!("{name}:\n{}", text.trim_end()),
        Value::String(text) => format!("{name}: {}", text.trim_end()),
        other => format!("{name}: {other}"),
    })
}

/// Takes the change out of an edit's arguments, which leaves those such as its path.
fn take_diff(arguments: &mut Map<String, Value>) -> Option<String> {
    let text = |name: &str| arguments.get(name)?.as_str();
    let replaced = |names: &[&'static str; 2]| Some((names.to_vec(), diff(text(names[0])?, text(names[1])?)));
    let added = |name: &&'static str| Some((vec![*name], diff("", text(name)?)));
    let several = || {
        let edits = arguments.get("edits")?.as_array()?.iter();
        let diffs: Option<Vec<String>> = edits.map(|edit| take_diff(&mut edit.as_object()?.clone())).collect();
        Some((vec!["edits"], diffs?.join("\n@@\n")))
    };
    let patch = || {
        arguments.iter().find_map(|(name, value)| {
            let text = value.as_array().and_then(|words| words.last()).unwrap_or(value).as_str()?;
            text.contains(PATCH_START).then(|| (vec![name.as_str()], text.to_owned()))
        })
    };
    let (used, diff) = REPLACEMENTS
        .iter()
        .find_map(replaced)
        .or_else(several)
        .or_else(|| ADDITIONS.iter().find_map(added))
        .or_else(patch)?;
    let used = used.into_iter().map(String::from).collect_vec();
    arguments.retain(|name, _| !used.contains(name));
    Some(diff)
}

fn diff(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.lines().collect_vec());
    let sign = |tag| match tag {
        ChangeTag::Delete => '-',
        ChangeTag::Insert => '+',
        ChangeTag::Equal => ' ',
    };
    let diff = TextDiff::from_slices(&old, &new);
    diff.iter_all_changes().map(|change| format!("{}{}", sign(change.tag()), change.value())).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(action: &str, command: Option<&str>, arguments: &str) -> (String, bool) {
        describe(&Event { action: Some(action), command, text: Some(arguments), ..Event::default() })
    }

    #[test]
    fn an_edit_is_a_diff_under_its_other_arguments() {
        let edit = |arguments| described(action::EDIT, None, arguments);
        assert_eq!(
            edit(r#"{"path": "a", "old_str": "x\ny", "new_str": "x\nz"}"#),
            ("path: a\n x\n-y\n+z".into(), true)
        );
        assert_eq!(edit(r#"{"content": "x\n", "path": "a"}"#).0, "path: a\n+x");
        let script = described(action::SCRIPT, None, r#"apply("*** Begin Patch\n+\"a\"")"#);
        assert_eq!(script, ("apply(\n*** Begin Patch\n+\"a\"\n)".into(), true));
        let two = r#"{"edits": [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": ""}]}"#;
        assert_eq!(edit(two).0, "-a\n+b\n@@\n-c");
        assert_eq!(
            edit(r#"{"command": ["apply_patch", "*** Begin Patch\n+a"]}"#),
            ("*** Begin Patch\n+a".into(), true)
        );
    }

    #[test]
    fn a_command_comes_first_and_no_argument_is_lost() {
        let shell = |arguments| described(action::SHELL, Some("ls -a"), arguments).0;
        assert_eq!(shell(r#"{"timeout": 5, "command": "ls -a"}"#), "ls -a\n# timeout: 5");
        assert_eq!(shell(r#"{"command": ["bash", "-lc", "ls -a"]}"#), "ls -a");
        assert_eq!(shell("{broken"), "{broken");
    }
}
