//! Where the evidence was missing or too weak for a check to speak.

use super::remark::Remark;

/// Of one run, or summed over several.
#[derive(Debug, Default, Clone, Copy)]
pub struct Gaps {
    /// Present where the source audits its turns: those that it audited, and all of them.
    pub audits: Option<(u64, u64)>,
    pub opaque_scripts: u64,
    /// Sessions whose last validation has no clear outcome, or may not be the last.
    pub doubtful_validations: u64,
    pub bad_records: u64,
    pub malformed: u64,
    pub runs_in_progress: u64,
}

impl std::iter::Sum for Gaps {
    fn sum<I: Iterator<Item = Self>>(gaps: I) -> Self {
        gaps.fold(Self::default(), |a, b| Self {
            audits: [a.audits, b.audits].into_iter().flatten().reduce(|a, b| (a.0 + b.0, a.1 + b.1)),
            opaque_scripts: a.opaque_scripts + b.opaque_scripts,
            doubtful_validations: a.doubtful_validations + b.doubtful_validations,
            bad_records: a.bad_records + b.bad_records,
            malformed: a.malformed + b.malformed,
            runs_in_progress: a.runs_in_progress + b.runs_in_progress,
        })
    }
}

impl Gaps {
    pub fn of_audits(&self) -> Option<Remark> {
        self.audits.map(|(audited, turns)| Remark::TurnAudits(audited, turns))
    }

    pub fn of_validations(&self) -> Option<Remark> {
        (self.doubtful_validations > 0).then_some(Remark::DoubtfulValidations(self.doubtful_validations))
    }

    pub fn remarks(&self) -> impl Iterator<Item = Remark> {
        let remarks = [
            self.of_audits(),
            (self.opaque_scripts > 0).then_some(Remark::OpaqueScripts(self.opaque_scripts)),
            self.of_validations(),
            (self.bad_records > 0).then_some(Remark::BadRecords(self.bad_records)),
            (self.runs_in_progress > 0).then_some(Remark::InProgress),
        ];
        remarks.into_iter().flatten()
    }
}
