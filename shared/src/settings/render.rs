//! Writes the config file that holds the defaults.

use super::users::SAMPLE_USER;
use super::{SETTINGS, Settings};

const PREAMBLE: &str = "\
# Ruvio's settings, read once at startup. A RUVIO_* variable overrides this file,
# and a flag overrides both; `ruvio --help` lists them.
# A size is a number of bytes, or text with a unit, such as \"64mb\".
";

/// Every setting at its default, under a comment that explains it.
pub fn default_file() -> String {
    let defaults = Settings::default();
    let comment = textwrap::Options::new(80).initial_indent("# ").subsequent_indent("# ");
    let mut file = PREAMBLE.to_owned();
    let mut open_section = None;
    for setting in SETTINGS {
        let (section, field) = setting.section_and_field();
        if let Some(name) = section
            && section != open_section
        {
            file += &format!("\n[{name}]\n");
            open_section = section;
        }
        let help =
            textwrap::fill(&format!("{} Use {}.", setting.help(), (setting.accepts)()), &comment);
        file += &match (setting.get)(&defaults) {
            Some(value) => format!("\n{help}\n{field} = {value}\n"),
            None => format!("\n{help}\n# {field} =\n"),
        };
    }
    file + SAMPLE_USER
}
