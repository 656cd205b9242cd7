//! The docs say what the definitions say, and their examples run. `interop/test_docs.py` runs those in Python.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::*;

const WALK_THROUGH: &str = "curating.md";

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn page(name: &str) -> String {
    std::fs::read_to_string(checkout().join("docs").join(name)).unwrap()
}

/// A page's code blocks in one language.
fn blocks(name: &str, language: &str) -> Vec<String> {
    let code = |rest: &str| rest.split("```").next().unwrap().to_owned();
    page(name).split(&format!("```{language}\n")).skip(1).map(code).collect()
}

/// The samples, and some of them again in the places that the docs give for a reader's own captures.
fn readers_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&samples(), "data-samples").copy(&checkout().join("examples"), "examples");
    sandbox
        .copy(&samples().join("claude-code"), "captures")
        .copy(&samples().join("claude-code"), "home/.claude/projects");
    sandbox.copy(&samples().join("swarm-tools"), "captures/swarm-tools");
    for (sample, archive) in [("swarm-tools", "laptop"), ("codex", "server")] {
        sandbox.ok(&format!("export @{sample} --out {archive}"));
    }
    sandbox
}

/// Runs the `sessift` commands in a page's `sh` blocks, in order, and returns what each printed.
///
/// It writes the files that the page writes with `cat`, and runs no other program, nor `view`, which would not end.
fn run_commands_of(name: &str) -> Vec<String> {
    let script = blocks(name, "sh").concat().replace("\\\n", "");
    let sandbox = std::cell::LazyCell::new(readers_folder);
    let (mut lines, mut outputs) = (script.lines(), Vec::new());
    while let Some(line) = lines.next() {
        if let Some(file) = line.strip_prefix("cat > ").and_then(|rest| rest.strip_suffix(" <<'END'")) {
            sandbox.write(file, lines.by_ref().take_while(|line| *line != "END").collect::<Vec<_>>().join("\n"));
        } else if let Some(arguments) = line.strip_prefix("sessift ").filter(|rest| !rest.starts_with("view ")) {
            let words = shlex::split(arguments).unwrap();
            let own = words.iter().map(String::as_str).take_while(|word| !["|", ">"].contains(word));
            let run = finish(sandbox.command("").args(own));
            let has_failed_its_gate = run.code == 3 && line.contains("--fail-");
            assert!(run.code == 0 || has_failed_its_gate, "in {name}, `{line}` gave {}:\n{}", run.code, run.err);
            outputs.push(run.out);
        }
    }
    outputs
}

#[test]
fn each_column_has_its_line() {
    let tables = page("tables.md");
    for column in sessift::SESSION_COLUMNS {
        let line = format!("| `{}` | {} | {} |", column.name(), column.type_name(), column.meaning());
        assert!(tables.contains(&line), "docs/tables.md lacks this line:\n{line}");
    }
}

#[test]
fn each_rule_has_its_line() {
    let filter = page("filter.md");
    for rule in sessift::BUILT_IN_RULES {
        let (name, flag) = (format!("| `{}` |", rule.name()), format!("| `--{}", rule.flag()));
        let is_listed = filter.lines().any(|line| line.starts_with(&name) && line.contains(&flag));
        assert!(is_listed, "docs/filter.md lacks a line such as:\n{name} {} {flag}` |", rule.help());
    }
}

fn pages() -> impl Iterator<Item = String> {
    let names = std::fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".md")).chain(["../README.md".into()])
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (link, dropped) = (Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap(), Regex::new(r"[^\w -]").unwrap());
    let anchor = |heading: &str| dropped.replace_all(&heading.to_lowercase(), "").trim().replace(' ', "-");
    for name in pages().chain(["../CHANGELOG.md".into()]) {
        let own = checkout().join("docs").join(&name);
        for found in link.captures_iter(&page(&name)) {
            let file = if found[1].is_empty() { own.clone() } else { own.with_file_name(&found[1]) };
            let has_heading = |wanted: &str| {
                let text = std::fs::read_to_string(&file).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(file.exists() && found.get(2).is_none_or(|it| has_heading(it.as_str())), "{name}: {}", &found[0]);
        }
    }
}

#[test]
fn every_command_in_the_docs_runs() {
    // The walk-through has a test of its own, which also reads the output.
    let others = pages().filter(|name| name != WALK_THROUGH);
    let commands: usize = others.map(|name| run_commands_of(&name).len()).sum();
    assert!(commands > 20, "only {commands} were found");
}

#[test]
fn the_walk_through_gives_what_it_says() {
    let outputs = run_commands_of(WALK_THROUGH);
    let expected = [
        "Fix the failing test",
        "6 groups by week and model",
        "by run and outcome",
        "never_solved",
        "times",
        "38 of 192",
        "maxPerTask 2",
        "failed_commands <= 1 separates them best",
        "cases to solved-rows",
        "of 24 tasks",
        "cases to rl-prompts",
        "3 of 102",
        "ses_4aa1",
        "requireReview",
        "requireReview",
        "test-review-1766636012605",
        "7 of 102",
    ];
    assert_eq!(outputs.len(), expected.len());
    outputs.iter().zip(expected).for_each(|(output, words)| assert_has(output, &[words]));
}

#[test]
fn the_example_profile_rules_and_prices_are_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write("profile.toml", &blocks("filter.md", "toml")[0]).ok("audit @audit102 --profile profile.toml");
    sandbox.write("prices.csv", &blocks("rules.md", "csv")[0]).ok("stats @codex --prices prices.csv");
    for rule in blocks("rules.md", "sql")[0].lines() {
        sandbox.ok(&format!("audit @audit102 --where \"{rule}\""));
    }
}

#[test]
fn the_readme_shows_real_output() {
    let sandbox = Sandbox::new();
    sandbox.copy(&samples(), "data-samples").copy(&checkout().join("examples"), "examples");
    let readme = page("../README.md");
    let jobs: Vec<&str> = readme.split("```console\n$ sessift ").skip(1).collect();
    assert_eq!(jobs.len(), 3);
    for job in jobs {
        let (command, shown) = job.split("```").next().unwrap().split_once('\n').unwrap();
        let output = sandbox.ok(command);
        shown.split("…\n").for_each(|part| assert!(output.contains(part), "{part} is not in:\n{output}"));
    }
}

/// The text of each Rust file below a folder of either crate's source.
fn sources_in(folder: &str) -> Vec<String> {
    let folders = ["src", "core/src"].map(|root| checkout().join(root).join(folder));
    let files = folders.into_iter().flat_map(WalkDir::new).flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "rs"));
    files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

#[test]
fn a_folder_imports_only_those_above_it_in_the_architecture() {
    let architecture = page("architecture.md");
    let table = architecture.lines().skip_while(|line| !line.starts_with("| Folder")).skip(2);
    let folders: Vec<_> = table.map_while(|row| row.split('`').nth(1)).collect();
    assert_eq!((folders[0], folders[folders.len() - 1]), ("model", "cli"));
    for (place, folder) in folders.iter().enumerate() {
        let source = sources_in(folder).concat();
        assert!(!source.is_empty(), "there is no folder {folder}");
        for below in &folders[place + 1..] {
            let import = Regex::new(&format!(r"\bcrate::(\{{[^;]*\b)?{below}\b")).unwrap();
            assert!(!import.is_match(&source), "{folder} imports {below}");
        }
    }
}

#[test]
fn the_architecture_quotes_real_code() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let source = squeezed(&sources_in("").concat());
    let examples = blocks("architecture.md", "rust");
    let quoted: Vec<_> = examples.iter().filter(|block| !block.contains("excludeCompacted")).collect();
    assert_eq!(quoted.len(), 3);
    for block in quoted {
        assert!(source.contains(&squeezed(block)), "the source no longer has:\n{block}");
    }
}

#[test]
fn the_table_of_sources_is_that_of_their_definitions() {
    use sessift_core::model::Fact::{Attempts, Conversation, ErrorFlags, ExitCodes, Results, Times, Tokens};
    let row = |source: &sessift_core::model::Source| {
        let marks = [Conversation, Results, ErrorFlags, ExitCodes, Tokens, Times, Attempts];
        let marks = marks.map(|fact| if source.records(fact) { " ✓ |" } else { " |" });
        format!("| `{}` | {} |{}\n", source.name, source.reads, marks.concat())
    };
    let table: String = sessift_core::source::sources().into_iter().map(row).collect();
    assert!(page("sources.md").contains(&table), "docs/sources.md lacks this table:\n{table}");
}
