//! One call of the judge: count what is to be asked, ask it, and write the answers.
//!
//! Each of those goes through the sessions anew, so that only a few transcripts are ever in memory.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;

use super::answers::{Answer, AnswerFile};
use super::batch::{self, BatchWriter};
use super::budget::Budget;
use super::endpoint::{Client, Endpoint};
use super::options::{Asking, JudgeOptions};
use super::question::Question;
use super::reply::Reply;
use super::request::Request;
use super::sending::{Sender, Stop};
use super::store::Store;
use super::summary::{Answered, Done, JudgeReport, Pending};
use super::transcript::{Transcript, full_names};
use crate::analysis::behaviour::prices::Prices;
use crate::analysis::{SessionKey, Unit};
use crate::error::{Error, Result};
use crate::ingest::load::KeptEvents;
use crate::ingest::options::Observer;
use crate::masking::FullNames;
use crate::model::{Reading, Warning, WarningKind};
use crate::wording::{counted, grouped, listed};

/// A reason and three quotes.
const LIKELY_ANSWER_TOKENS: u64 = 250;

pub struct Run<'a> {
    options: &'a JudgeOptions,
    /// The sessions of each unit that is asked about, its head first.
    members: &'a [Vec<SessionKey>],
    events: &'a KeptEvents,
    observer: &'a dyn Observer,
    store: Store,
    budget: Budget<'a>,
    /// The names that any of the sessions gives away, if people are replaced.
    people: Option<FullNames>,
}

/// What a pass over the requests has met.
#[derive(Default)]
struct Met {
    ids: HashSet<String>,
    /// The sessions in which all that the agent said is reasoning, which is left out.
    speechless: usize,
}

impl<'a> Run<'a> {
    pub fn new(
        options: &'a JudgeOptions,
        members: &'a [Vec<SessionKey>],
        events: &'a KeptEvents,
        prices: Prices,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let budget = Budget::new(options, prices)?;
        let store = Store::open(&options.out, matches!(options.asking, Asking::Endpoint(_) | Asking::ReadAnswers(_)))?;
        let people = options.anonymize.then(|| full_names(members, events)).transpose()?;
        Ok(Self { options, members, events, observer, store, budget, people })
    }

    pub fn finish(self, unit: Unit, reading: Reading) -> Result<JudgeReport> {
        let (pending, Met { ids, speechless }) = self.count()?;
        if speechless > 0 {
            self.warn(format!(
                "in {} of {}, all that the agent said is reasoning, so the judge sees only calls and results; \
                 give --reasoning to ask about its claims",
                grouped(speechless),
                counted(self.members.len(), unit.noun())
            ));
        }
        let (done, failure) = match &self.options.asking {
            Asking::DryRun => (Done::default(), None),
            Asking::WriteRequests(path) => (self.write_requests(path)?, None),
            Asking::ReadAnswers(paths) => (self.read_answers(paths, &ids)?, None),
            Asking::Endpoint(endpoint) => self.ask(endpoint, pending.requests)?,
        };
        // What was answered before a failure is written too.
        let has_replies = pending.cached > 0 || done.replies > Some(0);
        let questions = done.out.as_deref().map(|out| self.write_answers(out, has_replies));
        let questions = questions.transpose()?.unwrap_or_default();
        let (sessions, model) = (self.members.len(), self.options.model.clone());
        failure.map_or(
            Ok(JudgeReport { schema_version: 1, unit, sessions, model, pending, done, questions, reading }),
            Err,
        )
    }

    /// Makes something of each transcript and question on all cores, and visits those in order.
    fn for_each<T: Send>(
        &self,
        make: impl Fn(&Transcript, &Question) -> Result<T> + Sync,
        mut visit: impl FnMut(&SessionKey, &Transcript, Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let (members, options) = (self.members, self.options);
        self.events.for_each_light_load(
            members,
            |_| false,
            |load| {
                let made = load.into_par_iter().map(|(unit, events)| {
                    let transcript = Transcript::new(&members[unit], events, options.reasoning, self.people.as_ref())?;
                    let made = options.questions.iter().map(|question| make(&transcript, question));
                    let made = made.collect::<Result<_>>()?;
                    Ok((unit, transcript, made))
                });
                made.collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .try_for_each(|(unit, transcript, made)| visit(&members[unit][0], &transcript, made))
            },
        )
    }

    /// Visits each distinct request, with whether it is still to be asked.
    fn for_each_request(&self, mut visit: impl FnMut(Request, bool) -> Result<()>) -> Result<Met> {
        let (store, options, mut met) = (&self.store, self.options, Met::default());
        let requests = |transcript: &Transcript, question: &Question| {
            let with_state = |request: Request| {
                let is_usable = |reply: Reply| !options.retry_null || reply.finding(&request, question).is_ok();
                let is_pending = !store.reply_to(&request, question).is_ok_and(is_usable);
                (request, is_pending)
            };
            Ok(Vec::from_iter(Request::all_for(transcript, question, options)?.0.into_iter().map(with_state)))
        };
        self.for_each(requests, |_, transcript, requests| {
            met.speechless += usize::from(transcript.is_speechless);
            let mut distinct = requests.into_iter().flatten().filter(|(request, _)| met.ids.insert(request.id.clone()));
            distinct.try_for_each(|(request, is_pending)| visit(request, is_pending))
        })?;
        Ok(met)
    }

    fn count(&self) -> Result<(Pending, Met)> {
        let (mut pending, most_output) = (Pending::default(), self.options.most_answer_tokens());
        let [mut likely_cost, mut most_cost] = [0.0; 2];
        let met = self.for_each_request(|request, is_pending| {
            pending.cached += usize::from(!is_pending);
            if is_pending {
                pending.requests += 1;
                pending.input_tokens += request.likely_tokens();
                pending.max_output_tokens += most_output;
                likely_cost +=
                    self.budget.price(request.likely_tokens(), LIKELY_ANSWER_TOKENS.min(most_output)).unwrap_or(0.0);
                most_cost += self.budget.most_for(&request);
            }
            Ok(())
        })?;
        let if_priced = |cost: f64| self.budget.price(1, 1).map(|_| cost);
        Ok((Pending { cost_usd: if_priced(likely_cost), max_cost_usd: if_priced(most_cost), ..pending }, met))
    }

    /// Under a cap, it writes as many as cannot cost more than that.
    fn write_requests(&self, path: &Path) -> Result<Done> {
        let (mut writer, mut written, mut stopped_at_cap) = (BatchWriter::new(path)?, 0, false);
        self.for_each_request(|request, is_pending| {
            let most = self.budget.most_for(&request);
            stopped_at_cap = stopped_at_cap || is_pending && !self.budget.reserve(most);
            if is_pending && !stopped_at_cap {
                self.budget.settle(most, most);
                written += 1;
                writer.write(&request)?;
            }
            Ok(())
        })?;
        writer.finish()?;
        Ok(Done {
            requests_written: Some(written),
            request_files: Some(writer.files),
            written_max_cost_usd: self.budget.spent(),
            stopped_at_cap,
            ..Done::default()
        })
    }

    fn read_answers(&self, paths: &[PathBuf], asked: &HashSet<String>) -> Result<Done> {
        let (mut matched, mut strangers) = (0, Vec::new());
        for path in paths {
            let (ids, bad_lines) = batch::read(path, &self.store)?;
            let others = ids.iter().filter(|id| !asked.contains(*id)).count();
            matched += ids.len() - others;
            if !bad_lines.is_empty() {
                let (lines, places) = (counted(bad_lines.len(), "line"), listed(&bad_lines, 5));
                self.warn(format!("{} has {lines} with no answer, at line {places}", path.display()));
            }
            if others > 0 {
                strangers.push(format!(
                    "{}: {} for other requests than these",
                    path.display(),
                    counted(others, "answer")
                ));
            }
        }
        let advice = "give the same inputs and flags as with --write-requests";
        // Writing now would put nulls in the place of answers that only a forgotten flag keeps from being found.
        if let Some(first) = strangers.first().filter(|_| asked.iter().any(|id| !self.store.was_asked(id))) {
            return Err(Error::input(format!("{first}, and none for some of these")).with_hint(advice));
        }
        strangers.into_iter().for_each(|message| self.warn(format!("{message}; {advice}")));
        Ok(Done { replies: Some(matched), out: Some(self.options.out.clone()), ..Done::default() })
    }

    /// It gives the error that ended it apart, since the answers are still to be written.
    fn ask(&self, endpoint: &Endpoint, pending: usize) -> Result<(Done, Option<Error>)> {
        let sender = Sender::new(Client::new(endpoint)?, &self.store, &self.budget);
        self.observer.began("asking", pending as u64);
        sender.send_all(self.options.concurrency, self.observer, |send| {
            let send_if_pending = |request, is_pending: bool| {
                if is_pending && sender.stop.get().is_none() {
                    send(request);
                }
                Ok(())
            };
            self.for_each_request(send_if_pending).map(drop)
        })?;
        let (replies, out) = (Some(sender.replies.into_inner()), Some(self.options.out.clone()));
        let done = Done { replies, spent_usd: self.budget.spent(), out, ..Done::default() };
        Ok(match sender.stop.into_inner() {
            None => (done, None),
            Some(Stop::AtCap) => (Done { stopped_at_cap: true, ..done }, None),
            Some(Stop::Failed(error)) => (done, Some(error)),
        })
    }

    /// A call that has no reply at all, as after a wrong key or model, replaces no answer.
    fn write_answers(&self, out: &Path, has_replies: bool) -> Result<Vec<Answered>> {
        let (store, options) = (&self.store, self.options);
        let (mut file, mut summaries) =
            (AnswerFile::read(out)?, Vec::from_iter(options.questions.iter().map(Answered::new)));
        let answer = |transcript: &Transcript, question: &Question| Answer::new(transcript, question, store, options);
        let mut kept = 0;
        self.for_each(answer, |session, _, answers| {
            for (question, summary, answer) in itertools::izip!(&options.questions, &mut summaries, &answers) {
                summary.add(answer);
                match !has_replies && file.has_answer(session, question) {
                    true => kept += 1,
                    false => file.set(session, question, answer),
                }
            }
            Ok(())
        })?;
        file.write(out)?;
        if kept > 0 {
            self.warn(format!("no reply came, so {} keeps {}", out.display(), counted(kept, "earlier answer")));
        }
        for (question, rows) in
            options.questions.iter().map(|it| (&it.name, file.outdated(it))).filter(|(_, rows)| *rows > 0)
        {
            let rows = counted(rows, "other session");
            self.warn(format!("{} still has answers to an earlier version of `{question}` for {rows}", out.display()));
        }
        Ok(summaries)
    }

    fn warn(&self, message: String) {
        self.observer.warned(&Warning::general(WarningKind::Doubt, message));
    }
}
