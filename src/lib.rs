//! Columnar analytics over many AI-agent sessions.
//!
//! Open captures or archives as a [`Corpus`], describe a [`Filter`], and get [`Verdicts`]:
//!
//! ```
//! use sessift::{Corpus, Filter};
//!
//! let corpus = Corpus::open(["data-samples/audit102"])?;
//! let filter = Filter::profile("lenient")?.rule("spawns", "worker_spawns > 0")?;
//! let verdicts = corpus.judge(&filter)?;
//! assert_eq!(verdicts.passed()?, 8);
//! for step in verdicts.cascade()? {
//!     println!("{} dropped {} of {}", step.rule, step.dropped, step.entered);
//! }
//! # Ok::<(), sessift::Error>(())
//! ```
//!
//! The `sessift` command is a client of this library, so it can do nothing that you cannot.
//!
//! | To | Call |
//! |---|---|
//! | Audit, filter, list, search, sweep, compare, take statistics, contrast, inspect, query, ask a judge, or write a dataset | [`Corpus::select`], then a method of [`Selected`] |
//! | Look at one session | [`Corpus::explain`], [`Corpus::family`] |
//! | Tune, read and rate in a browser | [`Viewer`] |
//! | Keep sessions | [`export`], [`verify`], [`forget`], [`portable_sql`], [`capture`] |
//! | Print a result | [`Report::write`], or `serde` |
//!
//! Options and results can gain fields. So start from `default()` and set the ones that you need.

#![forbid(unsafe_code)]
#![warn(missing_docs, unnameable_types)]

mod analysis;
mod archive;
mod choice;
mod corpus;
mod dataset;
mod escape;
mod files;
mod ingest;
mod judge;
mod parallel;
mod polars_types;
mod repeats;
mod report;
mod scratch;
mod side_files;
mod survivors;
mod timestamp;
mod view;

use sessift_core::{digest, error, guard, json, masking, model, paths, private, shell, source, wording};

pub use analysis::columns::column::SessionColumn;
pub use analysis::columns::definitions::SESSION_COLUMNS;
pub use analysis::columns::session_type::session_types;
pub use analysis::expression::syntax::on_deep_stack;
pub use analysis::filter::built_in::{BUILT_IN_RULES, BuiltInRule, PROFILES, Profile, Setting};
pub use analysis::filter::listing::Listing;
pub use analysis::findings::check::Area;
pub use analysis::findings::{InspectOptions, check_names};
pub use analysis::search::Search;
pub use analysis::sql::portable::Dialect;
pub use analysis::sql::query::Query;
pub use analysis::stats::scoring::{StatsOptions, TasksOptions, Unscored};
pub use analysis::what_if::thresholds::VaryOptions;
pub use analysis::{CascadeStep, Filter, Needs, Selection, Unit, Verdicts};
pub use choice::Choice;
pub use corpus::{AuditOptions, Corpus, Family, Selected, SqlArchives, columns, portable_sql, verify};
pub use dataset::choosing::plan::Sampling;
pub use dataset::choosing::splits::Splits;
pub use dataset::format::DatasetFormat;
pub use dataset::formats::DATASET_FORMATS;
pub use dataset::options::DatasetOptions;
pub use dataset::shape::{Actions, Cases, MaskKey};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use guard::silence_caught_panics;
pub use ingest::options::{Observer, ReadOptions};
pub use ingest::ties::ties;
pub use ingest::update::export::{ExportOptions, export};
pub use ingest::update::forget::{ForgetOptions, forget};
pub use judge::endpoint::Endpoint;
pub use judge::options::{Asking, JudgeOptions};
pub use judge::question::{Question, RUBRICS};
pub use model::{Incomplete, Ledger, Locator, Warning, WarningKind};
/// The version of polars whose frames this crate returns.
pub use polars;
pub use report::{Format, Report, masked, printable};
pub use source::{CaptureSelector, ColumnMap, Limits, capture, default_locations, source_names};
pub use survivors::FilterOptions;
pub use timestamp::Timestamp;
pub use view::{ViewOptions, Viewer};

/// What the questions return. Where a command prints one as JSON, its fields are that JSON's keys.
pub mod results {
    pub use crate::analysis::columns::catalogue::ColumnInfo;
    pub use crate::analysis::filter::evidence::Evidence;
    pub use crate::analysis::filter::explain::{
        Explanation, Member, ProfileVerdict, RuleVerdict, SessionProblem, Span,
    };
    pub use crate::analysis::filter::judgements::{Judgement, Quote};
    pub use crate::analysis::filter::listing::SessionList;
    pub use crate::analysis::filter::verdicts::Group;
    pub use crate::analysis::findings::Inspection;
    pub use crate::analysis::findings::coverage::{Coverage, Root};
    pub use crate::analysis::findings::finding::Finding;
    pub use crate::analysis::findings::remark::Remark;
    pub use crate::analysis::findings::timeline::{Correspondence, Entry, Mail, Participant, Timeline};
    pub use crate::analysis::search::Matches;
    pub use crate::analysis::sql::query::QueryResult;
    pub use crate::analysis::stats::against::{Against, HarmfulRule};
    pub use crate::analysis::stats::audit::Audit;
    pub use crate::analysis::stats::breakdowns::{
        Category, EventCount, IgnoredType, KindCount, Passing, ProfileCount, RuleCount, TypeCount,
    };
    pub use crate::analysis::stats::diagnosis::Statement;
    pub use crate::analysis::stats::overview::SourceOverview;
    pub use crate::analysis::stats::representation::{HardHit, Representation};
    pub use crate::analysis::stats::scores::ScoreSummary;
    pub use crate::analysis::stats::scoring::{
        Conclusion, Contrast, Difference, GroupStats, Measure, Paired, Rate, Stats, TaskList,
    };
    pub use crate::analysis::stats::strata::{Estimated, Stratum};
    pub use crate::analysis::stats::suggestion::{Misfit, Suggestion};
    pub use crate::analysis::what_if::comparison::{Comparison, Flip};
    pub use crate::analysis::what_if::held_out::HeldOut;
    pub use crate::analysis::what_if::sweep::{Cell, Relaxation, Sweep};
    pub use crate::analysis::what_if::thresholds::{Cut, Known, Threshold, Thresholds, WeightedShares};
    pub use crate::analysis::what_if::variations::Variation;
    pub use crate::analysis::{Command, Note};
    pub use crate::archive::Verification;
    pub use crate::dataset::output::checks::RowChecks;
    pub use crate::dataset::output::ledger::{LeftOut, Pairing};
    pub use crate::dataset::writer::DatasetReport;
    pub use crate::ingest::update::export::ExportReport;
    pub use crate::ingest::update::forget::ForgetReport;
    pub use crate::ingest::update::prune::PrunedSession;
    pub use crate::judge::summary::{Answered, Done, JudgeReport, Pending};
    pub use crate::masking::{PeopleSeen, ReplacedName};
    pub use crate::model::SourceRead;
    pub use crate::source::Capture;
    pub use crate::survivors::{Filtered, Written};
}
