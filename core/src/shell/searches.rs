//! Tells a search that found nothing from a command that failed. Both exit with 1.

use super::{Command, Then, commands, has};
use crate::model::Event;

/// In a chain of `&&`, these are not what fails, unless the output says so.
pub const RELIABLE: &str = "cd pushd popd export unset set source . echo printf pwd true mkdir sleep nvm clear";
/// What the shell prints when it never got to the search.
const NOT_REACHED: [&str; 4] = ["cd: ", "no matches found", "No such file or directory", "Permission denied"];

/// True for a result whose exit code is that of a search without a match.
pub fn found_nothing(result: &Event) -> bool {
    // `xargs` turns its program's 1 into 123.
    let (Some(line), Some(code @ (1 | 123)), None) = (result.command, result.exit_code, result.layer) else {
        return false;
    };
    let commands = commands(line);
    let Some((last, earlier)) = commands.split_last() else { return false };
    let has_pipefail = line.contains("pipefail");
    let mut chain = earlier.iter().rev().take_while(|command| matches!(command.then, Then::And | Then::Pipe));
    let cannot_be_at_fault = |command: &Command| {
        command.then == Then::Pipe && !has_pipefail || has(RELIABLE, command.program()) || is_search(command)
    };
    is_search(last)
        && (code == 123) == (last.program() == "xargs")
        && chain.all(cannot_be_at_fault)
        && !NOT_REACHED.iter().any(|sign| result.text.is_some_and(|output| output.contains(sign)))
}

fn is_search(command: &Command) -> bool {
    let searches = |program: &str| has("grep egrep fgrep zgrep rg ag ack pgrep", program);
    searches(command.program())
        || command.starts_with("git grep")
        || command.program() == "xargs" && command.words.iter().any(|word| searches(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_the_search_itself_counts() {
        let cases = [
            ("cd /app && grep -rn x .", 1, "", true),
            ("cat a | rg x", 1, "", true),
            ("make; git grep x", 1, "make: error", true),
            ("find . | xargs grep -l x", 123, "", true),
            ("grep x missing", 2, "", false),
            ("cd nowhere && grep x a", 1, "bash: cd: nowhere: No such file or directory", false),
            ("python a.py && grep x out", 1, "ValueError", false),
            ("grep x a && python a.py", 1, "", false),
            ("set -o pipefail; pytest | grep passed", 1, "", false),
        ];
        for (line, code, output, expected) in cases {
            let result = Event { command: Some(line), exit_code: Some(code), text: Some(output), ..Event::default() };
            assert_eq!(found_nothing(&result), expected, "{line}");
        }
    }
}
