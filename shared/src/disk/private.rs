//! Writes a file that may hold secrets: whole or not at all, and for its owner only.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path};

use tempfile::NamedTempFile;

use super::{Disk, RealDisk};

/// Puts `bytes` at `path`, durably. Unless it `replaces` a file, none may be there.
pub fn write_private_file(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<()> {
    // Renaming over a symbolic link would replace the link and leave its target stale.
    let target = if replaces { fs::canonicalize(path)? } else { path::absolute(path)? };
    if replaces && !target.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    } else if target.is_symlink() {
        return Err(io::Error::other("it is a symbolic link to a file that does not exist"));
    }
    let directory = target.parent().ok_or_else(|| io::Error::other("it is not in a directory"))?;
    let missing = directory.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(directory)?;

    // A temporary file is created with mode 0600, which the rename keeps.
    let mut draft = NamedTempFile::new_in(directory)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    if replaces { draft.persist(&target) } else { draft.persist_noclobber(&target) }?;
    // Sync every directory that has gained a name, or a power cut can take it back.
    directory.ancestors().take(1 + missing).try_for_each(|changed| RealDisk.sync_dir(changed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_or_named_and_never_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let (link, file) = (dir.path().join("link"), dir.path().join("new/er/file"));
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let refusal = write_private_file(&link, b"a", false).unwrap_err();
        assert!(refusal.to_string().contains("symbolic link"), "{refusal}");

        write_private_file(&file, b"b", false).unwrap();
        write_private_file(&link, b"c", true).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"c");
    }
}
