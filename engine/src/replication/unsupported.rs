//! Stands in for the member where raft-rs cannot be built, so that a host compiles everywhere.
#![allow(missing_docs, reason = "the real member is documented")]

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use super::{BadMessage, Detachment, Duty, Host, MemberOptions, Refusal, Status, Unpurged};
use crate::api::{Options, Store};
use crate::error::{Error, Result};

const UNSUPPORTED: Error = Error::InvalidArgument("replica sets need Linux with glibc");

#[derive(Debug)]
pub struct Member(Infallible);

impl Member {
    pub fn open(_: impl AsRef<Path>, _: MemberOptions, _: Arc<dyn Host>) -> Result<Self> {
        Err(UNSUPPORTED)
    }

    pub fn store(&self) -> (u64, Option<Store>) {
        match self.0 {}
    }

    pub fn status(&self) -> Status {
        match self.0 {}
    }

    pub fn receive(&self, _: &[u8]) -> Result<(), BadMessage> {
        match self.0 {}
    }

    pub fn set_about(&self, _: Vec<u8>) -> Result<()> {
        match self.0 {}
    }

    pub fn add(&self, _: &str, _: Duty) -> Result<(), Refusal> {
        match self.0 {}
    }

    pub fn remove(&self, _: &str) -> Result<(), Refusal> {
        match self.0 {}
    }

    pub fn transfer(&self, _: Option<&str>) -> Result<(), Refusal> {
        match self.0 {}
    }

    pub fn purge(&self) -> Result<Vec<Unpurged>> {
        match self.0 {}
    }

    pub fn close(&self) -> Result<()> {
        match self.0 {}
    }
}

pub fn check_log(_: impl AsRef<Path>, _: &Options) -> Result<()> {
    Err(UNSUPPORTED)
}

pub fn detach(_: impl AsRef<Path>, _: &Options, _: bool) -> Result<Detachment> {
    Err(UNSUPPORTED)
}

pub fn open_read_only(dir: impl AsRef<Path>, options: &Options) -> Result<Store> {
    options.clone().read_only().open(dir)
}
