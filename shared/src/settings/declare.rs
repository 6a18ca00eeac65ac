//! Turns the list in `table` into the `Settings` structs, their defaults and one row a setting.

use super::Settings;
use super::secret::REDACTED;

/// Everything that is known about one setting, whatever its type.
pub struct Setting {
    /// Its dotted key in the file, such as `timeouts.idle_ms`.
    pub key: &'static str,
    /// Its long flag without the dashes, which is also its name in `CONFIG GET`.
    pub name: &'static str,
    /// Its variable, then older names for it. The first one that is set counts.
    pub variables: &'static [&'static str],
    /// Says which values it takes, as a phrase that can follow "use".
    pub accepts: fn() -> String,
    /// Whether its value must not be shown.
    pub is_secret: fn() -> bool,
    /// Its value as the file spells it, or `None` while it is unset.
    pub get: fn(&Settings) -> Option<toml::Value>,
    /// Stores the value that a user's text spells, or returns `None` if it spells none.
    pub set: fn(&mut Settings, &str) -> Option<()>,
    pub(super) rule: fn() -> Option<&'static str>,
    pub(super) help_lines: &'static [&'static str],
}

impl Setting {
    /// What the setting does, in a sentence or two.
    pub fn help(&self) -> String {
        self.help_lines.concat().trim().to_owned()
    }

    /// Its section of the file, if it is in one, and its key there.
    pub fn section_and_field(&self) -> (Option<&'static str>, &'static str) {
        self.key.split_once('.').map_or((None, self.key), |(section, field)| (Some(section), field))
    }

    /// Its value as a variable or flag spells it, which is empty while it is unset. A secret is
    /// redacted.
    pub(super) fn text(&self, settings: &Settings) -> String {
        match (self.get)(settings) {
            None => String::new(),
            Some(toml::Value::String(text)) if text.is_empty() => text,
            Some(_) if (self.is_secret)() => REDACTED.to_owned(),
            Some(toml::Value::String(text)) => text,
            Some(toml::Value::Array(items)) => {
                Vec::from_iter(items.iter().filter_map(toml::Value::as_str)).join(",")
            }
            Some(other) => other.to_string(),
        }
    }
}

macro_rules! declare_settings {
    (
        $(
            $(#[doc = $top_help:literal])+
            $top_field:ident: $top_type:ty = $top_default:expr, $top_syntax:expr,
            $($top_variable:literal)or+, $top_name:literal;
        )+
        $(
            [$section:ident] $section_type:ident {$(
                $(#[doc = $help:literal])+
                $field:ident: $type:ty = $default:expr, $syntax:expr,
                $($variable:literal)or+, $name:literal;
            )+}
        )+
    ) => {
        declare_settings!(@struct "Every setting, nested as in the file.", Settings {
            $($(#[doc = $top_help])+ $top_field: $top_type = $top_default,)+
            $($section: $section_type = $section_type::default(),)+
        });
        $(
            declare_settings!(@struct concat!("The file's `", stringify!($section), "` section."), $section_type {
                $($(#[doc = $help])+ $field: $type = $default,)+
            });
        )+

        /// One row a setting, in the order of the file.
        pub static SETTINGS: &[Setting] = &[
            $(declare_settings!(
                @row $top_field: $top_type, $top_syntax, [$($top_variable),+], $top_name, [$($top_help),+]
            ),)+
            $($(declare_settings!(
                @row $section.$field: $type, $syntax, [$($variable),+], $name, [$($help),+]
            ),)+)+
        ];
    };

    (@struct $doc:expr, $struct:ident { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr,)+ }) => {
        #[doc = $doc]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $struct {
            $($(#[$meta])* pub $field: $type,)+
        }

        impl Default for $struct {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }
    };

    (@row $outer:ident $(.$inner:ident)?: $type:ty, $syntax:expr, $variables:expr, $name:expr, $help:expr) => {
        Setting {
            key: concat!(stringify!($outer) $(, ".", stringify!($inner))?),
            name: $name,
            variables: &$variables,
            accepts: || Syntax::<$type>::describe(&$syntax),
            is_secret: || Syntax::<$type>::is_secret(&$syntax),
            get: |settings| $syntax.to_toml(&settings.$outer$(.$inner)?),
            set: |settings, text| $syntax.parse(text).map(|value| settings.$outer$(.$inner)? = value),
            rule: || Syntax::<$type>::rule(&$syntax),
            help_lines: &$help,
        }
    };
}

pub(super) use declare_settings;
