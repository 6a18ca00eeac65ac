//! Edits, which are written to a checkpoint and recovered. Any change to the file must be noticed,
//! unless it is forged with checksums to match.

use ruvio_shared::data_dir::Manifest;
use ruvio_shared::disk::{FORMAT_VERSION, checksum};

use super::rig::Rig;
use super::stored::{self, Fault};
use super::{Target, mutate_bytes};
use crate::keyspace::fuzzing::{are_modest, mend_edit, split_edits};
use crate::persistence::checkpoint_file::{Header, Writer};
use crate::persistence::recovery::recover;

const EDITS_PER_BLOCK: usize = 4;
const PREAMBLE_BYTES: usize = 12;

pub static CHECKPOINT: Target = Target {
    body,
    seeds: || stored::inputs(stored::histories().map(|(image, _)| split_edits(&image))),
    mutation: mutate_bytes,
};

fn body(input: &[u8]) {
    let ((faults, pieces), (dir, files)) = (stored::pieces(input), stored::directory());
    let edits = Vec::from_iter(pieces.into_iter().filter_map(mend_edit));
    let header = Header { sequence: 7, created_at_ms: 1, keys_by_database: vec![2, 0, 1] };
    let mut writer = Writer::create(&files, header, u64::MAX).unwrap();
    edits.chunks(EDITS_PER_BLOCK).for_each(|block| writer.write_block(&block.concat()).unwrap());
    let mut manifest = Manifest::new(1, files.history());
    manifest.shards[0] = writer.finish().unwrap();

    let (path, mut written) = (files.checkpoint(7), vec![0; manifest.shards[0].bytes as usize]);
    files.disk.open(&path).unwrap().read_at(&mut written, 0).unwrap();
    let mut spoilt = written.clone();
    faults.iter().for_each(|fault| fault.spoil(&mut spoilt));
    let is_forged = faults.iter().any(|fault| fault.kind == Fault::FORGE);
    if is_forged && seal(&mut spoilt).is_none() {
        return;
    }
    files.disk.create(&path).unwrap().write_at(&spoilt, 0).unwrap();

    let mut rig = Rig::new();
    if recover(&dir, &manifest, 0, &mut rig.shard.keyspace, &mut |_, _| {}).is_ok() {
        assert!(is_forged || spoilt == written, "damage has gone unnoticed");
        // A forged time may leave no room for the clock to move.
        if !is_forged {
            stored::check_use(&mut rig);
        }
    }
}

/// Mends the checksums of the frames, as far as their lengths lead. `None` if a block has come to
/// hold an edit that asks for much memory.
fn seal(file: &mut [u8]) -> Option<()> {
    let (mut rest, mut salt) = (file.get_mut(PREAMBLE_BYTES..)?, FORMAT_VERSION);
    while let Some((head, later)) = rest.split_first_chunk_mut::<20>() {
        let len = u64::from_le_bytes(*head[4..].first_chunk()?).min(later.len() as u64);
        let body;
        (body, rest) = later.split_at_mut(len as usize);
        are_modest(body).then_some(())?;
        head[12..16].copy_from_slice(&checksum(0, body).to_le_bytes());
        salt = checksum(salt.into(), &head[..16]);
        head[16..].copy_from_slice(&salt.to_le_bytes());
    }
    Some(())
}
