//! What every reader in `READERS` must do, tried on each folder of samples that is named after its source.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sessift_core::model::{Event, Fact, Fragment, Layout, Locator, Origin};
use sessift_core::source::{self, ColumnMap, Context, EventOutput, Input, Limits, READERS, Reader, Related, Sink};
use tempfile::TempDir;
use walkdir::WalkDir;

const SAMPLE_FOLDERS: [&str; 3] = ["tests/samples", "../tests/run-sources", "../data-samples"];

/// A copy of a folder of one reader's samples, which a test may change.
struct Samples {
    reader: &'static dyn Reader,
    folder: TempDir,
}

/// All that was made of one input.
#[derive(Debug, PartialEq)]
struct Reading {
    origin: Origin,
    fragments: Vec<Fragment>,
    events: Events,
}

#[derive(Debug, Default, PartialEq)]
struct Events {
    /// Each event and each taking back, as `Debug` prints it.
    printed: Vec<String>,
    locators: Vec<Locator>,
    records: u64,
}

impl EventOutput for Events {
    fn push(&mut self, event: &Event) {
        self.printed.push(format!("{event:?}"));
        self.locators.push(event.locator());
        self.records += event.records.unwrap_or(0).unsigned_abs();
    }

    fn count(&mut self, _: usize, _: usize, _: Option<i64>) {
        unreachable!("every event is wanted whole");
    }

    fn take_back(&mut self, fragment: usize, positions: &[Range<u32>]) {
        self.printed.push(format!("{fragment} takes back {positions:?}"));
    }

    fn end_origin(&mut self) {}

    fn keeps_events(&self) -> bool {
        true
    }
}

/// Fails if a reader has no samples.
fn all_samples() -> Vec<Samples> {
    let of_reader = |reader: &&'static dyn Reader| {
        let name = reader.source().name;
        let folders = SAMPLE_FOLDERS.map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(name));
        let samples: Vec<_> = folders.iter().filter(|it| it.is_dir()).map(|it| Samples::copy(*reader, it)).collect();
        assert!(!samples.is_empty(), "{name} has no samples; put some in core/tests/samples/{name}");
        samples
    };
    READERS.iter().flat_map(of_reader).collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

impl Samples {
    fn copy(reader: &'static dyn Reader, from: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in files_in(from) {
            let to = folder.path().join(file.strip_prefix(from).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::write(to, fs::read(file).unwrap()).unwrap();
        }
        Self { reader, folder }
    }

    fn inputs(&self) -> Vec<Input> {
        source::discover(&[self.folder.path().into()], |_| false, true).unwrap().inputs
    }

    /// The readings of the inputs that a reader claimed, by their paths.
    fn read(&self, read_as: Option<&'static dyn Reader>) -> BTreeMap<PathBuf, Reading> {
        let inputs = self.inputs();
        let related = Related::new(&inputs, &[]);
        let context = Context { related: &related, sources: &[], read_as, columns: &ColumnMap::default() };
        let read_one = |input: &Input| {
            let mut events = Events::default();
            let mut sink = Sink::new(&mut events, Limits::default());
            source::read(input, &context, &mut Vec::new(), &mut sink).unwrap();
            let Sink { mut origins, fragments, .. } = sink;
            (input.path.clone(), Reading { origin: origins.remove(0), fragments, events })
        };
        inputs.iter().map(read_one).filter(|(_, reading)| reading.origin.source.is_some()).collect()
    }

    /// Fails if an input is read otherwise than `earlier`, and an export would not read it again.
    fn assert_changes_show(&self, earlier: &BTreeMap<PathBuf, Reading>, changed_file: &Path) {
        let (inputs, now) = (self.inputs(), self.read(None));
        let related = Related::new(&inputs, &[]);
        let is_stale = |input: &&Input| {
            earlier.get(&input.path).is_none_or(|Reading { origin, .. }| {
                !origin.matches(input.stamp)
                    || origin.dependencies.iter().any(|it| related.has_changed(self.reader, it))
            })
        };
        let stale: Vec<Input> = inputs.iter().filter(is_stale).cloned().collect();
        let linked = related.linked_from(&stale, Limits::default());
        for (path, reading) in &now {
            let is_read_again = stale.iter().chain(linked.iter().copied()).any(|input| input.path == *path);
            let is_same = |then: &Reading| then.fragments == reading.fragments && then.events == reading.events;
            assert!(is_read_again || is_same(&earlier[path]), "{path:?} depends on {changed_file:?} unnoticed");
        }
    }
}

impl Reading {
    fn assert_ledger_adds_up(&self) {
        let in_sessions: u64 = self.fragments.iter().map(|fragment| u64::from(fragment.records)).sum();
        assert_eq!(self.events.records, in_sessions, "{}", self.origin.path);
        // A damaged database can count rows that it no longer gives. That loss must be told.
        let is_told = self.origin.layout == Layout::Database && self.origin.is_damaged;
        assert!(self.origin.unaccounted == 0 || is_told, "{:?}", self.origin);
    }
}

#[test]
fn a_reader_claims_its_own_samples_and_reads_them_whole() {
    for samples in all_samples() {
        let (name, readings) = (samples.reader.source().name, samples.read(None));
        assert!(readings.values().any(|reading| reading.events.records > 0), "{name} gave no event");
        for (path, reading) in &readings {
            assert_eq!(reading.origin.source.as_deref(), Some(name), "{path:?}");
            assert!(!reading.origin.is_partial && reading.origin.malformed == 0, "{:?}", reading.origin);
            reading.assert_ledger_adds_up();
        }
    }
}

#[test]
fn a_source_gives_only_what_it_says_that_it_records() {
    let signs = [
        (Fact::Results, "subtype: Some(\"tool_result"),
        (Fact::Tokens, "output_tokens: Some"),
        (Fact::ExitCodes, "exit_code: Some"),
    ];
    for samples in all_samples() {
        let (source, readings) = (samples.reader.source(), samples.read(None));
        for (fact, sign) in signs {
            let has_it =
                readings.values().flat_map(|reading| &reading.events.printed).any(|event| event.contains(sign));
            assert!(source.records(fact) || !has_it, "{} has {fact:?}", source.name);
        }
    }
}

#[test]
fn reading_twice_gives_the_same() {
    all_samples().iter().for_each(|samples| assert_eq!(samples.read(None), samples.read(None)));
}

#[test]
fn every_event_points_into_a_real_file() {
    for samples in all_samples() {
        for locator in samples.read(None).values().flat_map(|reading| &reading.events.locators) {
            let content = fs::read(&locator.file).unwrap_or_else(|error| panic!("{locator}: {error}"));
            let lines = 1..=content.split_inclusive(|byte| *byte == b'\n').count() as i64;
            assert!(locator.line.is_none_or(|line| lines.contains(&line)), "{locator}");
        }
    }
}

#[test]
fn a_sample_that_is_cut_off_or_empty_keeps_the_ledger() {
    for samples in all_samples() {
        for file in files_in(samples.folder.path()) {
            let whole = fs::read(&file).unwrap();
            for eighths in 0..8 {
                fs::write(&file, &whole[..whole.len() * eighths / 8]).unwrap();
                for read_as in [None, Some(samples.reader)] {
                    samples.read(read_as).values().for_each(Reading::assert_ledger_adds_up);
                }
            }
            fs::write(&file, whole).unwrap();
        }
    }
}

#[test]
fn another_sources_samples_keep_the_ledger_when_they_are_forced_on_a_reader() {
    for samples in all_samples() {
        for reader in READERS {
            samples.read(Some(*reader)).values().for_each(Reading::assert_ledger_adds_up);
        }
    }
}

#[test]
fn an_input_is_read_again_when_a_file_that_bears_on_it_appears_or_changes() {
    for samples in all_samples() {
        for file in files_in(samples.folder.path()) {
            let (whole, with_it) = (fs::read(&file).unwrap(), samples.read(None));
            fs::write(&file, "{}").unwrap();
            samples.assert_changes_show(&with_it, &file);

            fs::remove_file(&file).unwrap();
            let without_it = samples.read(None);
            fs::write(&file, whole).unwrap();
            samples.assert_changes_show(&without_it, &file);
        }
    }
}

#[test]
fn text_reads_the_same_in_utf_16_with_pythons_nan_and_with_a_bad_byte() {
    let in_utf_16: fn(&str) -> Vec<u8> =
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with_nan: fn(&str) -> Vec<u8> = |text| text.replace("}\n", ",\"unused\":NaN}\n").into();
    let with_bad_byte: fn(&str) -> Vec<u8> =
        |text| text.split("}\n").map(str::as_bytes).collect::<Vec<_>>().join(&b",\"unused\":\"\xe9\"}\n"[..]);
    for rewrite in [in_utf_16, with_nan, with_bad_byte] {
        for samples in all_samples() {
            let outline = || -> Vec<_> {
                let fragments = samples.read(None).into_values().flat_map(|reading| reading.fragments);
                fragments
                    .map(|it| {
                        (it.origin, it.name, it.extras.parent_id.clone(), it.records, it.rows, it.extras.malformed)
                    })
                    .collect()
            };
            let before = outline();
            for file in files_in(samples.folder.path()) {
                // A database is no text.
                if let Ok(text) = fs::read_to_string(&file) {
                    fs::write(file, rewrite(&text)).unwrap();
                }
            }
            assert_eq!(outline(), before);
        }
    }
}
