//! Keeps other sites away from the UI, whose address any page in the operator's browser can name.
//!
//! Invariant: a request is looked at only if it names one of our hosts, which stops DNS rebinding,
//! and if the browser says of it that it comes from our own pages or from the address bar.

use std::net::IpAddr;

use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};

use crate::http::{JSON, Refusal, Request, header};

const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) struct Guard {
    /// The names given with `--allow-host`.
    pub(crate) hosts: Vec<String>,
}

impl Guard {
    /// `local` is the address of ours that the request's connection reached.
    pub(crate) fn admit(&self, request: &Request, local: IpAddr) -> Result<(), Refusal> {
        let host = header(request, header::HOST).unwrap_or_default();
        if !host.parse().is_ok_and(|host: Authority| self.is_ours(host.host(), local)) {
            return Err(Refusal::forbidden("this host name is not allowed; see --allow-host"));
        }
        // The scheme is left open for a proxy that adds TLS.
        let is_own_origin = header(request, header::ORIGIN).is_none_or(|origin| {
            origin.split_once("://").is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host))
        });
        let site = header(request, "sec-fetch-site");
        if !is_own_origin || !matches!(site, None | Some("same-origin" | "none")) {
            return Err(Refusal::forbidden("requests from other sites are refused"));
        }
        // No form can send this type, and another site's script would have to ask us first.
        let media_type = header(request, header::CONTENT_TYPE).and_then(|it| it.split(';').next());
        if request.method() == Method::POST && media_type.map(str::trim) != Some(JSON) {
            let reason = "a POST needs Content-Type: application/json";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
        }
        Ok(())
    }

    fn is_ours(&self, host: &str, local: IpAddr) -> bool {
        let host = host.trim_matches(['[', ']']);
        let is_own_address = |ip: IpAddr| ip.is_loopback() || ip == local.to_canonical();
        host.parse().is_ok_and(is_own_address)
            || host.eq_ignore_ascii_case("localhost")
            || self.hosts.iter().any(|allowed| host.eq_ignore_ascii_case(allowed))
    }
}

/// Forbids a browser to frame, embed, cache or reinterpret a response.
pub(crate) fn restrict(headers: &mut HeaderMap) {
    for (name, value) in [
        ("cache-control", "no-store"),
        ("content-security-policy", POLICY),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
