//! `redis.call` and its kin: the way from a running script to the commands.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::NonNull;

use mlua::ffi;
use ruvio_shared::resp::{DoubleText, Protocol};
use smallvec::SmallVec;

use super::budget::{self, Stop};
use super::stack::Stack;
use super::to_reply::COUNTED;
use super::{errors, to_lua};

/// What a command is worth in instructions, and how many of its bytes are worth one more.
const CALL_WORK: usize = 20;
const BYTES_PER_WORK: usize = 16;

/// Runs a script's commands. No method may use the engine.
pub(crate) trait Host {
    /// Appends the command's reply, or its error, to `out`.
    fn call(
        &mut self,
        arguments: &[&[u8]],
        protocol: Protocol,
        out: &mut Vec<u8>,
    ) -> Result<(), Stop>;

    /// Whether the script's client may run the command, or the error if there is no such command.
    fn permits(&self, arguments: &[&[u8]]) -> Result<bool, &'static str>;

    /// Learns of an error in the script's result. One that a command has given `is_counted`.
    fn note_error(&mut self, text: &[u8], is_counted: bool);
}

/// What a running script calls through.
pub(super) struct Caller<'a> {
    pub(super) host: &'a mut dyn Host,
    /// The version of the replies that the script gets.
    pub(super) protocol: Protocol,
    /// Holds the latest reply.
    pub(super) buffer: &'a mut Vec<u8>,
}

thread_local! {
    static CALLER: Cell<Option<NonNull<Caller<'static>>>> = const { Cell::new(None) };
}

impl Caller<'_> {
    /// Serves the script that `run` runs under a protected call.
    #[inline]
    pub(super) fn serve<R>(&mut self, run: impl FnOnce() -> R) -> R {
        CALLER.set(Some(NonNull::from(self).cast()));
        let result = run();
        CALLER.set(None);
        result
    }
}

/// `work` must run no Lua code.
#[inline]
fn with_caller<R>(stack: Stack, work: impl FnOnce(&mut Caller) -> R) -> R {
    let Some(mut caller) = CALLER.get() else {
        errors::raise(stack, "ERR commands can only be called inside a script invocation")
    };
    // SAFETY: the pointer is set only while `serve` borrows the caller. This is the only reference
    // made from it, since nothing that `work` does can call a native function.
    work(unsafe { caller.as_mut() })
}

pub(super) fn protocol(stack: Stack) -> Protocol {
    with_caller(stack, |caller| caller.protocol)
}

pub(super) fn note_error(stack: Stack, text: &[u8], is_counted: bool) {
    with_caller(stack, |caller| caller.host.note_error(text, is_counted));
}

pub(super) extern "C-unwind" fn call(stack: Stack) -> c_int {
    if push_reply(stack) { 1 } else { stack.raise() }
}

pub(super) extern "C-unwind" fn pcall(stack: Stack) -> c_int {
    push_reply(stack);
    1
}

/// Runs the command on the stack and pushes its reply. False if that is an error.
#[inline]
fn push_reply(stack: Stack) -> bool {
    budget::enforce(stack, budget::count_call());
    if let Err(text) = make_strings(stack) {
        errors::push_error(stack, text.as_bytes());
        return false;
    }
    with_caller(stack, |Caller { host, protocol, buffer }| {
        buffer.clear();
        let called = with_arguments(stack, |arguments| {
            host.call(arguments, *protocol, buffer).map_err(budget::stop)?;
            let bytes = arguments.iter().fold(buffer.len(), |sum, argument| sum + argument.len());
            budget::pass_time(CALL_WORK + bytes / BYTES_PER_WORK)
        });
        budget::enforce(stack, called);
        stack.set_top(0);
        to_lua::push(stack, &mut &buffer[..]);
        let is_error = buffer.starts_with(b"-");
        if is_error {
            stack.push_bytes(COUNTED.as_bytes());
            stack.push_bool(true);
            stack.set(-3);
        }
        !is_error
    })
}

/// Turns the numbers among the arguments into strings, with all their digits.
#[inline]
fn make_strings(stack: Stack) -> Result<(), &'static str> {
    if stack.top() == 0 {
        return Err("ERR Please specify at least one argument for this redis lib call");
    }
    for index in 1..=stack.top() {
        match stack.kind(index) {
            ffi::LUA_TSTRING => {}
            ffi::LUA_TNUMBER => {
                // Adding zero takes the sign off a negative zero.
                stack.push_bytes(DoubleText::new(stack.number(index) + 0.0).as_ref());
                stack.replace(index);
            }
            _ => return Err("ERR Lua redis lib command arguments must be strings or integers"),
        }
    }
    Ok(())
}

/// Shows `work` the strings on the stack. Their list has a destructor, so `work` must not raise.
#[inline]
fn with_arguments<R>(stack: Stack, work: impl FnOnce(&[&[u8]]) -> R) -> R {
    let mut arguments = SmallVec::<[_; 16]>::new();
    arguments.extend((1..stack.top() + 1).map(|index| stack.bytes(index).unwrap_or_default()));
    work(&arguments)
}

pub(super) extern "C-unwind" fn acl_check_cmd(stack: Stack) -> c_int {
    let permitted = make_strings(stack).and_then(|()| {
        with_caller(stack, |caller| {
            with_arguments(stack, |arguments| caller.host.permits(arguments))
        })
    });
    stack.push_bool(permitted.unwrap_or_else(|text| errors::raise(stack, text)));
    1
}

pub(super) extern "C-unwind" fn setresp(stack: Stack) -> c_int {
    if stack.top() != 1 {
        errors::raise(stack, "ERR redis.setresp() requires one argument.");
    }
    let protocol = match stack.number(1) as i64 {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => errors::raise(stack, "ERR RESP version must be 2 or 3."),
    };
    with_caller(stack, |caller| caller.protocol = protocol);
    0
}
