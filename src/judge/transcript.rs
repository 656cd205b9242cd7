//! A session as a judge may see it: masked, and without its score or anything that its verifier said.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use crate::analysis::SessionKey;
use crate::analysis::filter::evidence::Evidence;
use crate::analysis::filter::judgements::Quote;
use crate::analysis::findings::steps::Role;
use crate::analysis::findings::timeline::{Participant, Story};
use crate::error::Result;
use crate::ingest::load::KeptEvents;
use crate::masking::{FullNames, Masker, Names, real_names};
use crate::model::Event;
use crate::model::vocabulary::REASONING;

pub struct Transcript {
    /// It is empty if no message or call was recorded.
    pub steps: Vec<Step>,
    /// All that the agent said is reasoning, which is left out.
    pub is_speechless: bool,
}

pub struct Step {
    /// One line, such as `call Bash`.
    pub caption: String,
    pub text: String,
    pub role: Role,
    source: Evidence,
}

impl Transcript {
    /// `members` has the head first. With `people`, who may be none, it replaces people too.
    pub fn new(
        members: &[SessionKey],
        events: &[Event],
        with_reasoning: bool,
        people: Option<&FullNames>,
    ) -> Result<Self> {
        let parent_of = |key: &SessionKey| (key.session_id != key.family_id).then(|| key.family_id.clone());
        let participants = members.iter().map(|key| Participant::alone(&key.session_id, parent_of(key))).collect_vec();
        let story = Story::new(&participants, events);
        let entries = if story.has_transcript() { story.entries(with_reasoning) } else { Vec::new() };
        let by_place: HashMap<_, &Event> = events.iter().map(|event| ((event.session_id, event.seq), event)).collect();
        // The patch is the agent's own work.
        let shown = entries.iter().filter(|entry| entry.role != Role::Verifier || entry.kind == "patch");
        let steps = shown.filter_map(|entry| {
            let (caption, text) = entry.caption_and_text();
            let worker = if entry.depth > 0 { "(worker) " } else { "" };
            let caption = format!("{worker}{} {caption}", entry.kind);
            // Masking would not know a password or an address by its start.
            let words = caption.split_whitespace().map(|word| if word.ends_with('…') { "…" } else { word });
            let caption = words.format(" ").to_string();
            let source = Evidence::of(by_place.get(&(Some(&*entry.session_id), entry.event))?);
            Some(Step { caption, text: text.into(), role: entry.role, source })
        });
        let steps = steps.collect_vec();
        let has_thoughts = events.iter().any(|event| event.is(REASONING) && event.text.is_some());
        let is_speechless = has_thoughts && steps.iter().all(|step| step.role != Role::Agent);
        let mut transcript = Self { steps, is_speechless };
        transcript.mask(events, people)?;
        Ok(transcript)
    }

    /// Stand-ins are numbered within the session, so that asking about more sessions does not change its requests.
    fn mask(&mut self, events: &[Event], people: Option<&FullNames>) -> Result<()> {
        let texts = texts_of(events);
        let all = match people {
            Some(people) => {
                let mentioned = texts.clone().flat_map(|text| people.find(text)).map(|(_, name)| name.to_owned());
                Masker::new(true, Vec::new(), Some(Names::default()))?.with_full_names(mentioned)?
            }
            None => Masker::of_credentials(true),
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

/// The people's own names that any of the sessions gives away.
pub fn full_names(members: &[Vec<SessionKey>], events: &KeptEvents) -> Result<FullNames> {
    let mut names = HashSet::default();
    events.for_each_light_load(
        members,
        |_| false,
        |load| {
            let found = load.into_par_iter().flat_map_iter(|(_, events)| texts_of(events).flat_map(real_names));
            names.extend(found.map(String::from).collect::<Vec<_>>());
            Ok(())
        },
    )?;
    FullNames::new(names)
}

fn texts_of<'e>(events: &'e [Event<'e>]) -> impl Iterator<Item = &'e str> + Clone {
    events.iter().flat_map(|event| event.text.into_iter().chain(event.command))
}
