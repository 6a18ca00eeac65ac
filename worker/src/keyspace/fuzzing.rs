//! What the fuzz targets need to know of stored edits.

use super::edit::Edit;
use crate::codec::Decoder;
use crate::fuzzing::rig::MAX_VALUE_BYTES;

/// Each of the edits that our own encoder has written.
pub(crate) fn split_edits(edits: &[u8]) -> Vec<Vec<u8>> {
    let (mut unread, mut each) = (Decoder(edits), Vec::new());
    while let start @ [_, ..] = unread.0 {
        Edit::decode(&mut unread).expect("the edits are ours");
        each.push(start[..start.len() - unread.0.len()].to_vec());
    }
    each
}

/// Makes `piece` one edit, which takes all its bytes if it is a run of changes. One that is garbled
/// stays so. `None` unless it is [modest](are_modest).
pub(crate) fn mend_edit(piece: &[u8]) -> Option<Vec<u8>> {
    let mut edit = piece.to_vec();
    if let Some(len) = changes_with_their_length(piece) {
        let (length, changes) = edit[piece.len() - len..].split_first_chunk_mut()?;
        *length = (changes.len() as u32).to_le_bytes();
    }
    let mut unread = Decoder(&edit);
    if Edit::decode(&mut unread).is_ok() {
        edit.truncate(edit.len() - unread.0.len());
    } else {
        // Or else it might make sense together with the next, and escape the check below.
        edit.resize(edit.len().min(1), 0);
        edit.extend([0xff; 12]);
    }
    are_modest(&edit).then_some(edit)
}

fn changes_with_their_length(edit: &[u8]) -> Option<usize> {
    let mut fields = Decoder(edit);
    let ([code @ (9 | 10), _database], _key) = (fields.array().ok()?, fields.bytes().ok()?) else {
        return None;
    };
    let _deadline = (code == 9).then(|| fields.number()).transpose().ok()?;
    fields.byte().ok().map(|_kind| fields.0.len())
}

/// Whether none pads a string far, as SETRANGE may. That is sound, but takes up to 2 GiB.
pub(crate) fn are_modest(edits: &[u8]) -> bool {
    let mut unread = Decoder(edits);
    std::iter::from_fn(|| Edit::decode(&mut unread).ok()).all(|(_, _, edit)| {
        !matches!(edit, Edit::Write { offset, .. } if (MAX_VALUE_BYTES..1 << 31).contains(&offset))
    })
}
