//! Where each command of a line runs.

use super::{Command, has};
use crate::paths;

/// For each command, the folder that the `cd`s before it lead to from `start`. One more is where the line ends.
pub fn folders(commands: &[Command], start: Option<&str>) -> Vec<String> {
    let start = paths::resolve(None, start.unwrap_or_default());
    // The folder in each subshell that is still open, the outermost first.
    let mut open: Vec<(&[usize], String)> = Vec::new();
    let mut found = Vec::new();
    for command in commands.iter().chain([&Command::default()]) {
        while open.last().is_some_and(|(subshells, _)| !command.subshells.starts_with(subshells)) {
            open.pop();
        }
        let here = open.last().map_or(&start, |(_, folder)| folder);
        found.push(here.clone());
        if has("cd pushd", command.program()) {
            let target = command.words[1..].iter().find(|word| *word == "-" || !word.starts_with('-'));
            let before = open.iter().rev().nth(1).map_or(&start, |(_, folder)| folder);
            let next = match target.map_or("~", String::as_str) {
                "-" => before.clone(),
                target => paths::resolve(Some(here), target),
            };
            open.push((&command.subshells, next));
        } else if command.program() == "popd" {
            open.pop();
        }
    }
    found
}
