//! Derives `notices.txt` from what Cargo links into the shipped programs.
//!
//! The file is committed, so that building needs nothing but the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

const PROGRAMS: &str = include_str!("../../programs");
const MIT: &str = include_str!("../../../LICENSE-MIT");
const TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];
const LICENCE_NAMES: [&str; 4] = ["LICEN", "COPYING", "COPYRIGHT", "NOTICE"];
/// Files that add only the terms of a crate's documentation, which no program holds.
const DOCUMENTATION_TERMS: [(&str, &str); 2] =
    [("procfs", "COPYRIGHT.txt"), ("procfs-core", "COPYRIGHT.txt")];

const PREFACE: &str = "\
THIRD-PARTY NOTICES

Ruvio's programs contain the software below. Where it is offered under the MIT
License among others, it is used under that one.

The Rust standard library: MIT OR Apache-2.0
";

#[test]
fn the_notices_match_the_dependencies() {
    let (path, notices) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("notices.txt"), notices());
    for vendored in ["PUC-Rio", "Daan Leijen", "aws-lc/LICENSE"] {
        assert!(notices.contains(vendored), "the C library that names {vendored} has no notice");
    }
    assert!(!notices.contains("Free Documentation License"), "no documentation is linked in");
    if env::var_os("REGENERATE").is_some() {
        fs::write(&path, &notices).unwrap();
    }
    assert!(
        read(&path) == notices,
        "notices.txt is out of date; run REGENERATE=1 cargo test -p ruvio-about"
    );
}

/// A line for each crate, then each distinct text once, under the files that have it.
fn notices() -> String {
    let platforms = TARGETS.map(|target| format!("--filter-platform={target}")).join(" ");
    let metadata = cargo(&format!("metadata --format-version=1 {platforms}"));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let packages = list(&metadata["packages"]);

    let mut notices = PREFACE.to_owned() + "Lua 5.1.5: MIT\n";
    let mut texts = vec![("Lua 5.1.5".to_owned(), lua_licence(packages))];
    for package in linked(packages) {
        notices += &format!("{}: {}\n", title(package), text(&package["license"]));
        texts.extend(licences(package));
    }
    let mut distinct = BTreeMap::<String, (BTreeSet<String>, String)>::new();
    for (source, text) in texts {
        let words = text.split_whitespace().collect();
        distinct.entry(words).or_insert((BTreeSet::new(), text)).0.insert(source);
    }
    let rule = "=".repeat(80);
    for (sources, text) in distinct.into_values().collect::<BTreeSet<_>>() {
        let sources = Vec::from_iter(sources).join("\n");
        notices += &format!("\n{rule}\n{sources}\n{rule}\n\n");
        notices.extend(text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]));
    }
    notices
}

/// Others' crates in the programs. `cargo metadata` alone would add those of tests and builds.
fn linked(packages: &[Value]) -> Vec<&Value> {
    let is_ours = |package: &&Value| package["source"].is_null();
    let is_shipped = |target: &Value| PROGRAMS.lines().any(|program| target["name"] == program);
    let mut tree = "tree --all-features --edges=normal,no-proc-macro --prefix=none".to_owned();
    tree.extend(TARGETS.map(|target| format!(" --target={target}")));
    for package in packages.iter().filter(is_ours) {
        if list(&package["targets"]).iter().any(is_shipped) {
            tree += &format!(" --package={}", text(&package["name"]));
        }
    }
    let tree = cargo(&tree);
    let titles: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let is_linked = |package: &&Value| titles.contains(title(package).as_str());
    packages.iter().filter(|package| !is_ours(package)).filter(is_linked).collect()
}

/// Each licence file of the crate, those of the C code that it carries included, with its name.
fn licences(package: &Value) -> Vec<(String, String)> {
    let (root, terms) = (root(package), text(&package["license"]));
    let mut names = files(root, Path::new(""));
    names.retain(|name| LICENCE_NAMES.iter().any(|word| is_named(name, word)));
    names.retain(|name| !DOCUMENTATION_TERMS.contains(&(text(&package["name"]), name)));
    let mentions = |name: &String, word| name.to_uppercase().contains(word);
    if !terms.contains(" AND ") && names.iter().any(|name| mentions(name, "MIT")) {
        names.retain(|name| !mentions(name, "APACHE"));
    }
    if names.is_empty() {
        assert!(terms.contains("MIT"), "{} has no licence file", title(package));
        let authors: Vec<_> = list(&package["authors"]).iter().map(text).collect();
        let grant = &MIT[MIT.find("Permission").unwrap()..];
        return vec![(title(package), format!("Copyright (c) {}\n\n{grant}", authors.join(", ")))];
    }
    let entry = |name| (format!("{}: {name}", title(package)), read(&root.join(name)));
    names.iter().map(entry).collect()
}

/// Lua is compiled by a build dependency, and keeps its licence in the last comment of `lua.h`.
fn lua_licence(packages: &[Value]) -> String {
    let sources = packages.iter().find(|package| package["name"] == "lua-src").unwrap();
    let header = read(&root(sources).join("lua-5.1.5/lua.h"));
    let comment = &header[header.rfind("* Copyright").unwrap()..];
    let lines = comment.lines().take_while(|line| !line.starts_with("**"));
    lines.flat_map(|line| [line.trim_start_matches(['*', ' ']), "\n"]).collect()
}

/// Whether the file, or a directory above it, has a name that begins with `word`.
fn is_named(path: &str, word: &str) -> bool {
    path.to_uppercase().split('/').any(|name| name.starts_with(word))
}

fn files(root: &Path, directory: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root.join(directory)).unwrap() {
        let path: PathBuf = directory.join(entry.unwrap().file_name());
        match root.join(&path).is_dir() {
            true => found.extend(files(root, &path)),
            false => found.push(path.display().to_string()),
        }
    }
    found.sort();
    found
}

fn cargo(arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    let output = command.args(arguments.split(' ')).args(["--locked", "--color=never"]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn title(package: &Value) -> String {
    format!("{} v{}", text(&package["name"]), text(&package["version"]))
}

fn root(package: &Value) -> &Path {
    Path::new(text(&package["manifest_path"])).parent().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
