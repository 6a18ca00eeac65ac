//! Carries any bytes through JSON, as a string with one code point from 0 to 255 for each.

use ruvio_client::Args;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Bytes(pub(crate) Vec<u8>);

impl TryFrom<String> for Bytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes: Result<_, _> = text.chars().map(u8::try_from).collect();
        bytes.map(Self).map_err(|_| "bytes must be code points from 0 to 255")
    }
}

impl Args for Bytes {
    fn each_word(&self, word: &mut impl FnMut(&[u8])) {
        word(&self.0);
    }
}

pub(crate) fn to_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
