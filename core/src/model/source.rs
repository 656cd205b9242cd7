//! What a source can and cannot record, so that "did not happen" differs from "cannot tell".

/// A producer of captures.
#[derive(Debug)]
pub struct Source {
    pub name: &'static str,
    /// What its files are, for the table of sources in the docs.
    pub reads: &'static str,
    /// Raise this whenever the reader gives anything else for the same file, so that exports read it again.
    pub reader_version: u32,
    pub facts: &'static [Fact],
}

/// A kind of thing that a source may record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact {
    /// Messages and tool calls.
    Conversation,
    /// What the calls returned, and so whether an edit or a test took place.
    Results,
    Tokens,
    /// When its events took place.
    Times,
    /// Whether a call failed.
    ErrorFlags,
    /// Whether a command did.
    ExitCodes,
    /// Its sessions are attempts at tasks, each read whole from one record. Such a source is a run source.
    Attempts,
    /// That the harness rejected a reply as malformed.
    RejectedReplies,
    /// It holds other harnesses' sessions, and is not their agent.
    OtherAgents,
    Reviews,
    Violations,
    Decompositions,
    /// Epic and task ids that mean the same in every session.
    SharedIds,
    /// Reviews name the task they are about.
    TaskReviews,
    /// Turns that ended in an error.
    LostTurns,
    ProviderRetries,
    /// Its records are coordination lines already, and `payload` holds only the payload of one.
    LinePayloads,
}

impl Source {
    pub fn records(&self, fact: Fact) -> bool {
        self.facts.contains(&fact)
    }
}

/// A set of facts, for those who ask of each session and column.
#[derive(Debug, Clone, Copy, Default)]
pub struct FactSet(u32);

impl FactSet {
    #[inline]
    pub fn has(self, fact: Fact) -> bool {
        self.0 >> fact as u32 & 1 == 1
    }
}

impl FromIterator<Fact> for FactSet {
    fn from_iter<I: IntoIterator<Item = Fact>>(facts: I) -> Self {
        Self(facts.into_iter().fold(0, |set, fact| set | 1 << fact as u32))
    }
}
