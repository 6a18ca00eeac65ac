//! The checks that need more than one setting, made once all layers are merged.

use std::net::{IpAddr, SocketAddr};

use super::{Connections, Layers, Mode, PortMode, Protocol, Settings};

const MAX_SCRIPT_TIME_MS: u64 = 60 * 60 * 1000;

impl Settings {
    /// Whether a client at `peer` is turned away while the default user needs no password. Turning
    /// protected mode off does not open a public address by itself, even if the password goes later.
    pub fn shuts_out(&self, peer: IpAddr) -> bool {
        let is_exposed =
            !is_loopback(self.address.ip()) && !self.security.allow_unauthenticated_public;
        !is_loopback(peer) && (self.security.protected_mode || is_exposed)
    }
}

impl Layers {
    pub(super) fn validate(&mut self) {
        self.check_port_range(
            "address",
            self.settings.address.port(),
            self.settings.client_ports(),
        );
        if let Some(port) = self.settings.advertised_port {
            self.check_port_range("advertised_port", port, self.settings.client_ports());
        }
        self.check_port_mode();
        self.check_sizes_nest();
        self.lower_connection_caps();
        self.check_sync_worker();
        self.check_hot_keys();
        self.check_script_time();
        self.check_tls();
        self.check_replication();
        self.check_metrics();
        self.check_headroom("memory.max_shard_bytes", self.settings.memory.max_shard_bytes);
        self.check_headroom("memory.max_process_bytes", self.settings.memory.max_process_bytes);
        if !is_loopback(self.settings.address.ip()) {
            self.check_public_address();
        }
    }

    pub(super) fn check_port_range(&mut self, key: &str, first_port: u16, ports: u16) {
        let highest_first_port = u16::MAX - (ports - 1);
        if first_port > highest_first_port {
            let (port, shards) = (self.cite(key), self.cite("shards"));
            self.problems.push(format!(
                "{port} and {shards} need ports past 65535; use port {highest_first_port} or lower, or fewer shards"
            ));
        }
    }

    fn check_port_mode(&mut self) {
        if self.settings.port_mode == PortMode::Single {
            let mode = self.cite("port_mode");
            self.warnings.push(format!(
                "{mode} is deprecated; use per-shard, where any one port serves every key"
            ));
        }
    }

    /// A key or value arrives in a command, and a command in the connection's buffer. A limit that
    /// the user chose must be reachable; one at its default yields to a tighter one around it.
    fn check_sizes_nest(&mut self) {
        let (chosen, default) = (&self.settings.protocol, Protocol::default());
        let command = ("protocol.max_command_bytes", chosen.max_command_bytes);
        let buffer = ("protocol.max_connection_buffer_bytes", chosen.max_connection_buffer_bytes);
        let limits = [
            (("protocol.max_key_bytes", chosen.max_key_bytes), default.max_key_bytes),
            (("protocol.max_value_bytes", chosen.max_value_bytes), default.max_value_bytes),
            (command, default.max_command_bytes),
        ];
        for ((key, bytes), default_bytes) in limits {
            for (outer_key, outer_bytes) in [command, buffer] {
                if bytes != default_bytes && bytes > outer_bytes {
                    let (inner, outer) = (self.cite(key), self.cite(outer_key));
                    self.problems.push(format!(
                        "{inner} does not fit in {outer}; lower the first or raise the second"
                    ));
                }
            }
        }
    }

    fn lower_connection_caps(&mut self) {
        let (chosen, global) =
            (self.settings.connections.clone(), self.cite("connections.max_global"));
        let mut lower = |key, cap: usize| {
            if cap > chosen.max_global {
                self.warnings.push(format!("{} is lowered to {global}", self.cite(key)));
            }
            cap.min(chosen.max_global)
        };
        let max_per_ip = lower("connections.max_per_ip", chosen.max_per_ip);
        let max_per_user = lower("connections.max_per_user", chosen.max_per_user);
        self.settings.connections = Connections { max_per_ip, max_per_user, ..chosen };
    }

    fn check_sync_worker(&mut self) {
        if self.settings.persistence.sync_worker == Mode::On && !self.settings.sync_worker_active()
        {
            let (mode, profile) =
                (self.cite("persistence.sync_worker"), self.cite("persistence.profile"));
            self.problems.push(format!(
                "{mode} does not go with {profile}; use the always profile, or set sync_worker to auto"
            ));
        }
    }

    fn check_tls(&mut self) {
        let security = &self.settings.security;
        let (has_ca, needs_ca) = (security.tls_client_ca.is_some(), security.tls_client_auth);
        let (given, missing) = match (security.tls_cert.is_some(), security.tls_key.is_some()) {
            (true, false) => ("security.tls_cert", "security.tls_key"),
            (false, true) => ("security.tls_key", "security.tls_cert"),
            (true, true) if needs_ca && !has_ca => {
                ("security.tls_client_auth", "security.tls_client_ca")
            }
            (false, false) if needs_ca || has_ca => {
                let warning = "no client certificate is checked, as security.tls_cert is not set";
                return self.warnings.push(warning.to_owned());
            }
            _ => return,
        };
        let given = self.cite(given);
        self.problems.push(format!("{given} needs {missing}; set both or neither"));
    }

    fn check_headroom(&mut self, key: &str, budget: usize) {
        let memory = &self.settings.memory;
        if let Some(limit) = memory.limit_under(budget)
            && limit + memory.reserved_headroom_bytes > budget
        {
            let (budget, headroom) = (self.cite(key), self.cite("memory.reserved_headroom_bytes"));
            self.warnings.push(format!(
                "{headroom} would take most of {budget}, so it takes half and writes may fill {limit} bytes; lower the headroom to use more"
            ));
        }
    }

    fn check_script_time(&mut self) {
        if self.settings.scripts.max_time_ms > MAX_SCRIPT_TIME_MS {
            let limit = self.cite("scripts.max_time_ms");
            self.problems.push(format!(
                "{limit}: script time limit must be at most {MAX_SCRIPT_TIME_MS} ms"
            ));
        }
    }

    fn check_public_address(&mut self) {
        let security = &self.settings.security;
        let (address, protection) = (self.cite("address"), self.cite("security.protected_mode"));
        if self.is_login_required || !security.requirepass.is_empty() {
            return self.check_advertised_host();
        } else if security.protected_mode {
            self.warnings.push(format!(
                "{address} is public, but {protection} admits loopback clients only"
            ));
            return;
        }
        let exposure =
            format!("{address} with {protection} lets anyone who reaches it in without a password");
        if security.allow_unauthenticated_public {
            self.warnings.push(exposure);
        } else {
            self.problems.push(format!(
                "{exposure}; turn protected mode on, listen on loopback, or, on a network that is already private, \
                 set security.allow_unauthenticated_public (RUVIO_ALLOW_UNAUTHENTICATED) to true"
            ));
        }
        self.check_advertised_host();
    }

    fn check_advertised_host(&mut self) {
        if self.settings.advertised_host.parse().is_ok_and(is_loopback) {
            let host = self.cite("advertised_host");
            self.warnings.push(format!(
                "{host} misleads cluster clients on other hosts; set it to the name they dial"
            ));
        }
    }
}

pub(super) fn is_loopback(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback()
}

/// Whether two rows of listeners, each an address and a number of ports, share a socket address.
pub(super) fn overlap(
    (one, one_len): (SocketAddr, u16),
    (other, other_len): (SocketAddr, u16),
) -> bool {
    let shares_ip =
        one.ip() == other.ip() || one.ip().is_unspecified() || other.ip().is_unspecified();
    let lower_len = if one.port() < other.port() { one_len } else { other_len };
    shares_ip && one.port().abs_diff(other.port()) < lower_len
}
