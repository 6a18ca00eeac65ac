//! Writes a data directory's keys and libraries out as an RDB file.
//!
//! Invariant: the file gets its name only when it is whole and synced, and takes no other's.

use std::fs::File;
use std::io;
use std::path::{self, Path};

use ruvio_shared::data_dir::DataDir;
use tempfile::NamedTempFile;

use super::{Contents, Error, Progress, Source, markers};
use crate::keyspace::types::json::Json;
use crate::rdb::file_writer::{FileWriter, Survey};

#[derive(Debug)]
pub struct Exported {
    pub keys: u64,
    /// How many of those only a Redis with the JSON module loads.
    pub json_documents: u64,
    pub libraries: u64,
    pub rdb_version: u16,
    pub written_bytes: u64,
}

pub fn export(dir: &DataDir, file: &Path, progress: Progress) -> Result<Exported, Error> {
    let source = Source::open(dir)?;
    if let Some(marker) = markers(dir)?.first() {
        return Err(Error::CatchingUp(dir.root().join(marker)));
    } else if file.symlink_metadata().is_ok() {
        return Err(Error::ExportExists(file.to_owned()));
    }
    let unwritable = |error| Error::Unwritable(file.to_owned(), error);
    let partial = create_beside(file).map_err(unwritable)?;

    let (mut survey, mut json_documents, mut contents) = (Survey::new(), 0, Vec::new());
    for shard in 0..source.partitions() {
        contents.push(source.visit("checking", shard, progress, |database, _, entry| {
            survey.add_key(database, entry, source.now);
            json_documents += u64::from(entry.holds::<Json>());
            Ok::<_, Error>(())
        })?);
    }
    let libraries = &contents[0].libraries;
    libraries.iter().for_each(|_| survey.add_library());

    let mut writer = FileWriter::new(partial, &survey);
    libraries.iter().for_each(|(_, code)| writer.add_library(code));
    for shard in 0..source.partitions() {
        if !writer.has_failed() {
            source.visit("exporting", shard, progress, |database, key, entry| {
                writer.add_key(database, key, entry, source.now);
                Ok::<_, Error>(())
            })?;
        }
    }
    Ok(Exported {
        keys: contents.iter().map(Contents::keys).sum(),
        json_documents,
        libraries: libraries.iter().len() as u64,
        rdb_version: survey.version,
        written_bytes: writer.finish().and_then(|whole| name(whole, file)).map_err(unwritable)?,
    })
}

/// A file for its owner only, which is removed if it is dropped.
fn create_beside(file: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("ruvio-export-").suffix(".partial");
    builder.tempfile_in(path::absolute(file)?.with_file_name(""))
}

/// Durably makes `whole` the `file`, and gives its length.
fn name(whole: NamedTempFile, file: &Path) -> io::Result<u64> {
    whole.as_file().sync_all()?;
    let directory = File::open(whole.path().with_file_name(""))?;
    let named = whole.persist_noclobber(file)?;
    directory.sync_all()?;
    Ok(named.metadata()?.len())
}
