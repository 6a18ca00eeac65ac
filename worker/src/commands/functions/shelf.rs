//! Gathers libraries where no server runs.
//!
//! Invariant: it holds only what FUNCTION LOAD would have taken, so a server can load it all.

use std::rc::Rc;

use ruvio_shared::settings::Settings;

use super::{Registry, refusal};
use crate::commands::{CommandError, Outcome};
use crate::keyspace::Libraries;
use crate::scripting::{Engine, Source};

pub(crate) struct Shelf<'a> {
    settings: &'a Settings,
    registry: Registry,
    engine: Rc<Engine>,
}

impl<'a> Shelf<'a> {
    pub(crate) fn new(settings: &'a Settings) -> Self {
        Self { settings, registry: Registry::default(), engine: Rc::new(Engine::new()) }
    }

    pub(crate) fn libraries(&self) -> &Libraries {
        &self.registry.code
    }

    pub(crate) fn add(&mut self, code: &[u8]) -> Outcome {
        let source = Source::read(code).map_err(refusal)?;
        let name = &source.name[..];
        if self.libraries().get(name).is_some() {
            return Err(CommandError::quoting("ERR Library '", name, "' already exists"));
        }
        let library = self.registry.try_out(&source, code, &self.engine, self.settings)?;
        self.registry.insert(name, library);
        self.registry.code.set(name, Some(code.into()));
        Ok(())
    }
}
