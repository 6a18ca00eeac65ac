//! Serves the files of `assets/`, which are embedded in the program.
//!
//! A debug build prefers the checkout's files, so that an edit needs no rebuild.

use std::fs;
use std::path::Path;

use hyper::body::Bytes;

use crate::http::{self, Response};

const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub(crate) fn at(path: &str) -> Option<Response> {
    let name = match path {
        "/" => "index.html",
        _ => path.strip_prefix('/')?,
    };
    let media_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(http::whole(media_type, from_checkout(name).or_else(|| embedded(name))?))
}

fn embedded(name: &str) -> Option<Bytes> {
    EMBEDDED.iter().find(|(known, _)| *known == name).map(|(_, bytes)| Bytes::from_static(bytes))
}

fn from_checkout(name: &str) -> Option<Bytes> {
    let is_flat = name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    if !cfg!(debug_assertions) || !is_flat {
        return None;
    }
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("assets").join(name)).ok().map(Bytes::from)
}
