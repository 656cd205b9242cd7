//! Search results and the list of columns as documents.

use itertools::Itertools;
use serde::Deserialize;

use crate::analysis::columns::catalogue::ColumnInfo;
use crate::analysis::frame::{rows, typed};
use crate::analysis::search::Matches;
use crate::error::Result;
use crate::masking::credentials;
use crate::model::Locator;
use crate::report::destination::Destination;
use crate::report::{Document, Table, places};
use crate::wording::{counted, preview};

/// How many bytes before a match are shown, and how many characters in all.
const LEAD_IN: usize = 30;
const EXCERPT: usize = 92;

#[derive(Deserialize)]
struct Found {
    source: String,
    session_id: String,
    seq: i64,
    subtype: Option<String>,
    tool: Option<String>,
    text: String,
    #[serde(flatten)]
    locator: Locator,
}

/// An excerpt can start inside a credential, so any masking is done here first.
pub fn matches(matches: &Matches, out: &Destination) -> Result<Document> {
    let found: Vec<Found> = rows(matches.frame()).map(|row| typed(&row)).try_collect()?;
    let sessions = found.chunk_by(|a, b| (&a.source, &a.session_id) == (&b.source, &b.session_id)).collect_vec();
    let is_cut = matches.search.limit.is_some_and(|limit| limit as usize == found.len());
    let (events, holders) = (counted(found.len(), "matching event"), counted(sessions.len(), "session"));
    let mut document =
        Document::new(format!("{events} in {holders}{}.", if is_cut { ", up to the limit" } else { "" }));
    for own in sessions {
        document.heading(format!("{} ({})", own[0].session_id, own[0].source));
        for event in own {
            let text = out.text(&event.text);
            let start = matches
                .search
                .pattern
                .find(&text)
                .map_or_else(|| text.find(credentials::MARK), |found| Some(found.start()));
            let from = text.floor_char_boundary(start.unwrap_or(0).saturating_sub(LEAD_IN));
            let excerpt = format!("{}{}", if from > 0 { "…" } else { "" }, preview(&text[from..], EXCERPT));
            let kind = [&event.subtype, &event.tool].into_iter().flatten().join(" ");
            document.item(format!("seq {}, {kind}", event.seq), [vec![excerpt], places([&event.locator], 1)].concat());
        }
    }
    Ok(document)
}

pub fn columns(columns: &[ColumnInfo]) -> Document {
    let all = columns.iter().flat_map(|column| &column.sources).unique().collect_vec();
    let sources = |column: &ColumnInfo| {
        let others = all.iter().filter(|source| !column.sources.contains(source)).collect_vec();
        match others.len() {
            _ if column.sources.is_empty() => "none".into(),
            0 => "all".into(),
            few if few < column.sources.len() => format!("all but {}", others.iter().join(", ")),
            _ => column.sources.join(", "),
        }
    };
    let rows = columns
        .iter()
        .map(|column| [column.name.clone(), column.type_name.into(), column.meaning.clone(), sources(column)]);
    let mut document = Document::default();
    document.table(Table::new(["Column", "Type", "Meaning", "Sources"], rows));
    document
}
