//! A family's timeline and its mail as documents.

use itertools::Itertools;

use foldhash::HashMap;

use crate::analysis::findings::steps::Role;
use crate::analysis::findings::timeline::{Correspondence, Entry, Participant, Timeline};
use crate::report::destination::Destination;
use crate::report::document::Block;
use crate::report::{Document, Table};
use crate::wording::{clipped, counted, preview, without_colours};

/// `root` for the head and `w1`, `w2`, … for the others, which keeps the rows narrow.
pub fn tags(participants: &[Participant]) -> impl Fn(&str) -> String {
    let places: HashMap<&str, usize> = participants.iter().map(|known| known.session_id.as_str()).zip(0..).collect();
    move |session_id| match places.get(session_id) {
        Some(0) => "root".into(),
        Some(index) => format!("w{index}"),
        None => session_id.into(),
    }
}

fn clock(timestamp: Option<&String>) -> String {
    timestamp.and_then(|time| time.get(5..19)).unwrap_or_default().replace('T', " ")
}

pub fn opening(participants: &[Participant], count: String) -> Document {
    let tag = tags(participants);
    let head = participants.first().map(|head| head.name.as_deref().unwrap_or(&head.session_id)).unwrap_or_default();
    let mut document = Document::new(format!(
        "{}: {}, {count}. Times are UTC.",
        preview(head, 60),
        counted(participants.len(), "session")
    ));
    if let Some(Participant { outcome: Some(outcome), score, .. }) = participants.first() {
        let score = score.map_or("no score".into(), |score| format!("the score {score}"));
        document.text(format!("Its outcome is {outcome}, with {score}."));
    }
    let rows = participants.iter().map(|participant| {
        let name =
            if participant.housekeeping { "(housekeeping)" } else { participant.name.as_deref().unwrap_or_default() };
        [tag(&participant.session_id), participant.session_id.clone(), preview(name, 30)]
    });
    document.table(Table::new(["Tag", "#Session", "Name"], rows));
    document
}

/// Its number, its time, and the tag of its session where there are several.
pub fn place(entry: &Entry, tag: Option<String>) -> String {
    let time = entry.timestamp.as_ref().map(|time| clock(Some(time)));
    [tag, entry.seq.map(|seq| format!("#{seq}")), time].into_iter().flatten().join(" ")
}

/// The characters of a passage that a reader gets without asking for more.
pub fn usual_length(entry: &Entry) -> usize {
    match entry.role {
        Role::Person | Role::Agent => 4000,
        Role::Call | Role::Verifier => 1500,
        Role::Result | Role::Harness if entry.is_trouble => 1000,
        Role::Result | Role::Harness | Role::Event => 400,
    }
}

/// What a reader would look for in vain.
pub fn lack(timeline: &Timeline) -> Option<&'static str> {
    match (timeline.has_transcript, timeline.has_inherited) {
        (false, _) => Some("This session has no transcript: no message or call of it was recorded."),
        (_, true) => {
            Some("This session was forked or resumed from another. The turns that it inherited belong to that one.")
        }
        _ => None,
    }
}

pub fn timeline(timeline: &Timeline, out: &Destination) -> Document {
    let Timeline { sessions, entries, is_full, .. } = timeline;
    let (tag, mut is_clipped) = (tags(sessions), false);
    let mut document = opening(sessions, counted(entries.len(), "entry"));
    lack(timeline).into_iter().for_each(|lack| document.text(lack));
    for entry in entries {
        let (caption, text) = entry.caption_and_text();
        let text = without_colours(text);
        let text = out.text(&text);
        let shown = clipped(&text, if *is_full { usize::MAX } else { usual_length(entry) });
        is_clipped |= shown != text;
        let place = place(entry, (sessions.len() > 1).then(|| tag(&entry.session_id)));

        document.blocks.push(Block::Passage(
            entry.depth.min(4),
            format!("{place}  {} {caption}", entry.kind).trim().into(),
            shown.into(),
        ));
    }
    let full = if is_clipped { "Long text is clipped, and `--full` has it all. " } else { "" };
    let reasoning = if timeline.hides_reasoning { "`--reasoning` adds the model's reasoning. " } else { "" };
    document.text(format!("{full}{reasoning}`sessift show SESSION --seq N` prints one record whole."));
    document
}

pub fn mail(Correspondence { sessions: participants, mail, .. }: &Correspondence) -> Document {
    let tag = tags(participants);
    let mut document = opening(participants, counted(mail.len(), "mail"));
    let who = |session: &Option<String>| session.as_ref().map_or("?".into(), |id| tag(id));
    for message in mail {
        let lead = message.reply_to.as_ref().map(|request| format!("in reply to {request}: ")).unwrap_or_default();
        let facts = [
            message.class.clone().unwrap_or_default(),
            message.id.clone(),
            clock(message.timestamp.as_ref()),
            message.state.clone(),
        ];
        let next = message.next_action.iter().map(|next| {
            preview(&format!("then {} #{}: {}", tag(&next.session_id), next.seq.unwrap_or_default(), next.text), 96)
        });
        let facts = facts.iter().filter(|fact| !fact.is_empty()).join(", ");
        document.item(
            format!("{lead}{} -> {} ({facts}): {}", who(&message.from), who(&message.to), message.text),
            next.collect(),
        );
    }
    document
}
