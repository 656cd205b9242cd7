//! The tracing sources. A session is a conversation or, where none is named, a trace. A span is a record.
//!
//! In all of them each request repeats the history, and a span repeats the usage of those below it. That is handled
//! once, here. A [`Format`] only says what one of its spans holds.

mod file;
mod index;
mod langfuse;
mod langsmith;
mod otel;
mod payloads;
mod session;
mod span;
mod thread;
mod tree;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::error::Result;
use crate::json::Json;
use crate::model::vocabulary::{HARNESS_MESSAGE, status};
use crate::model::{Briefing, Event, Seen, Source, Tool};
use crate::source::input::records::opens_with;
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::runs::dialects::Role;
use crate::source::{Context, Input, Limits, Sink};
use file::File;
use index::Index;
use span::{Format, Kind, Span};

pub static OTEL: Tracer<otel::Otel> = Tracer(PhantomData);
pub static LANGFUSE: Tracer<langfuse::Langfuse> = Tracer(PhantomData);
pub static LANGSMITH: Tracer<langsmith::LangSmith> = Tracer(PhantomData);

/// The reader of a tracing format.
pub struct Tracer<F>(PhantomData<F>);

impl<F: Format> Reader for Tracer<F> {
    fn source(&self) -> &'static Source {
        F::SOURCE
    }

    fn probe(&self, probe: Probe) -> bool {
        matches!(probe, Probe::Keys(opening, _) | Probe::Columns(opening) if F::is_export(opening))
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        let (folders, limits) = (F::folders_with(input.folder()), sink.limits);
        folders.iter().for_each(|folder| context.continues_in(self, folder, sink));
        let of_folders = || {
            let beside = folders.iter().flat_map(|folder| context.related.in_folder(folder));
            Index::<F>::load(beside.filter(|other| opens_with(&other.path, F::is_export)).cloned().collect(), limits)
        };
        let mut index = context.related.once(&folders[0], of_folders);
        if index.number_of(&input.path).is_none() {
            index = Arc::new(Index::load(vec![input.clone()], limits));
        }
        let mut file = File::new(&index, input);
        content.read_rows(self, sink, |sink, record, json| file.read(sink, record, json))?;
        file.finish(sink);
        Ok(())
    }

    fn surroundings(&self) -> &dyn Surroundings {
        self
    }

    fn payloads(&self) -> &dyn Payloads {
        self
    }

    fn belongings(&self) -> &dyn Belongings {
        self
    }
}

impl<F: Format> Surroundings for Tracer<F> {
    fn companions(&self, folder: &Path) -> Vec<PathBuf> {
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| opens_with(path, F::is_export)).collect()
    }
}

impl<F: Format> Payloads for Tracer<F> {
    fn briefing(&self, events: &[Event]) -> Briefing {
        let (mut tools, mut instructions) = (Vec::new(), Vec::new());
        for (seq, payload) in events.iter().filter_map(|event| Some((event.seq, event.payload?))) {
            let span = F::span(Json::trusted(payload));
            match span.kind() {
                Kind::Model => tools.extend(span.tools().into_iter().map(|tool| Tool { seq, ..tool })),
                Kind::Agent => {
                    instructions.extend(span.input().into_iter().take(1).filter(|it| it.role == Role::System))
                }
                _ => {}
            }
        }
        // Some frameworks record the instructions on the agent, and on none of its requests.
        let is_instructed = events.iter().any(|event| event.is(HARNESS_MESSAGE));
        let instructions = instructions.into_iter().map(|message| message.text.into_owned()).all_equal_value();
        Briefing { tools, instructions: instructions.ok().filter(|_| !is_instructed), ..Briefing::default() }
    }

    fn seen(&self, event: &Event) -> Seen {
        if event.status == Some(status::RESTART) { thread::seen_in(event.text) } else { Seen::AsRecorded }
    }
}

impl<F: Format> Belongings for Tracer<F> {
    /// Each file of traces is written for the sessions that it holds.
    fn is_needed(&self, _: &Path, _: Limits) -> bool {
        false
    }
}
