//! The files that a program changes, as its arguments and its input show.

use foldhash::HashMap;

use super::scripts::{in_patch_envelope, written_by_patch, written_by_script};
use super::{has, is_assignment, program_in};
use crate::paths::last_part;

/// Stands for files that are changed and not named.
pub const UNNAMED: &str = "*";

/// By file name, the text of the scripts and patches that a session has written through its shell.
pub type Written = HashMap<String, String>;

/// What a command does to files.
pub enum Effect<'a> {
    Changes(Vec<String>),
    /// It runs these lines in a shell of its own.
    Runs(&'a str),
}

pub fn effect_of<'a>(words: &'a [String], input: &'a str, written: &'a Written) -> Effect<'a> {
    let Some((first, arguments)) = launched(words).split_first() else { return Effect::Changes(Vec::new()) };
    let text_of = |file: &str| written.get(last_part(file)).map(String::as_str);
    // The code that an interpreter is given: after one of these options, in a file, or on its input.
    let code = |options: &str| match arguments.iter().position(|word| has(options, word)) {
        Some(option) => arguments.get(option + 1).map(String::as_str),
        None => operands(arguments, "").first().filter(|file| **file != "-").map_or(Some(input), |file| text_of(file)),
    };
    let program = program_in(first).trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let mut files = match program {
        "bash" | "sh" | "zsh" => return Effect::Runs(code("-c -lc -ec").unwrap_or_default()),
        _ if first.ends_with(".sh") => return Effect::Runs(text_of(first).unwrap_or_default()),
        _ if first.ends_with(".py") => written_by_script(text_of(first).unwrap_or_default()),
        "python" | "node" | "ruby" => written_by_script(code("-c -e --eval").unwrap_or_default()),
        "patch" => patched(arguments, input, written),
        "git" => changed_by_git(arguments, input, written),
        "apply_patch" => in_patch_envelope(input).map(Into::into).collect(),
        "find" => changed_by_find(arguments),
        _ => changed_operands(program, arguments).unwrap_or_default(),
    };
    let is_given_files = words[..words.len() - arguments.len()].iter().any(|word| word == "xargs");
    if is_given_files && changed_operands(program, arguments).is_some() {
        files = vec![UNNAMED.into()];
    }
    Effect::Changes(files)
}

/// The words from the program that does the work.
fn launched(words: &[String]) -> &[String] {
    const LAUNCHERS: &str = "sudo env time nohup command exec timeout xargs uv poetry";
    let is_lead_in = |word: &&String| {
        let is_setting = word.starts_with(|first: char| matches!(first, '-' | '{' | '0'..='9')) || is_assignment(word);
        has(LAUNCHERS, word) || is_setting || *word == "run"
    };
    match words.first() {
        Some(first) if has(LAUNCHERS, first) && words.get(1).is_none_or(|option| option != "-v") => {
            &words[words.iter().take_while(is_lead_in).count()..]
        }
        _ => words,
    }
}

/// The arguments that are no options. Each of the `valued` options takes the next as its value.
fn operands<'a>(arguments: &'a [String], valued: &str) -> Vec<&'a str> {
    let (mut found, mut rest) = (Vec::new(), arguments.iter().map(String::as_str));
    while let Some(word) = rest.next() {
        match word {
            "--" => found.extend(rest.by_ref()),
            _ if has(valued, word) => drop(rest.next()),
            _ if word.starts_with('-') && word != "-" => {}
            _ => found.push(word),
        }
    }
    found
}

/// What follows one of these options, unless it is the `-` of a standard stream.
fn value_of<'a>(arguments: &'a [String], options: &str) -> Option<&'a str> {
    arguments.iter().map(String::as_str).skip_while(|word| !has(options, word)).nth(1).filter(|value| *value != "-")
}

/// Nothing for a program that does not change the files that it is given.
fn changed_operands(program: &str, arguments: &[String]) -> Option<Vec<String>> {
    let short_options = || arguments.iter().filter_map(|word| word.strip_prefix('-')).filter(|it| !it.starts_with('-'));
    let is_in_place = || {
        short_options().any(|letters| letters.trim_start_matches(|flag| "Enrszpla0w".contains(flag)).starts_with('i'))
            || arguments.iter().any(|word| word.starts_with("--in-place"))
    };
    let files = match program {
        "rm" | "unlink" | "tee" | "sponge" | "ed" => operands(arguments, ""),
        "awk" | "gawk" if value_of(arguments, "-i") == Some("inplace") => {
            operands(arguments, "-i -v -F").into_iter().skip(1).collect()
        }
        "curl" => Vec::from_iter(value_of(arguments, "-o --output -so -sSo -Lo -sLo -fsSLo")),
        "wget" => Vec::from_iter(value_of(arguments, "-O -qO")),
        "tar"
            if arguments
                .first()
                .is_some_and(|mode| !mode.starts_with("--") && mode.contains('x') && !mode.contains('O')) =>
        {
            return Some(unpacked_into(value_of(arguments, "-C --directory")));
        }
        "unzip" if !short_options().any(|letters| letters.contains(['l', 'p', 't', 'v'])) => {
            return Some(unpacked_into(value_of(arguments, "-d")));
        }
        "touch" | "truncate" => operands(arguments, "-s -d -t -r"),
        "dd" => arguments.iter().filter_map(|word| word.strip_prefix("of=")).collect(),
        "cp" | "mv" | "ln" | "install" | "rsync" => return Some(copied(arguments, program == "mv")),
        "sed" | "gsed" | "perl" if is_in_place() => {
            const SCRIPT_OPTIONS: &str = "-e -f -pe -ne -lpe -0pe --expression --file";
            let has_named_script =
                arguments.iter().any(|word| has(SCRIPT_OPTIONS, word.split('=').next().unwrap_or("")));
            operands(arguments, SCRIPT_OPTIONS).into_iter().skip(usize::from(!has_named_script)).collect()
        }
        _ => return None,
    };
    Some(files.into_iter().map(Into::into).collect())
}

fn unpacked_into(folder: Option<&str>) -> Vec<String> {
    vec![format!("{}/{UNNAMED}", folder.unwrap_or("."))]
}

fn copied(arguments: &[String], removes_sources: bool) -> Vec<String> {
    let (mut sources, folder) = (operands(arguments, "-t -m -e --exclude"), value_of(arguments, "-t"));
    let Some(target) = folder.or_else(|| sources.pop()) else { return Vec::new() };
    let is_folder = folder.is_some() || sources.len() > 1 || target.ends_with(['/', '.']);
    let new = sources.iter().map(|it| if is_folder { format!("{target}/{}", last_part(it)) } else { target.into() });
    sources.iter().filter(|_| removes_sources).map(|source| source.to_string()).chain(new).collect()
}

fn changed_by_find(arguments: &[String]) -> Vec<String> {
    let after = |option: &'static str| arguments.iter().skip_while(move |word| !has(option, word)).skip(1);
    let run: Vec<String> = after("-exec -execdir").cloned().collect();
    let changes = run.split_first().is_some_and(|(first, rest)| changed_operands(program_in(first), rest).is_some());
    if !changes && arguments.iter().all(|word| word != "-delete") {
        return Vec::new();
    }
    let folder = arguments.first().filter(|word| !word.starts_with('-')).map_or(".", String::as_str);
    vec![format!("{folder}/**/{}", after("-name").next().map_or(UNNAMED, String::as_str))]
}

fn changed_by_git(arguments: &[String], input: &str, written: &Written) -> Vec<String> {
    let words = operands(arguments, "-C -c -s --source");
    let Some((subcommand, named)) = words.split_first() else { return Vec::new() };
    let rest = &arguments[arguments.iter().position(|word| word == subcommand).map_or(0, |at| at + 1)..];
    let leaves_files_alone = rest.iter().any(|word| has("--cached --staged --dry-run", word));
    match *subcommand {
        _ if leaves_files_alone => Vec::new(),
        "am" | "cherry-pick" | "revert" => vec![UNNAMED.into()],
        "apply" => patched(rest, input, written),
        "mv" => copied(rest, true),
        "reset" if rest.iter().any(|word| word == "--hard") => vec![UNNAMED.into()],
        "rm" | "restore" => named.iter().map(|file| if *file == "." { UNNAMED } else { file }.into()).collect(),
        "checkout" => {
            // A branch may have a dot too, as `v1.2` does, but seldom an ending of letters.
            let is_file =
                |word: &str| word.rsplit_once('.').is_some_and(|(_, end)| end.chars().all(char::is_alphabetic));
            let listed = rest.iter().position(|word| word == "--").map_or(0, |dashes| rest.len() - dashes - 1);
            let files = named.iter().enumerate().filter(|(at, word)| at + listed >= named.len() || is_file(word));
            files.map(|(_, file)| if *file == "." { UNNAMED } else { file }.into()).collect()
        }
        _ => Vec::new(),
    }
}

fn patched(arguments: &[String], input: &str, written: &Written) -> Vec<String> {
    if arguments.iter().any(|word| has("--check --stat --numstat --dry-run --version --help", word)) {
        return Vec::new();
    }
    let from_file = arguments.iter().find_map(|word| written.get(last_part(word)));
    written_by_patch(from_file.map_or(input, String::as_str))
}
