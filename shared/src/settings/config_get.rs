//! The settings as `CONFIG GET` reports them.

use std::path;

use super::{SETTINGS, Settings};

/// Redis's own kinds of persistence, which tools ask about before they start.
const REDIS_PERSISTENCE: &[(&str, &str)] = &[("save", ""), ("appendonly", "no")];

impl Settings {
    /// Every name that `CONFIG GET` knows, with its value.
    pub fn config_entries(&self) -> Vec<(&'static str, String)> {
        let ours = SETTINGS.iter().map(|setting| match (setting.get)(self) {
            Some(toml::Value::Boolean(on)) => (setting.name, yes_or_no(on)),
            _ => (setting.name, setting.text(self)),
        });
        let resolved = [("sync-worker-active", yes_or_no(self.sync_worker_active()))];
        let data_dir = &self.persistence.data_dir;
        let under_redis_names = [
            ("dir", path::absolute(data_dir).as_ref().unwrap_or(data_dir).display().to_string()),
            ("bind", self.address.ip().to_string()),
            ("port", self.address.port().to_string()),
            ("maxclients", self.connections.max_global.to_string()),
            ("timeout", self.timeouts.idle_ms.div_ceil(1000).to_string()),
            ("slowlog-log-slower-than", self.slowlog_threshold_micros.to_string()),
            ("latency-tracking", yes_or_no(self.latency_histograms)),
            ("proto-max-bulk-len", self.protocol.max_value_bytes.to_string()),
            ("client-query-buffer-limit", self.protocol.max_connection_buffer_bytes.to_string()),
        ];
        let absent = REDIS_PERSISTENCE.iter().map(|&(name, value)| (name, value.to_owned()));
        ours.chain(resolved).chain(under_redis_names).chain(absent).collect()
    }
}

fn yes_or_no(on: bool) -> String {
    if on { "yes" } else { "no" }.to_owned()
}
