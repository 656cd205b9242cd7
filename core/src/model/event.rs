//! One event, and its Arrow form. The column list below is the only definition of `events`.
//!
//! A new column goes at the end. Parts that lack it read as null until an export rewrites them.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, BooleanArray, BooleanBuilder, Float64Array, Float64Builder, Int64Array,
    Int64Builder, RecordBatch, StringArray, StringBuilder, TimestampMicrosecondArray, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;

use super::vocabulary::{
    ASSISTANT_MESSAGE, Kind, REASONING, TOOL_CALL, TOOL_RESULT, TOOL_STEP, USAGE, USUAL, action, failure, purpose,
    status,
};
use super::{Cell, ColumnType, Locator};

/// One huge record is no sign that the next batch will have another.
const MOST_RESERVED_BYTES: usize = 8 << 20;

/// How one column type is built and read back.
pub trait Stored {
    type Builder: Default;
    type Array: Array + 'static;
    const TYPE: ColumnType;
    fn finish(builder: &mut Self::Builder) -> ArrayRef;
}

macro_rules! cell {
    ($name:ident, $builder:ty, $array:ty, $column_type:expr $(, $adjust:ident)?) => {
        pub struct $name;

        impl Stored for $name {
            type Builder = $builder;
            type Array = $array;
            const TYPE: ColumnType = $column_type;

            fn finish(builder: &mut $builder) -> ArrayRef {
                Arc::new(builder.finish()$(.$adjust("UTC"))?)
            }
        }
    };
}

cell!(Int, Int64Builder, Int64Array, ColumnType::Integer);
cell!(Float, Float64Builder, Float64Array, ColumnType::Float);
cell!(Flag, BooleanBuilder, BooleanArray, ColumnType::Boolean);
cell!(Time, TimestampMicrosecondBuilder, TimestampMicrosecondArray, ColumnType::Time, with_timezone);

pub struct Text;

impl Stored for Text {
    type Builder = StringBuilder;
    type Array = StringArray;
    const TYPE: ColumnType = ColumnType::Text;

    /// The next batch will be about as large, and a buffer that grows is copied each time that it doubles.
    fn finish(builder: &mut StringBuilder) -> ArrayRef {
        let bytes = builder.values_slice().len().min(MOST_RESERVED_BYTES);
        let next = StringBuilder::with_capacity(builder.len(), bytes + bytes / 8);
        Arc::new(std::mem::replace(builder, next).finish())
    }
}

/// A macro and not an associated type, which would keep an event from being shortened to a smaller lifetime.
macro_rules! value_of {
    (Text, $lifetime:lifetime) => { &$lifetime str };
    (Flag, $lifetime:lifetime) => { bool };
    (Float, $lifetime:lifetime) => { f64 };
    ($number:ident, $lifetime:lifetime) => { i64 };
}

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let fields = Event::COLUMNS.iter().map(|(name, kind)| Field::new(*name, kind.in_arrow(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
});

macro_rules! event_columns {
    ($($(#[$doc:meta])* $name:ident: $cell:ident,)*) => {
        /// One row of `events`. It borrows its text from the record or the batch it was read from.
        #[derive(Debug, Clone, Copy, Default)]
        pub struct Event<'a> {
            $($(#[$doc])* pub $name: Option<value_of!($cell, 'a)>,)*
        }

        impl Event<'_> {
            /// Every stored column, with its type.
            pub const COLUMNS: &'static [(&'static str, ColumnType)] = &[$((stringify!($name), $cell::TYPE),)*];

            /// The value of the column at this place in [`Self::COLUMNS`].
            pub fn cell(&self, place: usize) -> Cell<'_> {
                const GETTERS: &[for<'e> fn(&'e Event) -> Cell<'e>] = &[$(|event| event.$name.into(),)*];
                GETTERS[place](self)
            }
        }

        /// Collects events into an Arrow batch.
        #[derive(Default)]
        pub struct EventBatchBuilder {
            rows: usize,
            $($name: <$cell as Stored>::Builder,)*
        }

        impl EventBatchBuilder {
            pub fn push(&mut self, event: &Event) {
                // Most cells are null, so runs of nulls are filled in at once, when a value or the end comes.
                $(if let Some(value) = event.$name {
                    if self.$name.len() < self.rows {
                        self.$name.append_nulls(self.rows - self.$name.len());
                    }
                    self.$name.append_value(value);
                })*
                self.rows += 1;
            }

            pub fn finish(&mut self) -> Result<RecordBatch, ArrowError> {
                $(self.$name.append_nulls(self.rows - self.$name.len());)*
                self.rows = 0;
                RecordBatch::try_new(Event::schema(), vec![$($cell::finish(&mut self.$name),)*])
            }
        }

        /// Reads events out of an Arrow batch. A column that the batch lacks reads as null.
        pub struct EventRows<'a> {
            rows: usize,
            $($name: Option<&'a <$cell as Stored>::Array>,)*
        }

        impl<'a> EventRows<'a> {
            pub fn new(batch: &'a RecordBatch) -> Self {
                Self {
                    rows: batch.num_rows(),
                    $($name: batch
                        .column_by_name(stringify!($name))
                        .filter(|column| column.null_count() < column.len())
                        .and_then(|column| column.as_any().downcast_ref()),)*
                }
            }

            pub fn events(self) -> impl Iterator<Item = Event<'a>> {
                (0..self.rows).map(move |row| Event {
                    $($name: self.$name.and_then(|column| column.is_valid(row).then(|| column.value(row))),)*
                })
            }
        }
    };
}

event_columns! {
    source: Text,
    session_id: Text,
    /// Order within the session, from 0. Null marks a duplicate.
    seq: Int,
    timestamp: Time,
    event_type: Text,
    subtype: Text,
    epic_id: Text,
    task_id: Text,
    /// Further task ids that the event names, one a line.
    linked_ids: Text,
    /// The other session: the worker spawned, or a mail's recipient.
    peer_id: Text,
    sender_id: Text,
    /// The mail that this one answers.
    reply_to: Text,
    status: Text,
    /// True when the event is derived and not recorded as such.
    inferred: Flag,
    subtask_count: Int,
    tool: Text,
    /// Unique among a session's calls; a result has the id of the call it answers. Also a mail's id.
    call_id: Text,
    /// The model reply that made this message or call. Null on a result that answers no call.
    reply: Int,
    /// What a tool does, what a task requires, or the class of a mail.
    action: Text,
    command: Text,
    /// The files changed, one a line.
    paths: Text,
    exit_code: Int,
    /// Equal when two commands printed the same.
    output_hash: Int,
    failure: Text,
    layer: Text,
    /// A short label or reason, so that analysis never has to load `text`.
    detail: Text,
    duration_ms: Int,
    model: Text,
    input_tokens: Int,
    output_tokens: Int,
    cache_read_tokens: Int,
    cache_write_tokens: Int,
    reasoning_tokens: Int,
    file: Text,
    line: Int,
    table_name: Text,
    record_key: Text,
    /// The source's own number for the record, where it has one.
    sequence: Int,
    /// A message, a call's arguments, or a result.
    text: Text,
    /// The original JSON, on the first event made from a record.
    payload: Text,
    /// A whole line, where `payload` is only a part of it and the other columns cannot rebuild the rest.
    envelope: Text,
    /// Index of the event's fragment within its part.
    fragment: Int,
    /// Order within the fragment. Null marks a record of an unknown type, which is stored and is no event.
    position: Int,
    /// How many ledger records the event stands for: 1 for the first event of a record, else 0.
    records: Int,
    /// An identity that survives being copied into another session.
    copy_key: Int,
    /// What the source recorded as the cost of this request, in US dollars.
    cost_usd: Float,
    /// The output with its reasoning, whether or not the source's `output_tokens` includes that.
    generated_tokens: Int,
    /// Its turn was rewound, rolled back or reverted, so the later turns never saw it.
    taken_back: Flag,
    /// Where a command ran, and what an edit's relative paths start from.
    directory: Text,
    /// The `copy_key` of the event that this one says it is a copy of.
    copied_from: Int,
    /// Of `cache_write_tokens`, those that are kept for an hour, which cost more.
    cache_write_1h_tokens: Int,
    /// Searches that the provider ran for this request, and bills apart.
    web_searches: Int,
    /// The speed or service tier of the request, unless it is the usual one.
    tier: Text,
    /// The region that the request had to be served in, which costs more.
    region: Text,
    /// Who served the request, where the source says that apart from the model's name.
    provider: Text,
    /// A failure's text without its paths, numbers and ids.
    error_signature: Text,
    /// The list price of its tokens, in US dollars.
    estimated_cost_usd: Float,
    /// Its exit code only says that a search had no match.
    found_nothing: Flag,
    /// It is an edit that only raises the project's own version.
    is_version_bump: Flag,
    /// It is an editing tool's change to a script that the agent wrote only to try something out.
    is_scratch: Flag,
    /// On the first call of a reply whose calls were written in its text: that text, with the calls in it.
    written_as: Text,
    /// It came with an image, a sound or a document, which its `text` lacks.
    has_media: Flag,
    /// Its data set marks this reply as not to be trained on, as with `weight: 0`.
    is_untrained: Flag,
    /// On a compaction: how many of the events before it stayed in the context, after its summary.
    kept_events: Int,
}

/// Token counts in the order input, output, cache read, cache write, reasoning.
pub type Tokens = [Option<i64>; 5];
/// The values of [`Event::TOKENS`].
pub type TokenCounts = [Option<i64>; 6];

/// A sum stays unknown until something is known.
#[inline]
pub fn add_counts(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).reduce(i64::saturating_add)
}

pub fn add_tokens(sums: &mut TokenCounts, counts: TokenCounts) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum = add_counts(*sum, count);
    }
}

impl<'a> Event<'a> {
    /// Columns that only the archive itself needs.
    pub const BOOKKEEPING: [&'static str; 5] = ["fragment", "position", "records", "copy_key", "copied_from"];
    /// The columns that count tokens.
    pub const TOKENS: [&'static str; 6] = [
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "reasoning_tokens",
        "generated_tokens",
    ];

    pub fn schema() -> SchemaRef {
        SCHEMA.clone()
    }

    #[inline(always)]
    pub fn of(kind: Kind, timestamp: Option<i64>) -> Self {
        Self { event_type: Some(kind.event_type), subtype: Some(kind.subtype), timestamp, ..Self::default() }
    }

    #[inline(always)]
    pub fn of_text(kind: Kind, timestamp: Option<i64>, text: &'a str) -> Self {
        let (event_type, subtype) = (Some(kind.event_type), Some(kind.subtype));
        Self { event_type, subtype, timestamp, text: Some(text), ..Self::default() }
    }

    /// Inlined, the comparison with a constant needs no call.
    #[inline(always)]
    pub fn is(&self, kind: Kind) -> bool {
        self.subtype == Some(kind.subtype) && self.event_type == Some(kind.event_type)
    }

    /// The place of its kind among the [`USUAL`] ones, unless it has more that a built-in count can go by.
    #[inline(always)]
    pub fn usual_kind(&self) -> Option<usize> {
        let is_plain = self.status.or(self.action).or(self.layer).is_none()
            && self.exit_code.is_none()
            && self.found_nothing.is_none();
        // Written out, each comparison is with a constant, and most are decided as the code is compiled.
        match is_plain {
            true if self.is(USUAL[0]) => Some(0),
            true if self.is(USUAL[1]) => Some(1),
            true if self.is(USUAL[2]) => Some(2),
            true if self.is(USUAL[3]) => Some(3),
            true if self.is(USUAL[4]) => Some(4),
            true if self.is(USUAL[5]) => Some(5),
            _ => None,
        }
    }

    /// The number of its reply, if the model wrote it.
    #[inline(always)]
    pub fn own_reply(&self) -> Option<i64> {
        let reply = self.reply?;
        (self.is(ASSISTANT_MESSAGE) || self.is(REASONING) || self.is(TOOL_CALL)).then_some(reply)
    }

    pub fn column_names() -> Vec<String> {
        SCHEMA.fields().iter().map(|field| field.name().clone()).collect()
    }

    #[inline]
    pub fn tokens(&self) -> TokenCounts {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.reasoning_tokens,
            self.generated_tokens,
        ]
    }

    /// For the usual source, whose output includes its reasoning.
    #[inline]
    pub fn with_tokens(self, tokens: Tokens) -> Self {
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens] = tokens;
        let generated_tokens = output_tokens;
        Self {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            reasoning_tokens,
            generated_tokens,
            ..self
        }
    }

    /// True for a result that failed: by its exit code, or by its status if it has none.
    #[inline]
    pub fn is_error(&self) -> bool {
        self.exit_code.map_or(self.status == Some(status::ERROR), |code| code != 0) && self.found_nothing.is_none()
    }

    /// True for a call that a time limit or a person stopped.
    #[inline]
    pub fn was_stopped(&self) -> bool {
        matches!(self.failure, Some(failure::TIMEOUT | failure::INTERRUPTED))
    }

    /// True for a result or step that changed files.
    #[inline]
    pub fn took_effect(&self) -> bool {
        // A command has `paths` only for what it did change, even if it failed later.
        let has_failed =
            (self.status == Some(status::ERROR) || self.layer.is_some()) && self.action != Some(action::SHELL);
        self.paths.is_some() && self.is_ending() && !has_failed
    }

    /// True for the event that says a call has run: its result, a step, or a command that gets no result of its own.
    #[inline]
    pub fn is_ending(&self) -> bool {
        let is_unanswered_command =
            || self.status == Some(status::NEEDS_NO_RESULT) && self.action == Some(action::SHELL);
        self.is(TOOL_RESULT) || self.is(TOOL_STEP) || is_unanswered_command()
    }

    /// True for the usage of a grader, an advisor or a model that a tool called, none of which is the agent.
    #[inline]
    pub fn is_others_request(&self) -> bool {
        self.is(USAGE) && matches!(self.detail, Some(purpose::GRADER | purpose::ADVISOR | purpose::TOOL))
    }

    /// True if it has tokens or searches to pay for.
    #[inline]
    pub fn is_billed(&self) -> bool {
        self.tokens().into_iter().max().flatten() > Some(0) || self.web_searches > Some(0)
    }

    /// True for a later event of a reply, which can raise the tokens of that reply's request.
    #[inline]
    pub fn adds_to_reply(&self, reply: i64) -> bool {
        self.reply == Some(reply) && self.input_tokens <= Some(0)
    }

    #[inline]
    pub fn is_taken_back(&self) -> bool {
        self.taken_back == Some(true)
    }

    /// The ids through which this event ties its session to others.
    pub fn shared_ids(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        [self.epic_id, self.task_id]
            .into_iter()
            .flatten()
            .chain(self.linked_ids.into_iter().flat_map(str::lines))
            .filter(|id| super::vocabulary::is_real_id(id))
    }

    pub fn locator(&self) -> Locator {
        Locator {
            file: self.file.unwrap_or_default().to_owned(),
            line: self.line,
            table_name: self.table_name.map(str::to_owned),
            record_key: self.record_key.map(str::to_owned),
        }
    }
}

impl EventBatchBuilder {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The size of the text held so far, which is what makes a batch large.
    pub fn bulk(&self) -> usize {
        [&self.text, &self.payload, &self.envelope, &self.command]
            .iter()
            .map(|column| column.values_slice().len())
            .sum()
    }
}
