//! Asks a model questions about sessions, and writes its answers as labels.
//!
//! A session becomes a masked `transcript`, which is cut into `parts` that fit the model. Each part and `question`
//! make a `request`, whose hash is its name in the `store` of replies. An `endpoint` or a `batch` file fills the
//! store. The `answers` are then made from the store alone, so any run can be stopped and taken up again.

mod answers;
mod batch;
mod budget;
pub mod endpoint;
mod joining;
pub mod options;
mod parts;
pub mod question;
mod reply;
mod request;
pub mod run;
mod sending;
mod store;
pub mod summary;
mod transcript;
