//! An `.eval` log: a zip with a header and an entry for each sample. It is read an entry at a time.
//!
//! The folder that it has been unzipped to is read alike.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use zip::ZipArchive;

use super::log::Log;
use super::sample;
use crate::error::{Error, Result};
use crate::json::{Json, Opening};
use crate::model::Layout;
use crate::source::input::compression::{open_seekable, plain_name};
use crate::source::input::container::damaged;
use crate::source::input::links;
use crate::source::input::text::read_small_file;
use crate::source::record::Malformed;
use crate::source::runs::documents::Document;
use crate::source::{Context, Form, Input, Limits, Sink, file_name};

/// The first is written when the run ends, and the second when it starts.
const HEADERS: [&str; 2] = ["header.json", "_journal/start.json"];

enum Store {
    Zip(ZipArchive<BufReader<File>>),
    Folder(PathBuf),
}

struct Entries {
    store: Store,
    names: Vec<String>,
    file: String,
    limits: Limits,
}

pub fn is_log(input: &Input) -> bool {
    let has_entries = |entries: Entries| {
        let has = |start: &str| entries.names.iter().any(|name| name.starts_with(start));
        has(HEADERS[1]) || has(HEADERS[0]) && has("samples/")
    };
    plain_name(&file_name(input.named_path())).ends_with(".eval")
        || Entries::open(input, Limits::default()).is_ok_and(has_entries)
}

pub fn is_unzipped_log(folder: &Path) -> bool {
    let is_header = |name: &&str| {
        read_small_file(&folder.join(name), Limits::default()).is_ok_and(|text| super::is_header(&Opening::of(&text)))
    };
    folder.join("samples").is_dir() && HEADERS.iter().any(is_header)
}

pub fn read(input: &Input, context: &Context, sink: &mut Sink) -> Result<()> {
    let mut entries = Entries::open(input, sink.limits)?;
    let headers = HEADERS.into_iter().filter(|name| entries.has(name)).collect_vec();
    let mut log = None;
    for name in headers {
        if log.is_none() {
            entries.document(name).read(sink, |sink, record, header| {
                sink.ignore(record, "header");
                log = Some(Log::new(header, input, context));
                Ok(())
            });
        }
    }
    let log = log.ok_or_else(|| Error::input("it has no header that can be read, so its samples' task is unknown"))?;
    let numbered = (1..).zip(entries.names.clone());
    for (number, ref name) in numbered.filter(|(_, name)| name.starts_with("samples/") && name.ends_with(".json")) {
        sink.leave_session();
        sink.at_record(Layout::Entries, number);
        let folder = name.strip_suffix("sample.json").filter(|folder| is_sample_folder(folder));
        let is_chunk = name.match_indices('/').any(|(end, _)| is_sample_folder(&name[..=end]));
        if let Some(folder) = folder {
            entries.document(name).read(sink, |sink, record, shell| {
                let whole = entries.assemble(folder, shell)?;
                record.again_as(&whole, |record| sample::read(sink, record, &log, Json::trusted(&whole)))
            });
        } else if !is_chunk {
            entries.document(name).read(sink, |sink, record, json| sample::read(sink, record, &log, json));
        }
    }
    log.finish(sink);
    if !sink.has_sessions() {
        sink.warn("it holds no samples");
    }
    Ok(())
}

/// `samples/ID_epoch_N/`. An id may have slashes of its own.
fn is_sample_folder(folder: &str) -> bool {
    folder
        .strip_suffix('/')
        .and_then(|folder| folder.rsplit_once("_epoch_"))
        .is_some_and(|(_, epoch)| epoch.parse::<u32>().is_ok())
}

impl Entries {
    /// Of two entries with one name, which is how a retry is written, the zip gives the last.
    fn open(input: &Input, limits: Limits) -> Result<Self> {
        let file = input.name().into();
        if input.form == Form::Folder {
            let names = links::member_names(&input.path);
            return Ok(Self { store: Store::Folder(input.path.clone()), names, file, limits });
        }
        let zip = ZipArchive::new(BufReader::new(open_seekable(&input.path, limits)?)).map_err(damaged)?;
        let names = zip.file_names().flatten().map(String::from).sorted().collect();
        Ok(Self { store: Store::Zip(zip), names, file, limits })
    }

    fn has(&self, name: &str) -> bool {
        self.names.binary_search_by(|other| other.as_str().cmp(name)).is_ok()
    }

    fn document(&mut self, name: &str) -> Document {
        match &mut self.store {
            Store::Zip(zip) => Document::new(
                format!("{}!/{name}", self.file),
                zip.by_name(name).map_err(io::Error::other),
                self.limits,
            ),
            Store::Folder(folder) => {
                Document::of_file(&folder.join(name), format!("{}/{name}", self.file), self.limits)
            }
        }
    }

    /// A large sample is a shell, with its lists cut into chunks. This gives the usual form.
    fn assemble(&mut self, folder: &str, shell: Json) -> Result<String, Malformed> {
        let [events, messages, attachments] =
            ["events", "messages", "attachments"].map(|list| self.chunks(&format!("{folder}{list}/")));
        let attachments = attachments?.iter().enumerate().map(|(index, text)| format!("\"{index}\":{text}")).join(",");
        let metadata = format!("{folder}metadata.json");
        let metadata = self.has(&metadata).then(|| self.document(&metadata));
        metadata.as_ref().and_then(Document::past_limit).map_or(Ok(()), Err)?;
        let mut members = shell
            .members()
            .iter()
            .map(|(key, value)| format!("{key:?}:{}", value.raw().unwrap_or("null")))
            .collect_vec();
        members.extend(metadata.and_then(|metadata| Some(format!("\"metadata\":{}", metadata.json().raw()?))));
        members.push(format!("\"events\":[{}]", events?.join(",")));
        members.push(format!("\"events_data\":{{\"messages\":[{}]}}", messages?.join(",")));
        members.push(format!("\"attachments\":{{{attachments}}}"));
        Ok(format!("{{{}}}", members.join(",")))
    }

    /// The items of a list whose chunks are named by the index of their first.
    fn chunks(&mut self, folder: &str) -> Result<Vec<String>, Malformed> {
        let first = self.names.partition_point(|name| name.as_str() < folder);
        let inside = self.names[first..].iter().map_while(|name| name.strip_prefix(folder));
        let starts = inside.filter_map(|name| name.strip_suffix(".json")?.parse::<usize>().ok()).sorted().collect_vec();
        let mut items = Vec::new();
        for start in starts {
            let chunk = self.document(&format!("{folder}{start}.json"));
            if !chunk.json().is_array() || start != items.len() {
                chunk.past_limit().map_or(Ok(()), Err)?;
                return Err(Malformed::shape(format!(
                    "its chunk {folder}{start}.json is damaged, or follows a missing one"
                )));
            }
            items.extend(chunk.json().items().into_iter().filter_map(Json::raw).map(String::from));
        }
        Ok(items)
    }
}
