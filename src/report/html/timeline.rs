//! The page of `show`, where each long text or output unfolds.

use std::io::Write;

use itertools::Itertools;
use minijinja::{Value, context};

use super::page;
use crate::analysis::findings::timeline::Timeline;
use crate::error::Result;
use crate::masking::credentials;
use crate::report::documents::timeline::{clock, opening, tags};
use crate::wording::{counted, grouped, shell_word};

/// Of all the folded text on a page, and of one entry's.
const PAGE_BYTES: usize = 6 << 20;
const ENTRY_BYTES: usize = 20_000;

pub fn write_timeline(out: &mut dyn Write, timeline: &Timeline) -> Result<()> {
    let Timeline { sessions, entries, reading } = timeline;
    let folded = entries.iter().filter(|entry| entry.whole.is_some()).count();
    let most_bytes = ENTRY_BYTES.min(PAGE_BYTES / folded.max(1));
    let tag = tags(sessions);
    let steps = entries.iter().map(|entry| {
        context! {
            time => clock(entry.timestamp.as_ref()),
            session => (sessions.len() > 1).then(|| tag(&entry.session_id)),
            depth => entry.depth.min(4),
            seq => entry.seq,
            kind => entry.kind,
            is_trouble => entry.is_trouble,
            text => entry.text,
            lines => entry.whole.as_deref().map(|whole| lines_of(whole, most_bytes)),
        }
    });
    let head = sessions.first().map_or("", |head| &head.session_id);
    let content = context! {
        title => "Timeline",
        document => opening(sessions, counted(entries.len(), "entry")),
        steps => steps.collect::<Value>(),
        command => format!("sessift show {} {} --seq N", shell_word(head), page::input_words(reading)),
    };
    let mut templates = page::templates()?;
    templates.add_template("timeline.html", include_str!("templates/timeline.html"))?;
    page::write(out, &templates, "timeline.html", content, Some(reading))
}

/// It is masked whole, since a key can span lines or a cut. A cut takes the middle: output ends with its verdict.
fn lines_of(text: &str, most_bytes: usize) -> Vec<String> {
    let mut text = credentials::mask(text).replace('\t', "    ");
    if text.len() > most_bytes {
        let middle = text.floor_char_boundary(most_bytes / 2)..text.ceil_char_boundary(text.len() - most_bytes / 2);
        let note = format!("\n[{} bytes are left out]\n", grouped(middle.len()));
        text.replace_range(middle, &note);
    }
    text.trim_end().lines().map(String::from).collect_vec()
}
