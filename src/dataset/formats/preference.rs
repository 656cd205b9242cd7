//! Pairs of a better and a worse attempt at one task, for TRL's DPO trainer.

use itertools::Itertools;
use serde_json::{Value, json};

use super::noise;
use super::trl;
use crate::dataset::case::Case;
use crate::dataset::conversation::openai::for_templates;
use crate::dataset::conversation::{Tools, Turn};
use crate::dataset::drafts::Draft;
use crate::dataset::format::{CaseWriter, DatasetFormat, Purpose};
use crate::dataset::output::Output;
use crate::dataset::output::checks::RowChecks;
use crate::dataset::output::ledger::{Label, Pairing, Reason};
use crate::dataset::shape::{Cases, Cut, Shape};
use crate::error::Result;
use crate::masking::Masker;
use crate::model::vocabulary::outcome;
use crate::model::{Voice, identity};

pub const FORMAT: DatasetFormat = DatasetFormat {
    name: "preference",
    description: "JSONL of a prompt with a chosen and a rejected attempt",
    cuts: &[(Cases::Session, Cut::Attempt)],
    purpose: Purpose::Training(None),
    usage: "import datasets, trl\n\n\
        pairs = datasets.load_dataset(\".\", split=\"train\")\n\
        trl.DPOTrainer(model, train_dataset=pairs, args=trl.DPOConfig(max_length=None)).train()",
    writer: |shape| {
        Box::new(Preference { shape: shape.clone(), task: None, attempts: Vec::new(), pairing: Pairing::default() })
    },
};

struct Preference {
    shape: Shape,
    /// The plan has a task's attempts together, so only one task's are held.
    task: Option<String>,
    attempts: Vec<Attempt>,
    pairing: Pairing,
}

struct Attempt {
    draft: Draft,
    masker: Masker,
    score: f64,
    /// How many of its turns are the prompt.
    prompt_turns: usize,
    /// Digests of those and of the others, whatever the ids of their calls and the noise in the prompt.
    prompt: i64,
    rest: i64,
}

impl CaseWriter for Preference {
    fn write(&mut self, case: &mut Case, out: &mut Output) -> Result<()> {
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
        // Its score says nothing of what it did.
        if facts.outcome.as_deref() == Some(outcome::UNVERIFIED) {
            out.ledger.leave_out(case.plan.label(0).omitted(Reason::Unverified));
            return Ok(());
        }
        if let Some(draft) = case.drafts.pop() {
            let request = draft.turns.iter().position(|turn| turn.is_from(Voice::User));
            match request.map(|request| request + 1).filter(|turns| *turns < draft.turns.len()) {
                Some(prompt_turns) => {
                    let (prompt, rest) = draft.turns.split_at(prompt_turns);
                    self.attempts.push(Attempt {
                        prompt: digest(prompt),
                        rest: identity(&[&text_of(rest)]),
                        draft,
                        masker: std::mem::take(&mut case.masker),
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
        let others = (0..attempts.len()).filter(|index| self.shape.all_pairs || !is_paired[*index]).collect();
        let mut borrowing = self.pairs_among(&attempts, others, false);
        borrowing.retain(|(better, worse)| attempts[*better].prompt != attempts[*worse].prompt);
        if self.shape.borrow_prompt {
            pairs.append(&mut borrowing);
        }
        let mut written = Vec::new();
        for (better, worse) in pairs {
            if self.write_pair(&attempts[better], &attempts[worse], out)? {
                written.push((better, worse));
            }
        }
        self.pairing.tasks_without_pair += u64::from(written.is_empty());
        self.pairing.tasks_without_shared_prompt += u64::from(written.is_empty() && !borrowing.is_empty());
        for (attempt, is_paired) in attempts.iter().zip(is_in(&written)) {
            match is_paired {
                true => out.masker.absorb(&attempt.masker),
                false => out.ledger.leave_out(attempt.draft.label.omitted(Reason::NoPair)),
            }
        }
        Ok(())
    }

    /// `indexes` are by falling score. Both of a pair are in one split and, if `shares_prompt`, open alike.
    fn pairs_among(&self, attempts: &[Attempt], indexes: Vec<usize>, shares_prompt: bool) -> Vec<(usize, usize)> {
        let key =
            |index: &usize| (&attempts[*index].draft.label.split, shares_prompt.then_some(attempts[*index].prompt));
        let mut pairs = Vec::new();
        for group in indexes.into_iter().into_group_map_by(key).into_values() {
            if self.shape.all_pairs {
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

    /// False if the two are too long under one prompt, with the tools of both.
    fn write_pair(&mut self, chosen: &Attempt, rejected: &Attempt, out: &mut Output) -> Result<bool> {
        let [better, worse] = [(chosen, rejected), (rejected, chosen)].map(|(own, other)| {
            let mut draft = own.draft.clone();
            other.masker.mask_found(|masker| draft.mask(masker));
            draft
        });
        let declared = better.tools.declared().chain(worse.tools.declared()).collect_vec();
        let replies = better.turns.iter().chain(&worse.turns).filter_map(Turn::reply);
        let tools = Tools::new(&declared, replies.flat_map(|reply| &reply.calls));
        let (prompt, won) = better.turns.split_at(chosen.prompt_turns);
        let (own_prompt, lost) = worse.turns.split_at(rejected.prompt_turns);
        let mut row =
            json!({"prompt": for_templates(prompt), "chosen": for_templates(won), "rejected": for_templates(lost)});
        if chosen.prompt == rejected.prompt {
            noise::rename(&mut row["rejected"], &text_of(own_prompt), &text_of(prompt));
        }
        let tokens = match &self.shape.tokenizer {
            None => Some(better.tokens().max(worse.tokens())),
            Some(tokenizer) => {
                let after_prompt = |side| [&row["prompt"], &row[side]].into_iter().flat_map(Value::as_array).flatten();
                let count = |side| tokenizer.count(after_prompt(side).cloned().collect(), tools.declarations()).ok();
                count("chosen").zip(count("rejected")).map(|(chosen, rejected)| chosen.max(rejected))
            }
        };
        let Some(tokens) = tokens.and_then(|tokens| self.shape.admit(tokens).ok()) else { return Ok(false) };
        row["tools"] = tools.declarations().into();
        row["metadata"] = json!({
            "task": better.metadata["task"],
            "source": better.metadata["source"],
            "rejected_source": worse.metadata["source"],
            "chosen_session_id": better.metadata["session_id"],
            "rejected_session_id": worse.metadata["session_id"],
            "chosen_score": chosen.score,
            "rejected_score": rejected.score,
            "prompt_borrowed": chosen.prompt != rejected.prompt,
            "tools_basis": tools.basis(),
        });
        let [model, other_model] = [&better, &worse].map(|draft| draft.metadata.get("model"));
        let known =
            [("chosen_model", model), ("rejected_model", other_model), ("actions", better.metadata.get("actions"))];
        known.into_iter().for_each(|(key, value)| value.into_iter().for_each(|it| row["metadata"][key] = it.clone()));
        self.shape.note_tokens(&mut row["metadata"], tokens);
        self.pairing.pairs_across_models += u64::from(model.zip(other_model).is_some_and(|(a, b)| a != b));
        let label = |draft: &Draft| Label { tokens, checks: RowChecks::of(&draft.turns), ..draft.label.clone() };
        let [first, second] = [&better, &worse].map(label);
        out.ledger.wrote(&[&first, &second]);
        out.folder.append_line(&first.file("train", "jsonl"), row).map(|()| true)
    }
}

fn text_of(turns: &[Turn]) -> String {
    let content_of = |message: &Value| {
        let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["function"]);
        format!("{} {} {}", message["role"], message["content"].as_str().unwrap_or_default(), calls.format(" "))
    };
    for_templates(turns).iter().map(content_of).join("\n")
}

fn digest(turns: &[Turn]) -> i64 {
    identity(&[&noise::without_noise(&text_of(turns))])
}
