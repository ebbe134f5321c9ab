//! Two of a set's three voters, killed at the same moment. They still make a majority.
//!
//! `follower` founded the set, led it, and was deposed with a write that no one else had. `leader`
//! got its store as a copy. It has an entry that it has sent, and does not know to be committed.

use std::path::Path;

use thalweg::replication::Duty;
use thalweg::{Result, Session, Start, Wait};

use super::{START_MS, Workshop};
use crate::formats::cast::{fill, id};
use crate::formats::machine::copy_folder;
use crate::set::Set;

pub fn generate(leader: &Path, follower: &Path) -> Result<()> {
    let workshop = Workshop::at(START_MS);
    let folder = |address: &str| workshop.path().join(address);
    let options = workshop.options().log_file_bytes(1 << 10).log_max_bytes(8 << 10);
    fill(&options.open(folder("a"))?.stream("orders"), 1..=5)?;

    let mut set = Set::new(options);
    ["a", "b", "c"].into_iter().try_for_each(|it| set.start(it, &folder(it)))?;
    set.lead_from("a");
    // The record that began each log must stay in the part that is replayed.
    set.releases_log = false;
    set.start("d", &folder("d"))?;
    set.settle();
    set.member("a").add("d", Duty::Standby).unwrap();
    set.settle();

    for ms in 6..=25 {
        set.write("a", |session| fill(&session.stream("orders"), [ms]))?;
    }
    set.write("a", |session| session.string("ballast").set([b'.'; 2000]))?;
    set.write("a", |session| session.string("ballast").set("gone"))?;
    for address in ["a", "b"] {
        set.store(address).checkpoint()?;
    }
    set.write("a", |session| {
        let group = session.stream("orders").create_group("billing", Start::Beginning)?;
        group.consumer("ann").read(3, Wait::No)?;
        session.hash("totals").increment("tea", 2).map(drop)
    })?;

    set.cut_off = Some("a");
    set.write("a", |session| session.string("never committed").set(""))?;
    set.cut_off = None;
    set.lead_from("b");
    set.write("b", |session| session.stream("orders").group("billing").ack([id(2)]).map(drop))?;

    let last = |session: &Session| fill(&session.stream("orders"), [26]);
    set.write_until_stored("b", "a", last)?;
    copy_folder(&folder("a"), follower);
    copy_folder(&folder("b"), leader);
    Ok(())
}
