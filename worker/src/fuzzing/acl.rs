//! Lines of rules for one user, each as ACL SETUSER would get it. Other shards and the ACL file know
//! a user only by its description, so that must make a user with the same rights.

use ruvio_shared::resp::split_words;

use super::rig::borrowed;
use super::{Target, insert_word, owned, pick};
use crate::acl::{User, rows};
use crate::commands::table;

const RULES: &str = "on off nopass resetpass reset >a <a ~ ~a* ~* allkeys resetkeys %R~a %W~* \
    %RW~b & &c* &* allchannels resetchannels ( ) (+get ~b) clearselectors +@all -@all allcommands \
    nocommands +@read -@slow +@pubsub +get -get +set +select|0 -select +client -client|id \
    +client|id skip-sanitize-payload #ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";

const REQUESTS: &[&str] = &[
    "get a",
    "set b 1 get",
    "mset a 1 b 2",
    "copy a b",
    "select 0",
    "client id",
    "publish c 1",
    "psubscribe c*",
];

pub static ACL: Target = Target {
    body,
    seeds: || {
        let apart = RULES.replace(' ', "\n");
        owned(&[
            &apart,
            "on >a ~a* &c +@all -@write\n(+set %W~b)\n'(+get ~a)'",
            "+select|0 +client|id",
        ])
    },
    mutation: |input, rng| {
        let at = rng.usize(..=input.len());
        let name = rows().nth(rng.usize(..rows().count())).expect("it was counted").0.name;
        match rng.u8(..4) {
            0 => insert_word(RULES, input, rng),
            1 => _ = input.splice(at..at, format!(" {}{name} ", pick("+ -", rng)).into_bytes()),
            _ => _ = input.splice(at..at, format!(" {} ", pick(RULES, rng)).into_bytes()),
        }
    },
};

fn body(input: &[u8]) {
    let mut user = User::new(b"u");
    for rules in input.split(|&byte| byte == b'\n').filter_map(split_words) {
        match user.clone().with(&borrowed(&rules)) {
            Ok(changed) => user = changed,
            Err(bad) => assert!(!bad.explain().is_empty()),
        }
    }
    let described = user.rules();
    let words = Vec::from_iter(described.split(u8::is_ascii_whitespace));
    let shown = described.escape_ascii();
    let Ok(copy) = User::new(b"u").with(&words) else { panic!("{shown} is refused") };
    assert_eq!(copy.rules().escape_ascii().to_string(), shown.to_string());

    let compare = |command, request: &[&[u8]]| {
        let verdict = user.check(command, request);
        assert_eq!(copy.check(command, request), verdict, "{shown}");
        assert_eq!(user.permits(command, request), verdict.is_ok(), "{shown}");
        assert!(verdict.is_ok() || !user.is_unrestricted(), "{shown}");
    };
    rows().for_each(|(command, _)| compare(command, &[command.name.as_bytes(), b"0"]));
    for request in REQUESTS {
        let request = Vec::from_iter(request.split(' ').map(str::as_bytes));
        compare(table::named(&request).expect("the command exists"), &request);
    }
}
