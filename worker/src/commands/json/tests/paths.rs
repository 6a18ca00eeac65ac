//! What each form of path matches.

use super::{play, player};

const SHOP: &str = r#"{"n":[0,1,2,3,4],"a b":{"@id":1,"q\"":2},"most":9,"books":[
    {"id":1,"by":"Rees","price":8.5,"tags":["old"]},
    {"id":2,"by":"Waugh","price":12,"sold":true},
    {"id":3,"by":"rice 9","price":9.0,"sold":null,"tags":["old"]}]}"#;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let mut player = player();
    play(&mut player, &format!("JSON.SET k $ '{}' => OK", SHOP.replace('\n', "")));
    for (path, expected) in cases {
        let reply = player.call(&format!("JSON.GET k \"{}\"", path.as_bytes().escape_ascii()));
        assert_eq!(reply.trim_matches('"'), *expected, "{path}");
    }
}

#[test]
fn names_indexes_slices_and_unions_select_in_their_own_order() {
    check(&[
        ("$['a b'].@id", "[1]"),
        (r#"$.["a b"][ "q\"" , '\u0040id', "\u0040id" ]"#, "[2,1]"),
        (r#"["a b"]['q\"']"#, "2"),
        ("$.n[-1,0,0,5,-6]", "[4,0,0]"),
        ("$.n[1:3]", "[1,2]"),
        ("$.n[-2:]", "[3,4]"),
        ("$.n[::2]", "[0,2,4]"),
        ("$.n[::-2]", "[4,2,0]"),
        ("$.n[3:0:-1]", "[3,2,1]"),
        ("$.n[::0,3:1]", "[]"),
        ("$.n[-9223372036854775808:9223372036854775807:9223372036854775807]", "[0]"),
        ("$.n[9223372036854775807::-9223372036854775808]", "[4]"),
        ("$.books.*.id", "[1,2,3]"),
        ("$..price", "[8.5,12,9.0]"),
        ("$..[1].id", "[2]"),
        ("$.most.*", "[]"),
    ]);
}

#[test]
fn filters_compare_test_and_combine() {
    check(&[
        ("$.n[?(@ > 2)]", "[3,4]"),
        ("$.books[?(@.price<=$.most)].id", "[1,3]"),
        ("$.books[?@.price==9].id", "[3]"),
        ("$.books[?(@.sold)].id", "[2,3]"),
        ("$.books[?(!@.sold)].id", "[1]"),
        ("$.books[?(@.sold == null)].id", "[3]"),
        ("$.books[?(@.sold != true)].id", "[1,3]"),
        ("$.books[?(@.by >= 'W' && @.price > 1e1 || @.id == 1)].id", "[1,2]"),
        ("$.books[?(@.by >= 'W' && (@.price > 10 || @.id == 1))].id", "[2]"),
        ("$.books[?(@.by < 1)].id", "[]"),
        ("$.books[?(@.tags == $.books[0].tags)].id", "[1,3]"),
        ("$.books[?(@.tags[?(@ == \"old\")])].id", "[1,3]"),
        ("$.books[?(@.by =~ '(?i)^r')].id", "[1,3]"),
        (r#"$..[?(@.by =~ "\d$")].id"#, "[3]"),
        ("$['a b'][?(@ == 2)]", "[2]"),
    ]);
}

#[test]
fn a_bad_path_says_where() {
    check(&[
        ("$.", "(error) ERR JSON Path error: expected a name, '*' or '[' at position 3"),
        ("$.n[1", "(error) ERR JSON Path error: expected ',' or ']' at position 6"),
        ("$.n[]", "(error) ERR JSON Path error: expected a selector at position 5"),
        ("$['é", "(error) ERR JSON Path error: expected a closing quote at position 6"),
        ("$.n]", "(error) ERR JSON Path error: expected '.' or '[' at position 4"),
        ("$[?(@ > )]", "(error) ERR JSON Path error: expected '@', '$' or a value at position 9"),
        (
            "$..[?(@ =~ '(')]",
            "(error) ERR JSON path has a regular expression that is invalid or too large",
        ),
    ]);
}

#[test]
fn any_jumble_of_path_tokens_gets_an_answer() {
    let tokens = Vec::from_iter(
        r#"$ . .. [ ] [ ] [?( )] * @ n books id 0 -1 : , ' " \ é == =~ && ! ("#.split(' '),
    );
    let (mut player, mut rng) = (player(), fastrand::Rng::with_seed(1));
    player.call(&format!("JSON.SET k $ '{}'", SHOP.replace('\n', "")));
    let answered = (0..20_000).filter(|_| {
        let path = String::from_iter((0..rng.usize(..8)).map(|_| *rng.choice(&tokens).unwrap()));
        player.call(&format!("JSON.GET k \"${}\"", path.as_bytes().escape_ascii())).starts_with('"')
    });
    assert!(answered.count() > 1_000);
}
