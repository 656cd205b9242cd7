//! How a test, build or lint came out.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Failed,
    /// It ran, and neither its exit code nor its output tells.
    Unknown,
}
