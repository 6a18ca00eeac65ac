//! Reads the one module's value that Ruvio has, JSON, and passes over the types that it lacks.

use std::io::Read;

use super::Reader;
use crate::keyspace::Keyspace;
use crate::keyspace::types::json::Parsed;
use crate::rdb::error::ensure;
use crate::rdb::module::{self, ModuleType};
use crate::rdb::{Error, Input};

impl<R: Read> Reader<'_, R> {
    pub(super) fn module(&mut self, db: &mut Keyspace, key: &[u8]) -> Result<(), Error> {
        let of_type = ModuleType(self.input.length()?);
        if of_type != ModuleType::JSON {
            module::skip_fields(self.input)?;
            return Err(Error::Foreign(of_type.to_string()));
        }
        let mut document = Parsed::default();
        ensure(self.input.length()? == module::STRING, "a JSON value has no text")?;
        let text = self.input.string()?;
        let parsed = self.tally.admits(text).then(|| document.push(text));
        ensure(self.input.length()? == module::END, "a JSON value has more than its text")?;
        if let Some(parsed) = parsed {
            parsed.map_err(|error| Error::Foreign(format!("unreadable JSON ({error})")))?;
            db.open(key).remove();
            db.set_document(key, &document.bytes, |_| true).expect("the key is free");
        }
        Ok(())
    }

    pub(super) fn skip_array(&mut self) -> Result<(), Error> {
        let (len, has_cursor) = (self.input.length()?, self.input.length()? != 0);
        if has_cursor {
            self.input.length()?;
        }
        (0..len).try_for_each(|_| skip_array_element(self.input))?;
        Err(Error::Foreign("an array".into()))
    }
}

/// Its index, its tag, and then a string, an integer, a double or a short string.
fn skip_array_element(input: &mut Input<impl Read>) -> Result<(), Error> {
    input.length()?;
    match input.length()? {
        0 | 3 => input.string().map(drop),
        1 | 2 => input.array::<8>().map(drop),
        _ => Err(Error::Damaged("an array has an element of an unknown kind")),
    }
}
