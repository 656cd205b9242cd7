//! The columns of an event that are worked out from its others, in the same way for every source.

use super::signature::{error_signature, has_hidden_crash};
use super::version_bumps::{is_bump_by_shell, is_bump_by_tool};
use crate::model::vocabulary::{TOOL, TOOL_CALL, TURN, action, status};
use crate::model::{Event, EventColumns};
use crate::shell::{ShellEdits, found_nothing};

const OF_EDITS: EventColumns = EventColumns::of(&["paths", "is_version_bump", "is_scratch"]);
const SIGNATURE: EventColumns = EventColumns::of(&["error_signature"]);
const OF_FAILURES: EventColumns = SIGNATURE.and(EventColumns::of(&["found_nothing"]));

#[derive(Debug, Default, PartialEq)]
pub struct Derived {
    paths: Option<String>,
    is_version_bump: bool,
    is_scratch: bool,
    found_nothing: bool,
    error_signature: Option<String>,
}

/// Remembers what a later event's columns depend on.
#[derive(Default)]
pub struct Deriver {
    edits: ShellEdits,
    /// The fragment and the id of each call that raises a version and has no result yet.
    bumps: Vec<(Option<i64>, String)>,
}

impl Deriver {
    /// False for most events, which is quick to see.
    #[inline(always)]
    pub fn may_apply_to(event: &Event, wanted: EventColumns) -> bool {
        event.command.or(event.paths).or(event.status).or(event.layer).is_some()
            || wanted.has_any(OF_EDITS) && event.is(TOOL_CALL)
    }

    /// To be given each session's events in order. It works out only what is `wanted`.
    pub fn derive(&mut self, event: &Event, wanted: EventColumns) -> Derived {
        let found_nothing = wanted.has_any(OF_FAILURES) && found_nothing(event);
        let is_failed_call = event.event_type == Some(TOOL)
            && !event.is(TOOL_CALL)
            && (event.is_error() && !found_nothing || event.layer.is_some());
        let has_failed = is_failed_call
            || event.status == Some(status::FORMAT_ERROR)
            || event.is(TURN) && event.status == Some(status::FAILED);
        let may_edit = wanted.has_any(OF_EDITS) && event.event_type == Some(TOOL);
        let paths = may_edit.then(|| self.edits.paths_of(event)).flatten();
        let is_bump_by_shell = paths.is_some() && event.command.is_some_and(is_bump_by_shell);
        Derived {
            paths,
            is_version_bump: is_bump_by_shell || wanted.has_any(OF_EDITS) && self.ends_bump(event),
            is_scratch: wanted.has_any(OF_EDITS) && self.edits.is_scratch_edit(event),
            found_nothing,
            error_signature: (wanted.has_any(SIGNATURE) && (has_failed || has_hidden_crash(event)))
                .then(|| error_signature(event)),
        }
    }

    fn ends_bump(&mut self, event: &Event) -> bool {
        let Some(id) = event.call_id.filter(|_| event.action == Some(action::EDIT)) else { return false };
        if event.is(TOOL_CALL) {
            self.bumps.extend(event.text.is_some_and(is_bump_by_tool).then(|| (event.fragment, id.into())));
            return false;
        }
        self.bumps.extract_if(.., |(fragment, own)| *fragment == event.fragment && own == id).count() > 0
    }

    /// Forgets the sessions so far.
    pub fn clear(&mut self) {
        self.edits.clear();
        self.bumps.clear();
    }
}

impl Derived {
    #[inline]
    pub fn fill<'a>(&'a self, event: &mut Event<'a>) {
        event.paths = event.paths.or(self.paths.as_deref());
        event.is_version_bump = self.is_version_bump.then_some(true);
        event.is_scratch = self.is_scratch.then_some(true);
        event.found_nothing = self.found_nothing.then_some(true);
        event.error_signature = self.error_signature.as_deref().or(event.error_signature);
    }
}
