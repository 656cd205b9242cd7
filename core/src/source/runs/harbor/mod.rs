//! Harbor's jobs, in which each trial's folder is a session, and ATIF trajectories that stand alone.

mod atif;
mod lone;
mod sidechains;
mod trial;
mod verifier;

use std::path::{Path, PathBuf};

use super::attempt::any_agent_source;
use super::documents::read_rows;
use crate::error::Result;
use crate::json::Opening;
use crate::model::Source;
use crate::model::{Briefing, Event};
use crate::source::briefings::{payloads, tools_in};
use crate::source::input::compression::plain_name;
use crate::source::input::lines::head_of;
use crate::source::reader::{Belongings, Content, Payloads, Probe, Reader, Surroundings};
use crate::source::{Context, Form, Input, Limits, Sink, file_name};

pub struct Harbor;

impl Reader for Harbor {
    fn source(&self) -> &'static Source {
        &const { any_agent_source("harbor", 7, "Jobs, trials and ATIF trajectories") }
    }

    fn probe(&self, probe: Probe) -> bool {
        match probe {
            Probe::Folder(path) => trial::is_trial(path),
            Probe::Keys(opening, _) => {
                let is_result = opening.has_all(&["trial_name", "task_name"])
                    && opening.has_any(&["task_checksum", "verifier_result"]);
                is_result || atif::is_version_1(opening.get("schema_version"))
            }
            _ => false,
        }
    }

    fn read(&self, input: &Input, content: Content, context: &Context, sink: &mut Sink) -> Result<()> {
        if let Content::Folder = content {
            trial::read_folder(&input.path, context, sink);
            return Ok(());
        }
        let lines = content.into_text(self)?;
        let is_linked = lone::is_linked_from_another(input, context, sink);
        let mut linked = Vec::new();
        read_rows(lines, sink, |sink, record, json| match json.get("steps").is_array() {
            true if is_linked => {
                sink.ignore(record, "trajectory that is read with its root");
                Ok(())
            }
            true => {
                linked.extend(lone::read(sink, record, json, input));
                Ok(())
            }
            false => trial::read_result_alone(sink, record, json, input, context),
        });
        linked.iter().for_each(|path| context.continues_in(self, path, sink));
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

impl Surroundings for Harbor {
    fn folder_for<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        let folder = match plain_name(&file_name(file)) {
            "result.json" => file.parent()?,
            "trajectory.json" => file.parent()?.parent()?,
            _ => return None,
        };
        trial::is_trial(folder).then_some(folder)
    }

    fn run_folder<'i>(&self, input: &'i Input, _: Limits) -> Option<&'i Path> {
        (input.form == Form::Folder && trial::is_trial(&input.path)).then(|| input.folder())
    }

    fn links_in(&self, input: &Input, limits: Limits) -> Vec<PathBuf> {
        // Every changed file is asked about, so only the start of another source's is read.
        let is_trajectory = |head: String| atif::is_version_1(Opening::of(&head).get("schema_version"));
        let is_lone = lone::may_have_links(input) && head_of(&input.path).is_some_and(is_trajectory);
        if is_lone { lone::links_in(input, limits) } else { Vec::new() }
    }
}

impl Payloads for Harbor {
    fn briefing(&self, events: &[Event]) -> Briefing {
        let tools = payloads(events).flat_map(|document| tools_in(document.at("agent.tool_definitions")));
        Briefing { tools: tools.collect(), ..Briefing::default() }
    }
}

impl Belongings for Harbor {
    /// The job's result has its id, which tells its trials from another job's.
    fn of_capture(&self, path: &Path) -> Vec<PathBuf> {
        let is_in_job = path.is_dir() && trial::is_in_job(path);
        if is_in_job {
            vec![path.with_file_name("result.json"), path.with_file_name("config.json")]
        } else {
            Vec::new()
        }
    }

    /// The result above a trial is looked at only in case it is a job's.
    fn is_needed(&self, file: &Path, _: Limits) -> bool {
        plain_name(&file_name(file)) != "result.json"
    }
}
