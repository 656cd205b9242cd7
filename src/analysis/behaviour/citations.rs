//! Remembers which events a figure rests on, for when one session is explained.

/// What an event is evidence of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    FirstPrompt,
    Prompt,
    Reply,
    FinalAnswer,
    Submission,
    Patch,
    Verifier,
    InvalidCall,
    MostCalls,
    Ending,
    Loop,
    Command,
    Edit,
    Validation,
    LastValidation,
    Request,
    LargestRequest,
}

/// By `seq`. The default remembers nothing, since reading a corpus needs only the figures.
#[derive(Default)]
pub struct Citations(Option<Vec<(Topic, i64)>>);

impl Citations {
    pub fn remembering() -> Self {
        Self(Some(Vec::new()))
    }

    pub fn add(&mut self, topic: Topic, seq: Option<i64>) {
        if let (Some(cited), Some(seq)) = (&mut self.0, seq) {
            cited.push((topic, seq));
        }
    }

    pub fn into_list(self) -> Vec<(Topic, i64)> {
        self.0.unwrap_or_default()
    }
}
