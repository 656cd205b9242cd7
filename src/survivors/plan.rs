//! Chooses what to take of each capture, or says why the survivors cannot be taken out of it.

use std::cell::LazyCell;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::fates::Fates;
use crate::error::{AtPath, Error, Result};
use crate::ingest::holdings::{Holdings, Piece};
use crate::model::{Extent, Layout, Origin};
use crate::source::Limits;
use crate::source::cut::{Kept, may_have_leftovers};

const USE_DATASET: &str = "`sessift dataset` writes the sessions that pass from any input, in a format of your choice";

pub struct Plan<'a> {
    /// The captures that hold a survivor, in the order of their paths.
    pub cuts: Vec<Cut<'a>>,
    /// By session, whether it will be in the output.
    pub is_written: Vec<bool>,
    pub copies_left_out: u64,
    pub malformed_left_out: u64,
}

pub struct Cut<'a> {
    pub origin: &'a Origin,
    /// Absent if it is taken whole.
    pub kept: Option<Kept>,
}

/// The pieces of one capture that cannot be parted, since their records are the same or are mixed.
struct Block<'p> {
    extent: Extent,
    pieces: &'p [Piece],
    is_kept: bool,
}

impl<'a> Plan<'a> {
    /// A capture that has only copies is left out, unless `keeps_copy` holds for it.
    pub fn new(
        holdings: &'a Holdings,
        fates: &Fates,
        limits: Limits,
        keeps_copy: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        if let Some(archive) = holdings.archives.first() {
            return Err(cannot_cut(archive, "it is an archive, which does not keep the files that it was made from"));
        }
        let origins: HashMap<&str, &Origin> = holdings.origins().map(|origin| (&*origin.path, origin)).collect();
        let wanted = wanted(holdings, fates);
        let captures = holdings.pieces.iter().sorted_by_key(|(path, _)| path).map(|(path, pieces)| Capture {
            origin: origins[&**path],
            pieces,
            wanted: &wanted,
            takes_copies: pieces.iter().all(|piece| piece.is_copy) && keeps_copy(Path::new(&**path)),
        });
        let shares: Vec<_> = captures.collect_vec().par_iter().map(|it| it.share(holdings, fates, limits)).collect();

        let is_written = vec![false; fates.len()];
        let mut plan = Self { cuts: Vec::new(), is_written, copies_left_out: 0, malformed_left_out: 0 };
        for share in shares {
            let Share { cut, sessions, copies_left_out, malformed_left_out } = share?;
            plan.cuts.extend(cut);
            sessions.into_iter().for_each(|session| plan.is_written[session as usize] = true);
            plan.copies_left_out += copies_left_out;
            plan.malformed_left_out += malformed_left_out;
        }
        Ok(plan)
    }
}

struct Capture<'a, 'w> {
    origin: &'a Origin,
    pieces: &'a [Piece],
    /// By session.
    wanted: &'w [bool],
    takes_copies: bool,
}

/// What one capture gives to the plan.
struct Share<'a> {
    cut: Option<Cut<'a>>,
    sessions: Vec<u32>,
    copies_left_out: u64,
    malformed_left_out: u64,
}

impl<'a> Capture<'a, '_> {
    fn share(&self, holdings: &Holdings, fates: &Fates, limits: Limits) -> Result<Share<'a>> {
        let (origin, mut blocks) = (self.origin, Vec::new());
        if self.pieces.iter().any(|piece| self.is_needed(piece)) {
            check_source(origin, holdings)?;
            blocks = self.judged_blocks(fates)?;
        }
        let taken = || blocks.iter().filter(|block| block.is_kept).flat_map(|block| block.pieces);
        let is_wanted_copy = |piece: &&Piece| piece.is_copy && self.is_wanted(piece);
        let copies = self.pieces.iter().filter(is_wanted_copy).count() - taken().filter(is_wanted_copy).count();
        let sessions = taken().map(|piece| piece.session).collect_vec();
        let mut share = Share { cut: None, sessions, copies_left_out: copies as u64, malformed_left_out: 0 };
        if share.sessions.is_empty() {
            return Ok(share);
        }

        // A bad row is nobody's, and would stop a loader. A bad line of a transcript is part of its session.
        let is_of_rows = origin.layout != Layout::Whole && blocks[0].pieces.iter().any(|piece| piece.is_one_record);
        let has_bad_rows = is_of_rows && (origin.malformed > 0 || origin.is_partial);
        let (path, is_whole) = (Path::new(&*origin.path), !has_bad_rows && blocks.iter().all(|block| block.is_kept));
        let kept = if is_whole && !may_have_leftovers(path, origin.layout, limits).at("read", path)? {
            None
        } else if origin.is_partial && matches!(origin.layout, Layout::Values | Layout::List(_)) {
            return Err(cannot_cut(&origin.path, "its JSON is cut off, so a part of it would be no JSON either"));
        } else if is_of_rows {
            share.malformed_left_out = origin.malformed;
            Some(kept_rows(origin, &blocks))
        } else {
            Some(kept_lines(&blocks))
        };
        Ok(Share { cut: Some(Cut { origin, kept }), ..share })
    }

    /// Fails if a block has both a survivor and a dropped session.
    fn judged_blocks(&self, fates: &Fates) -> Result<Vec<Block<'a>>> {
        let (mut blocks, mut heads) = (blocks_of(self.origin.layout, self.pieces), Vec::new());
        for block in &mut blocks {
            block.find_heads(fates, &mut heads);
            // A transcript that opens with the history of another stays whole.
            block.is_kept =
                heads.iter().any(|it| if it.is_one_record { self.is_needed(it) } else { self.is_wanted(it) });
            let head_that = |is_wanted: bool| heads.iter().find(|head| self.is_wanted(head) == is_wanted);
            if let Some((kept, dropped)) = head_that(true).zip(head_that(false)) {
                let [kept, dropped] = [kept, dropped].map(|piece| fates.id(piece.session as usize));
                let cause = match self.origin.layout {
                    Layout::Whole => format!("it can only be taken whole, and {kept} passes while {dropped} does not"),
                    _ => format!(
                        "the records of {kept}, which passes, are mixed with those of {dropped}, which does not"
                    ),
                };
                return Err(cannot_cut(&self.origin.path, &cause));
            }
        }
        Ok(blocks)
    }

    fn is_wanted(&self, piece: &Piece) -> bool {
        self.wanted[piece.session as usize]
    }

    fn is_needed(&self, piece: &Piece) -> bool {
        self.is_wanted(piece) && (self.takes_copies || !piece.is_copy)
    }
}

/// By session, whether it passes. Without its retry an earlier try would read as the attempt, so it needs that too.
fn wanted(holdings: &Holdings, fates: &Fates) -> Vec<bool> {
    let mut wanted = (0..fates.len()).map(|row| fates.passes(row)).collect_vec();
    let passing = (0..fates.len()).filter(|row| fates.passes(*row));
    let passing: LazyCell<HashSet<_>, _> =
        LazyCell::new(|| passing.map(|row| (fates.source(row), fates.id(row))).collect());
    for piece in holdings.pieces.iter().flat_map(|(_, pieces)| pieces).filter(|piece| piece.is_earlier_try) {
        let row = piece.session as usize;
        wanted[row] &= fates.parent_id(row).is_some_and(|retry| passing.contains(&(fates.source(row), retry)));
    }
    wanted
}

fn check_source(origin: &Origin, holdings: &Holdings) -> Result<()> {
    if origin.layout == Layout::Database {
        Err(cannot_cut(&origin.path, "it is a database")
            .with_hint(format!("name the other inputs, or their sources with --source; or {USE_DATASET}")))
    } else if let Some(container) = &origin.container {
        Err(cannot_cut(container, "it is a zip or tar").with_hint(format!("unpack it first; or {USE_DATASET}")))
    } else if holdings.spooled.iter().any(|name| *name == *origin.path) {
        Err(cannot_cut(&origin.path, "it is a stream").with_hint(format!("save it to a file first; or {USE_DATASET}")))
    } else {
        Ok(())
    }
}

fn cannot_cut(name: &str, cause: &str) -> Error {
    Error::input(format!("cannot take the survivors out of {name} unchanged: {cause}")).with_hint(USE_DATASET)
}

/// In the order of their records. None is kept yet.
fn blocks_of(layout: Layout, pieces: &[Piece]) -> Vec<Block<'_>> {
    let is_divisible =
        layout == Layout::Lines || layout != Layout::Whole && pieces.iter().any(|piece| piece.is_one_record);
    let mut blocks: Vec<Block> = Vec::with_capacity(pieces.len());
    for (index, piece) in pieces.iter().enumerate() {
        match blocks.last_mut().filter(|last| !is_divisible || piece.extent.first <= last.extent.last) {
            Some(last) => {
                last.extent.include(piece.extent.last);
                last.pieces = &pieces[index - last.pieces.len()..=index];
            }
            None => blocks.push(Block { extent: piece.extent, pieces: &pieces[index..=index], is_kept: false }),
        }
    }
    blocks
}

impl Block<'_> {
    /// Finds the pieces that decide for it: all but the workers that are recorded inside their parents.
    fn find_heads(&self, fates: &Fates, heads: &mut Vec<Piece>) {
        heads.clear();
        if let [only] = self.pieces {
            return heads.push(*only);
        }
        let ids: HashSet<&str> = self.pieces.iter().map(|piece| fates.id(piece.session as usize)).collect();
        let has_parent_here =
            |piece: &Piece| fates.parent_id(piece.session as usize).is_some_and(|id| ids.contains(id));
        heads.extend(self.pieces.iter().filter(|piece| !has_parent_here(piece)));
    }
}

/// The kept rows, and the earlier episodes of each.
fn kept_rows(origin: &Origin, blocks: &[Block]) -> Kept {
    let mut rows = blocks.iter().filter(|block| block.is_kept).map(|block| block.extent).collect_vec();
    let episodes = origin.earlier_episodes.iter().filter(|(_, last)| rows.binary_search(&Extent::of(*last)).is_ok());
    rows.extend(episodes.map(|(earlier, _)| Extent::of(*earlier)).collect_vec());
    rows.sort();
    Kept(rows)
}

/// A line that names no session is kept only if it has no dropped one for a neighbour, whose it may be.
fn kept_lines(blocks: &[Block]) -> Kept {
    let runs = blocks.chunk_by(|a, b| a.is_kept == b.is_kept).collect_vec();
    let lines_of = |(index, run): (usize, &&[Block])| Extent {
        first: if index == 0 { 1 } else { run[0].extent.first },
        last: if index + 1 == runs.len() { u32::MAX } else { run[run.len() - 1].extent.last },
    };
    Kept(runs.iter().enumerate().filter(|(_, run)| run[0].is_kept).map(lines_of).collect())
}
