//! Parses the notation in which families describe their commands.
//!
//! | Notation     | Yields                                                        |
//! | ------------ | ------------------------------------------------------------- |
//! | `GET`, `'(1'`| That word; quotes work as in redis-cli                        |
//! | `<value>`    | The rule of that name                                         |
//! | `(a \| b)`   | One of them; a whole template or rule needs no parentheses    |
//! | `[a \| b]`   | One of them, or nothing                                       |
//! | `{a \| b}`   | Up to three of them in any order, repeats too, as for options |
//! | `a...`       | One to four of it                                             |
//! | `<a>*130`    | So many of it; `(a b)*100-200` draws the number               |
//! | `#a`         | The same, after their number                                  |
//! | `a ; b`      | Two commands, one after the other                             |

use ruvio_tests::split_words;

pub(crate) enum Template {
    Word(Vec<u8>),
    Rule(&'static str),
    Sequence(Vec<Template>),
    OneOf(Vec<Template>),
    Repeat { part: Box<Template>, least: usize, most: usize },
    Counted(Box<Template>),
    NextCommand,
}

impl Template {
    /// Templates are part of this program, so a malformed one is a panic.
    pub(crate) fn parse(text: &'static str) -> Self {
        let mut parser = Parser { text, rest: text };
        let template = parser.choice();
        assert!(parser.rest.is_empty(), "a stray bracket in the template {text}");
        template
    }

    fn repeated(self, least: usize, most: usize) -> Self {
        Self::Repeat { part: Box::new(self), least, most }
    }
}

struct Parser {
    text: &'static str,
    rest: &'static str,
}

impl Parser {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'static str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// Takes everything up to and including the next `end` after the first character.
    fn take_through(&mut self, end: char) -> &'static str {
        let Some(at) = self.rest[1..].find(end) else {
            panic!("no closing {end} in {}", self.text)
        };
        self.take(at + 2)
    }

    fn choice(&mut self) -> Template {
        let mut choices = vec![self.sequence()];
        while self.eat("|") {
            choices.push(self.sequence());
        }
        Template::OneOf(choices)
    }

    fn choice_until(&mut self, end: &str) -> Template {
        let choice = self.choice();
        assert!(self.eat(end), "no closing {end} in {}", self.text);
        choice
    }

    fn sequence(&mut self) -> Template {
        let mut parts = Vec::new();
        while let Some(part) = self.part() {
            parts.push(match self.repetition() {
                Some((least, most)) => part.repeated(least, most),
                None => part,
            });
        }
        Template::Sequence(parts)
    }

    /// After a space, a star starts a word.
    fn repetition(&mut self) -> Option<(usize, usize)> {
        if !self.rest.starts_with('*') {
            return self.eat("...").then_some((1, 4));
        }
        let counts = &self.take_word()[1..];
        let (least, most) = counts.split_once('-').unwrap_or((counts, counts));
        let counts = least.parse().ok().zip(most.parse().ok());
        assert!(counts.is_some(), "no number after a star in {}", self.text);
        counts
    }

    fn take_word(&mut self) -> &'static str {
        let end = self.rest.find([' ', '\n', '|', ')', ']', '}']);
        self.take(end.unwrap_or(self.rest.len()))
    }

    fn part(&mut self) -> Option<Template> {
        Some(if self.eat("(") {
            self.choice_until(")")
        } else if self.eat("[") {
            self.choice_until("]").repeated(0, 1)
        } else if self.eat("{") {
            self.choice_until("}").repeated(0, 3)
        } else if self.eat("#") {
            Template::Counted(Box::new(self.part()?))
        } else if self.eat(";") {
            Template::NextCommand
        } else {
            match self.rest.chars().next()? {
                '|' | ')' | ']' | '}' => return None,
                '<' => Template::Rule(self.take_through('>').trim_matches(['<', '>'])),
                mark @ ('"' | '\'') => {
                    Template::Word(split_words(self.take_through(mark)).concat())
                }
                _ => Template::Word(self.take_word().into()),
            }
        })
    }
}
