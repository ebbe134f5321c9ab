//! Messages that pass their checksum and are still wrong, as a peer with a bug would send.

use rand::Rng;
use rand::seq::IndexedRandom;
use thalweg::Error;
use thalweg::replication::BadMessage;

use super::network::mangle;
use super::set::Set;
use crate::Chance;
use crate::variable;

const CHECKSUM_BYTES: usize = 4;

/// Consensus rests on what peers say, so a lie may spoil the set's data. It must not break off a
/// member. The one exception is the claim that the member has lost entries that it acknowledged,
/// which it cannot tell from the truth.
#[test]
fn no_message_makes_a_member_panic() {
    let (mut taken, mut refused) = (0, 0);
    for seed in 0..variable("THALWEG_SIM_LIES").unwrap_or(3) {
        let mut set = Set::new(seed, false);
        set.network.lock().tapped = Some(Vec::new());
        (0..5).for_each(|_| set.suffer());
        set.mend();
        set.pass_until(200, |set| set.leader().is_some());
        set.pass(5);
        let mut messages = set.network.lock().tapped.take().unwrap();
        messages.iter_mut().for_each(|(_, it)| it.truncate(it.len() - CHECKSUM_BYTES));

        for _ in 0..3000 {
            // Recent messages are of the current term, and get furthest.
            let recent = messages.len().min(set.random.pick(&[30, 300, usize::MAX]));
            let (to, mut lie) =
                messages[messages.len() - recent..].choose(&mut set.random).unwrap().clone();
            let Some(member) = &set.servers[to].member else { continue };
            // Most of a long message is data, and its fields come first.
            let rest = lie.split_off(lie.len().min(set.random.pick(&[48, usize::MAX])));
            mangle(&mut lie, &mut set.random);
            lie.extend(rest);
            lie.extend(crc32fast::hash(&lie).to_le_bytes());
            *if member.receive(&lie).is_ok() { &mut taken } else { &mut refused } += 1;
            if set.random.one_in(4) {
                set.network.deliver(to, member);
            }
            match set.random.random_range(0..8) {
                0 => member.tick(),
                1 | 2 => _ = member.write_log(),
                3 => _ = member.keep_store(),
                4 => _ = member.send_large(),
                _ => {}
            }
            match member.status().stopped {
                None => {}
                Some(Error::Damaged(damage)) if format!("{damage:?}").contains("acknowledged") => {}
                Some(reason) => panic!("seed {seed}: a member has stopped: {reason}"),
            }
        }
    }
    assert!(taken > 1000 && refused > 1000, "{taken} were taken, and {refused} refused");
}

/// A Raft message for no one, with entries that are as small as they can be.
fn raft_message(kind: u8, context_bytes: u8, entries: u16) -> Vec<u8> {
    let varint = |n: u16| if n < 128 { vec![n as u8] } else { vec![n as u8 | 128, (n >> 7) as u8] };
    let mut bytes = vec![1];
    bytes.extend([7_u64; 3].map(u64::to_le_bytes).concat());
    bytes.extend([1, b'z', 2, kind, 1, 1, 1, 0, 0, 0, 0, context_bytes]);
    bytes.extend(vec![0; context_bytes.into()]);
    bytes.extend(varint(entries));
    (0..entries).for_each(|it| bytes.extend([varint(it + 2), vec![1, 0, 0, 0]].concat()));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn a_message_with_too_many_entries_is_refused() {
    const APPEND: u8 = 0;
    const HEARTBEAT: u8 = 2;
    let mut set = Set::new(0, false);
    set.tick();
    let member = set.servers.last().unwrap().member.as_ref().unwrap();
    for fitting in [raft_message(APPEND, 0, 8192), raft_message(HEARTBEAT, 64, 0)] {
        assert_eq!(member.receive(&fitting), Ok(()));
    }
    for (kind, context_bytes, entries) in [(APPEND, 0, 8193), (HEARTBEAT, 0, 1), (HEARTBEAT, 65, 0)]
    {
        let outcome = member.receive(&raft_message(kind, context_bytes, entries));
        assert!(matches!(outcome, Err(BadMessage::Malformed(it)) if it.contains("too many")));
    }
}
