//! A timeline for a page, where each long text or output unfolds.

use std::io::Write;

use itertools::Itertools;
use minijinja::{HtmlEscape, Value, context};

use super::page;
use crate::analysis::findings::timeline::{Entry, Timeline};
use crate::error::Result;
use crate::escape::printable_lines;
use crate::masking::credentials;
use crate::report::documents::timeline::{lack, opening, place, tags, usual_length};
use crate::wording::{clipped, counted, shell_word, without_colours};

/// The characters that a page holds in all, and of one entry, unless the timeline is to be full.
const MOST_ON_A_PAGE: usize = 5_000_000;
const MOST_OF_AN_ENTRY: usize = 20_000;

pub const SCRIPT: &str = include_str!("templates/steps.js");

pub fn write_timeline(out: &mut dyn Write, timeline: &Timeline) -> Result<()> {
    let Timeline { sessions, entries, reading, .. } = timeline;
    let head = sessions.first().map_or("", |head| &head.session_id);
    let content = context! {
        title => "Timeline",
        document => opening(sessions, counted(entries.len(), "entry")),
        timeline => transcript(timeline, |_| Vec::new()),
        script => page::own_code(SCRIPT),
        command => format!("sessift show {} {} --seq N", shell_word(head), page::input_words(reading)),
    };
    let mut templates = page::templates()?;
    templates.add_template("timeline.html", include_str!("templates/timeline.html"))?;
    page::write(out, &templates, "timeline.html", content, Some(reading))
}

/// What the macro `transcript` draws. `marks` gives the labels that an entry is to be marked with.
pub fn transcript(timeline: &Timeline, marks: impl Fn(&Entry) -> Vec<String>) -> Value {
    let Timeline { sessions, entries, is_full, .. } = timeline;
    let long = entries.iter().filter(|entry| entry.caption_and_text().1.len() > usual_length(entry)).count();
    let most = if *is_full { usize::MAX } else { MOST_OF_AN_ENTRY.min(MOST_ON_A_PAGE / long.max(1)) };
    let (tag, mut failures, mut is_clipped) = (tags(sessions), 0, false);
    let steps = entries.iter().map(|entry| {
        let (caption, text) = entry.caption_and_text();
        let text = without_colours(text);
        let text = credentials::mask(&text);
        let [short, unfolded] = [usual_length(entry), most.max(usual_length(entry))].map(|most| clipped(&text, most));
        failures += usize::from(entry.is_trouble);
        is_clipped |= unfolded != text;
        context! {
            role => entry.role,
            kind => entry.kind,
            caption,
            place => place(entry, (sessions.len() > 1).then(|| tag(&entry.session_id))),
            depth => entry.depth.min(4),
            failure => entry.is_trouble.then_some(failures),
            marks => marks(entry),
            short => (short != unfolded).then(|| markup(&short, entry.is_diff)),
            length => counted(text.chars().count(), "character"),
            text => markup(&unfolded, entry.is_diff),
        }
    });
    let steps: Value = steps.collect_vec().into();
    context! {
        steps,
        failures,
        is_clipped,
        hides_reasoning => timeline.hides_reasoning,
        failures_in_words => counted(failures, "failure"),
        lack => lack(timeline),
    }
}

/// Escapes text that is masked already, and marks the lines that a diff adds and removes.
fn markup(masked: &str, is_diff: bool) -> Value {
    let marked = |line: String| match line.chars().next().filter(|_| is_diff) {
        Some('+') => format!("<ins>{}</ins>", HtmlEscape(&line)),
        Some('-') => format!("<del>{}</del>", HtmlEscape(&line)),
        _ => HtmlEscape(&line).to_string(),
    };
    Value::from_safe_string(printable_lines(masked).map(marked).join("\n"))
}
