//! A family's timeline and its mail as documents.

use itertools::Itertools;

use foldhash::HashMap;

use crate::analysis::findings::timeline::{Correspondence, Participant, Timeline};
use crate::report::{Document, Table};
use crate::wording::{counted, preview};

/// `root` for the head and `w1`, `w2`, … for the others, which keeps the rows narrow.
pub fn tags(participants: &[Participant]) -> impl Fn(&str) -> String {
    let places: HashMap<&str, usize> = participants.iter().map(|known| known.session_id.as_str()).zip(0..).collect();
    move |session_id| match places.get(session_id) {
        Some(0) => "root".into(),
        Some(index) => format!("w{index}"),
        None => session_id.into(),
    }
}

pub fn clock(timestamp: Option<&String>) -> String {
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
    let rows = participants.iter().map(|participant| {
        let name =
            if participant.housekeeping { "(housekeeping)" } else { participant.name.as_deref().unwrap_or_default() };
        [tag(&participant.session_id), participant.session_id.clone(), preview(name, 30)]
    });
    document.table(Table::new(["Tag", "Session", "Name"], rows));
    document
}

pub fn timeline(Timeline { sessions: participants, entries, .. }: &Timeline) -> Document {
    let tag = tags(participants);
    let mut document = opening(participants, counted(entries.len(), "entry"));
    let rows = entries.iter().map(|entry| {
        let session = format!("{}{}", "· ".repeat(entry.depth.min(4)), tag(&entry.session_id));
        [
            clock(entry.timestamp.as_ref()),
            session,
            entry.seq.map(|seq| seq.to_string()).unwrap_or_default(),
            entry.kind.into(),
            entry.text.clone(),
        ]
    });
    document.section("Timeline", Table::new(["Time", "Session", ">Seq", "What", "Text"], rows));
    document.text("`sessift show SESSION --seq N` prints one record whole.");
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
