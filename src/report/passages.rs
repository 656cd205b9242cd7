//! A timeline's entry as a caption over a passage, and how much of a long passage is shown.

use std::borrow::Cow;

use crate::analysis::findings::steps::Role;
use crate::analysis::findings::timeline::Entry;
use crate::wording::grouped;

/// What stands beside an entry's kind, and the text that goes under it.
pub fn caption_and_text(entry: &Entry) -> (String, &str) {
    let (caption, text) = match entry.role {
        Role::Result | Role::Event => (entry.text.as_str(), entry.output.as_deref().unwrap_or_default()),
        _ => (entry.tool.as_deref().unwrap_or_default(), entry.text.as_str()),
    };
    let media = if entry.has_media { " (with an image or other media, which is not shown)" } else { "" };
    (format!("{caption}{media}").trim().into(), text.trim_end().trim_start_matches(['\r', '\n']))
}

/// The characters of a passage that a reader gets without asking for more.
pub fn usual_length(entry: &Entry) -> usize {
    match entry.role {
        Role::Person | Role::Agent => 4000,
        Role::Call | Role::Verifier => 1500,
        Role::Result | Role::Harness if entry.is_trouble => 1000,
        Role::Result | Role::Harness | Role::Event => 400,
    }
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
}
