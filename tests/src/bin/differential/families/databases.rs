//! Logical databases.

use super::Family;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family {
    name: "databases",
    commands: &[
        (10, "SET <key> <value> [EX <lifetime-s> | PXAT <future-ms>]"),
        (6, "MGET <every-key>"),
        (4, "PEXPIRETIME <key>"),
        (4, "DBSIZE"),
        (2, "KEYS *"),
        (8, "SELECT <database>"),
        (8, "MOVE <key> <database>"),
        (6, "COPY <key> <key> DB <database> [REPLACE]"),
        (2, "COPY <key> <key> {DB <database> | REPLACE}"),
        (6, "SWAPDB <database> <database>"),
        (2, "FLUSHDB [SYNC | ASYNC]"),
        (1, "FLUSHALL [SYNC | ASYNC]"),
    ],
    rules: &[("database", "0 | 0 | 1 | 1 | 2 | 15 | (16 | -1 | <wide> | <not-integer>)")],
    needs_databases: true,
    takes_any_type: true,
    ..Family::EMPTY
};
