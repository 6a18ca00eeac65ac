//! SORT and SORT_RO: their options, and where their result goes.

mod order;
mod pattern;
#[cfg(test)]
mod tests;

use pattern::Pattern;

use super::Modes;
use super::dispatch::REPLY_TOO_LONG;
use super::key_spec::OptionValues;
use super::prelude::*;
use crate::codec::Encode;
use crate::keyspace::types::list::{End, List};
use crate::store::packed::Strings;

const SORTED_TYPES: Acl = Acl::LIST.union(Acl::SET).union(Acl::SORTEDSET).union(Acl::DANGEROUS);
const OPTIONS: OptionValues = &[("BY", 1), ("LIMIT", 2), ("GET", 1), ("STORE", 1)];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "generic", acl: SORTED_TYPES, commands: &[
    server_row("sort",    -2, &[WRITE, DENYOOM], sort).event("sortstore")
        .keys(&[key(1, READS), derived_keys(READS), option_key("STORE", 2, OPTIONS, OVERWRITES)])
        .doc("key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA] [STORE destination]", "Sorts the elements of a list, set or sorted set, and gives them or stores them as a list."),
    server_row("sort_ro", -2, &[READONLY], sort_ro)
        .keys(&[key(1, READS), derived_keys(READS)])
        .doc("key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]", "Is SORT without STORE."),
]};

const RESULT_TOO_LONG: CommandError = CommandError::new(
    "ERR what GET fetches is longer than max_output_buffer_bytes; store less at a time",
);
/// The least that a value of a reply takes besides its bytes.
const FRAMING_BYTES: usize = 3;

#[derive(Default)]
struct Sort<'a> {
    key: &'a [u8],
    by: Option<Pattern<'a>>,
    /// Whether a BY has named no keys, which turns sorting off.
    keeps_order: bool,
    offset: i64,
    /// Negative for all.
    count: i64,
    gets: Vec<Pattern<'a>>,
    is_descending: bool,
    is_alpha: bool,
    is_in_script: bool,
    may_read_all_keys: bool,
    store: Option<&'a [u8]>,
}

fn sort(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let sort = Sort::read(context, args, true)?;
    match sort.store {
        Some(destination) => sort.store(context, destination, reply),
        None => sort.show(context, reply),
    }
}

fn sort_ro(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    Sort::read(context, args, false)?.show(context, reply)
}

impl<'a> Sort<'a> {
    fn read(context: &Context, mut args: Args<'a>, may_store: bool) -> Result<Self, CommandError> {
        let is_in_script = context.client.modes.contains(Modes::SCRIPTING);
        let name = if may_store { "sort" } else { "sort_ro" };
        let may_read_all_keys = context.client.may_read_all_keys(name, args.rest());
        let mut sort = Self {
            key: args.bytes()?,
            count: -1,
            is_in_script,
            may_read_all_keys,
            ..Self::default()
        };
        while let Some(option) = args.keyword() {
            match option.upper() {
                b"ASC" => sort.is_descending = false,
                b"DESC" => sort.is_descending = true,
                b"ALPHA" => sort.is_alpha = true,
                b"LIMIT" if args.rest().len() >= 2 => {
                    (sort.offset, sort.count) = (args.integer()?, args.integer()?);
                }
                b"STORE" if may_store => sort.store = Some(args.bytes()?),
                b"BY" => {
                    let text = args.bytes()?;
                    match Pattern::new(text) {
                        by @ Pattern::Key { .. } => {
                            Pattern::admit(context, "BY", text, &sort)?;
                            sort.by = Some(by);
                        }
                        _ => sort.keeps_order = true,
                    }
                }
                b"GET" => {
                    let text = args.bytes()?;
                    Pattern::admit(context, "GET", text, &sort)?;
                    sort.gets.push(Pattern::new(text));
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(sort)
    }

    fn show(&self, context: &Context, reply: &mut Reply) -> Outcome {
        let db = &context.shard.keyspace;
        let elements = self.elements(db)?;
        reply.array(elements.len() * self.columns().len());
        // SORT counts as a write, whose reply nothing else bounds.
        let max_bytes = context.shard.settings().requests.max_output_buffer_bytes;
        self.fetch(db, &elements, max_bytes, |value| reply.bulk_or_null(value))
            .ok_or(REPLY_TOO_LONG)
    }

    fn store(&self, context: &mut Context, destination: &[u8], reply: &mut Reply) -> Outcome {
        // Without GET, the result is no larger than its source.
        let max_bytes = match self.gets[..] {
            [] => usize::MAX,
            _ => context.shard.settings().requests.max_output_buffer_bytes,
        };
        let (db, mut values) = (&mut context.shard.keyspace, Vec::new());
        let keep = |value: Option<&[u8]>| _ = values.bytes(value.unwrap_or_default());
        self.fetch(db, &self.elements(db)?, max_bytes, keep).ok_or(RESULT_TOO_LONG)?;

        // In the log each value has a code too, which is no longer than its length.
        db.foresee(2 * values.len());
        let mut list = db.rebuild::<List>(destination);
        Strings::new(&values).for_each(|value| list.push(End::Back, value));
        reply.count(list.view().len());
        Ok(())
    }

    /// What the result holds for each element.
    fn columns(&self) -> &[Pattern<'a>] {
        if self.gets.is_empty() { &[Pattern::Element] } else { &self.gets }
    }

    /// Hands the values of the result to `take`. `None` if they come to more than `max_bytes`.
    fn fetch(
        &self,
        db: &Keyspace,
        elements: &[impl AsRef<[u8]>],
        mut max_bytes: usize,
        mut take: impl FnMut(Option<&[u8]>),
    ) -> Option<()> {
        let mut name = Vec::new();
        for element in elements {
            for pattern in self.columns() {
                let value = pattern.look_up(db, element.as_ref(), &mut name);
                max_bytes = max_bytes.checked_sub(FRAMING_BYTES + value.map_or(0, <[u8]>::len))?;
                take(value);
            }
        }
        Some(())
    }
}
