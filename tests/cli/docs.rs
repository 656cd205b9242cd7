//! The docs say what the definitions say.

use std::path::Path;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)).unwrap()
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

#[test]
fn the_walk_through_gives_what_it_says() {
    let sandbox = crate::support::Sandbox::new();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
    sandbox
        .copy(&checkout.join("examples/team"), "examples/team")
        .copy(&checkout.join("data-samples/runs"), "data-samples/runs");
    let page = page("curating.md").replace("\\\n", "");
    let outputs: Vec<String> =
        page.lines().filter_map(|line| line.strip_prefix("sessift ")).map(|line| sandbox.ok(line)).collect();
    let said =
        ["Fix the failing test", "6 groups by week and model", "38 of 192", "failed_commands <= 1 separates them best"];
    assert_eq!(outputs.len(), said.len());
    outputs.iter().zip(said).for_each(|(output, words)| crate::support::assert_has(output, &[words]));
}

#[test]
fn the_readme_shows_real_output() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy(&crate::support::samples(), "data-samples");
    let readme = page("../README.md");
    let jobs: Vec<&str> = readme.split("```console\n$ sessift ").skip(1).collect();
    assert_eq!(jobs.len(), 3);
    for job in jobs {
        let (command, shown) = job.split("```").next().unwrap().split_once('\n').unwrap();
        let output = sandbox.ok(command);
        shown.split("…\n").for_each(|part| assert!(output.contains(part), "{part} is not in:\n{output}"));
    }
}
