//! Writes a file that may hold secrets: whole or not at all, and for its owner only.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path};

use tempfile::NamedTempFile;

/// Puts `bytes` at `path`, durably. Unless it `replaces` a file, none may be there.
pub fn write_private_file(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<()> {
    // Renaming over a symbolic link would replace the link and leave its target stale.
    let target = if replaces { fs::canonicalize(path)? } else { path::absolute(path)? };
    if replaces && !target.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let directory = target.parent().ok_or_else(|| io::Error::other("it is not in a directory"))?;
    fs::create_dir_all(directory)?;

    // A temporary file is created with mode 0600, which the rename keeps.
    let mut draft = NamedTempFile::new_in(directory)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    if replaces { draft.persist(&target) } else { draft.persist_noclobber(&target) }?;
    // Sync the directory too, or a power cut can undo the rename.
    File::open(directory)?.sync_all()
}
