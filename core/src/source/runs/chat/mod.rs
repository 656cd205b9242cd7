//! Data sets in which each row is a conversation: JSONL, a JSON array, or Parquet.

mod header;
mod map;
mod row;
mod rows;
mod table;
mod version_2;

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
use crate::source::input::lines::find_in;
use crate::source::input::text::text_of;
use crate::source::reader::{Content, Payloads, Probe, Reader};
use crate::source::{Context, Input, Lines, Sink};
use rows::Rows;
use table::read_table;

pub struct Chat;

fn is_list_of_messages(opening: &Opening) -> bool {
    opening.is_in_array && (opening.has_all(&["role", "content"]) || opening.has_all(&["from", "value"]))
}

impl Reader for Chat {
    fn source(&self) -> &'static Source {
        &const { any_agent_source("chat", 5) }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Binary(_, head) => head.starts_with(b"PAR1"),
            Probe::Keys(opening, columns) => self.recognises_opening(opening, columns),
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let Content::Binary = content else { return self.read_text(input, content.into_text(self)?, context, sink) };
        if !self.read_binary(input, context, sink)? {
            sink.disclaim();
        }
        Ok(())
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }
}

impl Chat {
    /// Other sources have messages too, and may show whose they are only at the end of a record.
    fn recognises_opening(&self, opening: &Opening, columns: &ColumnMap) -> bool {
        let has_messages = |name: &str| {
            let value = name
                .split_once('.')
                .filter(|_| !opening.has(name))
                .map_or(opening.get(name), |(outer, inner)| opening.get(outer).at(inner));
            conversation("", value).iter().any(|(_, message)| message.is_some())
        };
        let mut names = columns.message_columns().chain(["response.output", "output", "completion"]);
        is_list_of_messages(opening) || opening.is_whole && names.any(has_messages)
    }

    /// Returns false if it turns out to be no capture.
    fn read_binary(&self, input: &Input, context: &Context, sink: &mut Sink) -> Result<bool> {
        read_table(input, context.columns, sink)
    }

    fn read_text(&self, input: &Input, lines: &mut Lines, context: &Context, sink: &mut Sink) -> Result<()> {
        let mut rows = Rows::new(input, context.columns);
        if is_list_of_messages(&Opening::of(&text_of(lines.head()))) {
            read_arrays(lines, sink, |sink, record, messages| {
                rows.read_conversation(sink, record, conversation("", messages));
                Ok(())
            });
            return Ok(());
        }
        find_in(input, sink.limits, |row| {
            (!row.is_empty() && !rows.note_episode(Json::embedded(row).into())).then_some(())
        });
        read_rows(lines, sink, |sink, record, row| rows.read(sink, record, row.into()));
        rows.finish(sink);
        Ok(())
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
