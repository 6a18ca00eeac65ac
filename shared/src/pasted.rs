//! Recognises what editors, web pages and environment files slip into text that people write.

const CURLY_QUOTES: [char; 5] = ['‘', '’', '“', '”', '„'];
const DASHES: [char; 3] = ['–', '—', '−'];

/// What a message calls the characters of [`has_lookalike`].
pub const LOOKALIKE: &str = "a curly quote, a long dash or an invisible character";

pub fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'') || CURLY_QUOTES.contains(&c)
}

pub fn is_quoted(text: &str) -> bool {
    text.strip_prefix(is_quote).is_some_and(|rest| rest.ends_with(is_quote))
}

/// Whether `c` shows as a plain space or as nothing, and is neither.
pub fn is_invisible(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// Whether `text` looks like ASCII in a place where it is not.
pub fn has_lookalike(text: &str) -> bool {
    text.contains(is_invisible) || text.contains(CURLY_QUOTES) || text.contains(DASHES)
}

/// Says what a password, a name or a pattern has that its writer is unlikely to mean as part of it.
pub fn stowaway(text: &str) -> Option<&'static str> {
    if text.trim_ascii() != text {
        Some("a space or a line break at one end")
    } else if text.contains(is_invisible) {
        Some("an invisible character")
    } else {
        is_quoted(text).then_some("quotes around it")
    }
}
