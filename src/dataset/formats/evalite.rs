//! Cases for evalite. Those of whole sessions are as swarm-tools' loader builds them, so that its scorers run unchanged.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::openai;
use crate::dataset::case::Case;
use crate::dataset::conversation::openai::for_api;
use crate::dataset::format::{CaseWriter, DatasetFormat, FOR_EVALS, Purpose};
use crate::dataset::output::Output;
use crate::dataset::output::ledger::Label;
use crate::dataset::shape::Cases;
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "evalite",
    description: "cases.json and a .eval.ts that runs it",
    cuts: FOR_EVALS,
    purpose: Purpose::Reading,
    usage: "EVAL_MODEL=NAME OPENAI_API_KEY=KEY npx evalite run",
    writer: |shape| Box::new(Evalite { cases: shape.cases, files: BTreeSet::new() }),
};

struct Evalite {
    cases: Cases,
    files: BTreeSet<String>,
}

impl CaseWriter for Evalite {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        if self.cases == Cases::Session {
            let (label, row) = (case.label(), recording(case));
            return self.add(&label, &row, out);
        }
        case.examples().try_for_each(|example| {
            // evalite shows only the input and what is expected, so the input says where it is from too.
            let mut input = openai::request(&example);
            input["metadata"] = example.metadata.clone();
            let row =
                json!({"input": input, "expected": openai::reference(&example.goal), "metadata": example.metadata});
            self.add(&example.label, &row, out)
        })
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        self.files.iter().try_for_each(|file| out.folder.append(file, "\n]\n"))?;
        let (name, starter) = match self.cases {
            Cases::Session => ("sessions.eval.ts", include_str!("../starters/sessions.eval.ts")),
            Cases::Task => ("tasks.eval.ts", include_str!("../starters/requests.eval.ts")),
            Cases::Step => ("steps.eval.ts", include_str!("../starters/requests.eval.ts")),
        };
        out.folder.write(name, &starter.replace("FILES", &json!(self.files).to_string()))?;
        openai::write_modules(out)
    }
}

impl Evalite {
    fn add(&mut self, label: &Label, row: &Value, out: &mut Output) -> Result<()> {
        let file = label.file("cases", "json");
        out.ledger.wrote(&[label]);
        out.folder.append(&file, if self.files.insert(file.clone()) { "[\n" } else { ",\n" })?;
        out.folder.append(&file, row.to_string())
    }
}

fn recording(case: &mut Case) -> Value {
    let (events, recording) = (std::mem::take(&mut case.coordination), case.recording(for_api));
    let (plan, session_id) = (case.plan, case.masker.copy_of(&case.plan.session_id));
    let field = |event: Option<&Value>, key: &str| event?.get(key).cloned().filter(|value| !value.is_null());
    let epic_id = field(events.first(), "epic_id").unwrap_or("unknown".into());
    let mut input = json!({
        "session_id": session_id,
        "epic_id": epic_id,
        "start_time": field(events.first(), "timestamp").unwrap_or(json!(plan.start_time)),
        "end_time": field(events.last(), "timestamp"),
        "events": events,
        "source": plan.source,
    });
    for (key, list) in [("messages", recording.messages), ("workers", recording.workers)] {
        if !list.is_empty() {
            input[key] = list.into();
        }
    }
    json!({"input": input, "expected": {"session_id": session_id, "epic_id": epic_id}})
}
