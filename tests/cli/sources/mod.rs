//! How each source is read.

mod agents;
mod claude_code;
mod codex;
mod opencode;
mod polly;
mod swarm_tools;
