//! Tests for promptfoo, which loads a string variable that starts with `file://` and evaluates `{{ }}` in any
//! other. It does neither inside an object, so everything captured goes into object variables.

use serde_json::json;

use super::openai;
use crate::dataset::case::Case;
use crate::dataset::conversation::openai::for_api;
use crate::dataset::format::{CaseWriter, DatasetFormat, FOR_EVALS, Purpose};
use crate::dataset::output::Output;
use crate::dataset::shape::Cases;
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "promptfoo",
    description: "JSONL tests and a config that runs them",
    cuts: FOR_EVALS,
    purpose: Purpose::Reading,
    usage: "EVAL_MODEL=NAME OPENAI_API_KEY=KEY npx promptfoo eval",
    writer: |shape| Box::new(Promptfoo { is_for_sessions: shape.cases == Cases::Session }),
};

struct Promptfoo {
    is_for_sessions: bool,
}

impl CaseWriter for Promptfoo {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        let source = &case.plan.source;
        if !self.is_for_sessions {
            return case.examples().try_for_each(|example| {
                let test = json!({
                    "description": format!("{source} {}", example.id),
                    "vars": {"request": openai::request(&example), "reference": openai::reference(&example.goal)},
                    "metadata": example.metadata,
                });
                out.row(&example.label, "tests", test)
            });
        }
        let (label, recording) = (case.label(), case.recording(for_api));
        let session_id = case.masker.copy_of(&case.plan.session_id);
        let test = json!({
            "description": format!("{source} {session_id}"),
            "vars": {"recording": {
                "source": source,
                "session_id": session_id,
                "messages": recording.messages,
                "workers": recording.workers,
                "events": std::mem::take(&mut case.coordination),
            }},
            "metadata": case.metadata(Vec::new()),
        });
        out.row(&label, "tests", test)
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        let tests: String = out.folder.names().iter().map(|name| format!("  - file://{name}\n")).collect();
        let config = match self.is_for_sessions {
            true => include_str!("../starters/promptfoo-sessions.yaml"),
            false => include_str!("../starters/promptfoo-requests.yaml"),
        };
        out.folder.write("promptfooconfig.yaml", &(config.to_owned() + &tests))?;
        out.folder.write("promptfoo.mjs", include_str!("../starters/promptfoo.mjs"))?;
        openai::write_modules(out)
    }
}
