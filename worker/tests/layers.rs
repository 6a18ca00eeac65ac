//! Holds the worker to the table of layers in `docs/architecture.md`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");

/// Each module's row in the table, counted from the top.
fn depths() -> HashMap<&'static str, usize> {
    let lines = ARCHITECTURE.lines().skip_while(|line| !line.starts_with("| Layer |"));
    let layers = lines.map_while(|row| row.split('|').nth(1));
    let modules = |layer: &'static str| layer.split('`').skip(1).step_by(2);
    layers.enumerate().flat_map(|(row, layer)| modules(layer).map(move |it| (it, row))).collect()
}

/// The source files at `path`, but for tests and fuzzers, which may drive a module from above.
fn sources(path: PathBuf) -> Vec<(PathBuf, String)> {
    if path.file_stem().is_some_and(|stem| stem == "tests" || stem == "fuzzing") {
        Vec::new()
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| sources(entry.unwrap().path())).collect()
    } else {
        let mut text = fs::read_to_string(&path).unwrap();
        text.truncate(text.find("\nmod tests {").unwrap_or(text.len()));
        vec![(path, text)]
    }
}

/// The name that `path` starts with, or each one in a group such as `{buffer, clock}`.
fn first_names(path: &str) -> impl Iterator<Item = &str> {
    let group = path.strip_prefix('{').and_then(|rest| rest.split_once('}'));
    let paths = group.map_or(vec![path], |(inside, _)| inside.split_terminator(',').collect());
    let ends_name = |it: char| !it.is_alphanumeric() && it != '_';
    paths.into_iter().filter_map(move |path| path.split(ends_name).find(|name| !name.is_empty()))
}

#[test]
fn no_module_uses_one_above_it() {
    let (root, depths) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), depths());
    assert!(depths["net"] < depths["store"]);
    for (module, depth) in &depths {
        let folder = root.join(module);
        let path = if folder.is_dir() { folder } else { folder.with_extension("rs") };
        for (file, text) in sources(path) {
            for used in text.split("crate::").skip(1).flat_map(first_names) {
                let is_within_reach = depths.get(used).is_some_and(|theirs| theirs >= depth);
                assert!(is_within_reach, "{} uses `{used}`, which is not below it", file.display());
            }
        }
    }
}
