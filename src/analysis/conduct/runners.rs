//! The programs that test, build or lint, and those that only start another. To add one, add a row to [`RUNNERS`].

use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;

use crate::paths::last_part;
use crate::shell::{has, is_assignment, program_in};
use Purpose::{Build, Lint, Test};
use Role::{Always, Environments, Launches, Only, Script, Subcommand, Targets};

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
    Always(Purpose),
    /// It runs the tests, unless one of these options chooses an environment for something else.
    Environments(&'static str),
    /// It validates under one of these subcommands or options.
    Subcommand(&'static str),
    /// It does so for one purpose, whatever they are called.
    Only(Purpose, &'static str),
    /// It runs a script of the project, whose name tells.
    Script,
    /// It runs several such targets.
    Targets,
}

/// What a validation checks. The later, the more its failure weighs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Build,
    /// Style and types.
    Lint,
    /// A target such as `check`, which may do any of the others.
    #[default]
    Mixed,
    Test,
}

impl Purpose {
    /// By the name of a subcommand, a script or a target.
    fn named(name: &str) -> Self {
        match name.trim_start_matches('-') {
            name if has("test tests t nextest runtest e2e spec", name) => Self::Test,
            name if has("build b compile assemble", name) => Self::Build,
            name if has("check c verify all package ci run", name) => Self::Mixed,
            _ => Self::Lint,
        }
    }

    /// True if a run for this purpose checks again what one for `earlier` found. Tests that ran were built.
    pub fn covers(self, earlier: Self) -> bool {
        self == earlier || self == Self::Mixed || self == Self::Test && earlier != Self::Lint
    }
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
    row("xargs", Launches("")).valued("-n -P -I -L -d"),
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
    row("cargo", Only(Build, "check c")).valued("--config -Z").places("-C --manifest-path", "-p --package"),
    row("cargo", Subcommand("test t build b clippy nextest")).valued("--config -Z").places("-C --manifest-path", "-p --package"),
    row("go", Subcommand("test build vet")).places("-C", ""),
    row("dotnet swift zig bazel bazelisk stack cabal dune lein forge", Subcommand("test build runtest")),
    row("mix", Subcommand("test compile credo dialyzer")),
    row("dart flutter", Subcommand("test analyze build")),
    row("playwright manage.py django-admin rails artisan ng", Subcommand("test build")),
    row("vite next astro nuxt docker podman", Only(Build, "build")),
    row("next astro nuxt", Only(Lint, "check lint")),
    row("ruff biome", Only(Lint, "check lint ci")),
    row("prettier black isort", Only(Lint, "--check")),
    row("golangci-lint pre-commit", Only(Lint, "run")),
    row("cypress", Only(Test, "run")),
    row("node tsx", Subcommand("--test")),
    row("cmake", Subcommand("--build")),
    row("meson", Subcommand("test compile")),
    row("terraform tofu", Subcommand("validate")),
    row("tox nox", Environments("-e -s --session")),
    row("pytest py.test unittest jest vitest mocha ava ctest rspec phpunit pest gotestsum bats xcodebuild", Always(Test))
        .valued("--ignore --deselect -k"),
    row("test.sh tests.sh run_tests.sh run-tests.sh runtests.py run_tests.py", Always(Test)),
    row("mypy pyright basedpyright flake8 pylint tsc tsgo vue-tsc svelte-check eslint oxlint", Always(Lint)),
    row("rubocop phpstan staticcheck shellcheck swiftlint", Always(Lint)),
];

/// The programs whose tests cannot be each other's. Any other may run those of every language.
const LANGUAGES: [&str; 4] =
    ["pytest py.test unittest tox nox manage.py", "npm pnpm yarn bun jest vitest mocha", "cargo", "go gotestsum"];
/// With one of these, the tests are built and not run.
const WITHOUT_TESTS: &str = "--no-run -DskipTests -DskipTests=true -Dmaven.test.skip=true";
/// The words in a name that say that it is about style or types.
const LINTING: &str = "lint flake8 ruff mypy pylint typing types typecheck style format fmt docs";
/// The first words of the names of scripts and targets that validate, as in `test:unit` or `checkTypes`.
const VALIDATING: &str =
    "test tests t check lint build compile typecheck type tsc verify vet e2e spec all assemble package";
/// With one of these in its name, a script does something else.
const NOT_VALIDATING: &str = "watch clean setup update install";
/// With one of these options, nothing is validated, or not once.
const IDLE_OPTIONS: &str =
    "--version -version --help --collect-only --co --list -list --listTests --watch --init --dry-run --showConfig";

/// What a validation is for, and where it ran as far as its options say.
#[derive(Default)]
pub struct Target<'a> {
    pub folders: Vec<&'a str>,
    pub package: Option<&'a str>,
    pub purpose: Purpose,
    /// One of [`LANGUAGES`].
    pub language: Option<&'static str>,
    /// The names of the test files that it was narrowed to, if it was.
    pub files: Vec<&'a str>,
}

/// Whether these words run a test, build or lint.
pub fn validation_in(words: &[String]) -> Option<Target<'_>> {
    let target = if is_idle(words) { None } else { recognise(words, 0) }?;
    let skips_tests = words.iter().any(|word| has(WITHOUT_TESTS, word))
        || words.windows(2).any(|it| it == ["-x", "test"]) && target.purpose != Test;
    Some(if skips_tests { Target { purpose: Build, ..target } } else { target })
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
    let program = match program {
        "test" if first.trim_start_matches("./") == "bin/test" => "test.sh",
        _ if program.starts_with("python3.") => "python3",
        _ => program,
    };
    runners_of(program).iter().find_map(|runner| {
        let (operands, mut target) = runner.read(arguments);
        let operand = |index: usize| operands.get(index).map(|at| arguments[*at].as_str());
        let subcommand_among = |names: &str| {
            [operand(0), arguments.first().map(String::as_str)].into_iter().flatten().find(|word| has(names, word))
        };
        let purpose = match runner.role {
            Always(purpose) => purpose,
            Environments(options) => {
                let chosen = arguments.iter().skip_while(|word| !has(options, word)).nth(1);
                if chosen.is_some_and(|names| names.split(',').all(is_about_style)) { Lint } else { Test }
            }
            Subcommand(names) => Purpose::named(subcommand_among(names)?),
            Only(purpose, names) => subcommand_among(names).map(|_| purpose)?,
            Script => match operand(usize::from(has("run run-script task", operand(0)?)))? {
                // Unlike make's target of that name, such a script seldom runs the tests.
                "check" => Lint,
                name => purpose_in_name(name)?,
            },
            Targets if operands.is_empty() => has("make gmake ninja", program).then_some(Build)?,
            Targets => {
                let purposes = operands.iter().filter_map(|at| purpose_in_name(&arguments[*at]));
                purposes.reduce(|one, other| if one == other { one } else { Purpose::Mixed })?
            }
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
                return Some(Target { folders: target.folders, package: inner.package.or(target.package), ..inner });
            }
        };
        let language = LANGUAGES.into_iter().find(|programs| has(programs, program));
        let files = test_files_among(operands.iter().map(|at| arguments[*at].as_str()));
        Some(Target { purpose, language, files, ..target })
    })
}

/// None if a folder is named too, since that may hold any.
fn test_files_among<'a>(operands: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let paths = operands.map(|operand| operand.split("::").next().unwrap_or(operand));
    let is_test = |name: &&str| {
        (name.contains("test") || name.contains("spec"))
            && name.rsplit_once('.').is_some_and(|(_, end)| has("py js jsx ts tsx rb", end))
    };
    let names = paths.filter(|path| path.contains(['/', '.']) || has("tests", path)).map(last_part);
    names.map(|name| Some(name).filter(is_test)).collect::<Option<_>>().unwrap_or_default()
}

fn is_about_style(name: &str) -> bool {
    name.split([':', '-', '_']).any(|part| has(LINTING, part))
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

/// Nothing for a script or a target that does not validate.
fn purpose_in_name(name: &str) -> Option<Purpose> {
    // Gradle puts the project in front, as in `:app:test`.
    let name = if name.starts_with(':') { name.rsplit(':').next().unwrap_or(name) } else { name };
    let parts = name.split(|c: char| matches!(c, ':' | '-' | '_') || c.is_uppercase()).collect_vec();
    // After a colon it is a step of something else, as in `docker:build`.
    let step = || name.split(':').skip(1).find(|part| has("test lint build typecheck check", part));
    let telling = parts.first().copied().filter(|first| has(VALIDATING, first)).or_else(step)?;
    // `check:types` and `test:lint` run no test.
    let purpose =
        if parts.len() > 1 && (telling == "check" || parts[0] == "test" && parts.len() == 2 && is_about_style(name)) {
            Lint
        } else {
            Purpose::named(telling)
        };
    parts.iter().all(|part| !has(NOT_VALIDATING, part)).then_some(purpose)
}
