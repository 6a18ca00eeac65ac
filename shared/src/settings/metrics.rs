//! The checks of the ports on which metrics are served, and of the token that guards them.

use std::net::SocketAddr;

use super::Layers;
use super::validate::{is_loopback, overlap};

impl Layers {
    pub(super) fn check_metrics(&mut self) {
        let token = self.settings.security.metrics_token.expose();
        let has_token = !token.is_empty();
        if token.trim() != token || token.contains(char::is_control) {
            self.problems.push(
                "security.metrics_token (RUVIO_METRICS_TOKEN) cannot be sent in an HTTP header; \
                 take out its control characters and the space around it"
                    .to_owned(),
            );
        }
        match self.settings.metrics_address {
            Some(address) => self.check_metrics_address(address, has_token),
            None if has_token => self.warnings.push(
                "security.metrics_token guards nothing, as metrics_address is not set".to_owned(),
            ),
            None => {}
        }
    }

    fn check_metrics_address(&mut self, address: SocketAddr, has_token: bool) {
        let (cited, ours) = (self.cite("metrics_address"), (address, self.settings.shards));
        self.check_port_range("metrics_address", address.port(), self.settings.shards);
        if overlap(ours, (self.settings.address, self.settings.client_ports())) {
            let other = self.cite("address");
            self.problems.push(format!(
                "{cited} and {other}: metrics port range overlaps the RESP listener range"
            ));
        }
        if let Some(listen) = self.settings.replication_address()
            && overlap(ours, (listen, self.settings.partitions()))
        {
            let other = self.cite("replication.listen");
            self.problems.push(format!(
                "{other} and {cited}: replication port range overlaps the metrics listener range"
            ));
        }
        if !is_loopback(address.ip()) && !has_token {
            self.problems.push(format!(
                "{cited} would show the server's figures to anyone who reaches it; set \
                 security.metrics_token (RUVIO_METRICS_TOKEN), or listen on loopback"
            ));
        }
    }
}
