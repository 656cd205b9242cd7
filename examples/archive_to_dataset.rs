//! Keeps captures in an archive, reports what went wrong in them, and writes the families that pass as chat rows.
//!
//! `cargo run --release --example archive_to_dataset -- data-samples`

use sessift::{Corpus, DatasetOptions, ExportOptions, Filter, InspectOptions, Selection, Unit, printable};

fn main() -> sessift::Result<()> {
    let input = std::env::args().nth(1).unwrap_or("data-samples".into());
    let folder = tempfile::tempdir()?;
    let archive = folder.path().join("archive");
    let exported = sessift::export(&[input.into()], &archive, &ExportOptions::default())?;
    println!("The archive holds {} sessions.", exported.sessions);

    let corpus = Corpus::open([archive])?;
    let mut selection = Selection::default();
    selection.unit = Unit::Family;
    let families = corpus.select(&selection)?;
    for finding in families.inspect(&InspectOptions::default())?.findings {
        println!("{}: {}", finding.check, printable(&finding.summary));
    }

    let filter = Filter::profile("lenient")?.rule("worked", "tool_calls > 0")?;
    let written = families.dataset(&filter, &folder.path().join("cases"), &DatasetOptions::new("chat")?)?;
    println!("{} of {} families became cases.", written.cases, written.sessions);
    Ok(())
}
