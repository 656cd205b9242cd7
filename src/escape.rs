//! Captured text is data. These keep it from acting on a terminal, a spreadsheet or a Markdown viewer.

use std::borrow::Cow;

use crate::masking::credentials;

/// Control characters, and those that reorder the text around them.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace(text: &str, needs: impl Fn(char) -> bool, with: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&needs) {
        return text.into();
    }
    text.chars().map(|character| if needs(character) { with(character) } else { character.into() }).collect()
}

/// Makes captured text safe for a terminal, by showing control characters as escapes such as `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    replace(text, is_active, |character| character.escape_default().collect())
}

/// The lines of a passage, each safe for a terminal, with its tabs as spaces.
pub fn printable_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| printable(&line.replace('\t', "    ")).into_owned())
}

/// serde_json escapes only the controls that JSON requires; terminals act on others too.
pub fn json(text: &str) -> Cow<'_, str> {
    replace(
        text,
        |character| character >= '\u{7f}' && is_active(character),
        |character| format!("\\u{:04x}", u32::from(character)),
    )
}

/// A leading apostrophe makes a spreadsheet take the cell as text.
pub fn csv(text: &str) -> Cow<'_, str> {
    let text = replace(
        text,
        |character| character != '\n' && is_active(character),
        |character| character.escape_default().collect(),
    );
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

/// Replaces each credential in `text` with a mark such as `[REDACTED:token]`, as reports do.
pub fn masked(text: &str) -> Cow<'_, str> {
    credentials::mask(text)
}

/// For HTML, which is made to be sent around, and so never has a credential.
pub fn shareable(text: &str) -> String {
    printable(&credentials::mask(text)).into_owned()
}

/// Escapes all markup, except that plain text between backticks stays a code span.
pub fn markdown(text: &str) -> String {
    let text = printable(text);
    let spans: Vec<&str> = text.split('`').collect();
    let is_code = |span: &&str| !span.is_empty() && !span.contains(['<', '|', '[', '\\']);
    if spans.len().is_multiple_of(2) || !spans.iter().skip(1).step_by(2).all(is_code) {
        return markdown_prose(&text);
    }
    let rendered = spans
        .iter()
        .enumerate()
        .map(|(index, span)| if index % 2 == 0 { markdown_prose(span) } else { (*span).to_owned() });
    itertools::join(rendered, "`")
}

fn markdown_prose(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let is_word = |index: Option<usize>| {
        index.and_then(|index| characters.get(index)).is_some_and(|character| character.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (index, character) in characters.iter().enumerate() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if is_word(index.checked_sub(1)) && is_word(Some(index + 1)) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => escaped.extend(['\\', *character]),
            _ => escaped.push(*character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}é"), "a\\u{1b}[2J\\u{9b}é");
        assert_eq!(json("\"\u{9b}\""), "\"\\u009b\"");
        assert_eq!([csv("=1+1"), csv(" @x"), csv("a=b")], ["'=1+1", "' @x", "a=b"]);
        assert_eq!(markdown("ses_a <b>|[x](y) `--flag`"), "ses_a &lt;b&gt;\\|\\[x\\](y) `--flag`");
        assert_eq!(markdown("`<img>`"), "\\`&lt;img&gt;\\`");
    }
}
