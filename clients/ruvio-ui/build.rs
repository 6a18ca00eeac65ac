//! Writes the table by which the program embeds every file of `assets/`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=assets");
    let mut rows = Vec::new();
    for entry in fs::read_dir("assets")? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path().canonicalize()?);
        if path.is_file() {
            rows.push(format!("({name:?}, include_bytes!({path:?})),"));
        }
    }
    rows.sort();
    let directory = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&directory).join("assets.rs"), format!("&[{}]", rows.concat()))
}
