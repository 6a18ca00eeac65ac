//! How each kind of value is spelled. The file, the variables and the flags share these spellings.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use clap::ValueEnum;
use toml::Value;

use super::Mode;
use crate::pasted;

/// One way to spell a `T`. What `to_toml` writes, `parse` reads back.
pub(super) trait Syntax<T> {
    /// Reads text that has no space around it.
    fn parse(&self, text: &str) -> Option<T>;
    fn to_toml(&self, value: &T) -> Option<Value>;
    /// Names what `parse` accepts, as a phrase that can follow "use".
    fn describe(&self) -> String;

    /// Whether the value must not be shown. Space around a secret is part of it.
    fn is_secret(&self) -> bool {
        false
    }

    /// What the refusal of a value begins with.
    fn rule(&self) -> Option<&'static str> {
        None
    }
}

/// A value whose refusal first states a rule, in words that operators' scripts look for.
pub(super) struct Ruled<S>(pub S, pub &'static str);

impl<T, S: Syntax<T>> Syntax<T> for Ruled<S> {
    fn parse(&self, text: &str) -> Option<T> {
        self.0.parse(text)
    }

    fn to_toml(&self, value: &T) -> Option<Value> {
        self.0.to_toml(value)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn rule(&self) -> Option<&'static str> {
        Some(self.1)
    }
}

/// A whole number between two bounds, both allowed.
pub(super) struct Number<T>(pub T, pub T);

impl<T: Copy + Display + FromStr + Ord + TryInto<i64>> Syntax<T> for Number<T> {
    fn parse(&self, text: &str) -> Option<T> {
        text.parse().ok().filter(|number| (self.0..=self.1).contains(number))
    }

    fn to_toml(&self, &number: &T) -> Option<Value> {
        number.try_into().ok().map(Value::Integer)
    }

    fn describe(&self) -> String {
        format!("a whole number from {} to {}", self.0, self.1)
    }
}

/// A size between two bounds, both allowed. Every unit is a power of 1024, as `gb` is in Redis.
pub(super) struct Bytes(pub usize, pub usize);

impl Bytes {
    /// Spells a size exactly, in the largest unit that divides it.
    fn spell(bytes: usize) -> String {
        let units = ["B", "KiB", "MiB", "GiB", "TiB"];
        let power = (bytes.max(1).trailing_zeros() as usize / 10).min(units.len() - 1);
        format!("{}{}", bytes >> (10 * power), units[power])
    }
}

impl Syntax<usize> for Bytes {
    fn parse(&self, text: &str) -> Option<usize> {
        // The parser would round `1.500`, which may well mean 1500, to 2 bytes.
        if text.contains('.') && !text.to_ascii_lowercase().contains(['k', 'm', 'g', 't']) {
            return None;
        }
        let bytes = parse_size::Config::new().with_binary().parse_size(text).ok()?;
        usize::try_from(bytes).ok().filter(|bytes| (self.0..=self.1).contains(bytes))
    }

    fn to_toml(&self, bytes: &usize) -> Option<Value> {
        Number(self.0, self.1).to_toml(bytes)
    }

    fn describe(&self) -> String {
        format!("a size from {} to {}", Self::spell(self.0), Self::spell(self.1))
    }
}

/// A boolean.
pub(super) struct Switch;

impl Syntax<bool> for Switch {
    fn parse(&self, text: &str) -> Option<bool> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    fn to_toml(&self, &on: &bool) -> Option<Value> {
        Some(on.into())
    }

    fn describe(&self) -> String {
        "true or false".to_owned()
    }
}

/// The name of a variant of an enum.
pub(super) struct Choice;

impl Choice {
    fn name(variant: &impl ValueEnum) -> Option<String> {
        Some(variant.to_possible_value()?.get_name().to_owned())
    }
}

impl<T: ValueEnum> Syntax<T> for Choice {
    fn parse(&self, text: &str) -> Option<T> {
        let ignore_case = true;
        T::from_str(text, ignore_case).ok()
    }

    fn to_toml(&self, variant: &T) -> Option<Value> {
        Self::name(variant).map(Value::String)
    }

    fn describe(&self) -> String {
        let names: Vec<_> = T::value_variants().iter().filter_map(Self::name).collect();
        format!("one of {}", names.join(", "))
    }
}

/// A boolean that can be left to the server.
pub(super) struct AutoSwitch;

impl Syntax<Mode> for AutoSwitch {
    fn parse(&self, text: &str) -> Option<Mode> {
        let switched = Switch.parse(text).map(|on| if on { Mode::On } else { Mode::Off });
        switched.or_else(|| Choice.parse(text))
    }

    fn to_toml(&self, mode: &Mode) -> Option<Value> {
        Choice.to_toml(mode)
    }

    fn describe(&self) -> String {
        Syntax::<Mode>::describe(&Choice)
    }
}

/// The path of a file or a directory.
pub(super) struct FilePath;

impl Syntax<PathBuf> for FilePath {
    fn parse(&self, text: &str) -> Option<PathBuf> {
        // Bytes that were not UTF-8 have been replaced, and only a shell expands a tilde or takes
        // quotes away. The data would go somewhere other than where it was meant to.
        let is_garbled =
            text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        let needs_shell = text.starts_with('~') || text.starts_with(pasted::is_quote);
        (!text.is_empty() && !needs_shell && !is_garbled).then(|| text.into())
    }

    fn to_toml(&self, path: &PathBuf) -> Option<Value> {
        path.to_str().map(Value::from)
    }

    fn describe(&self) -> String {
        "a path in printable UTF-8 that does not begin with ~ or a quote".to_owned()
    }
}

/// Reads a path as the settings spell theirs, or says how they do.
pub fn parse_path(text: &str) -> Result<PathBuf, String> {
    FilePath.parse(text.trim()).ok_or_else(|| format!("use {}", FilePath.describe()))
}

/// An address to listen on. Port 0 is refused, because other shards' ports are counted from it.
pub(super) struct Address;

impl Syntax<SocketAddr> for Address {
    fn parse(&self, text: &str) -> Option<SocketAddr> {
        text.parse().ok().filter(|address: &SocketAddr| address.port() != 0)
    }

    fn to_toml(&self, address: &SocketAddr) -> Option<Value> {
        Some(address.to_string().into())
    }

    fn describe(&self) -> String {
        "an IP address and a port from 1 to 65535, such as 127.0.0.1:6379 or [::1]:6379".to_owned()
    }
}

/// A host for clients to dial. It stands unquoted in `CLUSTER NODES`, so it holds no separator.
pub(super) struct HostName;

impl Syntax<String> for HostName {
    fn parse(&self, text: &str) -> Option<String> {
        let dialable =
            text.parse::<IpAddr>().map_or_else(|_| is_host_name(text), |ip| !ip.is_unspecified());
        dialable.then(|| text.to_owned())
    }

    fn to_toml(&self, host: &String) -> Option<Value> {
        Some(host.as_str().into())
    }

    fn describe(&self) -> String {
        "a host name or an IP address that clients can dial, without a port".to_owned()
    }
}

fn is_host_name(text: &str) -> bool {
    let is_mistyped_address = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    // Host names have no underscore, but the names of containers do, and they resolve.
    let name = text.strip_suffix('.').unwrap_or(text).replace('_', "a");
    !is_mistyped_address && hostname_validator::is_valid(&name)
}

/// A value that empty text unsets.
pub(super) struct Optional<S>(pub S);

impl<T, S: Syntax<T>> Syntax<Option<T>> for Optional<S> {
    fn parse(&self, text: &str) -> Option<Option<T>> {
        if text.is_empty() { Some(None) } else { self.0.parse(text).map(Some) }
    }

    fn to_toml(&self, value: &Option<T>) -> Option<Value> {
        self.0.to_toml(value.as_ref()?)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}
