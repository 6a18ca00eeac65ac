//! A password as it is kept: only its SHA-256 hash, which is compared in constant time.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::rule::Flaw;

#[derive(Clone, Copy)]
pub(super) struct PasswordHash([u8; 32]);

impl PasswordHash {
    pub(super) fn of(password: &[u8]) -> Self {
        Self(Sha256::digest(password).into())
    }

    pub(super) fn from_hex(digits: &[u8]) -> Result<Self, Flaw> {
        let mut hash = [0; 32];
        let is_sound = hex::decode_to_slice(digits, &mut hash).is_ok()
            && !digits.iter().any(u8::is_ascii_uppercase);
        is_sound.then_some(Self(hash)).ok_or(Flaw::BadHash)
    }

    /// Far quicker than `==`, but not in constant time, so it is for whoever may change the user.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    pub(super) fn to_hex(self) -> String {
        hex::encode(self.0)
    }
}

impl PartialEq for PasswordHash {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}
