//! The operating system's files.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise, posix_fallocate};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::uio::pwritev;

use super::{Disk, DiskFile, explain};

pub struct RealDisk;

struct RealFile {
    file: File,
    path: PathBuf,
}

impl RealDisk {
    /// Has a write past `ulimit -f` fail, here and in every child, instead of ending the process.
    pub fn survive_size_limit() {
        // SAFETY: ignoring a signal installs no handler code.
        unsafe { signal(Signal::SIGXFSZ, SigHandler::SigIgn) }.expect("SIGXFSZ can be ignored");
    }
}

impl Disk for RealDisk {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        open("create", path, File::options().write(true).create(true).truncate(true).mode(0o600))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        open("open", path, &mut File::options())
    }

    fn open_for_writing(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        open("open", path, File::options().write(true))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names: Vec<String> = fs::read_dir(dir)
            .and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
            })
            .map_err(|error| explain("list", dir, error))?;
        names.sort_unstable();
        Ok(names)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
            .map_err(|error| explain(&format!("rename {} to", from.display()), to, error))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => fs::remove_dir(path),
            removed => removed,
        }
        .map_err(|error| explain("remove", path, error))
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        created.map_err(|error| explain("create", dir, error))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(|error| explain("sync", dir, error))
    }
}

fn open(action: &str, path: &Path, options: &mut OpenOptions) -> io::Result<Arc<dyn DiskFile>> {
    let file = options.read(true).open(path).map_err(|error| explain(action, path, error))?;
    Ok(Arc::new(RealFile { file, path: path.to_owned() }))
}

impl RealFile {
    fn explain<T>(&self, action: &str, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
        result.map_err(|error| explain(action, &self.path, error.into()))
    }
}

impl DiskFile for RealFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => filled += self.explain("read", read)?,
            }
        }
        Ok(filled)
    }

    fn write_pair_at(&self, head: &[u8], body: &[u8], offset: u64) -> io::Result<()> {
        let mut parts = &mut [IoSlice::new(head), IoSlice::new(body)][..];
        let mut done = 0;
        while done < head.len() + body.len() {
            match pwritev(&self.file, parts, (offset + done as u64).cast_signed()) {
                Ok(0) => return self.explain("write", Err(ErrorKind::WriteZero)),
                Err(Errno::EINTR) => {}
                written => {
                    let written = self.explain("write", written)?;
                    IoSlice::advance_slices(&mut parts, written);
                    done += written;
                }
            }
        }
        Ok(())
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.explain("measure", self.file.metadata())?.len())
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.explain("resize", self.file.set_len(len))
    }

    fn reserve(&self, len: u64) -> io::Result<()> {
        loop {
            let start = self.len()?;
            if start >= len {
                return Ok(());
            }
            match posix_fallocate(&self.file, start.cast_signed(), (len - start).cast_signed()) {
                Err(Errno::EINTR) => {}
                reserved => return self.explain("reserve space in", reserved),
            }
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.explain("sync", self.file.sync_data())
    }

    fn forget_cache(&self) -> io::Result<()> {
        let advice = PosixFadviseAdvice::POSIX_FADV_DONTNEED;
        self.explain("drop the cache of", posix_fadvise(&self.file, 0, 0, advice))
    }
}
