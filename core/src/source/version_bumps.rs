//! Knows an edit that only raises the project's own version, and so cannot break it.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::Json;
use crate::shell::{commands, has};

/// A longer call does more than that.
const LONGEST: usize = 4096;

fn mentions_a_version(text: &str) -> bool {
    text.len() <= LONGEST && (text.contains("ersion") || text.contains("VERSION"))
}

/// A line that gives the version, as in `"version": "1.2.3"` or `const Version = "1.2"`.
fn sets_the_version(line: &str) -> bool {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let declared = r"(?:(?:export|pub|const|var|let|static)\s+)*";
        let pattern = format!(
            r#"(?i)^\s*{declared}["']?_*(?:app_?)?version_*["']?(?:: ?\S+ )?\s*[:=]\s*["']?v?\d+\.\d[\w.+-]*["']?[,;]?\s*$"#
        );
        Regex::new(&pattern).expect("valid")
    });
    LINE.is_match(line)
}

/// For the arguments of an editing tool: a text to replace and its replacement, or a patch.
pub fn is_bump_by_tool(arguments: &str) -> bool {
    if !mentions_a_version(arguments) {
        return false;
    }
    let fields = Json::embedded(arguments);
    let first_of = |names| fields.pick::<3>(names).into_iter().find_map(Json::text);
    let (old, new) =
        (first_of(["old_string", "oldString", "old_str"]), first_of(["new_string", "newString", "new_str"]));
    if let Some((old, new)) = old.zip(new) {
        let changed = old.lines().zip(new.lines()).filter(|(old, new)| old != new);
        return old.lines().count() == new.lines().count()
            && are_version_lines(changed.flat_map(|(old, new)| [old, new]));
    }
    let patch = first_of(["input", "patch", "patchText"]).unwrap_or(arguments.into());
    are_version_lines(patch.lines().filter_map(|line| line.strip_prefix(['+', '-'])))
}

fn are_version_lines<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut lines = lines.peekable();
    lines.peek().is_some() && lines.all(sets_the_version)
}

/// For a line whose only edit is a `sed` that replaces the version.
pub fn is_bump_by_shell(line: &str) -> bool {
    let replaces_the_version = |script: &String| {
        let mut parts = script.get(1..).and_then(|rest| Some(rest.split(rest.chars().next()?))).into_iter().flatten();
        script.starts_with('s') && parts.nth(2).is_some_and(sets_the_version)
    };
    mentions_a_version(line)
        && commands(line).iter().all(|command| match command.program() {
            "sed" => command.words.iter().any(replaces_the_version),
            program => has("cd grep cat head echo", program) && command.outputs.is_empty(),
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dependency_or_any_other_line_is_no_bump() {
        let edit = |old: &str, new: &str| is_bump_by_tool(&json!({"old_string": old, "new_string": new}).to_string());
        assert!(edit(
            "\"name\": \"a\",\n  \"version\": \"1.2.3\",",
            "\"name\": \"a\",\n  \"version\": \"1.3.0-rc.1\","
        ));
        assert!(edit("__version__ = '0.9'", "__version__ = '1.0'"));
        assert!(!edit("serde = { version = \"1.0\" }", "serde = { version = \"2.0\" }"));
        assert!(!edit("version = \"1.0\"\nx = 1", "version = \"1.1\"\nx = 2"));
        assert!(is_bump_by_tool("*** Update File: v.go\n@@\n-const Version = \"1.0\"\n+const Version = \"1.1\"\n"));
        assert!(is_bump_by_shell(r#"cd a && sed -i 's/^version = .*/version = "1.1.0"/' Cargo.toml"#));
        assert!(!is_bump_by_shell("sed -i 's/check_version(1.0)/check_version(1.1)/' a.py"));
    }
}
