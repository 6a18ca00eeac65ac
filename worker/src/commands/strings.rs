//! Commands on strings.

use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "string", acl: Acl::STRING, commands: &[
    row("get",  2, &[READONLY, FAST], &[key(1, READS)],   get).doc("key", "Gives the key's string."),
    row("set", -3, &[WRITE, DENYOOM], &[key(1, UPDATES)], set).doc("key value", "Makes the key a string."),
]};

fn get(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.string(args.bytes()?)?);
    Ok(())
}

fn set(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, value) = (args.bytes()?, args.bytes()?);
    args.finish()?;
    db.open(key).set_string(value, None);
    reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn get_gives_what_set_stored() {
        transcript(
            r#"
            > SET greeting "hello there"
            OK
            @advance 500ms
            > GET greeting
            "hello there"
            > GET missing
            (nil)
            > GET
            (error) ERR wrong number of arguments for 'get' command
        "#,
        );
    }
}
