//! Keeps a filter from writing over its inputs, or among them.

use std::path::{Path, PathBuf};

use super::FilterOptions;
use crate::dataset::output::folder::{self, Kind};
use crate::error::{AtPath, Error, Result};
use crate::source::input_path;

pub const SURVIVORS: Kind =
    Kind { manifest: ".sessift-filter/manifest.json", format: "sessift-filter", noun: "filtered copy" };

impl FilterOptions {
    /// Fails if `out` is taken, lies inside one of `inputs`, or holds one.
    ///
    /// Writing checks this too. Calling it first spares the wait for the captures to be read.
    pub fn check_destination(&self, inputs: &[PathBuf]) -> Result<()> {
        let Some(out) = &self.out else { return Ok(()) };
        let (real, above) = resolved(out).at("create", out)?;
        for (named, input) in inputs.iter().filter_map(|named| Some((named, input_path(named).ok()?))) {
            let relation = if input == real {
                "is"
            } else if real.starts_with(&input) || above.contains(&input) {
                "lies inside"
            } else if input.starts_with(&real) || input.canonicalize().is_ok_and(|target| target.starts_with(&real)) {
                "holds"
            } else {
                continue;
            };
            return Err(Error::input(format!("{} {relation} the input {}", out.display(), named.display()))
                .with_hint("name a folder outside the inputs with --out"));
        }
        folder::check(out, &SURVIVORS, self.force)
    }
}

/// Where a folder that need not exist really is, and the folders that the way to it goes down through.
fn resolved(out: &Path) -> std::io::Result<(PathBuf, Vec<PathBuf>)> {
    let (mut real, mut above) = (PathBuf::new(), Vec::new());
    for part in std::path::absolute(out)?.components() {
        if part == std::path::Component::ParentDir {
            real.pop();
            above.clear();
        } else {
            above.push(real.clone());
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    Ok((real, above))
}
