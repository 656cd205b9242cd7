//! One command line that tests, builds or lints: where it did so, and how it ended.

use std::cell::LazyCell;

use itertools::Itertools;

use super::outcome::Outcome;
use super::runners::{Purpose, Target, validation_in};
use super::summaries::Summary;
use crate::model::Event;
use crate::model::vocabulary::TOOL_CALL;
use crate::paths;
use crate::shell::{self, Command, RELIABLE, Then, has};

/// Terminus' tool. One view of the terminal answers all the commands of a reply, and is the result of the last.
pub const SHARING_OUTPUT: &str = "bash_command";

#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    /// As [`paths::resolve`] gives it. It is relative if the source does not say where the line started.
    pub folder: String,
    pub package: Option<String>,
    pub purpose: Purpose,
    pub language: Option<&'static str>,
    /// The names of the test files that it was narrowed to, if it was.
    pub files: Vec<String>,
}

pub struct Validation {
    /// One for each validating command of the line.
    pub places: Vec<Place>,
    /// An exit code of 0 means that all of them passed.
    zero_is_pass: bool,
    /// It is a shell script, which ends with 0 if only its last line does.
    is_script: bool,
    /// Any other code comes from one of them.
    other_is_failure: bool,
    /// Its output may sum up an earlier run too.
    may_show_two_runs: bool,
}

pub fn is_validation(line: &str) -> bool {
    shell::commands(line).iter().any(|command| validation_in(&command.words).is_some())
}

/// True for the result of a validation whose exit code does not settle how it went, or that may hold one's output.
pub fn needs_output(result: &Event) -> bool {
    let validation = result.command.and_then(|line| Validation::in_line(&shell::commands(line), None));
    result.tool == Some(SHARING_OUTPUT)
        || validation.is_some_and(|validation| validation.is_script || !validation.has_passed_by_exit_code(result))
}

pub fn outcome_of(result: &Event) -> Option<Outcome> {
    Validation::in_line(&shell::commands(result.command?), None)?.outcome(result)
}

impl Validation {
    pub(super) fn in_line(commands: &[Command], start: Option<&str>) -> Option<Self> {
        let (indexes, places): (Vec<usize>, Vec<Place>) = places(commands, start).into_iter().unzip();
        let first = *indexes.first()?;
        // The exit code of `a | b` and of `a; b` is b's, so only the line's last chain of `&&` has a say.
        let has_pipefail = commands
            .iter()
            .any(|command| command.program() == "set" && command.words.iter().any(|word| word == "pipefail"));
        let is_joined = |command: &&Command| matches!(command.then, Then::And | Then::Pipe);
        let chain = commands.len() - 1 - commands.iter().rev().skip(1).take_while(is_joined).count();
        let has_a_say = |index: usize| match commands[index].then {
            Then::Pipe => has_pipefail && index >= chain,
            _ => index >= chain && commands[commands.len() - 1].then != Then::Background,
        };
        let cannot_fail =
            |command: &Command| has(RELIABLE, command.program()) || has("tail head tee cat", command.program());
        let may_be_at_fault =
            (chain..commands.len()).filter(|index| has_a_say(*index) && !cannot_fail(&commands[*index])).collect_vec();
        let is_fallback = first > 0 && commands[first - 1].then == Then::Or;
        let without_options =
            |index: &usize| commands[*index].words.iter().filter(|word| !word.starts_with('-')).collect_vec();
        let runs_one_twice =
            !indexes.iter().map(without_options).zip(places.iter().map(|place| &place.folder)).all_unique();
        let prints_a_file = |(before, command): (&Command, &Command)| {
            before.then != Then::Pipe && has("cat tail head", command.program())
        };
        let may_show_two_runs =
            runs_one_twice || commands[first].then == Then::Pipe && commands.iter().tuple_windows().any(prints_a_file);
        Some(Self {
            zero_is_pass: !is_fallback && indexes.iter().all(|index| has_a_say(*index)),
            is_script: indexes.iter().any(|index| commands[*index].words.iter().any(|word| word.ends_with(".sh"))),
            other_is_failure: !may_be_at_fault.is_empty()
                && may_be_at_fault.iter().all(|index| indexes.binary_search(index).is_ok()),
            may_show_two_runs,
            places,
        })
    }

    fn has_passed_by_exit_code(&self, result: &Event) -> bool {
        result.exit_code == Some(0) && self.zero_is_pass
    }

    /// Nothing if it never ran.
    pub fn outcome(&self, result: &Event) -> Option<Outcome> {
        if result.is(TOOL_CALL) {
            return Some(Outcome::Unknown);
        }
        // These are a time limit's code, and those of a signal.
        let was_killed = result.exit_code.is_some_and(|code| matches!(code, ..0 | 124 | 130 | 137 | 141 | 143));
        if result.was_stopped() || was_killed {
            return Some(Outcome::Unknown);
        }
        if result.layer.is_some() || matches!(result.exit_code, Some(126 | 127)) {
            return None;
        }
        let summary = LazyCell::new(|| Summary::of(result.text.or(result.detail).unwrap_or_default()));
        if self.has_passed_by_exit_code(result) {
            return (!self.is_script || !summary.never_started()).then_some(Outcome::Passed);
        }
        let is_error = result.is_error();
        match summary.outcome(self.may_show_two_runs) {
            _ if summary.never_started() => None,
            _ if is_error && self.other_is_failure => Some(Outcome::Failed),
            outcome => Some(outcome),
        }
    }
}

/// The validating commands by index, each with the folder that the `cd`s before it lead to.
fn places(commands: &[Command], start: Option<&str>) -> Vec<(usize, Place)> {
    let found = commands.iter().enumerate().filter_map(|(index, it)| Some((index, validation_in(&it.words)?)));
    let folders = LazyCell::new(|| shell::folders(commands, start));
    let place = |(index, target): (usize, Target)| {
        let here: String = folders[index].clone();
        let folder = target.folders.iter().fold(here, |folder, next| paths::resolve(Some(&folder), next));
        let (package, files) = (target.package.map(Into::into), target.files.into_iter().map(Into::into).collect());
        (index, Place { folder, package, purpose: target.purpose, language: target.language, files })
    };
    found.map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failed, Passed, Unknown};
    use super::*;

    fn parsed(line: &str) -> Option<Validation> {
        Validation::in_line(&shell::commands(line), Some("/shop"))
    }

    #[test]
    fn a_validation_is_known_behind_prefixes_runners_and_options() {
        let lines = "CI=1 timeout -k 5 60s env -u HOME python3.12 -m pytest -q
            pnpm --filter web test
            yarn workspace web lint
            npm run --silent test:unit -- -t cart
            npm --prefix web t
            pnpm vitest run
            uv run --with pytest-cov pytest
            npx --yes playwright test
            cargo +nightly clippy --all-targets
            make -j4
            make clean check
            ./gradlew :app:testDebugUnitTest
            mvn -q clean verify
            bundle exec rspec spec/cart_spec.rb
            python manage.py test
            docker build -t shop .
            git ls-files -z | xargs -0 bunx biome check
            bunx prettier --check src
            bun run docker:build:api
            node --test
            bin/test sympy/core
            /bin/bash -lc 'cd web && .venv/bin/mypy .'
            for p in a b; do go vet ./$p; done";
        lines.lines().for_each(|line| assert!(is_validation(line), "{line}"));
    }

    #[test]
    fn a_runners_name_elsewhere_is_only_a_word() {
        let lines = [
            "pnpm --filter web add vitest",
            "npm install jest",
            "pip install pytest",
            "uv add --dev mypy",
            "rg 'a|pytest' .",
            "echo done # && cargo test",
            "git commit -m \"fix; make test\"",
            "cat > run.sh <<-'END'\ncargo test\nEND",
            "python -c 'import pytest'",
            "command -v pytest",
            "tsc --version",
            "make install",
            "prettier --write src",
            "docker run shop",
            "npm run test:watch",
            "cargo run -- test",
            "echo $(which pytest)",
            "",
        ];
        lines.into_iter().for_each(|line| assert!(!is_validation(line), "{line}"));
    }

    #[test]
    fn the_folder_follows_cd_subshells_and_options() {
        let folders = |line| parsed(line).unwrap().places.into_iter().map(|place| place.folder).collect_vec();
        assert_eq!(folders("cd api && npm test && cd ../web && npm test"), ["/shop/api", "/shop/web"]);
        assert_eq!(
            folders("(cd api && go vet); (cd web; tsc); make -C docs test"),
            ["/shop/api", "/shop/web", "/shop/docs"]
        );
        assert_eq!(folders("cd '/a b'; cd -; uv run --directory=py pytest"), ["/shop/py"]);
        assert_eq!(folders("cargo test --manifest-path api/Cargo.toml"), ["/shop/api"]);
    }

    #[test]
    fn the_exit_code_decides_only_when_it_is_the_runners() {
        let cases = [
            ("cd api && pytest 2>&1", 1, "", Some(Failed)),
            ("cargo build && cargo test", 101, "", Some(Failed)),
            ("pytest && git push", 0, "", Some(Passed)),
            ("pytest && git push", 1, "3 passed in 0.1s\nrejected", Some(Passed)),
            ("npm install && npm test", 1, "network error", Some(Unknown)),
            ("pytest | tail -1", 0, "=== 1 failed, 2 passed in 0.1s ===", Some(Failed)),
            ("pytest | tail -1", 0, "\x1b[32m2 passed, 1 xfailed in 0.1s\x1b[0m", Some(Passed)),
            ("pytest || pytest --lf", 0, "1 failed in 0.1s\n1 passed in 0.1s", Some(Unknown)),
            ("pytest | tail -1; cat old.log", 0, "1 passed in 0.1s\n1 failed in 0.1s", Some(Unknown)),
            ("pytest a | tail -1; pytest b | tail -1", 0, "1 failed in 0.1s\n1 passed in 0.1s", Some(Failed)),
            ("pytest || true", 0, "collected 3 items", Some(Unknown)),
            ("cargo test; echo $?", 0, "test result: ok. 1 passed\ntest result: FAILED. 0 passed", Some(Failed)),
            ("cargo test | grep FAIL", 1, "", Some(Unknown)),
            ("set -o pipefail; tsc | tee log", 2, "", Some(Failed)),
            ("pytest > log &", 0, "", Some(Unknown)),
            ("timeout 5 pytest", 124, "", Some(Unknown)),
            ("pytest", 127, "", None),
            ("./run_tests.sh", 0, "run_tests.sh: line 2: python3: command not found", None),
            ("./run_tests.sh", 0, "Done.", Some(Passed)),
            ("python -m pytest", 1, "/usr/bin/python3: No module named pytest", None),
            ("cd api && pytest", 1, "bash: line 1: cd: api: No such file or directory", None),
        ];
        for (line, exit_code, output, expected) in cases {
            let result = Event { exit_code: Some(exit_code), text: Some(output), ..Event::default() };
            assert_eq!(parsed(line).unwrap().outcome(&result), expected, "{line}");
        }
    }
}
