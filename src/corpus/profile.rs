//! Loads a profile by name or from a file.

use std::path::{Path, PathBuf};

use crate::analysis::Filter;
use crate::analysis::filter::built_in::PROFILES;
use crate::analysis::filter::profile_file::ProfileFile;
use crate::error::{AtPath, Error, Result};
use crate::side_files::read_benchmark;
use crate::source::{Limits, exact_text, read_whole};

impl Filter {
    /// A built-in profile, or a TOML file together with the profiles that it extends.
    pub fn load(name_or_file: &str) -> Result<Self> {
        load_from(name_or_file, Path::new(""), &mut Vec::new())
    }

    /// Turns on `excludeOverlap`, with the task ids and texts of the benchmark in this file.
    pub fn exclude_overlap(mut self, file: &Path) -> Result<Self> {
        self.benchmark = Some(read_benchmark(file)?.into());
        Ok(self)
    }

    /// Gives it the `excludeOverlap` of another filter, without reading that benchmark's file again.
    pub fn exclude_overlap_like(mut self, other: &Self) -> Self {
        self.benchmark = other.benchmark.clone();
        self
    }
}

/// A file's name is relative to the file that says it. `chain` holds the files that led here.
fn load_from(name: &str, folder: &Path, chain: &mut Vec<PathBuf>) -> Result<Filter> {
    let path = folder.join(name);
    let looks_like_file = name.contains(['/', '\\', '.']);
    if PROFILES.iter().any(|profile| profile.name == name) || !looks_like_file && !path.is_file() {
        return Filter::profile(name);
    }
    path.metadata()
        .at("read the profile", &path)
        .map_err(|error| Error::usage(error).with_hint("`sessift profiles` lists the built-in ones"))?;
    // A pipe has no canonical path.
    let real = path.canonicalize().unwrap_or_else(|_| path.clone());
    if chain.contains(&real) {
        return Err(Error::usage(format!("{} extends itself", path.display()))
            .with_hint("end the chain of `extends` at a built-in profile"));
    }
    chain.push(real);
    let text = read_whole(&path, Limits::default().line_bytes as u64, "check that it is a profile")
        .and_then(exact_text)
        .at("read the profile", &path)
        .map_err(|error| Error::usage(error).with_hint("a profile is a TOML file in UTF-8"))?;
    let lay = |chain: &mut Vec<PathBuf>| {
        let file = ProfileFile::parse(&text)?;
        let folder = path.parent().unwrap_or(folder);
        let base = file.extends()?.map(|base| load_from(base, folder, chain)).transpose()?;
        let filter = file.lay_over(base.unwrap_or_default())?;
        file.overlap_file()?.into_iter().try_fold(filter, |filter, name| filter.exclude_overlap(&folder.join(name)))
    };
    lay(chain).map_err(|error| error.during(path.display()))
}
