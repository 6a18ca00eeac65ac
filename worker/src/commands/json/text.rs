//! JSON text on its way in from an argument, and out to a reply.

use ruvio_shared::resp::Reply;
use serde::Serialize;

use crate::commands::{CommandError, Outcome};
use crate::keyspace::types::json::{Layout, Location, MAX_DEPTH, Parsed};

const TOO_DEEP: CommandError = CommandError::new("ERR recursion limit exceeded");

#[inline]
pub(super) fn parse(texts: &[&[u8]]) -> Result<Parsed, CommandError> {
    let mut parsed = Parsed::default();
    texts.iter().try_for_each(|text| parsed.push(text)).map_err(|error| format!("ERR {error}"))?;
    Ok(parsed)
}

/// Refuses a value of `depth` levels that would be nested too deep `at` a location.
#[inline]
pub(super) fn check_depth(at: &[u8], depth: usize) -> Outcome {
    if depth == 0 || Location(at).depth() + depth <= MAX_DEPTH { Ok(()) } else { Err(TOO_DEEP) }
}

/// Answers with JSON text. Printing stops once the reply overflows, which dispatch then reports.
#[inline]
pub(super) fn print(value: &impl Serialize, layout: Layout, reply: &mut Reply) {
    reply.bulk_from(|out| _ = layout.print(value, out));
}
