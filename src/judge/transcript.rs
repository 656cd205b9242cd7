//! A session as a judge may see it: masked, and without its score or anything that its verifier said.

use foldhash::HashMap;
use itertools::Itertools;

use super::options::JudgeOptions;
use crate::analysis::SessionKey;
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::filter::judgements::Quote;
use crate::analysis::findings::steps::Role;
use crate::analysis::findings::timeline::{Participant, Story};
use crate::error::Result;
use crate::masking::{Masker, Names, real_names};
use crate::model::Event;

pub struct Transcript {
    /// It is empty if no message or call was recorded.
    pub steps: Vec<Step>,
}

pub struct Step {
    /// One line, such as `call Bash`.
    pub caption: String,
    pub text: String,
    pub role: Role,
    source: Evidence,
}

impl Transcript {
    /// `members` has the head first.
    pub fn new(members: &[SessionKey], events: &[Event], options: &JudgeOptions) -> Result<Self> {
        let parent_of = |key: &SessionKey| (key.session_id != key.family_id).then(|| key.family_id.clone());
        let participants = members.iter().map(|key| Participant::alone(&key.session_id, parent_of(key))).collect_vec();
        let story = Story::new(&participants, events);
        let entries = if story.has_transcript() { story.entries(options.reasoning) } else { Vec::new() };
        let by_place: HashMap<_, &Event> = events.iter().map(|event| ((event.session_id, event.seq), event)).collect();
        // The patch is the agent's own work.
        let shown = entries.iter().filter(|entry| entry.role != Role::Verifier || entry.kind == "patch");
        let steps = shown.filter_map(|entry| {
            let (caption, text) = entry.caption_and_text();
            let worker = if entry.depth > 0 { "(worker) " } else { "" };
            let caption = format!("{worker}{} {caption}", entry.kind).split_whitespace().join(" ");
            let source = Evidence::of(by_place.get(&(Some(&*entry.session_id), entry.event))?);
            Some(Step { caption, text: text.into(), role: entry.role, source })
        });
        let mut transcript = Self { steps: steps.collect() };
        transcript.mask(events, options.anonymize)?;
        Ok(transcript)
    }

    /// Stand-ins are numbered within the session, so that its requests do not depend on which others are asked about.
    fn mask(&mut self, events: &[Event], anonymizes: bool) -> Result<()> {
        let texts = events.iter().flat_map(|event| event.text.into_iter().chain(event.command));
        let all = if anonymizes {
            let names = texts.clone().flat_map(real_names).map(String::from);
            Masker::new(true, Vec::new(), Some(Names::default()))?.with_full_names(names)?
        } else {
            Masker::of_credentials(true)
        };
        let mut masker = all.for_session(|names| names.learn_from_events(events), texts)?;
        masker.number_people();
        let mut mask_all = |masker: &mut Masker| {
            self.steps
                .iter_mut()
                .flat_map(|step| [&mut step.caption, &mut step.text])
                .for_each(|text| masker.text(text));
        };
        mask_all(&mut masker);
        masker.spread(mask_all);
        Ok(())
    }

    /// Where a quote stands, looking first from the step `start` on. Only white space may differ.
    pub fn find(&self, quote: &str, start: usize) -> Option<Quote> {
        let flat = |text: &str| text.split_whitespace().join(" ");
        let wanted = Some(flat(quote)).filter(|wanted| !wanted.is_empty())?;
        let longest_word = wanted.split(' ').max_by_key(|word| word.len())?;
        let has_it = |step: &&Step| {
            let may_have_it = step.text.contains(longest_word) || step.caption.contains(longest_word);
            may_have_it && format!("{} {}", step.caption, flat(&step.text)).contains(&wanted)
        };
        let step = self.steps[start..].iter().chain(&self.steps[..start]).find(has_it)?;
        Some(Quote { text: quote.trim().into(), source: step.source.clone() })
    }
}
