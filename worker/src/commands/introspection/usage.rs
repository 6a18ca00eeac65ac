//! Reads a row's usage line into the tree of arguments that COMMAND DOCS gives.
//!
//! `WORD` is typed as it stands and `word` is a value. `[...]` may be left out, `<...>` only
//! groups, `|` parts choices, and a closing `...` repeats what stands before it in its group.

#[derive(Debug, PartialEq)]
pub(crate) struct Argument {
    pub(crate) kind: Kind,
    pub(crate) optional: bool,
    pub(crate) multiple: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Value(&'static str),
    Token(&'static str),
    Block(Vec<Argument>),
    OneOf(Vec<Argument>),
}

impl Argument {
    fn new(kind: Kind) -> Self {
        Self { kind, optional: false, multiple: false }
    }

    /// A group of `parts`, or the only part itself.
    fn group(parts: Vec<Self>, kind: fn(Vec<Self>) -> Kind) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(|parts| Self::new(kind(parts)), |[only]| only)
    }

    pub(super) fn name(&self) -> String {
        match &self.kind {
            Kind::Value(word) | Kind::Token(word) => word.to_lowercase(),
            Kind::Block(parts) | Kind::OneOf(parts) => {
                Vec::from_iter(parts.iter().map(Self::name)).join("-")
            }
        }
    }
}

pub(crate) fn parse(mut usage: &'static str) -> Vec<Argument> {
    match choices(&mut usage) {
        Argument { kind: Kind::Block(parts), optional: false, multiple: false } => parts,
        only => vec![only],
    }
}

/// Reads up to the end of the current group, and past its closing bracket.
fn choices(unread: &mut &'static str) -> Argument {
    let (mut choices, mut parts, mut multiple) = (Vec::new(), Vec::new(), false);
    loop {
        match next_word(unread) {
            "" | "]" | ">" => break,
            "|" => choices.push(Argument::group(std::mem::take(&mut parts), Kind::Block)),
            "..." => multiple = true,
            "[" => parts.push(Argument { optional: true, ..self::choices(unread) }),
            "<" => parts.push(self::choices(unread)),
            word if word.contains(char::is_lowercase) => {
                parts.push(Argument::new(Kind::Value(word)))
            }
            word => parts.push(Argument::new(Kind::Token(word))),
        }
    }
    choices.push(Argument::group(parts, Kind::Block));
    let group = Argument::group(choices, Kind::OneOf);
    Argument { multiple: multiple || group.multiple, ..group }
}

/// A word or a bracket or a bar. Empty at the end.
fn next_word(unread: &mut &'static str) -> &'static str {
    let text = unread.trim_start();
    let len = text.find([' ', '[', ']', '<', '>', '|']).map_or(text.len(), |at| at.max(1));
    let (word, rest) = text.split_at(len);
    *unread = rest;
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_bars_and_dots_shape_the_tree() {
        let value = |word| Argument::new(Kind::Value(word));
        let token = |word| Argument::new(Kind::Token(word));
        let seconds = Argument::new(Kind::Block(vec![token("EX"), value("seconds")]));
        let expiry = Argument::new(Kind::OneOf(vec![seconds, token("KEEPTTL")]));
        let more_keys = Argument { optional: true, multiple: true, ..value("key") };
        assert_eq!(
            parse("key [key ...] [EX seconds | KEEPTTL]"),
            [value("key"), more_keys, Argument { optional: true, ..expiry }]
        );
        assert_eq!(parse(""), []);
    }
}
