//! Audits a filter, finds the smallest change that would pass more, and explains one near miss.
//!
//! `cargo run --release --example tune_filter -- data-samples/audit102`

use sessift::{AuditOptions, Corpus, Filter, Format, Listing, Report, Selection};

fn main() -> sessift::Result<()> {
    let input = std::env::args().nth(1).unwrap_or("data-samples/audit102".into());
    let corpus = Corpus::open([input])?;
    for warning in corpus.warnings() {
        eprintln!("warning: {}", sessift::printable(&warning.to_string()));
    }

    let (filter, selection) = (Filter::default(), Selection::default());
    let sessions = corpus.select(&selection)?;
    let audit = sessions.audit(&filter, &AuditOptions::default())?;
    println!("{} of {} pass.", audit.passed, audit.sessions);

    let sweep = sessions.sweep(&filter, &[], Some(audit.passed + 1))?;
    for change in sweep.relaxations.unwrap_or_default() {
        println!("{} pass with minEvents {} and without {:?}.", change.passed, change.min_events, change.rules_off);
    }

    let mut listing = Listing::default();
    listing.near_miss = true;
    let near_misses = sessions.list(&filter, &listing)?.frame()?;
    if let Some(id) = near_misses.column("session_id")?.str()?.iter().flatten().next() {
        corpus.explain(id, &selection, &filter)?.write(&mut std::io::stdout(), Format::Table)?;
    }
    Ok(())
}
