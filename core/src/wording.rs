//! How counts, shares, durations and long text are put into sentences.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::masking::credentials;

/// `1234567` as `1,234,567`.
pub fn grouped(number: impl TryInto<i128>) -> String {
    let number = number.try_into().unwrap_or(i128::MAX);
    let digits = number.unsigned_abs().to_string();
    let mut text = String::from(if number < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count with its noun: `1 session`, `3 families`.
pub fn counted(count: impl TryInto<i128>, noun: &str) -> String {
    match grouped(count) {
        one if one == "1" => format!("1 {noun}"),
        many => format!("{many} {}", plural(noun)),
    }
}

pub fn plural(noun: &str) -> String {
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if noun.ends_with('s') => format!("{noun}es"),
        _ => format!("{noun}s"),
    }
}

/// The first `most` of some names, and how many more there are.
pub fn listed(names: &[impl std::fmt::Display], most: usize) -> String {
    let first = itertools::join(names.iter().take(most), ", ");
    if names.len() > most { format!("{first} and {} more", grouped(names.len() - most)) } else { first }
}

/// A share to one decimal, which never rounds "some" to none or "most" to all.
pub fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    match share {
        _ if part > 0 && share < 0.05 => "<0.1%".to_owned(),
        _ if part < whole && share >= 99.95 => ">99.9%".to_owned(),
        _ => format!("{share:.1}%"),
    }
}

/// A mean or a difference, to three digits or to a whole number.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        99.95.. => grouped(value.round() as i64),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).clamp(0.0, 6.0) as usize),
    }
}

/// An interval's ends, with so many decimals or with as many more as it takes for them to differ.
pub fn told_apart(ends: [f64; 2], decimals: usize) -> [String; 2] {
    let with = |decimals: usize| ends.map(|end| format!("{end:.decimals$}"));
    let differ = |[low, high]: &[String; 2]| low.parse::<f64>() != high.parse::<f64>();
    (decimals..=17).map(with).find(differ).unwrap_or_else(|| ends.map(|end| format!("{end:e}")))
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") }
}

/// Cents, or three digits of a smaller amount.
pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as i64;
    if amount < 1.0 { format!("${}", figure(amount)) } else { format!("${}.{:02}", grouped(cents / 100), cents % 100) }
}

pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn duration(millis: i64) -> String {
    match millis {
        ..1_000 => format!("{millis} ms"),
        1_000..120_000 => format!("{:.1} s", millis as f64 / 1e3),
        _ => format!("{} min", grouped(millis.saturating_add(30_000) / 60_000)),
    }
}

/// A cost, or the part that is priced where the whole is not known.
pub fn cost(whole: Option<f64>, priced: Option<f64>) -> String {
    whole.map(dollars).or(priced.map(|priced| format!("at least {}", dollars(priced)))).unwrap_or("-".into())
}

/// The start of `text` on one line, at most `limit` characters long.
///
/// It is never cut inside a credential, since masking would not know the half that was left.
pub fn preview(text: &str, limit: usize) -> String {
    // Enough for a character past the limit, and for all that the search for a credential looks at.
    let room = limit.saturating_add(1).saturating_mul(char::MAX_LEN_UTF8).saturating_add(credentials::LOOK_AHEAD);
    let mut line = String::with_capacity(text.len().min(room));
    for word in text.split_whitespace() {
        if line.len() >= room {
            break;
        }
        line.extend((!line.is_empty()).then_some(' '));
        line.push_str(&word[..word.ceil_char_boundary(room)]);
    }
    if line.len() > limit
        && let Some((end, _)) = line.char_indices().nth(limit)
    {
        line.truncate(credentials::safe_cut(&line, end.saturating_sub(1)));
        line.push('…');
    }
    line
}

/// About `most` characters of `text`, from its start and its end, since output ends with its verdict.
///
/// Mask it first: a credential that is cut in two is no longer known for one.
pub fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    // The note about a cut has a length of its own.
    if length <= most.saturating_add(most / 4) {
        return text.into();
    }
    let start = text.char_indices().nth(most / 2).map_or(0, |(at, _)| at);
    let end = text.char_indices().nth_back(most / 2).map_or(text.len(), |(at, _)| at);
    let (head, tail) = (&text[..start], &text[end..]);
    // Whole lines, unless that leaves little.
    let head = head.rsplit_once('\n').map(|(lines, _)| lines).filter(|it| it.len() > head.len() / 2).unwrap_or(head);
    let tail = tail.split_once('\n').map(|(_, lines)| lines).filter(|it| it.len() > tail.len() / 2).unwrap_or(tail);
    let left_out = length - head.chars().count() - tail.chars().count();
    format!("{head}\n[… {} of {} characters are left out …]\n{tail}", grouped(left_out), grouped(length)).into()
}

/// A program's output without the codes that colour it in a terminal.
pub fn without_colours(output: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[\d;]*m").expect("valid"));
    COLOUR.replace_all(output, "")
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| format!("{text:?}"), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_both_ends_and_counts_what_it_takes() {
        assert_eq!(clipped("ééééé", 4), "ééééé");
        assert_eq!(clipped(&"é".repeat(1000), 4), "éé\n[… 995 of 1,000 characters are left out …]\nééé");
        let lines = "first\nsecond\nthird\nfourth\nfinal";
        assert_eq!(clipped(lines, 14), "first\n[… 21 of 31 characters are left out …]\nfinal");
    }

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([grouped(999), grouped(1000), grouped(-1_234_567)], ["999", "1,000", "-1,234,567"]);
        assert_eq!(
            [counted(1, "family"), counted(2, "family"), counted(0, "day")],
            ["1 family", "2 families", "0 days"]
        );
        assert_eq!([percent(3, 102), percent(1, 100_000), percent(99_999, 100_000)], ["2.9%", "<0.1%", ">99.9%"]);
        assert_eq!([figure(1234.5), figure(-12.34), figure(0.012_34)], ["1,235", "-12.3", "0.0123"]);
        assert_eq!([dollars(1234.996), dollars(0.288_86)], ["$1,235.00", "$0.289"]);
        assert_eq!([preview(" a\n b ", 3), preview("é é é", 4)], ["a b", "é é…"]);
        assert_eq!([preview(&"𝄞".repeat(900), 3), preview(&"ab \n".repeat(900), 5)], ["𝄞𝄞…", "ab a…"]);
    }
}
