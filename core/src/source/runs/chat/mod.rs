//! Data sets in which each row is a conversation: as JSON, or as a table.

mod categories;
mod header;
mod map;
mod pairs;
mod row;
mod rows;
mod table;
mod version_2;

use std::path::{Path, PathBuf};

pub use map::ColumnMap;
pub use version_2::{as_in_version_2, stored_address};

use super::attempt::any_agent_source;
use super::dialects::conversation;
use super::documents::{read_arrays, read_rows};
use crate::error::Result;
use crate::json::{Json, Opening};
use crate::model::Source;
use crate::model::{Briefing, Event};
use crate::source::briefings::{first_payload, targets_in, tools_in};
use crate::source::input::outer::Outer;
use crate::source::input::table::SAMPLED_ROWS;
use crate::source::input::text::text_of;
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::{Context, Input, Lines, Sink};
use header::Header;
use row::Row;
use rows::Rows;
use table::read_table;

/// The path of the rows in an object that has them all.
const WRAPPED: &str = ".data";
/// The files that `save_to_disk` writes beside the rows.
pub const SAVED_STATE: &str = "state.json";
const SAVED_INFO: &str = "dataset_info.json";
pub const SAVED_SPLITS: &str = "dataset_dict.json";

pub struct Chat;

fn is_list_of_messages(opening: &Opening) -> bool {
    opening.is_in_array && (opening.has_all(&["role", "content"]) || opening.has_all(&["from", "value"]))
}

impl Reader for Chat {
    fn source(&self) -> &'static Source {
        &const { any_agent_source("chat", 7, "Data sets in which a row is a conversation") }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Columns(_) => true,
            Probe::Keys(opening, columns) => {
                is_list_of_messages(opening)
                    || is_row(opening, columns)
                    || is_row(&wrapped_row(opening, columns), columns)
            }
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        match content {
            Content::Table(table) if !read_table(input, table, context, sink)? => sink.disclaim(),
            Content::Table(_) => {}
            other => read_text(input, other.into_text(self)?, context.columns, sink),
        }
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

/// Other sources have messages too, and may show whose they are only at the end of a record.
fn is_row(opening: &Opening, map: &ColumnMap) -> bool {
    let mut header = Header::new(Vec::new(), map);
    opening.whole().is_some_and(|row| Row::new(row.into(), &mut header, map).conversation(false).is_some())
}

/// The first row of an object that has all its rows in one list.
fn wrapped_row<'a>(opening: &Opening<'a>, map: &ColumnMap) -> Opening<'a> {
    let may_be_row =
        |opening: &Opening| Header::new(opening.keys().map(String::from).collect(), map).may_have_messages();
    Some(opening.inside(&WRAPPED[1..]))
        .filter(|inner| inner.is_in_array && may_be_row(inner) && !may_be_row(opening))
        .unwrap_or_default()
}

fn read_text(input: &Input, lines: &mut Lines, map: &ColumnMap, sink: &mut Sink) {
    let (mut rows, head) = (Rows::new(input, map), text_of(lines.head()).into_owned());
    let opening = Opening::of(&head);
    if is_list_of_messages(&opening) {
        return read_arrays(lines, sink, |sink, record, messages| {
            rows.read_conversation(sink, record, conversation("", messages));
            Ok(())
        });
    }
    // The first row may be too long to show its messages here.
    let is_wrapped = opening.inside(&WRAPPED[1..]).is_in_array
        && (wrapped_row(&opening, map).is_in_array
            || !opening.is_whole
                && opening.keys().last() == Some(&WRAPPED[1..])
                && opening.keys().count() == 1
                && map.messages.is_none());
    let (limits, mut tried, mut is_sampling) = (sink.limits, 0, true);
    let mut look_ahead = |text: &str| {
        let row = Some(Json::embedded(text).into()).filter(|_| !text.is_empty())?;
        tried += 1;
        is_sampling = is_sampling && tried <= SAMPLED_ROWS && rows.sample(row);
        (!rows.note_episode(row) && !is_sampling).then_some(())
    };
    if let Ok(mut ahead) = Lines::open(input, &mut Vec::new(), limits, false)
        && (!is_wrapped || ahead.enter_list(&mut Outer::new(WRAPPED)))
    {
        ahead.find(&mut look_ahead);
    }
    let mut outer = Outer::new(WRAPPED);
    while !is_wrapped || lines.enter_list(&mut outer) {
        read_rows(lines, sink, |sink, record, row| rows.read(sink, record, row.into()));
        if !is_wrapped {
            break;
        }
    }
    rows.finish(sink);
}

impl Surroundings for Chat {
    /// What the Hub and `datasets` keep beside the rows. A cache holds the same rows again, as some step changed them.
    fn passes_over(&self, path: &Path, name: &str) -> bool {
        let is_saved = || path.with_file_name(SAVED_INFO).is_file();
        let is_of_download = || path.ancestors().any(|folder| folder.ends_with(".cache/huggingface"));
        match name {
            ".gitattributes" | SAVED_INFO | "dataset_infos.json" | SAVED_SPLITS => true,
            SAVED_STATE => is_saved(),
            ".gitignore" | "CACHEDIR.TAG" => is_of_download(),
            _ if name.ends_with(".metadata") || name.ends_with(".lock") => is_of_download(),
            _ => name.starts_with("cache-") && name.ends_with(".arrow") && is_saved(),
        }
    }
}

impl Belongings for Chat {
    /// `load_from_disk` needs these.
    fn of_capture(&self, path: &Path) -> Vec<PathBuf> {
        let splits = path.parent().map(|split| split.with_file_name(SAVED_SPLITS));
        let files = [path.with_file_name(SAVED_STATE), path.with_file_name(SAVED_INFO)].into_iter().chain(splits);
        files
            .filter(|_| {
                path.extension().is_some_and(|ending| ending == "arrow") && path.with_file_name(SAVED_STATE).is_file()
            })
            .collect()
    }
}

impl Payloads for Chat {
    fn briefing(&self, events: &[Event]) -> Briefing {
        const TARGETS: [&str; 5] = ["target", "expected_answer", "ground_truth", "gold_answer", "reference_answer"];
        let row = first_payload(events);
        let [tools, request, commit] = row.pick(["tools", "responses_create_params", "base_commit"]);
        Briefing {
            tools: tools_in(tools.or(request.get("tools"))),
            commit: commit.filled().map(Into::into),
            targets: row.pick(TARGETS).into_iter().map(targets_in).find(|found| !found.is_empty()).unwrap_or_default(),
            ..Briefing::default()
        }
    }
}
