//! Makes a Hugging Face data set's card fit what is left of it.
//!
//! `datasets` fails if a split is not of the size that the card's YAML gives, or if a pattern there matches no file.
//! Only those entries are taken out, line by line, so that the rest stays as its author wrote it.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use regex::Regex;

use crate::source::{Limits, read_whole, text_of};

pub const NAME: &str = "README.md";
const NOTE: &str =
    "> This copy has only the sessions that passed a filter. The text below is about the whole data set.";
/// The keys under `dataset_info` that describe the whole.
const SIZES: [&str; 5] = ["splits", "download_size", "dataset_size", "size_in_bytes", "download_checksums"];

pub struct Card {
    yaml: Vec<String>,
    body: String,
}

/// By the path that each written file had beside the card, the path that it has now.
pub type Renames = BTreeMap<String, String>;

impl Card {
    /// Nothing if the folder has no README, or one without YAML.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let path = Some(folder.join(NAME)).filter(|path| path.is_file())?;
        let bytes = read_whole(&path, Limits::default().line_bytes as u64, "it is no card").ok()?;
        let text = text_of(&bytes);
        let mut lines = text.trim_start().split_inclusive('\n');
        lines.next().filter(|first| first.trim() == "---")?;
        let length = lines.clone().position(|line| line.trim_end() == "---")?;
        let yaml = lines.by_ref().take(length).map(|line| line.trim_end().to_owned()).collect();
        Some(Self { yaml, body: lines.skip(1).collect() })
    }

    /// True if it says which files each of its subsets and splits is loaded from.
    pub fn has_configs(&self) -> bool {
        self.yaml.iter().any(|line| line.starts_with("configs:"))
    }

    pub fn fitted_to(&self, files: &Renames) -> String {
        let fit = |entry: &[String]| match key_and_value(&entry[0]) {
            Some(("dataset_info", "")) => with_children(entry, &without_sizes),
            Some(("configs", "")) => with_children(entry, &|config| fit_config(config, files)),
            Some(("size_categories", _)) => None,
            _ => Some(entry.to_vec()),
        };
        let yaml: String = entries(&self.yaml).into_iter().filter_map(fit).flatten().map(|line| line + "\n").collect();
        let note = if self.body.contains(NOTE) { String::new() } else { format!("\n{NOTE}\n\n") };
        format!("---\n{yaml}---\n{note}{}", self.body)
    }
}

/// The lines that are left of an entry of a mapping or a list, or nothing if it is to go.
type Fitted = Option<Vec<String>>;

fn without_sizes(entry: &[String]) -> Fitted {
    if is_item(&entry[0]) {
        return with_members(entry, |members| Some(members.into_iter().filter_map(without_sizes).concat()));
    }
    (!key_and_value(&entry[0]).is_some_and(|(key, _)| SIZES.contains(&key))).then(|| entry.to_vec())
}

fn fit_config(config: &[String], files: &Renames) -> Fitted {
    with_members(config, |members| {
        let folder = members.iter().find_map(|member| key_and_value(&member[0]).filter(|(key, _)| *key == "data_dir"));
        let folder = folder.map_or("", |(_, folder)| bare(folder).trim_end_matches('/'));
        let inside = |path: &String| Some(Path::new(path).strip_prefix(folder).ok()?.to_string_lossy().into_owned());
        let files: Renames = files.iter().filter_map(|(old, new)| inside(old).zip(inside(new))).collect();
        let fit = |member: &[String]| match key_and_value(&member[0]) {
            Some(("data_files", _)) => fit_patterns(member, &files),
            _ => Some(member.to_vec()),
        };
        let members: Vec<_> = members.into_iter().map(fit).collect::<Option<_>>()?;
        (!files.is_empty()).then(|| members.concat())
    })
}

/// For `data_files` and all below it: a pattern, a list of them, or a split with its own.
fn fit_patterns(entry: &[String], files: &Renames) -> Fitted {
    let line = &entry[0];
    let value = match key_and_value(line) {
        Some(_) if is_item(line) => {
            let fit_each =
                |members: Vec<&[String]>| members.iter().map(|it| fit_patterns(it, files)).collect::<Option<Vec<_>>>();
            return with_members(entry, |members| Some(fit_each(members)?.concat()));
        }
        Some(("split", _)) => return Some(entry.to_vec()),
        Some((_, "")) => return with_children(entry, &|child| fit_patterns(child, files)),
        Some((_, value)) => value,
        None => uncommented(line).trim_start().trim_start_matches("- ").trim_start(),
    };
    if let Some(members) = value.strip_prefix('{').filter(|_| is_item(line) && !value.contains('[')) {
        let (start, members) = (" ".repeat(indent(line)), members.trim_end_matches('}').split(','));
        let as_line =
            |(index, member): (usize, &str)| format!("{start}{} {}", if index == 0 { '-' } else { ' ' }, member.trim());
        return fit_patterns(&members.enumerate().map(as_line).collect_vec(), files);
    }
    // Anchors, long texts and nested mappings on one line are left as they are.
    if entry[1..].iter().any(|line| !is_blank(line)) || value.starts_with(['&', '*', '|', '>']) || value.contains('{') {
        return Some(entry.to_vec());
    }
    let patterns = value.strip_prefix('[').map_or(vec![value], |list| list.trim_end_matches(']').split(',').collect());
    let left = patterns.iter().flat_map(|pattern| fit_pattern(pattern.trim(), files)).collect_vec();
    let start = &line[..uncommented(line).rfind(value)?];
    match left.len() {
        0 => None,
        count if is_item(line) || count == 1 && !value.starts_with('[') => {
            Some(left.iter().map(|pattern| format!("{start}{pattern}")).collect())
        }
        _ => Some(vec![format!("{start}[{}]", left.join(", "))]),
    }
}

/// Patterns for the written files that `written` matched, if there are any.
fn fit_pattern(written: &str, files: &Renames) -> Vec<String> {
    let pattern = bare(written);
    if let Some(renamed) = files.get(pattern) {
        return vec![written.replace(pattern, renamed)];
    }
    let wildcards = [
        (r"\*\*/", "(.+/)?"),
        (r"\*\*", ".+"),
        (r"\*", "[^/]*"),
        (r"\?", "."),
        (r"\[!", "[^"),
        (r"\[", "["),
        (r"\]", "]"),
        (r"\-", "-"),
    ];
    let regex = wildcards.iter().fold(regex::escape(pattern), |regex, (glob, meaning)| regex.replace(glob, meaning));
    let Ok(regex) = Regex::new(&format!("^{regex}$")) else { return vec![written.into()] };
    let matched = files.iter().filter(|(old, _)| regex.is_match(old)).map(|(_, new)| new).collect_vec();
    if !matched.is_empty() && files.values().filter(|new| regex.is_match(new)).eq(matched.iter().copied()) {
        return vec![written.into()];
    }
    // It matches nothing now, or it goes by the shards' numbers, which have changed.
    matched.iter().map(|name| serde_json::json!(name).to_string()).collect()
}

/// A key with what `fit` leaves of the entries below it.
fn with_children(entry: &[String], fit: &dyn Fn(&[String]) -> Fitted) -> Fitted {
    let children = entries(&entry[1..]).into_iter().filter_map(fit).concat();
    (!children.iter().all(|line| is_blank(line))).then(|| [&entry[..1], &children].concat())
}

/// An item of a list, with what `fit` makes of the members of its mapping.
fn with_members(item: &[String], fit: impl FnOnce(Vec<&[String]>) -> Fitted) -> Fitted {
    if !is_item(&item[0]) || key_and_value(&item[0]).is_none() {
        return Some(item.to_vec());
    }
    let (mut lines, dash) = (item.to_vec(), indent(&item[0]));
    lines[0].replace_range(dash..=dash, " ");
    let mut fitted = fit(entries(&lines))?;
    fitted.first_mut()?.replace_range(dash..=dash, "-");
    Some(fitted)
}

/// Divides the lines of a mapping or a list into its entries. A key's list may be indented no further than the key.
fn entries(lines: &[String]) -> Vec<&[String]> {
    let lines = &lines[lines.iter().take_while(|line| is_blank(line)).count()..];
    let starts_entry =
        |line: &String| !is_blank(line) && indent(line) <= indent(&lines[0]) && is_item(line) == is_item(&lines[0]);
    lines.chunk_by(|_, next| !starts_entry(next)).collect()
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let text = uncommented(line).trim_start().trim_start_matches("- ").trim_start();
    let (key, value) = text.split_once(": ").or_else(|| Some((text.strip_suffix(':')?, "")))?;
    (!key.starts_with('{')).then(|| (bare(key), value.trim()))
}

fn uncommented(line: &str) -> &str {
    line.split(" #").next().unwrap_or(line).trim_end()
}

fn bare(text: &str) -> &str {
    text.trim_matches(['"', '\'']).trim_start_matches("./")
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_item(line: &str) -> bool {
    line[indent(line)..].starts_with("- ")
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The YAML of a card whose data set has lost its first shard of two, and its test split.
    fn fitted(yaml: &str) -> String {
        let card = Card { yaml: yaml.lines().map(Into::into).collect(), body: NOTE.into() };
        let files = Renames::from([("en/train-00001-of-00002.jsonl".into(), "en/train-00000-of-00001.jsonl".into())]);
        card.fitted_to(&files).split("---\n").nth(1).unwrap().into()
    }

    #[test]
    fn sizes_go_and_features_stay() {
        let features = "  features:\n  - name: splits\n    dtype: string\n";
        let sizes = "  splits:\n  - name: train\n    num_examples: 9\n  dataset_size: 70\n";
        for start in ["dataset_info:\n", "dataset_info:\n- config_name: en\n"] {
            assert_eq!(
                fitted(&format!("{start}{features}{sizes}tags:\n- a\n")),
                format!("{start}{features}tags:\n- a\n")
            );
        }
    }

    #[test]
    fn every_form_of_pattern_matches_what_is_left() {
        let config = |files: &str| format!("configs:\n- config_name: en\n  data_files:{files}\n");
        for (before, after) in [
            (" \"**/*.jsonl\" # all", " \"**/*.jsonl\""),
            (" [en/test.jsonl, 'en/train-00001-of-00002.jsonl']", " ['en/train-00000-of-00001.jsonl']"),
            ("\n  - en/test*\n  - en/train-0000[0-1]-of-00002.*", "\n  - \"en/train-00000-of-00001.jsonl\""),
            ("\n    test: en/test*\n    train: en/train*", "\n    train: en/train*"),
            ("\n  - {split: a, path: en/test*}\n  - {split: b, path: en/tr*}", "\n  - split: b\n    path: en/tr*"),
            (
                "\n  - path:\n    - en/test*\n    split: a\n  - path:\n    - en/*\n    split: b",
                "\n  - path:\n    - en/*\n    split: b",
            ),
        ] {
            assert_eq!(fitted(&config(before)), config(after));
        }
        assert_eq!(fitted(&(config(" en/*") + "- config_name: de\n  data_dir: de\n")), config(" en/*"));
    }
}
