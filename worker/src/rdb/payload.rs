//! What DUMP and FUNCTION DUMP give: a body, its format's version in two bytes, and their CRC-64.

use std::io::Write;

use super::{CRC, Dialect, Input, Output};

const BUFFER_BYTES: usize = 16 << 10;

/// The body, which may unpack to `inflation_bytes` more. `None` if the checksum is wrong or the
/// version unknown.
pub(crate) fn open(payload: &[u8], inflation_bytes: usize) -> Option<(Input<&[u8]>, Dialect)> {
    let (checked, &checksum) = payload.split_last_chunk()?;
    let (body, &version) = checked.split_last_chunk()?;
    let dialect = Dialect::of_version(u16::from_le_bytes(version))?;
    (crc_fast::checksum(CRC, checked) == u64::from_le_bytes(checksum))
        .then(|| (Input::bounded(body, body.len().min(BUFFER_BYTES), inflation_bytes), dialect))
}

/// Appends to `out` the payload whose body `write` writes.
pub(crate) fn seal(
    out: &mut Vec<u8>,
    version: u16,
    write: impl FnOnce(&mut Output<&mut dyn Write>),
) {
    let mut output = Output::<&mut dyn Write>::new(out);
    write(&mut output);
    output.raw(&version.to_le_bytes());
    output.finish().expect("a Vec takes anything");
}
