//! Undoes LZF, with which Redis compresses strings.
//!
//! ```text
//! literal    | 000 len-1: 5 | bytes |
//! reference  | len-2: 3, distance-1: 5 high | more len: 8, if those three are set | distance-1: 8 low |
//! ```

/// Replaces `out` with the `len` bytes that `input` stands for. It grows only as they are made.
pub(super) fn decompress(mut input: &[u8], len: usize, out: &mut Vec<u8>) -> Option<()> {
    out.clear();
    while let Some(&control) = input.split_off_first() {
        let (high, low) = (usize::from(control >> 5), usize::from(control & 0x1f));
        if high == 0 {
            out.extend_from_slice(input.split_off(..=low)?);
        } else {
            let more = if high == 7 { *input.split_off_first()? } else { 0 };
            let distance = (low << 8 | usize::from(*input.split_off_first()?)) + 1;
            let start = out.len().checked_sub(distance)?;
            // A reference may reach into what it makes itself.
            let end = out.len() + high + usize::from(more) + 2;
            while out.len() < end {
                out.extend_from_within(start..out.len().min(start + end - out.len()));
            }
        }
        if out.len() > len {
            return None;
        }
    }
    (out.len() == len).then_some(())
}
