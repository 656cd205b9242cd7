//! Reduces a failure to the words that it shares with every other of its kind.

use std::sync::LazyLock;

use regex::Regex;

use crate::json::Json;
use crate::masking::credentials;
use crate::model::Event;
use crate::model::vocabulary::TOOL_RESULT;
use crate::wording::preview;

const LENGTH: usize = 120;
/// Of a long output, only so many lines at each end are searched.
const LINES_AT_EACH_END: usize = 200;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}

/// What harnesses put around a tool's output.
static WRAPPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)\x1b\[[\d;]*m|</?(tool_use_error|output|error|output_head|output_tail)>|<returncode>.*</returncode>",
        r"|^(Exit code:? |Command: |Chunk ID: |Wall time: |Process exited |Original token count: |Output:|OBSERVATION:",
        r"|\(no output\)|ERROR:[ \t]*$|\(exit_code=|\[(Command finished|The command completed|Current working directory|Python interpreter)).*",
    ))
});

/// A compiler's warnings come before its error, and a count of errors names none.
static ASIDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|: )(warning|note): |^Found \d+ errors?|^debconf: |^error: test failed, to rerun"));

/// The lines that can name a failure, the most telling kind first.
static TELLING: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"^(E +)?[\w.]*(Error|Exception|Exit|Interrupt)(: |$)",
        r"(?i)\b(error|fatal|panic(ked)?)\b(\[\w+\]| TS\d+)?(:| at )|^--- FAIL|^FAILED |^\S+:\d+:\d+: |^E: ",
        r"(?i)\b(errors?|fail(s|ed|ure)?|denied|not found|no such|cannot|can't|could not|unable to|invalid|refused)\b",
    ]
    .map(pattern)
});

static VARIABLE_PARTS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r#"(\b[A-Za-z]:\\|[^\s'"`(\[=:]*/)[^\s'"`)\],;:]+(://[^\s'"`)]+)?"#, "<path>"),
        (r"\b[\w-]+\.(py|[cm]?[jt]sx?|rs|go|[ch]|cpp|java|rb|sh|json|toml|ya?ml|md|txt|csv|lock)\b", "<path>"),
        (r"\b(0x[0-9a-fA-F]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\w-]{15,}\d\w*)\b", "<id>"),
        (r"\b\d+(\.\d+)*[a-z]{0,2}\b", "<n>"),
    ]
    .map(|(text, stand_in)| (pattern(text), stand_in))
});

/// True for the result of a script that crashed, where no exit code says so: it is not recorded, or a pipe hides it.
pub fn has_hidden_crash(result: &Event) -> bool {
    static RUNS_PYTHON: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(^|[\s;&|(/])(python[\d.]*|pytest)\s|(^|[;&]\s*)\./"));
    static TRACEBACK: LazyLock<Regex> = LazyLock::new(|| pattern(r"Traceback \(most recent call last\):\r?\n"));
    let Some((command, output)) = result.command.zip(result.text).filter(|_| result.is(TOOL_RESULT)) else {
        return false;
    };
    let may_hide_it = result.exit_code.is_none() || command.lines().last().is_some_and(|line| line.contains(" | "));
    may_hide_it && TRACEBACK.is_match(output) && RUNS_PYTHON.is_match(command)
}

/// The line that names a failure, without its paths, numbers and ids.
pub fn error_signature(failure: &Event) -> String {
    // What such a command printed last has nothing to do with why it ended.
    if let Some(code @ (124 | 137 | 143)) = failure.exit_code.filter(|_| failure.layer.is_none()) {
        return format!("exit code {code}: it was killed or timed out");
    }
    let text = failure.text.or(failure.detail).unwrap_or_default();
    let held = Json::embedded(text).get("output").text();
    let output = WRAPPING.replace_all(held.as_deref().unwrap_or(text), "");
    let mut lines: Vec<&str> =
        output.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect();
    if lines.len() > 2 * LINES_AT_EACH_END {
        lines.drain(LINES_AT_EACH_END..lines.len() - LINES_AT_EACH_END);
    }
    if lines.iter().any(|line| !ASIDE.is_match(line)) {
        lines.retain(|line| !ASIDE.is_match(line));
    }
    let [exception, others @ ..] = &*TELLING;
    // A traceback ends with its cause. A tool's own refusal starts with it, and may go on to quote a file.
    let telling = || {
        let last_exception = lines.iter().rfind(|line| exception.is_match(line));
        last_exception.or_else(|| others.iter().find_map(|kind| lines.iter().find(|line| kind.is_match(line))))
    };
    let is_program_output = failure.command.is_some() && failure.layer.is_none();
    match (if is_program_output { telling().or(lines.last()) } else { lines.first() }, failure.exit_code) {
        (Some(line), _) => without_variable_parts(line.strip_prefix("E ").unwrap_or(line)),
        (None, Some(code)) => format!("exit code {code}, with no output"),
        (None, None) => "no output".into(),
    }
}

pub fn without_variable_parts(line: &str) -> String {
    static HEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-f]{6,}\b"));
    // A credential with a part replaced would no longer be recognised as one.
    let mut line = credentials::mask(&preview(line, 4 * LENGTH)).into_owned();
    let is_hash = |word: &str| word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    let [paths @ .., numbers] = &*VARIABLE_PARTS;
    for (part, stand_in) in paths {
        line = part.replace_all(&line, *stand_in).into_owned();
    }
    let line = HEX.replace_all(
        &line,
        |word: &regex::Captures| {
            if is_hash(&word[0]) { "<id>".to_owned() } else { word[0].to_owned() }
        },
    );
    preview(&numbers.0.replace_all(&line, numbers.1), LENGTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_telling_line_without_what_varies() {
        let cases = [
            (
                "Exit code 127\n/bin/bash: line 1: pytest: command not found",
                "<path>: line <n>: pytest: command not found",
            ),
            (
                "<returncode>1</returncode>\n<output>\nTraceback:\n  File \"a.py\"\nKeyError: 1\nValueError: bad 3.5\n</output>",
                "ValueError: bad <n>",
            ),
            (r#"{"output": "building\nerror[E0308]: mismatched types\n --> a.rs"}"#, "error[E0308]: mismatched types"),
            ("fatal: bad object 4f9c2ab1 in 'src/a b'", "fatal: bad object <id> in '<path> b'"),
            ("ls: main.go: No such file or directory\n\n(exit_code=2)", "ls: <path>: No such file or directory"),
            ("a.c:1:2: warning: unused x\na.c:3:4: error: no y\nFound 1 error", "<path>:<n>:<n>: error: no y"),
            ("debconf: unable to start\ntar: bad header\n---", "tar: bad header"),
            ("ERROR:\nInvalid `view_range`", "Invalid `view_range`"),
            ("Chunk ID: 63\nWall time: 0.1 seconds\nOutput:\n", "exit code 1, with no output"),
        ];
        for (text, expected) in cases {
            let failure = Event { command: Some("x"), exit_code: Some(1), text: Some(text), ..Event::default() };
            assert_eq!(error_signature(&failure), expected);
        }
        let refusal = "<tool_use_error>String to replace not found.\nString: raise ValueError: x</tool_use_error>";
        assert_eq!(error_signature(&Event { text: Some(refusal), ..Event::default() }), "String to replace not found.");
    }
}
