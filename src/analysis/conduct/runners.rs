//! The programs that test, build or lint, and those that only start another. To add one, add a row to [`RUNNERS`].

use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;

use crate::shell::{is_assignment, program_in};
use Role::{Always, Launches, Script, Subcommand, Targets};

/// Every list is of words with a space between them.
struct Runner {
    programs: &'static str,
    role: Role,
    /// Its options that take the next word as their value.
    valued: &'static str,
    /// Those whose value is the folder to run in.
    folder: &'static str,
    /// Those whose value picks one package of several.
    package: &'static str,
}

enum Role {
    /// It runs the command that follows one of these subcommands or, with none listed, its options.
    Launches(&'static str),
    /// It validates whatever it is given.
    Always,
    /// It validates under one of these subcommands or options.
    Subcommand(&'static str),
    /// It runs a script of the project, whose name tells.
    Script,
    /// It runs several such targets.
    Targets,
}

const fn row(programs: &'static str, role: Role) -> Runner {
    Runner { programs, role, valued: "", folder: "", package: "" }
}

impl Runner {
    const fn valued(self, valued: &'static str) -> Self {
        Self { valued, ..self }
    }

    const fn places(self, folder: &'static str, package: &'static str) -> Self {
        Self { folder, package, ..self }
    }
}

const NODE: &str = "npm pnpm yarn bun";
const NODE_FOLDER: &str = "-C --dir --prefix --cwd";
const NODE_PACKAGE: &str = "--filter -F --workspace workspace";

/// A program's rows are tried in order.
#[rustfmt::skip]
const RUNNERS: &[Runner] = &[
    row("env", Launches("")).valued("-u --unset").places("-C --chdir", ""),
    row("time nohup command exec stdbuf caffeinate cross-env dotenv xvfb-run rtk", Launches("")),
    row("sudo nice timeout gtimeout", Launches("")).valued("-u -n -k -s --signal --kill-after"),
    row("npx bunx pnpx uvx", Launches("")).valued("-p --package --from --with --python"),
    row("python python2 python3 py bash sh zsh php", Launches("")).valued("-c -W -X"),
    row("uv poetry pipenv pdm hatch rye pixi conda coverage", Launches("run"))
        .valued("--with --python -p --group --extra --env-file -e -n --name --source")
        .places("--directory --project -C", "--package"),
    row("bundle mise asdf opam", Launches("exec x")),
    row("rustup", Launches("run")),
    row("npm", Script).valued("--loglevel").places(NODE_FOLDER, "--workspace -w"),
    row(NODE, Script).places(NODE_FOLDER, NODE_PACKAGE),
    row(NODE, Launches("exec dlx x run")).places(NODE_FOLDER, NODE_PACKAGE),
    row("pnpm yarn bun", Launches("")).places(NODE_FOLDER, NODE_PACKAGE),
    row("turbo nx lerna composer hatch pdm pixi poe deno mise", Script).places("-C --cd", "--filter -F --scope"),
    row("make gmake ninja just task rake", Targets).valued("-f --file -j --jobs -I").places("-C --directory -d --dir", ""),
    row("mvn mvnw gradle gradlew sbt", Targets).valued("-x -P -f -s").places("-p --project-dir", "-pl --projects"),
    row("cargo", Subcommand("test t build b check c clippy nextest")).valued("--config -Z").places("-C --manifest-path", "-p --package"),
    row("go", Subcommand("test build vet")).places("-C", ""),
    row("dotnet swift zig bazel bazelisk stack cabal dune lein forge", Subcommand("test build runtest")),
    row("mix", Subcommand("test compile credo dialyzer")),
    row("dart flutter", Subcommand("test analyze build")),
    row("playwright manage.py django-admin rails artisan ng", Subcommand("test build")),
    row("vite next astro nuxt", Subcommand("build check lint")),
    row("ruff biome", Subcommand("check lint ci")),
    row("golangci-lint cypress pre-commit", Subcommand("run")),
    row("node tsx", Subcommand("--test")),
    row("cmake", Subcommand("--build")),
    row("meson", Subcommand("test compile")),
    row("terraform tofu", Subcommand("validate")),
    row("pytest py.test unittest tox nox mypy pyright basedpyright flake8 pylint", Always),
    row("tsc tsgo vue-tsc svelte-check eslint oxlint jest vitest mocha ava", Always),
    row("ctest rspec rubocop phpunit phpstan pest staticcheck gotestsum shellcheck swiftlint bats xcodebuild", Always),
    row("test.sh tests.sh run_tests.sh run-tests.sh runtests.py run_tests.py", Always),
];

/// The first words of the names of scripts and targets that validate, as in `test:unit` or `checkTypes`.
const VALIDATING: &str =
    "test tests t check lint build compile typecheck type tsc verify vet e2e spec all assemble package";
/// With one of these in its name, a script does something else.
const NOT_VALIDATING: &str = "watch clean setup update install";
/// With one of these options, nothing is validated, or not once.
const IDLE_OPTIONS: &str =
    "--version -version --help --collect-only --co --list -list --listTests --watch --init --dry-run --showConfig";

/// Where a validation ran, as far as its options say.
#[derive(Default)]
pub struct Target<'a> {
    pub folders: Vec<&'a str>,
    pub package: Option<&'a str>,
}

/// Whether these words run a test, build or lint.
pub fn validation_in(words: &[String]) -> Option<Target<'_>> {
    if is_idle(words) { None } else { recognise(words, 0) }
}

pub fn is_idle(words: &[String]) -> bool {
    words.iter().any(|word| word.starts_with('-') && has(IDLE_OPTIONS, word))
}

fn runners_of(program: &str) -> &'static [&'static Runner] {
    static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Runner>>> = LazyLock::new(|| {
        let listed = RUNNERS.iter().flat_map(|runner| runner.programs.split(' ').map(move |program| (program, runner)));
        listed.into_group_map().into_iter().collect()
    });
    BY_PROGRAM.get(program).map_or(&[], Vec::as_slice)
}

fn recognise(words: &[String], launchers: usize) -> Option<Target<'_>> {
    let (first, arguments) = words.split_first().filter(|_| launchers < 8)?;
    let program = program_in(first);
    let program = if program.starts_with("python3.") { "python3" } else { program };
    runners_of(program).iter().find_map(|runner| {
        let (operands, mut target) = runner.read(arguments);
        let operand = |index: usize| operands.get(index).map(|at| arguments[*at].as_str());
        let is_validation = match runner.role {
            Always => true,
            Subcommand(names) => {
                [operand(0), arguments.first().map(String::as_str)].into_iter().flatten().any(|word| has(names, word))
            }
            Script => operand(usize::from(has("run run-script task", operand(0)?))).is_some_and(names_validation),
            Targets if operands.is_empty() => has("make gmake ninja", program),
            Targets => operands.iter().any(|at| names_validation(&arguments[*at])),
            Launches(names) => {
                let skipped = usize::from(!names.is_empty());
                if skipped == 1 && !has(names, operand(0)?) || program == "command" && arguments.first()? == "-v" {
                    return None;
                }
                // What follows the launched program is that program's, and not the launcher's.
                let start = *operands.get(skipped + usize::from(program == "rustup"))?;
                target = runner.read(&arguments[..start]).1;
                let inner = recognise(&arguments[start..], launchers + 1)?;
                target.folders.extend(inner.folders);
                target.package = inner.package.or(target.package);
                true
            }
        };
        is_validation.then_some(target)
    })
}

impl Runner {
    /// The indexes of the arguments that are neither options nor settings, and what the options say.
    fn read<'a>(&self, arguments: &'a [String]) -> (Vec<usize>, Target<'a>) {
        let (mut operands, mut target) = (Vec::new(), Target::default());
        let mut rest = arguments.iter().map(String::as_str).enumerate();
        while let Some((index, word)) = rest.next() {
            let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            let mut value = || attached.or_else(|| Some(rest.next()?.1));
            if has(self.folder, option) {
                target.folders.extend(value().map(|path| path.trim_end_matches("Cargo.toml")));
            } else if has(self.package, option) {
                target.package = value();
            } else if has(self.valued, option) {
                value();
            } else if !is_setting(word) {
                operands.push(index);
            }
        }
        (operands, target)
    }
}

/// An option, a toolchain such as `+nightly`, a variable, or a number such as a time limit.
fn is_setting(word: &str) -> bool {
    word.starts_with(['-', '+']) || word.starts_with(|c: char| c.is_ascii_digit()) || is_assignment(word)
}

fn names_validation(name: &str) -> bool {
    // Gradle puts the project in front, as in `:app:test`.
    let name = if name.starts_with(':') { name.rsplit(':').next().unwrap_or(name) } else { name };
    let mut parts = name.split(|c: char| matches!(c, ':' | '-' | '_') || c.is_uppercase());
    parts.next().is_some_and(|first| has(VALIDATING, first)) && !parts.any(|part| has(NOT_VALIDATING, part))
}

pub fn has(list: &str, word: &str) -> bool {
    // Most words are in no list, which one search shows sooner than cutting it up.
    !word.is_empty() && list.contains(word) && list.split(' ').any(|listed| listed == word)
}
