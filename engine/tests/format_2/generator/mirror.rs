//! A store that follows a Redis server, killed while a purge was replacing its journals.

use std::path::Path;

use thalweg::Result;
use thalweg::mirror::Position;

use super::{START_MS, Workshop};
use crate::formats::cast::fill;

pub fn generate(target: &Path) -> Result<()> {
    let workshop = Workshop::at(START_MS);
    let store = workshop.options().open(workshop.path())?;
    let applier = store.session();
    applier.follow("127.0.0.1:6379", "localhost:6379")?;
    applier.become_applier()?;
    applier.begin_load()?;
    fill(&applier.stream("orders"), 1..=3)?;
    applier.string("greeting").set("hello")?;
    applier.omit(Some(0), b"filter", "a module's type")?;
    applier.omit(None, b"database 17", "there are 16 databases")?;
    let replication_id = "0123456789".repeat(4);
    applier.commit_at(&Position { replication_id, offset: 4321, database: 2, rdb_version: 13 })?;
    applier.commit().wait()?;
    store.checkpoint()?;
    workshop.kill.before_renaming(".catalog", workshop.path(), target);
    store.purge()
}
