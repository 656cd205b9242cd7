//! Finds the captures and archives of one run, with streams spooled and containers unpacked.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::warnings::Warnings;
use crate::archive::{Snapshot, is_archive};
use crate::digest::Hashing;
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::model::Stamp;
use crate::parallel::in_parallel;
use crate::private;
use crate::scratch::Scratch;
use crate::source::{self, Budget, Container, Form, Input, Limits, Unpacker};

const STDIN: &str = "stdin";
/// A zip can be made to hold itself.
const DEEPEST_NESTING: usize = 8;

#[derive(Default)]
pub struct Found {
    pub inputs: Vec<Input>,
    pub archives: Vec<Snapshot>,
    scratch: Option<Scratch>,
}

impl Found {
    pub fn search(paths: &[PathBuf], limits: Limits, warnings: &Warnings) -> Result<Self> {
        let mut found = Self::still_packed(paths, warnings, None)?;
        found.unpack_containers(limits, |_| false)?;
        Ok(found)
    }

    /// The first half of a search. An export names the archive that it writes, which may lie inside an input folder.
    pub fn still_packed(paths: &[PathBuf], warnings: &Warnings, export_to: Option<&Path>) -> Result<Self> {
        Scratch::remove_abandoned(&std::env::temp_dir());
        let (streams, paths): (Vec<PathBuf>, Vec<PathBuf>) = paths.iter().cloned().partition(|path| is_stream(path));
        let discovery = source::discover(&paths, is_archive, export_to.is_some())?;
        warnings.add_from_files(discovery.warnings);
        let archives = discovery.archives.iter().filter(|root| export_to != Some(root.as_path()));
        let archives = archives.map(|root| Snapshot::open(root)).collect::<Result<_>>()?;
        let mut found = Self { inputs: discovery.inputs, archives, scratch: None };
        for (number, stream) in streams.iter().enumerate() {
            found.spool(stream, number, export_to.is_some())?;
        }
        Ok(found)
    }

    /// Where the bytes behind a locator's file are.
    pub fn path_of(&self, file: &str) -> PathBuf {
        let within = |input: &Input| match Path::new(file).strip_prefix(input.alias.as_ref()?).ok()? {
            inside if inside.as_os_str().is_empty() => Some(input.path.clone()),
            inside => Some(input.path.join(inside)),
        };
        self.inputs.iter().find_map(within).unwrap_or_else(|| file.into())
    }

    fn scratch(&mut self) -> Result<&Path> {
        let scratch = self.scratch.take().map_or_else(Scratch::new, Ok)?;
        Ok(Scratch::as_ref(self.scratch.insert(scratch)))
    }

    /// Sessions with two origins are read twice, which a stream does not allow.
    fn spool(&mut self, stream: &Path, number: usize, is_for_export: bool) -> Result<()> {
        let path = self.scratch()?.join(format!("stream-{number}"));
        let mut file = private::create_file(&path)?;
        let mut name = if stream == Path::new("-") {
            io::copy(&mut io::stdin().lock(), &mut file).at("read", stream)?;
            STDIN.into()
        } else {
            File::open(stream).and_then(|mut pipe| io::copy(&mut pipe, &mut file)).at("read", stream)?;
            stream.to_string_lossy().into_owned()
        };
        if is_for_export {
            // Each stream is an origin of its own, and not a later edition of yesterday's.
            name = format!("{STDIN}.{}", &Hashing::of_file(&path)?.digest()[..12]);
        }
        self.inputs.push(Input {
            stamp: source::stamp(&path),
            path,
            alias: Some(name),
            is_named: true,
            ..Input::default()
        });
        Ok(())
    }

    /// The second half. A container for which `is_unchanged` holds is not unpacked.
    pub fn unpack_containers(&mut self, limits: Limits, is_unchanged: impl Fn(&Input) -> bool + Sync) -> Result<()> {
        let container_at = |(index, input)| Some((index, Container::of(input, &is_unchanged)?));
        let containers: Vec<(usize, Container)> = self.inputs.par_iter().enumerate().filter_map(container_at).collect();
        if containers.is_empty() {
            return Ok(());
        }
        let scratch = self.scratch()?.canonicalize()?;
        let unpacked = in_parallel(containers, |(index, container)| {
            let mut contents = Contents {
                budget: Budget::of(&self.inputs[index].path, limits),
                folder: scratch.join(index.to_string()),
                opened: 0,
                found: Self::default(),
            };
            let itself = contents.unpack(self.inputs[index].clone(), container, 1)?;
            Ok((index, itself, contents.found))
        })?;
        for (index, itself, found) in unpacked {
            self.inputs[index] = itself;
            self.inputs.extend(found.inputs);
            self.archives.extend(found.archives);
        }
        Ok(())
    }
}

/// What one container on disk holds, with the containers inside it.
struct Contents {
    budget: Budget,
    folder: PathBuf,
    opened: usize,
    found: Found,
}

impl Contents {
    /// Adds the members, and returns the input that takes the container's place.
    fn unpack(&mut self, input: Input, container: Container, depth: usize) -> Result<Input> {
        let name = input.name().into_owned();
        if depth > DEEPEST_NESTING {
            return Err(Error::input(format!("cannot unpack {name}: it lies inside {DEEPEST_NESTING} containers"))
                .with_code(ErrorCode::LimitReached)
                .with_hint("unpack the outer ones"));
        }
        self.opened += 1;
        let folder = self.folder.join(self.opened.to_string());
        private::create_folder(&folder)?;
        let failure = match (Unpacker { folder: &folder, budget: &mut self.budget }).unpack(container, &input.path) {
            Err(error) if source::is_fatal(&error) => return Err(error.during(format_args!("cannot unpack {name}"))),
            unpacked => unpacked.err().map(|error| error.with_its_hint().into()),
        };
        let discovery = source::discover(std::slice::from_ref(&folder), is_archive, true)?;

        if container == Container::CompressedDatabase {
            return Ok(match discovery.inputs.first().filter(|_| failure.is_none()) {
                Some(database) => Input { path: database.path.clone(), alias: Some(name), ..input },
                None => Input { form: Form::Unpacked(failure), ..input },
            });
        }
        let name_of = |path: &Path| {
            let inside = path.strip_prefix(&folder).unwrap_or(path).iter().map(|part| format!("/{}", part.display()));
            format!("{name}!{}", inside.collect::<String>())
        };
        for root in &discovery.archives {
            let mut snapshot = Snapshot::open(root).map_err(|error| error.during(name_of(root)))?;
            snapshot.name = name_of(root).into();
            self.found.archives.push(snapshot);
        }
        for member in discovery.inputs {
            let bytes = member.stamp.bytes;
            let mut member = Input {
                alias: Some(name_of(&member.path)),
                // Every member, however deep, is stamped by the one file on disk.
                stamp: if input.container.is_some() {
                    Stamp { bytes, ..input.stamp }
                } else {
                    input.stamp.of_member(bytes)
                },
                container: input.container.clone().or_else(|| Some(name.as_str().into())),
                is_named: false,
                ..member
            };
            if let Some(container) = Container::of(&member, |_| false) {
                member = self.unpack(member, container, depth + 1)?;
            }
            self.found.inputs.push(member);
        }
        Ok(Input { form: Form::Unpacked(failure), ..input })
    }
}

/// Standard input, a shell's `<(command)`, or a named pipe.
fn is_stream(path: &Path) -> bool {
    #[cfg(unix)]
    if path.metadata().is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())) {
        return true;
    }
    path == Path::new("-") || ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}
