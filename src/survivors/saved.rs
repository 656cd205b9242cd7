//! Makes the lists in a folder of `save_to_disk` fit what is left of it. `load_from_disk` opens all that they name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use super::files::{Content, File};
use crate::model::identity;
use crate::source::{Limits, SAVED_SPLITS, SAVED_STATE, file_name, read_whole};

pub fn fit(files: &mut BTreeMap<PathBuf, File>, limits: Limits) {
    let fitted = |path: &Path| {
        let fit = match &*file_name(path) {
            SAVED_STATE => fit_state,
            SAVED_SPLITS => fit_splits,
            _ => return None,
        };
        // A file of this name that is something else is copied.
        let text = read_whole(path, limits.line_bytes as u64, "it is no list").ok()?;
        let mut content = serde_json::from_slice(&text).ok()?;
        fit(&mut content, path.parent()?, files)?;
        serde_json::to_vec_pretty(&content).ok()
    };
    for (path, text) in files.keys().filter_map(|path| Some((path.clone(), fitted(path)?))).collect_vec() {
        files.entry(path).and_modify(|file| file.content = Content::Rewritten(text));
    }
}

/// `datasets` caches by the fingerprint, so other rows need another.
fn fit_state(state: &mut Value, folder: &Path, files: &BTreeMap<PathBuf, File>) -> Option<()> {
    let (mut shards, mut fingerprint) = (Vec::new(), identity(&[state.get("_fingerprint")?.as_str()?]));
    for shard in state.get("_data_files")?.as_array()? {
        let name = shard.get("filename")?.as_str()?;
        if let Some(File { renamed, content }) = files.get(&folder.join(name)) {
            shards.push(json!({"filename": file_name(renamed)}));
            let rows = if let Content::Cut(_, kept) = content { &kept.0[..] } else { &[] };
            let rows = rows.iter().map(|extent| format!("{}-{}", extent.first, extent.last)).join(" ");
            fingerprint = identity(&[&fingerprint.to_string(), name, &rows]);
        }
    }
    (state["_data_files"], state["_fingerprint"]) = (shards.into(), format!("{fingerprint:016x}").into());
    Some(())
}

fn fit_splits(dictionary: &mut Value, folder: &Path, files: &BTreeMap<PathBuf, File>) -> Option<()> {
    let is_written = |split: &str| files.contains_key(&folder.join(split).join(SAVED_STATE));
    dictionary.get_mut("splits")?.as_array_mut()?.retain(|split| split.as_str().is_some_and(is_written));
    Some(())
}
