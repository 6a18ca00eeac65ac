//! Makes a whole list of users from the config file or the ACL file, and writes the latter.
//!
//! Invariant: no message here holds a password, nor a word that could be a mistyped one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ruvio_shared::control::{Change, Namespace};
use ruvio_shared::disk::write_private_file;
use ruvio_shared::pasted::{LOOKALIKE, has_lookalike, stowaway};
use ruvio_shared::settings::{Settings, UserEntry};

use super::rule::{BadRule, has_no_break_space, words};
use super::user::User;
use super::users::{DEFAULT_USER, Users, required_password};

/// Leaves room for comments beside as many users as there can be.
const MAX_FILE_BYTES: usize = 2 * Namespace::Users.max_bytes();
/// Reading stops after this many problems, so that the wrong file does not flood the log.
const MAX_PROBLEMS: usize = 20;
const NO_BREAK_SPACE: &str = "it has a no-break space; type a plain space there";

/// A line for each problem, with its place.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct InvalidUsers(Vec<String>);

/// All the users of a server.
pub struct Listing {
    /// They replace any users with these.
    pub changes: Vec<Change>,
    /// Whether `default` has a password or is off.
    pub requires_login: bool,
    pub warnings: Vec<String>,
}

impl Listing {
    /// The users to start with: those of the ACL file if it exists, and otherwise `entries`.
    pub fn at_start(settings: &Settings, entries: &[UserEntry]) -> Result<Self, InvalidUsers> {
        let mut draft = Draft::default();
        for UserEntry { name, rules, source } in entries {
            draft.add(source, name.as_bytes(), &words(rules.expose().as_bytes()));
        }
        let configured = draft.finish(settings)?;
        // A file that cannot be looked at must not pass for a missing one.
        let is_missing = |path: &Path| {
            path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        };
        let Some(path) = settings.security.acl_file.as_deref().filter(|path| !is_missing(path))
        else {
            return Ok(configured);
        };
        let mut listing = Self::read(path, settings)?;
        if !entries.is_empty() {
            let path = path.display();
            listing.warnings.push(format!("[[security.users]] is ignored, because {path} exists"));
        }
        Ok(listing)
    }

    pub(crate) fn read(path: &Path, settings: &Settings) -> Result<Self, InvalidUsers> {
        let text = read_text(path).map_err(|error| {
            InvalidUsers(vec![format!("cannot read the ACL file {}: {error}", path.display())])
        })?;
        let mut draft = Draft::default();
        for (index, line) in lines(&text).enumerate() {
            let source = || format!("{} line {}", path.display(), index + 1);
            let mut words = words(line);
            // A lone `#` is no rule, whereas one with digits after it is.
            words.truncate(words.iter().take_while(|&&word| word != b"#").count());
            match words[..] {
                [] | [[b'#', ..], ..] => {}
                [keyword, name, ref rules @ ..] if keyword.eq_ignore_ascii_case(b"user") => {
                    draft.add(&source(), name, rules)
                }
                _ if has_no_break_space(line) => draft.refuse(&source(), NO_BREAK_SPACE),
                _ => draft.refuse(&source(), "a line must begin with `user` and a name"),
            }
        }
        draft.finish(settings)
    }
}

#[derive(Default)]
struct Draft {
    users: BTreeMap<Vec<u8>, User>,
    problems: Vec<String>,
    warnings: Vec<String>,
}

impl Draft {
    fn add(&mut self, source: &str, name: &[u8], rules: &[&[u8]]) {
        // A line that lacks its name may have a password in that place.
        let is_password = matches!(name, [b'>' | b'<' | b'#', ..]);
        let shown = if is_password { b"(redacted)" } else { name }.escape_ascii();
        if rules.iter().chain([&name]).any(|word| has_no_break_space(word)) {
            return self.refuse(source, NO_BREAK_SPACE);
        } else if let Err(flaw) = User::check_name(name) {
            return self.refuse(source, flaw);
        } else if self.users.contains_key(name) {
            return self.refuse(source, &format!("Duplicate user '{shown}' found"));
        }
        if let Some(doubt) = doubt(name, rules).filter(|_| self.warnings.len() < MAX_PROBLEMS) {
            self.warnings
                .push(format!("{source}: user '{shown}', {doubt}, which counts as part of it"));
        }
        match User::new(name).with(rules) {
            Ok(user) => drop(self.users.insert(name.into(), user)),
            Err(bad) => self.refuse(source, &format!("user '{shown}', {}", locate(&bad, rules))),
        }
    }

    fn refuse(&mut self, source: &str, problem: &str) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(format!("{source}: {problem}"));
        }
    }

    fn finish(mut self, settings: &Settings) -> Result<Listing, InvalidUsers> {
        let mut warnings = self.warnings;
        let default =
            self.users.entry(DEFAULT_USER.into()).or_insert_with(|| User::implicit(settings));
        match required_password(settings) {
            Some(hash) if default.passwords.is_empty() => {
                let rule = format!("#{}", hash.to_hex());
                *default = (default.clone().with(&[rule.as_bytes()]))
                    .map_err(|bad| InvalidUsers(vec![format!("user 'default': {}", bad.flaw)]))?;
            }
            Some(hash) if !default.passwords.contains(&hash) => warnings.push(
                "requirepass is ignored, because the user default is listed with another password"
                    .to_owned(),
            ),
            _ => {}
        }
        let requires_login = !default.is_open();
        if let Err(flaw) = Users::check_size(self.users.values()) {
            self.problems.push(flaw);
        }
        if !self.problems.is_empty() {
            return Err(InvalidUsers(self.problems));
        }
        let puts = self.users.values().map(User::to_change);
        Ok(Listing {
            changes: [Change::Clear].into_iter().chain(puts).collect(),
            requires_login,
            warnings,
        })
    }
}

/// Points at a name, password or pattern that is valid, but is hardly what its writer meant.
fn doubt(name: &[u8], rules: &[&[u8]]) -> Option<String> {
    let in_name = stowaway(&String::from_utf8_lossy(name)).map(|it| format!("the name has {it}"));
    let in_rule = |(index, rule): (usize, &&[u8])| {
        let rule = String::from_utf8_lossy(rule);
        let (_, operand) = rule.split_once(['>', '~', '&'])?;
        Some(format!("rule {} has {}", index + 1, stowaway(operand)?))
    };
    in_name.or_else(|| rules.iter().enumerate().find_map(in_rule))
}

/// Says which of `rules` is bad, and why. It is quoted only if it is plainly about rights, and
/// cannot be the rest of a password with a space in it.
fn locate(bad: &BadRule, rules: &[&[u8]]) -> String {
    let BadRule { rule, position, flaw } = bad;
    let follows_password = matches!(rules[..*position], [.., [b'>' | b'<', ..]]);
    match rule[..] {
        [] => flaw.to_string(),
        _ if rule == b"#<redacted>" => {
            format!("rule {}: ACL LIST hides passwords; write the file with ACL SAVE", position + 1)
        }
        _ if has_lookalike(&String::from_utf8_lossy(rule)) => {
            format!("rule {}: {flaw}; it has {LOOKALIKE}, so retype it in ASCII", position + 1)
        }
        [b'+' | b'-' | b'~' | b'%' | b'&', ..] if !follows_password => {
            format!("rule {} ({}): {flaw}", position + 1, rule.escape_ascii())
        }
        _ => format!("rule {}: {flaw}", position + 1),
    }
}

/// Patterns are bytes, so the file need not be UTF-8.
fn read_text(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut text = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut text)?;
    if text.len() > MAX_FILE_BYTES {
        Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)))
    } else if text.contains(&0) {
        Err(io::Error::other("it has NUL bytes, as UTF-16 text does; save it as UTF-8"))
    } else {
        Ok(text)
    }
}

/// A bare carriage return ends a line too, or a comment would hide the users after it. Files that
/// were joined have a byte order mark each.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|&byte| byte == b'\n'))
        .flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'))
        .map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
}

impl User {
    /// Its line in the ACL file or in ACL LIST.
    pub(crate) fn line(&self, rules: &[u8]) -> Vec<u8> {
        [b"user", self.name(), rules].join(&b' ')
    }
}

impl Users {
    pub(crate) fn save(&self, path: &Path) -> io::Result<()> {
        let lines = self.iter().flat_map(|user| [user.line(&user.rules()), b"\n".into()]);
        write_private_file(path, &Vec::from_iter(lines.flatten()), path.exists())
    }
}
