//! What is known to change nothing. Anything else may have changed what the next command sees.

use super::runners::validation_in;
use crate::shell::{Command, Then, has};

const PROGRAMS: &str = "cat ls rg grep egrep head tail wc nl sort uniq cut tr diff cmp file stat tree pwd echo printf true \
                        which jq cd find fd sed awk basename dirname realpath";
const GIT: &str = "status diff log show blame grep ls-files rev-parse";
/// Options with which some of those write, run other programs, or wait for news.
const ACTIVE_OPTIONS: &str = "--in-place -delete -exec -execdir --exec --follow --fix --write";

pub fn only_looks(command: &Command) -> bool {
    let arguments = command.words.get(1..).unwrap_or_default();
    let is_active = |word: &String| match command.program() {
        "sed" | "awk" if word.starts_with("-i") || has("-Ei -ri -ni", word) => true,
        "tail" if has("-f -F", word) => true,
        _ => word.starts_with('-') && has(ACTIVE_OPTIONS, word),
    };
    let is_passive = match command.program() {
        "git" => arguments.iter().find(|word| !word.starts_with('-')).is_some_and(|word| has(GIT, word)),
        program => has(PROGRAMS, program),
    };
    is_passive && command.outputs.is_empty() && command.then != Then::Background && !arguments.iter().any(is_active)
}

/// Running the tests leaves the code as it was.
pub fn looks_or_validates(command: &Command) -> bool {
    let mends = || command.words.iter().any(|word| word.contains("fix") || has("--write -u", word));
    only_looks(command) || command.outputs.is_empty() && validation_in(&command.words).is_some() && !mends()
}

/// Logging the tests, waiting and committing leave the code as it was too.
pub fn leaves_the_code_alone(command: &Command) -> bool {
    let is_bookkeeping =
        ["git add", "git commit", "git push", "sleep", "tee"].iter().any(|words| command.starts_with(words));
    is_bookkeeping
        || looks_or_validates(&Command { words: command.words.clone(), then: command.then, ..Command::default() })
}

pub fn tool_only_looks(tool: &str) -> bool {
    const OPENINGS: [&str; 9] = ["read", "grep", "glob", "list", "view", "todo", "update_plan", "web", "tool_search"];
    let tool = tool.to_ascii_lowercase();
    has("ls toolsearch taskcreate taskupdate taskget tasklist", &tool)
        || OPENINGS.iter().any(|opening| tool.starts_with(opening))
}
