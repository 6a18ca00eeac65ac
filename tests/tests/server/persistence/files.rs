//! A copy in memory of a data directory, to compare, spoil and put back.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Every file but LOCK, which holds no data, by its path within the directory.
pub(super) struct Files(pub(super) BTreeMap<PathBuf, Vec<u8>>);

/// Everything under `dir`, directories included.
pub(super) fn paths_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let with_contents = |path: PathBuf| {
        let contents = if path.is_dir() { paths_under(&path) } else { Vec::new() };
        contents.into_iter().chain([path])
    };
    entries.flat_map(with_contents).collect()
}

/// Inverts `bits` of one byte, in place. Doing it again mends the file.
pub(super) fn flip(path: &Path, offset: usize, bits: u8) {
    let file = fs::File::options().read(true).write(true).open(path).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset as u64).unwrap();
    file.write_all_at(&[byte[0] ^ bits], offset as u64).unwrap();
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

impl Files {
    pub(super) fn read(dir: &Path) -> Self {
        let paths = paths_under(dir).into_iter();
        let files = paths.filter(|path| path.is_file() && !path.ends_with("LOCK"));
        let contents = files.filter_map(|path| match fs::read(&path) {
            // A running server may have deleted it since it was listed.
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => Some((path.strip_prefix(dir).unwrap().to_owned(), bytes.unwrap())),
        });
        Self(contents.collect())
    }

    /// Makes these the only files in `dir`.
    pub(super) fn write(&self, dir: &Path) {
        if dir.exists() {
            fs::remove_dir_all(dir).unwrap();
        }
        for (path, bytes) in &self.0 {
            let path = dir.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    pub(super) fn count_in(&self, folder: &str) -> usize {
        self.0.keys().filter(|path| path.starts_with(folder)).count()
    }

    /// The file in `folder` that holds `text`, and the offset at which it does.
    pub(super) fn find(&self, folder: &str, text: &str) -> Option<(PathBuf, usize)> {
        self.0.iter().filter(|(path, _)| path.starts_with(folder)).find_map(|(path, bytes)| {
            let offset = bytes.windows(text.len()).position(|window| window == text.as_bytes())?;
            Some((path.clone(), offset))
        })
    }

    #[track_caller]
    pub(super) fn assert_unchanged_in(&self, dir: &Path) {
        let now = Self::read(dir);
        let paths = self.0.keys().chain(now.0.keys());
        let changed: Vec<_> = paths.filter(|&path| self.0.get(path) != now.0.get(path)).collect();
        assert!(changed.is_empty(), "these files changed: {changed:?}");
    }
}
