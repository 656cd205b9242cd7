//! One file for each format. To add one, give it a `FORMAT` and a place in [`DATASET_FORMATS`].

mod atif;
mod chat;
mod evalite;
mod huggingface;
mod inspect;
mod noise;
mod openai;
mod preference;
mod promptfoo;
mod trl;

use super::format::DatasetFormat;

/// The formats that a dataset can be written in.
pub const DATASET_FORMATS: &[DatasetFormat] = &[
    evalite::FORMAT,
    inspect::FORMAT,
    promptfoo::FORMAT,
    huggingface::FORMAT,
    chat::FORMAT,
    trl::FORMAT,
    preference::FORMAT,
    atif::FORMAT,
];
