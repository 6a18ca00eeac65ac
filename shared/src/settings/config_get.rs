//! The settings as `CONFIG GET` reports them.

use super::{SETTINGS, Settings};

/// What holds while the feature behind a name is absent. Clients ask for these before they start.
const ABSENT_FEATURES: &[(&str, &str)] = &[
    ("save", ""),
    ("appendonly", "no"),
    ("maxmemory", "0"),
    ("maxmemory-policy", "noeviction"),
    ("notify-keyspace-events", ""),
    ("requirepass", ""),
    ("metrics-token", ""),
    ("replication-password", ""),
    ("wal-prefill", "off"),
    ("sync-worker", "off"),
    ("sync-worker-active", "no"),
];

impl Settings {
    /// Every name that `CONFIG GET` knows, with its value.
    pub fn config_entries(&self) -> Vec<(&'static str, String)> {
        let ours = SETTINGS.iter().map(|setting| match (setting.get)(self) {
            Some(toml::Value::Boolean(on)) => {
                (setting.name, if on { "yes" } else { "no" }.to_owned())
            }
            _ => (setting.name, setting.text(self)),
        });
        let under_redis_names = [
            ("bind", self.address.ip().to_string()),
            ("port", self.address.port().to_string()),
            ("timeout", self.timeouts.idle_ms.div_ceil(1000).to_string()),
            ("proto-max-bulk-len", self.protocol.max_value_bytes.to_string()),
            ("client-query-buffer-limit", self.protocol.max_connection_buffer_bytes.to_string()),
        ];
        let absent = ABSENT_FEATURES.iter().map(|&(name, value)| (name, value.to_owned()));
        ours.chain(under_redis_names).chain(absent).collect()
    }
}
