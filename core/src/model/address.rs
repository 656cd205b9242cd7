//! What identifies a session of a run: the run that it belongs to, and its key there.
//!
//! A reader fills in an address from one file. `ingest::runs` then compares whole runs, and gives each session its
//! final id, run and task. It is serialised into an archive's catalog, so a new field needs a default.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::compact::{Text, Unaligned};
use super::origin::is_default;
use super::vocabulary::{MESSAGE, TOOL, USER_MESSAGE};
use super::{Event, identity, identity_after};

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    /// Its neighbours in a file share this.
    #[serde(flatten)]
    pub run: Arc<RunAddress>,
    /// The harness's own key for it within the run. A row that has only its number has none.
    pub key: Option<Text>,
    /// Its key, which is its name too, is only held as the start of its id. No archive stores such an address.
    #[serde(skip)]
    pub is_keyed_by_id: bool,
    pub local_task: Option<Arc<LocalTask>>,

    /// A digest of its first prompt, or 0.
    pub prompt_digest: i64,
    /// The digest of its transcript as far as its first reply, or 0.
    pub opening_digest: i64,
    /// A digest of its messages, calls and results. See [`digest_after`].
    pub transcript_digest: i64,
    /// A digest of its total tokens and cost. An archive of format version 2 has none.
    pub usage_digest: Option<Unaligned>,

    /// A retry has replaced it, and it is shown as a worker of that retry.
    pub is_earlier_try: bool,
    /// It is like an attempt that was forgotten, and was in the archive then as a session of its own.
    pub is_spared: bool,
    /// The archive that is being written has it already, or has an earlier edition of it.
    #[serde(skip)]
    pub is_stored: bool,
}

/// What the attempts of one run at one place have in common.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunAddress {
    /// The path of its file, folder or set of shards.
    pub place: Text,
    /// Its short name, before that is made unique.
    pub run_name: Text,
    pub kind: RunKind,
    /// A digest of the harness's own id for it. For a trace, it is that of the conversation's first trace.
    pub run_id: Option<i64>,
    /// The `model` of its attempts was taken from its file's name, so renaming the file changes it.
    pub model_is_from_name: bool,
    /// Another run has overwritten it. This is when it was last written, which tells such runs apart.
    pub overwritten: Option<u64>,
}

/// How the sessions at one place belong together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// The place is the run, and gives it its name.
    #[default]
    Place,
    /// A column names the run. One file can hold several such runs, and one run can fill several files.
    Labelled,
    /// A conversation that stands alone. It only shares the name of its folder with those beside it.
    Loose,
    /// A conversation in a folder of traces, whose events may be spread over the files.
    Trace,
}

/// A task whose id, such as `17`, means something only within its benchmark.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LocalTask {
    pub id: Text,
    /// The benchmark's name, where the source gives one.
    pub benchmark: Option<Text>,
    /// A digest of the question, where the source has a better sign of it than the first prompt.
    pub question_digest: Option<i64>,
}

impl Address {
    /// Its run, for changing it in this attempt alone.
    pub fn run_mut(&mut self) -> &mut RunAddress {
        Arc::make_mut(&mut self.run)
    }

    pub fn with_run(mut self, change: impl FnOnce(&mut RunAddress)) -> Self {
        change(self.run_mut());
        self
    }

    /// Takes the session's next event into its digests.
    #[inline(always)]
    pub fn add_event(&mut self, event: &Event) {
        self.transcript_digest = digest_after(self.transcript_digest, event).unwrap_or(self.transcript_digest);
        if self.opening_digest == 0 && event.reply.is_some() {
            self.opening_digest = self.transcript_digest;
        }
        self.note_prompt(event);
    }

    /// Takes in only the length of the event's text. Such an outline can show that two transcripts differ, but not that
    /// they are the same, and must not be stored.
    #[inline(always)]
    pub fn add_to_outline(&mut self, event: &Event) {
        if is_of_transcript(event) {
            let length = event.text.map_or(0, str::len) as i64;
            self.transcript_digest = self.transcript_digest.wrapping_mul(1_000_003).wrapping_add(length + 1);
        }
        self.note_prompt(event);
    }

    #[inline(always)]
    fn note_prompt(&mut self, event: &Event) {
        if self.prompt_digest == 0 && event.is(USER_MESSAGE) {
            self.prompt_digest = identity(&[event.text.unwrap_or_default()]);
        }
    }
}

/// The digest of a transcript that goes on with `event`, or nothing if that is no message, call or result.
///
/// The digest of a transcript that has grown therefore passes through its earlier one. Archives store these digests,
/// so this must never change.
#[inline(always)]
pub fn digest_after(digest: i64, event: &Event) -> Option<i64> {
    if !is_of_transcript(event) {
        return None;
    }
    let texts = [event.subtype.unwrap_or_default(), event.text.unwrap_or_default()];
    Some(identity_after(digest ^ event.timestamp.unwrap_or(0), &texts))
}

#[inline(always)]
fn is_of_transcript(event: &Event) -> bool {
    matches!(event.event_type, Some(MESSAGE | TOOL))
}
