//! Makes the arrays that the decoders return.
//!
//! Invariant: a table ends up laid out as if it had grown item by item, as Redis's do. `#` shows
//! the layout of an array with holes.

use std::ffi::c_int;

use super::frame::{Frame, NIL};

/// So many items wait on the stack, which lets a short array be allocated once.
const MAX_WAITING: c_int = 16;
/// Further down none wait, or deep nesting would use up the stack.
const MAX_WAITING_DEPTH: usize = 8;

/// Pushes an array of the values that `push_next` pushes until it gives `false`.
#[inline]
pub(super) fn push_array(frame: &Frame, depth: usize, mut push_next: impl FnMut() -> bool) {
    let may_wait = depth <= MAX_WAITING_DEPTH && frame.reserve(2 * MAX_WAITING);
    let room = if may_wait { MAX_WAITING } else { 0 };
    let (below, mut count) = (frame.top(), 0);
    while count < room && push_next() {
        count += 1;
    }
    gather(frame, below, count);
    if count == room {
        while push_next() {
            count += 1;
            frame.set_item(-2, count);
        }
    }
}

/// Replaces the `count` values above `below` with an array of them.
fn gather(frame: &Frame, below: c_int, count: c_int) {
    let solid = (1..=count).take_while(|item| frame.kind(below + item) != NIL).count();
    frame.push_table(if solid == 0 { 0 } else { solid.next_power_of_two() as c_int }, 0);
    for item in 1..=count {
        frame.push_copy(below + item);
        frame.set_item(-2, item);
    }
    if count > 0 {
        frame.replace(below + 1);
        frame.set_top(below + 1);
    }
}
