//! Tells hot keys from the others, cheaply enough to be asked of every key.

use crate::glob;

pub(crate) struct Patterns(Box<[Pattern]>);

/// A glob, cut before its first special byte. Most are settled by the plain part alone.
struct Pattern {
    prefix: Box<[u8]>,
    rest: Box<[u8]>,
}

impl Patterns {
    pub(crate) fn new(globs: &[String]) -> Self {
        let cut = |glob: &String| {
            let plain_len = glob.find(['*', '?', '[', '\\']).unwrap_or(glob.len());
            let (prefix, rest) = glob.as_bytes().split_at(plain_len);
            Pattern { prefix: prefix.into(), rest: rest.into() }
        };
        Self(globs.iter().map(cut).collect())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn cover(&self, key: &[u8]) -> bool {
        self.0.iter().any(|Pattern { prefix, rest }| {
            // Prefixes are short and mostly differ at once, so a call to compare them would not pay.
            let Some((head, tail)) = key.split_at_checked(prefix.len()) else { return false };
            head.iter().zip(prefix).all(|(byte, expected)| byte == expected)
                && match (&**rest, tail) {
                    ([b'*'], _) => true,
                    (_, []) => rest.iter().all(|&byte| byte == b'*'),
                    _ => glob::matches(rest, tail),
                }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_its_glob_matches() {
        for glob in ["lock:*", "lock:**", "lock:", "l?ck:*", "*:a", "lock:[ab]", r"lock\*", "*"] {
            for key in ["lock:", "lock:a", "lock:c", "luck:a", "lock*", "lock", "x"] {
                let is_covered = Patterns::new(&[glob.to_owned()]).cover(key.as_bytes());
                assert_eq!(
                    is_covered,
                    glob::matches(glob.as_bytes(), key.as_bytes()),
                    "{glob} {key}"
                );
            }
        }
    }
}
