//! Edits the messages of a set of two while it forms, copies a store and commits.

#![no_main]

use std::sync::{Arc, mpsc};

use thalweg::Error;
use thalweg::replication::{Host, Lane, Member, MemberOptions};
use thalweg_fuzz::{Disk, ROOT, crashed_store, options};

const ADDRESSES: [&str; 2] = ["a", "b"];

struct Link(mpsc::Sender<(String, Vec<u8>)>);

impl Host for Link {
    fn send(&self, address: &str, _: Lane, message: Vec<u8>) {
        let _ = self.0.send((address.to_owned(), message));
    }

    fn changed(&self) {}
}

// Each edit is how many messages to let pass first, an offset, and the new byte.
libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let (wire, messages) = mpsc::channel();
    let members = [(0, crashed_store()), (1, Disk::default())].map(|(number, disk)| {
        let listed = ADDRESSES.map(str::to_owned).to_vec();
        let mut options = MemberOptions::new(options(&disk), ADDRESSES[number].into(), listed);
        options.seed = number as u64;
        Member::open(ROOT, options, Arc::new(Link(wire.clone()))).unwrap()
    });
    let (mut edits, mut passed) = (edits.as_chunks().0.iter().peekable(), 0);
    for step in 0..400 {
        for member in &members {
            if step % 8 == 0 {
                member.tick();
                let _ = member.store().1.map(|it| it.session().stream("s").append([("a", "b")]));
            }
            let _ =
                (member.send_large(), member.write_log(), member.keep_log(), member.keep_store());
            // A member turns a panic into this error.
            assert!(!matches!(member.status().stopped, Some(Error::Internal(_))));
        }
        for (address, mut message) in Vec::from_iter(messages.try_iter()) {
            while let Some(&[_, offset, byte]) = edits.next_if(|it| u32::from(it[0]) <= passed) {
                let offset = usize::from(offset) % message.len();
                (message[offset], passed) = (byte, 0);
            }
            passed += 1;
            let _ = members[usize::from(address == "b")].receive(&message);
        }
    }
});
