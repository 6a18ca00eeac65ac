//! Rules and ACL files, read without a shard.

use super::rule::words;
use super::{Listing, User, rows};

/// Other shards and the ACL file know a user only by its description.
#[test]
fn any_user_is_made_again_by_its_rules() {
    let pieces = words(
        b"on off nopass reset >a <a ~ ~a ~a) ~* %R~* %W~* %R %rw~b & &c &* ( ) (+get ~b) +@all \
          -@all +@read -@slow +incr -incr +decr -decr +select|0 +select|) +select|0|1 -select \
          +client -client|id +client|id +incr|a resetkeys clearselectors \xff ~\xff | + - #",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut user = User::new(b"u");
    for _ in 0..1500 {
        let rules = Vec::from_iter((0..random.usize(1..4)).filter_map(|_| random.choice(&pieces)));
        let Ok(changed) = user.clone().with(&Vec::from_iter(rules.into_iter().copied())) else {
            continue;
        };
        user = changed;
        let described = user.rules();
        let shown = described.escape_ascii();
        let Ok(copy) = User::new(b"u").with(&words(&described)) else { panic!("{shown}") };
        assert_eq!(copy.rules(), described, "{shown}");
        for (command, _) in rows() {
            let request: &[&[u8]] = &[command.name.as_bytes(), b"0"];
            assert_eq!(copy.check(command, request), user.check(command, request), "{shown}");
        }
    }
}

#[test]
fn only_a_current_password_of_an_enabled_user_is_accepted() {
    let accepted = |rules: &[u8]| {
        let Ok(user) = User::new(b"u").with(&words(rules)) else { panic!("the rules are sound") };
        [&b"a"[..], b"abc", b""].map(|password| user.accepts(password))
    };
    let abc = b"on #ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(accepted(abc), [false, true, false]);
    assert_eq!(accepted(b"on nopass >a >abc <abc"), [true, false, false]);
    assert_eq!(accepted(b"on >a nopass"), [true; 3]);
    assert_eq!(accepted(b"off nopass"), [false; 3]);
    assert_eq!(accepted(b"on"), [false; 3]);
}

#[test]
fn a_no_break_space_is_named_unless_it_is_in_a_comment() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let problem = |text: &str| {
        std::fs::write(&file, text.replace('_', "\u{a0}")).unwrap();
        Listing::read(file.path(), &Default::default()).err().map(|it| it.to_string())
    };
    for line in ["user_a on", "user a_on", "user a >secret_on", "user a +@all ~a*_-flushall"] {
        assert!(problem(line).unwrap().contains("line 1: it has a no-break space"), "{line}");
    }
    assert_eq!(problem("#_users\nuser a on # the_first"), None);
    assert!(User::new(b"u").with(&["~a\u{a0}b".as_bytes()]).is_err(), "it would not load again");
}

#[test]
fn what_was_pasted_into_a_file_is_dropped_or_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let remarks = |text: &[u8]| {
        std::fs::write(&file, text).unwrap();
        let listing = Listing::read(file.path(), &Default::default());
        listing.map_or_else(|problems| problems.to_string(), |listing| listing.warnings.concat())
    };
    for (text, remark) in [
        ("user \"a\" on", "the name has quotes around it"),
        ("user a on >“hunter2”", "user 'a', rule 2 has quotes around it"),
        ("user a %R~'a:*'", "rule 1 has quotes around it"),
        ("user a >hunter2\u{200b}", "rule 1 has an invisible character"),
        ("user a +@all ~a\u{3000}-get", "rule 2 has an invisible character"),
        ("user a +@all –flushall", "rule 2: Syntax error; it has a curly quote, a long dash"),
        ("user a on #<redacted>", "ACL SAVE"),
        ("port 6379", "must begin with `user`"),
    ] {
        let said = remarks(text.as_bytes());
        assert!(said.contains(remark) && !said.contains("hunter2"), "{said}");
    }
    assert_eq!(remarks("\u{feff}user a >it's ~é\r\n\u{feff}user b".as_bytes()), "");
    let utf16 = Vec::from_iter("user a".encode_utf16().flat_map(u16::to_be_bytes));
    assert!(remarks(&utf16).contains("UTF-16"));
}
