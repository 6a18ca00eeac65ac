//! Makes a function library of its code, by running that with `redis.register_function` at hand.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::rc::Rc;

use mlua::{Lua, MultiValue, Table, Value, ffi};
use ruvio_shared::resp::split_words;

use super::stack::{self, Stack};
use super::{Callable, Engine, Failure, Limits, ScriptFlags, Stop};

const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// What a library's own code may use of `redis`, besides `register_function`.
#[rustfmt::skip]
const LOADING_API: [&str; 7] =
    ["log", "LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING", "REDIS_VERSION", "REDIS_VERSION_NUM"];

/// A library's code, with its first line read.
pub(crate) struct Source<'a> {
    pub(crate) name: Vec<u8>,
    /// From the break of that line on, so that errors count lines as the author does.
    body: &'a [u8],
}

#[derive(Default)]
pub(crate) struct Library {
    pub(crate) functions: BTreeMap<Box<[u8]>, Rc<Function>>,
    /// What those take outside Lua's memory.
    pub(crate) bytes: usize,
}

pub(crate) struct Function {
    pub(crate) name: Box<[u8]>,
    pub(crate) description: Option<Box<[u8]>>,
    pub(crate) flags: ScriptFlags,
    pub(crate) callable: Callable,
}

/// Errors here are the texts of replies.
impl<'a> Source<'a> {
    pub(crate) fn read(code: &'a [u8]) -> Result<Self, Vec<u8>> {
        const INVALID: &str = "ERR Invalid library metadata";
        code.starts_with(b"#!").then_some(()).ok_or("ERR Missing library metadata")?;
        let (line, body) = code.split_at(memchr::memchr(b'\n', code).ok_or(INVALID)?);
        let words = split_words(line).unwrap_or_default();
        let (shebang, options) = words.split_first().ok_or(INVALID)?;
        let mut name = None;
        for option in options {
            let (_, value) = (option.split_at_checked("name=".len()))
                .filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
                .ok_or_else(|| [b"ERR Invalid metadata value given: ", &option[..]].concat())?;
            if name.replace(value.to_vec()).is_some() {
                return Err(
                    "ERR Invalid metadata value, name argument was given multiple times".into()
                );
            }
        }
        let (name, engine) = (name.ok_or("ERR Library name was not given")?, &shebang[2..]);
        if !is_name(&name) {
            Err(format!("ERR {BAD_NAME}").into())
        } else if !engine.eq_ignore_ascii_case(b"lua") {
            Err([b"ERR Engine '", engine, b"' not found"].concat())
        } else {
            Ok(Self { name, body })
        }
    }

    /// Runs the code, whose functions may take `room` bytes.
    pub(crate) fn load(
        &self,
        engine: &Rc<Engine>,
        limits: &Limits,
        room: usize,
    ) -> Result<Library, Vec<u8>> {
        let code = engine
            .compile("@user_function", self.body, limits)
            .map_err(|failure| explain("ERR Error compiling function: ", failure))?;
        let draft = Rc::new(RefCell::new(Some(Library::default())));
        let outcome = globals(engine, draft.clone(), room)
            .map_err(Failure::from)
            .and_then(|globals| engine.initialise(&code, &globals, limits));
        let library = draft.take().expect("only this ends the draft");
        outcome.map_err(|failure| explain("ERR Error registering functions: ", failure))?;
        if library.functions.is_empty() {
            return Err("ERR No functions registered".into());
        }
        Ok(library)
    }
}

fn is_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn explain(step: &str, failure: Failure) -> Vec<u8> {
    let cause = match failure {
        Failure::Stopped(Stop::Time) => "ERR FUNCTION LOAD timeout".into(),
        Failure::Stopped(stop) => format!("ERR the library {stop}").into(),
        Failure::Error(mut text) => {
            // Redis names no script here.
            text.truncate(memchr::memmem::rfind(&text, b" script: ").unwrap_or(text.len()));
            text
        }
    };
    [step.as_bytes(), &cause].concat()
}

/// What the code sees. It can keep `register_function`, which refuses once `draft` is taken.
fn globals(
    engine: &Rc<Engine>,
    draft: Rc<RefCell<Option<Library>>>,
    room: usize,
) -> mlua::Result<Table> {
    let (lua, engine) = (engine.lua(), Rc::downgrade(engine));
    let register = lua.create_function(move |lua, arguments: MultiValue| {
        let mut draft = draft.borrow_mut();
        let Some(library) = &mut *draft else {
            return refuse("redis.register_function can only be called on FUNCTION LOAD command");
        };
        let engine = engine.upgrade().expect("the engine is running this");
        library.add(Registration::read(lua, arguments)?.complete(&engine)?, room)
    })?;
    let register = stack::function(lua, with_few_arguments, register)?;
    let redis = lua.create_table_from([("register_function", register)])?;
    let whole: Table = lua.globals().get("redis")?;
    LOADING_API.into_iter().try_for_each(|name| redis.set(name, whole.get::<Value>(name)?))?;
    lua.create_table_from(["redis", "ruvio", "server"].map(|name| (name, &redis)))
}

/// Calls its upvalue with three arguments at most, which is already one too many. mlua keeps each
/// in a slot of a stack that has 8,000, and panics when that is full.
extern "C-unwind" fn with_few_arguments(stack: Stack) -> c_int {
    stack.set_top(stack.top().min(3));
    stack.push_copy(ffi::lua_upvalueindex(1));
    stack.insert(1);
    stack.call(stack.top() - 1, 0);
    0
}

fn refuse<T>(text: &str) -> mlua::Result<T> {
    Err(mlua::Error::runtime(text))
}

impl Library {
    fn add(&mut self, function: Function, room: usize) -> mlua::Result<()> {
        let described = function.description.as_ref().map_or(0, |text| text.len());
        self.bytes += size_of::<Function>() + function.name.len() + described;
        if !is_name(&function.name) {
            refuse(BAD_NAME)
        } else if self.functions.contains_key(&function.name) {
            refuse("Function already exists in the library")
        } else if self.bytes > room {
            refuse("there is no room for more functions")
        } else {
            self.functions.insert(function.name.clone(), Rc::new(function));
            Ok(())
        }
    }
}

/// The arguments of one `register_function`.
#[derive(Default)]
struct Registration {
    name: Option<Box<[u8]>>,
    description: Option<Box<[u8]>>,
    flags: ScriptFlags,
    callback: Option<mlua::Function>,
}

impl Registration {
    fn read(lua: &Lua, arguments: MultiValue) -> mlua::Result<Self> {
        let mut read = Self::default();
        match &arguments.into_vec()[..] {
            [Value::Table(named)] => named.for_each(|key, value| read.set(lua, key, value))?,
            [_] => refuse(
                "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
            )?,
            [name, callback] => {
                read.name = Some(string(lua, name.clone(), "first argument")?);
                read.callback = Some(function(callback, "second argument")?);
            }
            _ => refuse("wrong number of arguments to redis.register_function")?,
        }
        Ok(read)
    }

    fn set(&mut self, lua: &Lua, key: Value, value: Value) -> mlua::Result<()> {
        let Some(key) = lua.coerce_string(key)? else {
            return refuse("named argument key given to redis.register_function is not a string");
        };
        match &key.as_bytes().to_ascii_lowercase()[..] {
            b"function_name" => {
                self.name = Some(string(lua, value, "function_name argument given")?)
            }
            b"description" => {
                self.description = Some(string(lua, value, "description argument given")?)
            }
            b"callback" => self.callback = Some(function(&value, "callback argument given")?),
            b"flags" => self.flags = flags(&value)?,
            _ => refuse("unknown argument given to redis.register_function")?,
        }
        Ok(())
    }

    fn complete(self, engine: &Engine) -> mlua::Result<Function> {
        let Self { name, description, flags, callback } = self;
        let Some(name) = name else {
            return refuse("redis.register_function must get a function name argument");
        };
        let Some(callback) = callback else {
            return refuse("redis.register_function must get a callback argument");
        };
        let callable =
            engine.keep(callback).map_err(|_| mlua::Error::MemoryError(String::new()))?;
        Ok(Function { name, description, flags, callable })
    }
}

/// A number counts as a string.
fn string(lua: &Lua, value: Value, what: &str) -> mlua::Result<Box<[u8]>> {
    match lua.coerce_string(value)? {
        Some(text) => Ok(text.as_bytes()[..].into()),
        None => refuse(&format!("{what} to redis.register_function must be a string")),
    }
}

fn function(value: &Value, what: &str) -> mlua::Result<mlua::Function> {
    match value.as_function() {
        Some(function) => Ok(function.clone()),
        None => refuse(&format!("{what} to redis.register_function must be a function")),
    }
}

fn flags(value: &Value) -> mlua::Result<ScriptFlags> {
    let Some(list) = value.as_table() else {
        return refuse(
            "flags argument to redis.register_function must be a table representing function flags",
        );
    };
    let flag =
        |word: Value| ScriptFlags::from_word(&word.as_string()?.as_bytes().to_ascii_lowercase());
    list.sequence_values()
        .map(|word| flag(word?).map_or_else(|| refuse("unknown flag given"), Ok))
        .collect()
}
