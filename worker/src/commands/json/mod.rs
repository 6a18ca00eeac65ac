//! Declares the commands on JSON documents, which are RedisJSON's.

mod arrays;
mod budget;
mod errors;
mod get;
mod inspect;
mod merge;
mod path;
mod plan;
mod scalars;
mod set;
#[cfg(test)]
mod tests;
mod text;

use super::help::help;
use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "json", acl: Acl::JSON, commands: &[
    row("json.get",       -2, &[READONLY],       &[key(1, READS)], get::get)
        .doc("key [INDENT indent] [NEWLINE newline] [SPACE space] [path ...]", "Gives what the paths match, as JSON text."),
    row("json.mget",      -3, &[READONLY],       &[keys(1, -2, 1, READS)], get::mget)
        .doc("key [key ...] path", "Gives what one path matches in each document."),

    row("json.set",       -4, &[WRITE, DENYOOM], &[key(1, EDITS)], set::set)
        .doc("key path value [NX | XX]", "Stores a document, replaces values in one, or adds a member."),
    row("json.mset",      -4, &[WRITE, DENYOOM], &[keys(1, -1, 3, EDITS)], set::mset)
        .doc("key path value [key path value ...]", "Does several JSON.SETs in order, or none if any fails."),
    row("json.merge",      4, &[WRITE, DENYOOM], &[key(1, EDITS)], merge::merge)
        .doc("key path value", "Applies a merge patch, in which null removes a member."),
    row("json.del",       -2, &[WRITE],          &[key(1, TRIMS)], set::del)
        .doc("key [path]", "Removes values, or with the root the key, and counts them."),
    row("json.forget",    -2, &[WRITE],          &[key(1, TRIMS)], set::del).event("json.del")
        .doc("key [path]", "Is another name for JSON.DEL."),
    row("json.clear",     -2, &[WRITE],          &[key(1, TRIMS)], set::clear)
        .doc("key [path]", "Empties arrays and objects, zeroes numbers, and counts those that changed."),

    row("json.toggle",     3, &[WRITE],          &[key(1, UPDATES)], scalars::toggle)
        .doc("key path", "Flips booleans."),
    row("json.numincrby",  4, &[WRITE],          &[key(1, UPDATES)], scalars::numincrby)
        .doc("key path number", "Adds to numbers."),
    row("json.nummultby",  4, &[WRITE],          &[key(1, UPDATES)], scalars::nummultby)
        .doc("key path number", "Multiplies numbers."),
    row("json.strappend", -3, &[WRITE, DENYOOM], &[key(1, EXTENDS)], scalars::strappend)
        .doc("key [path] value", "Adds a JSON string to the end of strings."),

    row("json.arrappend", -4, &[WRITE, DENYOOM], &[key(1, EXTENDS)], arrays::arrappend)
        .doc("key path value [value ...]", "Adds values to the end of arrays."),
    row("json.arrinsert", -5, &[WRITE, DENYOOM], &[key(1, EXTENDS)], arrays::arrinsert)
        .doc("key path index value [value ...]", "Adds values to arrays, before an index."),
    row("json.arrpop",    -2, &[WRITE],          &[key(1, TAKES)], arrays::arrpop)
        .doc("key [path [index]]", "Removes an element of arrays, by default the last, and hands it over."),
    row("json.arrtrim",    5, &[WRITE],          &[key(1, TRIMS)], arrays::arrtrim)
        .doc("key path start stop", "Cuts arrays down to the elements from one index through another."),

    row("json.type",      -2, &[READONLY],       &[key(1, INSPECTS)], inspect::type_of)
        .doc("key [path]", "Names the type of values."),
    row("json.strlen",    -2, &[READONLY],       &[key(1, INSPECTS)], inspect::strlen)
        .doc("key [path]", "Counts the bytes of strings."),
    row("json.arrlen",    -2, &[READONLY],       &[key(1, INSPECTS)], inspect::arrlen)
        .doc("key [path]", "Counts the elements of arrays."),
    row("json.objlen",    -2, &[READONLY],       &[key(1, INSPECTS)], inspect::objlen)
        .doc("key [path]", "Counts the members of objects."),
    row("json.objkeys",   -2, &[READONLY],       &[key(1, READS)], inspect::objkeys)
        .doc("key [path]", "Lists the names in objects."),
    row("json.arrindex",  -4, &[READONLY],       &[key(1, READS)], inspect::arrindex)
        .doc("key path value [start [stop]]", "Finds where a value first stands in arrays, or gives -1."),
    row("json.resp",      -2, &[READONLY],       &[key(1, READS)], inspect::resp)
        .doc("key [path]", "Gives values as nested replies instead of text."),
    container("json.debug", &[
        row("json.debug|memory", -3, &[READONLY], &[key(2, INSPECTS)], inspect::debug_memory)
            .doc("key [path]", "Gives the bytes of memory that values take."),
        row("json.debug|help",    2, &[READONLY], &[], debug_help)
            .doc("", "Lists the subcommands."),
    ]).doc("", "Looks into how documents are stored."),
]};

fn debug_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("json.debug", reply);
    Ok(())
}
