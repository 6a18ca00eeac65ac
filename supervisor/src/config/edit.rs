//! Changes values in the text of a config file, and keeps the user's comments and layout.

use ruvio_shared::settings::{SETTINGS, Settings};
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// Rewrites `text`, which gives the settings `old`, to give `new`. A value that is the same in both
/// keeps its spelling.
pub(super) fn update(text: &str, old: &Settings, new: &Settings) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    for setting in SETTINGS {
        let value = (setting.get)(new);
        if value == (setting.get)(old) {
            continue;
        }
        let (section, field) = setting.section_and_field();
        let table = match section {
            Some(section) => document.entry(section).or_insert(toml_edit::table()),
            None => document.as_item_mut(),
        };
        let table =
            table.as_table_like_mut().expect("a file whose section is no table has been refused");
        // Empty text unsets a setting. Removing the key would take its comments with it.
        put(table, field, value.map_or(Ok("".into()), |value| value.to_string().parse())?);
    }
    // toml_edit ends every line with a bare line feed.
    let updated = document.to_string();
    Ok(if text.contains("\r\n") {
        updated.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        updated
    })
}

fn put(table: &mut dyn TableLike, key: &str, mut value: Value) {
    let item = table.entry(key).or_insert(Item::None);
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_values_are_rewritten() {
        let before = "# Cache\nshards = 1  # for now\n\n[protocol]\nmax_key_bytes = '1mb'\n";
        let after = "# Cache\nshards = 3  # for now\n\n[protocol]\nmax_key_bytes = '1mb'\n\n[timeouts]\nidle_ms = 5\n";
        let mut new = Settings { shards: 3, ..Settings::default() };
        new.timeouts.idle_ms = 5;
        for ending in ["\n", "\r\n"] {
            let updated =
                update(&before.replace('\n', ending), &Settings::default(), &new).unwrap();
            assert_eq!(updated, after.replace('\n', ending));
        }
    }

    #[test]
    fn an_unset_value_keeps_its_comment() {
        let old = Settings { advertised_port: Some(7000), ..Settings::default() };
        let updated =
            update("# Proxy\nadvertised_port = 7000\n", &old, &Settings::default()).unwrap();
        assert_eq!(updated, "# Proxy\nadvertised_port = \"\"\n");
    }
}
