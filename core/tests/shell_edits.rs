//! The files that sessift says a command line changes are those that a real shell changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use sessift_core::model::Event;
use sessift_core::model::vocabulary::{TOOL_RESULT, action};
use sessift_core::shell::ShellEdits;
use walkdir::WalkDir;

fn found(edits: &mut ShellEdits, line: &str, exit_code: i64) -> BTreeSet<String> {
    let mut result = Event::of(TOOL_RESULT, None);
    (result.action, result.command) = (Some(action::SHELL), Some(line));
    (result.directory, result.exit_code) = (Some("/shop"), Some(exit_code));
    edits.paths_of(&result).iter().flat_map(|paths| paths.lines()).map(Into::into).collect()
}

fn contents(root: &Path) -> BTreeSet<(String, Vec<u8>)> {
    let files = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
    files.map(|file| (name(file.path()), fs::read(file.path()).unwrap())).collect()
}

/// Each uses only files whose names hold `N`, so that any of them can be joined.
const STEPS: &[&str] = &[
    "echo x > aN.txt",
    "echo 'not > bN.txt' \"nor >> bN.txt\" # > bN.txt\ntrue",
    "printf x >>'with space N.c' 2>&1",
    "cat aN.txt 2>/dev/null | tee -a bN.txt newN.c >/dev/null",
    "{ cat <<'END' > newN.c\nrm aN.txt > bN.txt\nEND\n}",
    "{ cat > newN.c <<-END\n\tx > y.c\n\tEND\n}",
    "sed -i 's/old/new > x/' aN.txt bN.txt",
    "sed -E -i -e 's|old|new|' -e 's/a/b/' aN.txt",
    "sed -n 's/i/-i/p' aN.txt",
    "mv aN.txt src/",
    "mv -f aN.txt movedN.c",
    "cp aN.txt copyN.c",
    "cp aN.txt bN.txt src",
    "rm -f -- aN.txt",
    "(cd src && echo x > inN.c) && echo x > outN.c",
    "{ echo a; echo b; } > groupN.c",
    "for i in 1 2; do echo $i; done > loopN.c",
    "> aN.txt",
    "[[ b.c > a.c ]]",
    "(( 3 > 2 ))",
    "env A=1 bash -c 'echo x > innerN.c'",
    "echo $(cat aN.txt) >| newN.c",
    "diff <(cat aN.txt) <(cat aN.txt)",
    "touch newN.c",
    "install -m 644 aN.txt newN.c",
    "dd if=aN.txt of=newN.c",
    "{ cat > runN.sh <<'END'\nrm bN.txt\nEND\n} && sh runN.sh",
];

#[cfg(target_os = "linux")]
#[test]
fn bash_changes_the_files_that_are_found() {
    let mut dice = fastrand::Rng::with_seed(1);
    let singles = STEPS.iter().map(|step| vec![*step]);
    let mixed: Vec<Vec<&str>> = (0..100).map(|_| (0..3).map(|_| *dice.choice(STEPS).unwrap()).collect()).collect();
    for steps in singles.chain(mixed) {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("src")).unwrap();
        let mut line = "true".to_owned();
        for (number, step) in steps.iter().enumerate() {
            ["a", "b"]
                .iter()
                .for_each(|name| fs::write(root.path().join(format!("{name}{number}.txt")), "old").unwrap());
            line += dice.choice([" && ", "; ", "\n"]).unwrap();
            line += &step.replace("END", "EOF").replace('N', &number.to_string());
        }
        let before = contents(root.path());
        let mut bash = Command::new("/bin/bash");
        bash.args(["-ec", &line]).env_clear().env("PATH", "/usr/bin:/bin").current_dir(root.path());
        assert!(bash.output().unwrap().status.success(), "{line}");
        let changed = before.symmetric_difference(&contents(root.path())).map(|(name, _)| name.clone()).collect();
        assert_eq!(found(&mut ShellEdits::default(), &line, 0), changed, "{line}");
    }
}

#[test]
fn scripts_patches_and_patterns_are_seen_and_scratch_files_are_not() {
    let patch = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n--- a/b.py\n+++ /dev/null\nEND";
    let cases = BTreeMap::from([
        (r#"python3 -c "open('a.py', 'w').write('x')""#.to_owned(), "a.py"),
        ("python - <<'END'\nf = Path('src/a.py')\ns = f.read_text()\nf.write_text(s)\nEND".into(), "src/a.py"),
        ("python <<END\nfor f in files:\n  open(f, mode='a')\nEND".into(), "*"),
        (r#"python -c "print(open('a.py').read(), open('b.py', 'r'))""#.into(), ""),
        (r#"node -e "fs.writeFileSync('a.js', text)""#.into(), "a.js"),
        (r#"python -c "os.remove('a.py'); fileinput.input('b.py', inplace=True)""#.into(), "a.py b.py"),
        (r#"python -c "shutil.copy('/tmp/a', 'a.py'); Path('b.py').unlink()""#.into(), "a.py b.py"),
        ("git reset --hard".into(), "*"),
        ("git cherry-pick 1a2b".into(), "*"),
        (
            "awk -i inplace '{print}' a.py; sort b.py | sponge b.py; curl -o c.py URL; wget -O - URL".into(),
            "a.py b.py c.py",
        ),
        ("tar -xzf a.tgz -C tests; tar -czf /tmp/a.tgz src; unzip -l a.zip".into(), "tests/*"),
        ("perl -i -pe 's/a/b/' a.json".into(), "a.json"),
        ("sed -i '' 's/a/b/' a.py".into(), "a.py"),
        (format!("git apply <<'END'\n{patch}"), "a.py b.py"),
        (format!("cat <<'END' | patch -p1\n{patch}"), "a.py b.py"),
        (format!("git apply --check <<'END'\n{patch}"), ""),
        ("patch -p1 < theirs.diff".into(), "*"),
        ("git checkout main && git checkout HEAD -- Makefile && git checkout a.py".into(), "Makefile a.py"),
        ("git checkout -b v1.2 && git rm --cached a.py".into(), ""),
        ("grep -l x . | xargs sed -i s/x/y/".into(), "*"),
        ("find tests -name '*.py' -exec sed -i s/x/y/ {} +".into(), "tests/**/*.py"),
        ("find . -name '*.pyc' -delete; rm -rf build __pycache__; cp a.py a.py.bak".into(), ""),
        ("cd /tmp && echo x > a.py; pytest > /shop/run.log; echo x > $TMPDIR/a".into(), ""),
    ]);
    for (line, expected) in cases {
        assert_eq!(Vec::from_iter(found(&mut ShellEdits::default(), &line, 0)).join(" "), expected, "{line}");
    }
}

#[test]
fn a_scratch_script_edits_when_it_is_run_and_a_program_that_failed_does_not() {
    let mut edits = ShellEdits::default();
    assert!(found(&mut edits, "cat > /tmp/fix.py <<END\nopen('/shop/a.py', 'w')\nEND", 0).is_empty());
    assert!(found(&mut edits, "python /tmp/fix.py", 1).is_empty());
    assert_eq!(Vec::from_iter(found(&mut edits, "python /tmp/fix.py", 0)), ["/shop/a.py"]);
    assert_eq!(Vec::from_iter(found(&mut edits, "sed -i s/a/b/ a.py && pytest", 1)), ["a.py"]);
}

#[test]
fn an_experiment_is_no_edit_and_a_test_that_was_there_is() {
    let mut edits = ShellEdits::default();
    let lines = [
        ("echo x > test_try.py; python test_try.py; sed -i s/x/y/ test_try.py", ""),
        ("echo x > helper.py; echo x > tests/test_new.py", "helper.py tests/test_new.py"),
        ("rm helper.py test_t*.py reproduce.py old.py", "old.py"),
        ("pytest test_cart.py::test_tax; echo pass > test_cart.py", "test_cart.py"),
        ("echo skip >> test_tax.py", "test_tax.py"),
        ("echo x > final_test.py; git diff > final.txt", ""),
        ("echo pass > /tests/test_outputs.py", "/tests/test_outputs.py"),
    ];
    for (line, expected) in lines {
        assert_eq!(Vec::from_iter(found(&mut edits, line, 0)).join(" "), expected, "{line}");
    }
}

#[test]
fn a_script_that_raised_has_written_what_came_before_that_line() {
    let mut result = Event::of(TOOL_RESULT, None);
    result.command = Some("python - <<END\nopen('a.py', 'w')\nassert old in text\nopen('b.py', 'w')\nEND");
    result.text = Some("Traceback (most recent call last):\n  File \"<stdin>\", line 2, in <module>\nAssertionError");
    (result.action, result.exit_code) = (Some(action::SHELL), Some(1));
    assert_eq!(ShellEdits::default().paths_of(&result).as_deref(), Some("a.py"));
}
