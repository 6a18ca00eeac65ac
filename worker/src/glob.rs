//! Matches Redis's glob patterns: `*`, `?`, `[a-z]`, `[^abc]`, and `\` before a literal byte.
//!
//! Only the latest `*` is ever retried, so a match takes at most pattern × text steps.

/// As in Redis, nothing matches past so many runs of stars.
const MAX_STAR_RUNS: usize = 1000;

pub(crate) fn matches(pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() {
        // In Redis not even `**` matches the empty string.
        return matches!(pattern, b"" | b"*");
    }
    let (mut pattern, mut text) = (pattern, text);
    // The pattern after the latest star, and the text from which it was last tried.
    let mut retry = None;
    let mut star_runs = 0;
    while let [byte, later_text @ ..] = text {
        if let [b'*', after_star @ ..] = pattern {
            if after_star.is_empty() {
                return true;
            }
            star_runs += usize::from(after_star[0] != b'*');
            if star_runs > MAX_STAR_RUNS {
                return false;
            }
            (pattern, retry) = (after_star, Some((after_star, text)));
        } else if let Some(later_pattern) = match_one(pattern, *byte) {
            (pattern, text) = (later_pattern, later_text);
        } else if let Some((after_star, tried)) = retry {
            (pattern, text) = (after_star, &tried[1..]);
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// What follows the pattern's first element, if that element matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (matched, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    matched.then_some(rest)
}

/// Whether a class holds `byte`, and what follows the class. It need not be closed.
fn search_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', only, rest @ ..] => (only, only, rest),
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [only, rest @ ..] => (only, only, rest),
        };
        // Redis orders the bytes of a range as signed, and takes its ends either way round.
        let (low, high) = (low.cast_signed(), high.cast_signed());
        found |= (low.min(high)..=low.max(high)).contains(&byte.cast_signed());
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_element_matches_what_it_should() {
        for (pattern, matching, other) in [
            ("h?llo", "hello", "hllo"),
            ("h*llo", "hllllo", "hllol"),
            ("*a*b**", "xaxb", "xbxa"),
            ("h[ae]llo", "hallo", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("[z-a]", "m", "M"),
            (r"[\]]", "]", r"\"),
            ("[ab", "b", "[ab"),
            (r"\*", "*", "a"),
            (r"a\", r"a\", "a"),
            ("**", "a", ""),
            ("", "", "a"),
        ] {
            assert!(matches(pattern.as_bytes(), matching.as_bytes()), "{pattern} {matching}");
            assert!(!matches(pattern.as_bytes(), other.as_bytes()), "{pattern} {other}");
        }
    }

    #[test]
    fn nothing_matches_past_a_thousand_runs_of_stars() {
        assert!(matches("**?".repeat(1000).as_bytes(), &[b'a'; 1000]));
        assert!(!matches("*?".repeat(1001).as_bytes(), &[b'a'; 1001]));
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        assert!(!matches(("a*".repeat(200) + "b").as_bytes(), &[b'a'; 2000]));
    }
}
