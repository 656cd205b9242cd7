//! Rows for TRL's supervised trainer, which a chat template renders as they are.

use serde_json::Value;

use crate::dataset::case::Case;
use crate::dataset::conversation::openai::{as_completion, for_templates};
use crate::dataset::drafts::Goal;
use crate::dataset::format::{CaseWriter, DatasetFormat, Purpose};
use crate::dataset::output::Output;
use crate::dataset::shape::{Cases, Cut};
use crate::error::Result;

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "trl",
    description: "JSONL of messages and tools, ready for a chat template",
    cuts: &[(Cases::Session, Cut::Contexts), (Cases::Step, Cut::Steps)],
    purpose: Purpose::Training(None),
    usage: "import datasets, trl\n\n\
        rows = datasets.load_dataset(\".\", split=\"train\")\n\
        trl.SFTTrainer(model, train_dataset=rows, args=trl.SFTConfig(max_length=None)).train()",
    writer: |shape| Box::new(Trl { has_completions: shape.cases == Cases::Step }),
};

struct Trl {
    has_completions: bool,
}

impl CaseWriter for Trl {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
        case.examples().try_for_each(|example| {
            // `json!` would copy the messages.
            let mut row = match example.goal {
                Goal::Reply(reply) => Value::from_iter([
                    ("prompt", for_templates(example.input)),
                    ("completion", vec![as_completion(reply)]),
                ]),
                _ => Value::from_iter([("messages", for_templates(example.input))]),
            };
            row["tools"] = example.tools.declarations().into();
            row["metadata"] = example.metadata;
            out.row(&example.label, "train", row)
        })
    }

    fn finish(self: Box<Self>, out: &mut Output) -> Result<()> {
        declare(out, if self.has_completions { &["prompt", "completion"] } else { &["messages"] });
        Ok(())
    }
}

/// Left to guess, `datasets` goes by the first rows, and gives each call every other tool's arguments as nulls.
pub fn declare(out: &mut Output, conversations: &[&str]) {
    let lists = conversations.iter().chain(&["tools"]).map(|name| format!("  - name: {name}\n    list: json\n"));
    let features = lists.collect::<String>() + "  - name: metadata\n    dtype: json\n";
    out.declare_rows("train", &features);
}
