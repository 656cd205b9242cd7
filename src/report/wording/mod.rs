//! The words for the typed values that `analysis` gives. Each is worded once, for documents and JSON alike.

mod command;
mod conclusion;
mod diagnosis;
mod filter;
mod gates;
mod notes;
mod remarks;

pub use command::ANY_INPUT;
pub use remarks::nothing_found;

use crate::analysis::findings::remark::Remark;
use crate::analysis::stats::scoring::Conclusion;
use crate::analysis::stats::suggestion::Misfit;
use crate::analysis::{Command, Note};

/// In JSON, each of these is the text that it displays as.
macro_rules! serialize_as_text {
    ($($value:ty),*) => {$(
        impl serde::Serialize for $value {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}

serialize_as_text!(Command, Conclusion, Misfit, Note, Remark);
