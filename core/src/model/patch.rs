//! What a unified diff changes.

#[derive(Debug, Default, PartialEq)]
pub struct Patch<'a> {
    /// Each by its new name, or by its old one if it is deleted.
    pub files: Vec<&'a str>,
    /// Those added and those removed.
    pub lines: i64,
}

impl<'a> Patch<'a> {
    /// Nothing for a text that is no diff. A blank one changes nothing.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut patch = Self::default();
        // Inside a hunk, `--- x` is a removed line. So the old and the new lines that it has left are counted down.
        let mut left = [0_u64; 2];
        let (mut has_git_header, mut old_name) = (false, None);
        for line in text.lines() {
            if let Some(names) = line.strip_prefix("diff --git ") {
                patch.files.push(name_in(second_name(names)));
                (left, has_git_header) = ([0; 2], true);
            } else if let Some(lengths) = hunk_lengths(line) {
                (left, has_git_header) = (lengths, false);
            } else if left != [0; 2] {
                let taken = match line.bytes().next() {
                    Some(b'-') => [1, 0],
                    Some(b'+') => [0, 1],
                    Some(b'\\') => [0, 0],
                    _ => [1, 1],
                };
                patch.lines += i64::from(taken[0] != taken[1]);
                left = [0, 1].map(|side| left[side].saturating_sub(taken[side]));
            } else if let Some(name) = line.strip_prefix("--- ") {
                old_name = Some(name);
            } else if let Some((old, new)) = old_name.take().zip(line.strip_prefix("+++ ")).filter(|_| !has_git_header)
            {
                patch.files.push(name_in(if new.starts_with("/dev/null") { old } else { new }));
            }
        }
        (!patch.files.is_empty() || text.trim().is_empty()).then_some(patch)
    }
}

/// Of `a/old b/new`, in which either may have spaces.
fn second_name(names: &str) -> &str {
    let start = names.rfind(" b/").or_else(|| names.rfind(" \"")).or_else(|| names.rfind(' '));
    start.map_or(names, |space| &names[space + 1..])
}

/// Without git's quotes and prefix, and without the time that `diff -u` adds.
fn name_in(written: &str) -> &str {
    let name = written.split('\t').next().unwrap_or(written).trim_matches('"');
    name.strip_prefix("a/").or_else(|| name.strip_prefix("b/")).unwrap_or(name)
}

/// From `@@ -1,4 +1,5 @@`, in which a length of 1 may be left out.
fn hunk_lengths(line: &str) -> Option<[u64; 2]> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let length = |range: &str| range.split_once(',').map_or(Some(1), |(_, length)| length.parse().ok());
    Some([length(old)?, length(new)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_looks_like_a_header_counts_inside_a_hunk() {
        let text = "\ndiff --git a/my db.sql b/my db.sql\n--- a/my db.sql\n+++ b/my db.sql\n@@ -1,2 +1,2 @@\n\
                    --- a comment\n+++ counter\n same\n\\ No newline at end of file\n\
                    diff --git a/old.py b/new.py\nrename from old.py\nrename to new.py\n\
                    diff --git a/logo.png b/logo.png\nBinary files a/logo.png and b/logo.png differ\n";
        assert_eq!(Patch::parse(text), Some(Patch { files: vec!["my db.sql", "new.py", "logo.png"], lines: 2 }));
    }

    #[test]
    fn a_plain_diff_names_its_files_too() {
        let text = "--- a.c\t2026-01-01\r\n+++ a.c\t2026-01-02\r\n@@ -1 +1,2 @@\r\n x\r\n+y\r\n\
                    --- a/gone.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n-- \n2.39\n";
        assert_eq!(Patch::parse(text), Some(Patch { files: vec!["a.c", "gone.c"], lines: 2 }));
        assert_eq!([Patch::parse(" \n"), Patch::parse("The answer is 4.")], [Some(Patch::default()), None]);
    }
}
