//! Decides what an HTTP request to a metrics port is answered. It touches no socket.
//!
//! Invariant: nothing of a request is repeated in a response or in the log.

use httparse::{EMPTY_HEADER, Error, Request, Status};
use ruvio_shared::settings::Secret;
use ruvio_worker::metrics::CONTENT_TYPE;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// The request line and the headers together. A body is never looked at.
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const TOO_LARGE: &str = "431 Request Header Fields Too Large";

/// The response, or `None` while more of the request is awaited.
pub(super) fn answer(
    received: &[u8],
    token: &Secret,
    page: impl FnOnce() -> String,
) -> Option<Vec<u8>> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    let parsed = request.parse(&received[..received.len().min(MAX_HEAD_BYTES)]);
    let (status, extra_header, body) = match parsed {
        Ok(Status::Partial) if received.len() < MAX_HEAD_BYTES => return None,
        Ok(Status::Partial) if request.method.is_some() && request.path.is_none() => {
            ("414 URI Too Long", "", None)
        }
        Ok(Status::Partial) | Err(Error::TooManyHeaders) => (TOO_LARGE, "", None),
        Err(_) => ("400 Bad Request", "", None),
        _ if !is_authorized(&request, token) => {
            ("401 Unauthorized", "WWW-Authenticate: Bearer realm=\"ruvio\"\r\n", None)
        }
        _ if request.path.map(path_of) != Some("/metrics") => ("404 Not Found", "", None),
        _ if matches!(request.method, Some("GET" | "HEAD")) => ("200 OK", "", Some(page())),
        _ => ("405 Method Not Allowed", "Allow: GET, HEAD\r\n", None),
    };
    let body = body.unwrap_or_else(|| format!("{status}\n"));
    let mut response = format!(
        "HTTP/1.1 {status}\r\n{extra_header}Content-Type: {CONTENT_TYPE}\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    if request.method != Some("HEAD") {
        response += &body;
    }
    Some(response.into())
}

/// A target may be a whole URL, as a proxy would be sent it.
fn path_of(target: &str) -> &str {
    let target = target.split_once('?').map_or(target, |(before, _query)| before);
    match target.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => {
            rest.find('/').map_or("/", |at| &rest[at..])
        }
        _ => target,
    }
}

/// Digests are compared, so that the time taken does not give away the token's length either.
fn is_authorized(request: &Request, token: &Secret) -> bool {
    let is_right = |given| Sha256::digest(given).ct_eq(&Sha256::digest(token.expose())).into();
    token.is_empty() || bearer_token(request).is_some_and(is_right)
}

fn bearer_token<'a>(request: &Request<'_, 'a>) -> Option<&'a [u8]> {
    const SCHEME: &[u8] = b"Bearer ";
    let header = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case("Authorization"))?;
    let (scheme, token) = header.value.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(token.trim_ascii())
}
