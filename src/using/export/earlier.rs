//! How the guard knows a folder that an earlier export wrote.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

/// Whether one of an earlier export's JSON files has rea6's attributes at `pointer`, and no others.
pub(super) fn check_attributes(file: &Path, pointer: &str, more: &[&str]) -> Result<bool> {
    let json = crate::disk::read_json::<Value>(file).unwrap_or_default();
    let attributes = json.pointer(pointer).and_then(Value::as_object);
    let Some(attributes) = attributes.filter(|found| found.contains_key("rea6_version")) else {
        return Ok(false);
    };
    let known = [&["title", "attribution", "references"], more].concat();
    let is_ours = |name: &&String| name.starts_with("rea6_") || known.contains(&name.as_str());
    if let Some(name) = attributes.keys().find(|name| !is_ours(name)) {
        anyhow::bail!("someone has added the attribute {name}, which would be lost");
    }
    Ok(true)
}

/// Refuses a folder that holds any file but those that `is_ours` knows by their relative paths.
pub(super) fn check_files(folder: &Path, is_ours: impl Fn(&[&str]) -> bool) -> Result<bool> {
    for entry in walkdir::WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(folder)?.to_string_lossy();
        ensure!(
            entry.file_type().is_dir() || is_ours(&relative.split('/').collect::<Vec<_>>()),
            "someone has added {relative}, which would be lost"
        );
    }
    Ok(true)
}
