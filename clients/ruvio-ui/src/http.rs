//! The shapes of requests, responses and refusals, and the reading of a bounded JSON body.

use std::fmt::Display;
use std::time::Duration;

use http_body_util::{BodyExt, Channel, Either, Full, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use hyper::header::{AsHeaderName, CONTENT_TYPE, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const JSON: &str = "application/json";

pub(crate) type Request = hyper::Request<Incoming>;
pub(crate) type Response = hyper::Response<Either<Full<Bytes>, Channel<Bytes>>>;

/// Why a request was not served.
pub(crate) struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, reason: impl Display) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub(crate) fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub(crate) fn forbidden(reason: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, reason)
    }

    pub(crate) fn signed_out() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not signed in")
    }

    /// Tells that the request's first commands were run all the same.
    pub(crate) fn after(mut self, commands: usize) -> Self {
        if commands > 0 {
            self.reason = format!("after {commands} commands had run: {}", self.reason);
        }
        self
    }

    pub(crate) fn to_json(&self) -> String {
        json!({ "error": self.reason }).to_string()
    }

    pub(crate) fn to_response(&self) -> Response {
        let mut response = whole(JSON, self.to_json());
        *response.status_mut() = self.status;
        response
    }
}

pub(crate) fn whole(media_type: &'static str, body: impl Into<Bytes>) -> Response {
    typed(media_type, Response::new(Either::Left(Full::new(body.into()))))
}

pub(crate) fn streamed(media_type: &'static str, body: Channel<Bytes>) -> Response {
    typed(media_type, Response::new(Either::Right(body)))
}

fn typed(media_type: &'static str, mut response: Response) -> Response {
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// A header that is not ASCII reads as empty, and so matches nothing.
pub(crate) fn header(request: &Request, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub(crate) async fn read_json<T: DeserializeOwned>(
    request: Request,
    max_bytes: usize,
) -> Result<T, Refusal> {
    let body = Limited::new(request.into_body(), max_bytes).collect();
    match timeout(BODY_TIMEOUT, body).await {
        Ok(Ok(body)) => serde_json::from_slice(&body.to_bytes()).map_err(Refusal::bad_request),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("the request is over {} KiB", max_bytes >> 10),
        )),
        Ok(Err(error)) => Err(Refusal::bad_request(error)),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request came too slowly")),
    }
}
