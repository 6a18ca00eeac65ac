//! Lua scripts and functions.

use super::Counted;
use crate::{Args, Client, Error, FromValue, Pipeline, Result};

/// A script and its digest.
#[derive(Clone, Debug)]
pub struct Script {
    source: String,
    digest: String,
}

impl Script {
    pub fn new(source: impl Into<String>) -> Self {
        let source = source.into();
        Self { digest: sha1_smol::Sha1::from(&source).digest().to_string(), source }
    }
}

impl Client {
    /// Runs a script on the shard of its keys. The source is sent only if the server lacks it.
    pub fn eval<T: FromValue>(
        &mut self,
        script: &Script,
        keys: impl Args,
        arguments: impl Args,
    ) -> Result<T> {
        let rest = (Counted(keys), arguments);
        match self.send(("EVALSHA", &script.digest, &rest)) {
            // The code alone could be a script's own error, and then the script has run.
            Err(Error::Server(error)) if error.message().starts_with("NOSCRIPT No matching") => {
                self.send(("EVAL", &script.source, &rest))
            }
            reply => reply,
        }
    }
}

impl Pipeline {
    /// Queues a script with its source, since a second try would run out of order.
    pub fn eval(&mut self, script: &Script, keys: impl Args, arguments: impl Args) -> &mut Self {
        self.push(("EVAL", &script.source, Counted(keys), arguments))
    }
}

commands! {
    /// Loads or replaces a library on every shard, and returns its name.
    function_load(source) -> String = ("FUNCTION", "LOAD", "REPLACE", source);
    /// Calls a library's function on the shard of its keys.
    fcall<T>(function, keys, arguments) -> T = ("FCALL", function, Counted(keys), arguments);
}
