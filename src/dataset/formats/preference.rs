//! Pairs of a better and a worse attempt at one task, for TRL's DPO trainer.

use itertools::Itertools;
use serde_json::{Value, json};

use super::openai::for_templates;
use super::trl;
use crate::dataset::case::Case;
use crate::dataset::conversation::{Tools, Turn};
use crate::dataset::drafts::Draft;
use crate::dataset::format::{CaseWriter, DatasetFormat};
use crate::dataset::output::Output;
use crate::dataset::output::ledger::{Label, Pairing, Reason};
use crate::dataset::shape::{Cases, Cut};
use crate::error::Result;
use crate::model::{Voice, identity};

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "preference",
    description: "JSONL of a prompt with a chosen and a rejected attempt",
    cuts: &[(Cases::Session, Cut::Attempt)],
    usage: "import datasets, trl\n\n\
        pairs = datasets.load_dataset(\".\", split=\"train\")\n\
        trl.DPOTrainer(model, train_dataset=pairs, args=trl.DPOConfig(max_length=None)).train()",
    writer: |shape| {
        Box::new(Preference { all_pairs: shape.all_pairs, borrow_prompt: shape.borrow_prompt, ..Preference::default() })
    },
};

#[derive(Default)]
struct Preference {
    all_pairs: bool,
    borrow_prompt: bool,
    /// The plan has a task's attempts together, so only one task's are held.
    task: Option<String>,
    attempts: Vec<Attempt>,
    pairing: Pairing,
}

struct Attempt {
    draft: Draft,
    score: f64,
    /// How many of its turns are the prompt.
    prompt_turns: usize,
    /// Digests of those and of the others, whatever the ids of their calls.
    prompt: i64,
    rest: i64,
}

impl CaseWriter for Preference {
    fn write(&mut self, case: Case, out: &mut Output) -> Result<()> {
        let facts = &case.plan.facts;
        let Some(score) = facts.score.filter(|_| facts.task.is_some()) else {
            out.ledger.leave_out(case.plan.label(0).omitted(Reason::Unscored));
            return Ok(());
        };
        if facts.task != self.task {
            self.write_task(out)?;
            self.task = facts.task.clone();
            self.pairing.tasks += 1;
        }
        for draft in case.drafts(out) {
            let request = draft.turns.iter().position(|turn| turn.is_from(Voice::User));
            match request.map(|request| request + 1).filter(|turns| *turns < draft.turns.len()) {
                Some(prompt_turns) => {
                    let (prompt, rest) = draft.turns.split_at(prompt_turns);
                    self.attempts.push(Attempt {
                        prompt: digest(prompt),
                        rest: digest(rest),
                        draft,
                        score,
                        prompt_turns,
                    });
                }
                None => out.ledger.leave_out(draft.label.omitted(Reason::NoReply)),
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut Output) -> Result<()> {
        self.write_task(out)?;
        out.ledger.pairing = Some(self.pairing);
        trl::declare(out, &["prompt", "chosen", "rejected"]);
        Ok(())
    }
}

impl Preference {
    fn write_task(&mut self, out: &mut Output) -> Result<()> {
        if self.task.is_none() {
            return Ok(());
        }
        let mut attempts = std::mem::take(&mut self.attempts);
        attempts.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut pairs = self.pairs_among(&attempts, (0..attempts.len()).collect(), true);
        let is_in = |pairs: &[(usize, usize)]| {
            let mut is_paired = vec![false; attempts.len()];
            pairs.iter().for_each(|(better, worse)| (is_paired[*better], is_paired[*worse]) = (true, true));
            is_paired
        };
        let is_paired = is_in(&pairs);
        let others = (0..attempts.len()).filter(|index| self.all_pairs || !is_paired[*index]).collect();
        let mut borrowing = self.pairs_among(&attempts, others, false);
        borrowing.retain(|(better, worse)| attempts[*better].prompt != attempts[*worse].prompt);
        if self.borrow_prompt {
            pairs.append(&mut borrowing);
        }
        self.pairing.tasks_without_pair += u64::from(pairs.is_empty());
        self.pairing.tasks_without_shared_prompt += u64::from(pairs.is_empty() && !borrowing.is_empty());

        let is_paired = is_in(&pairs);
        for (attempt, is_paired) in attempts.iter_mut().zip(is_paired) {
            match is_paired {
                true => attempt.draft.mask(&mut out.masker),
                false => out.ledger.leave_out(attempt.draft.label.omitted(Reason::NoPair)),
            }
        }
        pairs.into_iter().try_for_each(|(better, worse)| write_pair(&attempts[better], &attempts[worse], out))
    }

    /// `indexes` are by falling score. Both of a pair are in one split and, if `shares_prompt`, open alike.
    fn pairs_among(&self, attempts: &[Attempt], indexes: Vec<usize>, shares_prompt: bool) -> Vec<(usize, usize)> {
        let key =
            |index: &usize| (&attempts[*index].draft.label.split, shares_prompt.then_some(attempts[*index].prompt));
        let mut pairs = Vec::new();
        for group in indexes.into_iter().into_group_map_by(key).into_values() {
            if self.all_pairs {
                pairs.extend(group.iter().copied().tuple_combinations::<(usize, usize)>());
            } else {
                // The best meet the worst. No more pairs can be made than there are attempts outside the commonest score.
                let commonest =
                    group.chunk_by(|a, b| attempts[*a].score == attempts[*b].score).map(<[usize]>::len).max();
                let count = (group.len() / 2).min(group.len() - commonest.unwrap_or(0));
                pairs.extend(group.iter().copied().zip(group[group.len() - count..].iter().copied()));
            }
        }
        let differ = |(better, worse): &(usize, usize)| {
            attempts[*better].score > attempts[*worse].score && attempts[*better].rest != attempts[*worse].rest
        };
        pairs.into_iter().filter(differ).sorted().collect()
    }
}

fn write_pair(chosen: &Attempt, rejected: &Attempt, out: &mut Output) -> Result<()> {
    let [better, worse] = [chosen, rejected].map(|attempt| &attempt.draft);
    let declared = better.tools.declared().chain(worse.tools.declared()).collect_vec();
    let replies = better.turns.iter().chain(&worse.turns).filter_map(Turn::reply);
    let tools = Tools::new(&declared, replies.flat_map(|reply| &reply.calls));
    let row = json!({
        "prompt": for_templates(&better.turns[..chosen.prompt_turns]),
        "chosen": for_templates(&better.turns[chosen.prompt_turns..]),
        "rejected": for_templates(&worse.turns[rejected.prompt_turns..]),
        "tools": tools.declarations(),
        "metadata": {
            "task": better.metadata["task"],
            "source": better.metadata["source"],
            "rejected_source": worse.metadata["source"],
            "chosen_session_id": better.metadata["session_id"],
            "rejected_session_id": worse.metadata["session_id"],
            "chosen_score": chosen.score,
            "rejected_score": rejected.score,
            "prompt_borrowed": chosen.prompt != rejected.prompt,
            "tools_basis": tools.basis(),
            "estimated_tokens": better.tokens().max(worse.tokens()),
        },
    });
    let [first, second] = [better, worse].map(|draft| Label { tokens: draft.tokens(), ..draft.label.clone() });
    out.ledger.wrote(&[&first, &second]);
    out.folder.append_line(&first.file("train", "jsonl"), row)
}

fn digest(turns: &[Turn]) -> i64 {
    let content_of = |message: &Value| {
        let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["function"]).collect_vec();
        json!([message["role"], message["content"], calls]).to_string()
    };
    identity(&[&for_templates(turns).iter().map(content_of).join("\n")])
}
