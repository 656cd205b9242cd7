//! Unpacks zips, tars and compressed databases into a scratch folder, where they are searched like any other.
//!
//! Members are streamed to files and not to readers, because a reader may need a database, a sidecar or a parent.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use super::compression::{self, plain_name, plain_or_compressed};
use super::limit::{Budget, Limited, is_fatal, is_past_limit};
use super::names::suggests_capture;
use super::{Form, Input, links, sqlite};
use crate::error::{Error, Result};
use crate::private;
use crate::source::reader::Probe;
use crate::source::{claimant, file_name};

const TAR_BLOCK: usize = 512;
/// What each member takes from the budget beside its bytes, so that a million empty ones are refused too.
const MEMBER_COST: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    Zip,
    Tar,
    /// SQLite can only read a plain file.
    CompressedDatabase,
}

impl Container {
    /// `head` is the start of the content, after any decompression.
    pub fn starting_with(head: &[u8], is_compressed: bool) -> Option<Self> {
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            Some(Self::Zip)
        } else if head.starts_with(sqlite::MAGIC) {
            is_compressed.then_some(Self::CompressedDatabase)
        } else {
            head.first_chunk().is_some_and(is_tar_header).then_some(Self::Tar)
        }
    }

    /// Most inputs say in their names that they are JSON, and opening each twice would slow every run.
    pub fn of(input: &Input, is_known: impl Fn(&Input) -> bool) -> Option<Self> {
        let name = file_name(&input.path);
        let says_json = [".jsonl", ".json"].iter().any(|ending| plain_name(&name).ends_with(ending));
        if input.form != Form::File || says_json && !input.is_named || is_known(input) {
            return None;
        }
        let (content, is_compressed) = compression::open(&input.path).ok()?;
        let mut head = Vec::new();
        // A file that cannot be read is reported when its turn comes.
        content.take(TAR_BLOCK as u64).read_to_end(&mut head).ok()?;
        let is_one_capture = || claimant(Probe::Binary(input, &head)).is_some();
        Self::starting_with(&head, is_compressed).filter(|_| !is_one_capture())
    }
}

/// The oldest tars have no magic bytes, but every header has a checksum, with its own field taken as spaces.
fn is_tar_header(block: &[u8; TAR_BLOCK]) -> bool {
    let (before, field, after) = (&block[..148], &block[148..156], &block[156..]);
    // Text has no NUL there, which settles nearly every file at once.
    if !field.contains(&0) {
        return false;
    }
    let sum: u32 = before.iter().chain(&[b' '; 8]).chain(after).map(|byte| u32::from(*byte)).sum();
    tar::Header::from_byte_slice(block).cksum().is_ok_and(|stated| stated == sum)
}

/// Writes members under `folder`, until the budget of bytes that nested containers share is spent.
pub struct Unpacker<'a> {
    pub folder: &'a Path,
    pub budget: &'a mut Budget,
}

impl Unpacker<'_> {
    /// What came before a failure stays unpacked.
    pub fn unpack(&mut self, container: Container, path: &Path) -> Result<()> {
        let (mut content, is_compressed) = compression::content_of(self.budget.counting(File::open(path)?))?;
        match container {
            Container::Tar => self.unpack_tar(content),
            Container::CompressedDatabase => self.unpack_database(path, &mut content),
            Container::Zip if is_compressed => {
                // A zip's index is at its end, so it cannot be read from a stream.
                let mut plain = tempfile::tempfile_in(self.folder)?;
                self.copy(&mut content, &mut plain)?;
                self.unpack_zip(plain)
            }
            Container::Zip => self.unpack_zip(File::open(path)?),
        }
    }

    /// Its latest rows may be in the log beside it.
    fn unpack_database(&mut self, path: &Path, content: &mut dyn Read) -> Result<()> {
        let name = PathBuf::from(plain_name(&file_name(path)));
        self.write(&name, content)?;
        let log = sqlite::beside(&name, "-wal");
        match plain_or_compressed(path.with_file_name(&log)) {
            found if found.is_file() => self.write(&log, &mut compression::open(&found)?.0),
            _ => Ok(()),
        }
    }

    fn unpack_tar(&mut self, content: impl Read) -> Result<()> {
        // With a budget of its own, what a tar holds between its members is bounded too.
        let inner = Limited { content: BufReader::new(content), budget: self.budget.clone() };
        let mut tar = tar::Archive::new(ZeroCounter { inner, trailing_zeros: 0 });
        // Two tars that were concatenated have end marks between them.
        tar.set_ignore_zeros(true);
        let (mut blob_links, mut capture_links) = (Vec::new(), Vec::new());
        for member in tar.entries().map_err(damaged)? {
            let mut member = member.map_err(damaged_or_too_large)?;
            let kind = member.header().entry_type();
            let name = member.path().map_err(damaged)?.into_owned();
            if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
                self.write(&name, &mut member)?;
            } else if let Some(target) = member.link_name().map_err(damaged)? {
                // Any other link is a second name for a member, or leads out of the tar.
                let target = name.with_file_name(&*target);
                match kind.is_symlink() {
                    true if links::is_blob(&target) => blob_links.push((name, target)),
                    true if suggests_capture(&file_name(&name)) => capture_links.push((name, target)),
                    _ => {}
                }
            }
        }
        self.name_blobs(blob_links)?;
        if let Some((name, _)) = capture_links.iter().find(|(_, target)| !self.folder.join(resolved(target)).exists()) {
            return Err(leads_out(name));
        }
        // A tar that is cut between two members looks whole, but for the block of zeros that ends one.
        if tar.into_inner().trailing_zeros < TAR_BLOCK { Err(damaged("its end is missing")) } else { Ok(()) }
    }

    /// Puts each blob in the places of the links to it. No link is made: one could lead anywhere on this machine.
    fn name_blobs(&mut self, blob_links: Vec<(PathBuf, PathBuf)>) -> Result<()> {
        let mut named = BTreeSet::new();
        for (name, target) in blob_links {
            let blob = self.folder.join(resolved(&target));
            if blob.is_dir() {
                continue;
            }
            self.write(&name, &mut File::open(&blob).map_err(|_| leads_out(&name))?)?;
            named.insert(blob);
        }
        Ok(named.into_iter().try_for_each(fs::remove_file)?)
    }

    /// A zip's members stand alone, so a bad one costs only itself.
    fn unpack_zip(&mut self, file: File) -> Result<()> {
        let mut zip = zip::ZipArchive::new(BufReader::new(self.budget.counting(file))).map_err(damaged)?;
        let mut first_failure = None;
        for index in 0..zip.len() {
            let unpacked = zip.by_index(index).map_err(damaged).and_then(|mut member| {
                // Some Windows programs separate folders with a backslash.
                let name = member.name().map_err(damaged)?.replace('\\', "/");
                if member.is_file() { self.write(Path::new(&name), &mut member) } else { Ok(()) }
            });
            match unpacked {
                Err(error) if is_fatal(&error) => return Err(error),
                unpacked => first_failure = first_failure.or(unpacked.err()),
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    fn write(&mut self, name: &Path, content: &mut dyn Read) -> Result<()> {
        // Without `..` and the root, a name cannot lead out of the folder.
        let name: PathBuf = name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let mut path = self.folder.join(&name);
        // A tar that was appended to has a name twice. Both are read.
        let mut copy = 1;
        while path.exists() {
            copy += 1;
            path = self.folder.join(format!("~{copy}")).join(&name);
        }
        self.budget.spend(MEMBER_COST * copy)?;
        private::create_folder(path.parent().unwrap_or(self.folder))?;
        self.copy(content, &mut private::create_file(&path)?)
    }

    fn copy(&mut self, content: &mut dyn Read, file: &mut File) -> Result<()> {
        let mut limited = Limited { content, budget: self.budget.clone() };
        let copied = io::copy(&mut limited, file);
        *self.budget = limited.budget;
        match copied {
            Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                Err(Error::from(error).with_hint("set TMPDIR to a folder with room for its members"))
            }
            copied => copied.map(drop).map_err(damaged_or_too_large),
        }
    }
}

/// A member's name with each `..` applied, and with none left that could lead out of the container.
fn resolved(name: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for part in name.components() {
        match part {
            Component::Normal(part) => path.push(part),
            Component::ParentDir => _ = path.pop(),
            _ => {}
        }
    }
    path
}

/// Counts the zeros that what has been read ends in.
struct ZeroCounter<R> {
    inner: R,
    trailing_zeros: usize,
}

impl<R: Read> Read for ZeroCounter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let zeros = buffer[..count].iter().rev().take_while(|byte| **byte == 0).count();
        self.trailing_zeros = if zeros == count { self.trailing_zeros + zeros } else { zeros };
        Ok(count)
    }
}

fn leads_out(link: &Path) -> Error {
    Error::input(format!("its link {} leads to a file that it does not hold", link.display()))
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("it is truncated, damaged or encrypted ({cause})"))
}

fn damaged_or_too_large(error: io::Error) -> Error {
    if is_past_limit(&error) { error.into() } else { damaged(error) }
}
