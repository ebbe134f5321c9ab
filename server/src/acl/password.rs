//! Passwords, kept only as SHA-256 hashes, as Redis's `#hash` rule requires.

use std::fmt;

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use subtle::{Choice, ConstantTimeEq};

use super::rule_error::RuleError;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PasswordHash([u8; 32]);

impl PasswordHash {
    pub fn of(password: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest(&SHA256, password).as_ref());
        Self(hash)
    }

    pub fn from_hex(hex: &[u8]) -> Result<Self, RuleError> {
        let hash = HEXLOWER.decode(hex).ok().and_then(|bytes| bytes.try_into().ok());
        hash.map(Self).ok_or(RuleError::BadHash)
    }

    /// Compares with every one of `hashes`, in a time that does not depend on their bytes.
    pub fn is_among(&self, hashes: &[Self]) -> bool {
        hashes.iter().fold(Choice::from(0), |found, hash| found | self.0.ct_eq(&hash.0)).into()
    }
}

impl fmt::Display for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEXLOWER.encode_write(&self.0, f)
    }
}
