//! The fields of one part of a message.

use crate::json::json_record;

json_record!(pub Part { kind = "type", text, synthetic, time, tool, name, id, state, call_id = "callID" });

json_record!(
    /// How far a `tool` part has come.
    pub State { status, input, output, content, error, metadata, time }
);
