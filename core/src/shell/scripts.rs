//! The files that a script in Python, JavaScript or Ruby plainly writes, and those that a patch names.

use std::sync::LazyLock;

use regex::Regex;

use super::programs::UNNAMED;

/// Each write is looked up among the settings before it, so this bounds the time for a generated script.
const MOST_WRITES: usize = 1000;
const LITERAL: &str = r#"(?:(?:pathlib\.)?Path\()?r?\\?["'](?<literal>[^"'\n]+?)\\?["']\)?"#;

/// Each write's file is a literal, or a variable that was last set to one, or else [`UNNAMED`].
pub fn written_by_script(script: &str) -> Vec<String> {
    static WRITES: LazyLock<[Regex; 8]> = LazyLock::new(|| {
        let argument = format!(r"\s*(?:{LITERAL}|(?<variable>\w+)|[^\n]*?)\s*");
        [
            format!(r#"(?:^|[^.\w]|\bio\.|\bcodecs\.)open\({argument},\s*(?:mode\s*=\s*)?\\?["'](?:[wax][bt]?\+?|r[bt]?\+)\\?["']"#),
            format!(r#"(?:{LITERAL}|(?:Path\()?(?<variable>\w+)\)?|\))\.(?:write_(?:text|bytes)\(|open\(["'][wa]b?["'])"#),
            format!(r"\b(?:os\.remove|os\.unlink|shutil\.rmtree|unlinkSync)\(\s*{LITERAL}"),
            format!(r"\b(?:shutil\.(?:copy\w*|move)|os\.(?:rename|replace)|(?:copyFile|rename)Sync)\([^,\n]+,{argument}[,)]"),
            format!(r"{LITERAL}\.unlink\("),
            format!(r"\bfileinput\.(?:input|FileInput)\({argument},\s*inplace\s*=\s*(?:True|1)"),
            format!(r"\.(?:to_csv|to_json|to_parquet|savefig)\(\s*{LITERAL}"),
            format!(r"\b(?:(?:write|append)File(?:Sync)?|File\.write)\({argument},"),
        ]
        .map(|pattern| Regex::new(&pattern).expect("valid"))
    });
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?m)\b(?<variable>\w+)\s*=\s*(?:{LITERAL}\s*(?:;|$|#)|[^=])")).expect("valid")
    });
    let settings = std::cell::LazyCell::new(|| SETTING.captures_iter(script).collect::<Vec<_>>());
    let uses_temporary_files = || ["tempfile", "tmpdir", "tmp_path"].iter().any(|word| script.contains(word));
    let writes = WRITES.iter().flat_map(|pattern| pattern.captures_iter(script)).take(MOST_WRITES);
    let files = writes.filter_map(|write| {
        let value_of = |variable: regex::Match| {
            let mut earlier = settings.iter().rev().filter(|it| it.get_match().start() < variable.start());
            earlier.find(|it| it["variable"] == *variable.as_str())?.name("literal")
        };
        match write.name("literal").or_else(|| value_of(write.name("variable")?)) {
            Some(file) => Some(file.as_str().into()),
            None => (!uses_temporary_files()).then(|| UNNAMED.into()),
        }
    });
    files.collect()
}

/// The lines of a Python script on standard input that had run when it raised an exception, if `output` shows that.
pub fn before_the_exception(script: &str, output: &str) -> Option<String> {
    let (_, traceback) = output.split_once("Traceback (most recent call last):")?;
    let (number, _) = traceback.trim_start().strip_prefix("File \"<stdin>\", line ")?.split_once(',')?;
    Some(script.split_inclusive('\n').take(number.parse::<usize>().ok()?.saturating_sub(1)).collect())
}

/// The files in the headers of a unified diff, or [`UNNAMED`] if there are none.
pub fn written_by_patch(patch: &str) -> Vec<String> {
    let lines: Vec<&str> = patch.lines().collect();
    let headers = lines.windows(2).filter_map(|pair| pair[0].strip_prefix("--- ").zip(pair[1].strip_prefix("+++ ")));
    let files = headers.map(|(old, new)| {
        let (side, name) = if new.starts_with("/dev/null") { ("a/", old) } else { ("b/", new) };
        let name = name.split('\t').next().unwrap_or(name).trim();
        name.strip_prefix(side).unwrap_or(name).to_owned()
    });
    let files: Vec<String> = files.collect();
    if files.is_empty() { vec![UNNAMED.into()] } else { files }
}

/// The files that the input of Codex's `apply_patch` names.
pub fn in_patch_envelope(patch: &str) -> impl Iterator<Item = &str> {
    const HEADERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
    patch.lines().filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header)))
}
