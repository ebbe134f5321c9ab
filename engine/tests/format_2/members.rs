//! The engine opens the members' folders: alone, and as a set.

use thalweg::replication::{Duty, check_log, detach, open_read_only};

use crate::formats::cast::fill;
use crate::formats::contents::assert_lists;
use crate::formats::reader::{self, Coverage};
use crate::listing::by_the_engine;
use crate::set::Set;
use crate::{MEMBERS, committed, copy_of, listing_of, options};

const SET: u64 = 1318324797256798231;
/// Each with its ID, and whether it is a standby.
const SEATS: [(&str, u64, bool); 4] = [
    ("a", 9837707722086461058, false),
    ("b", 5200291972134466440, false),
    ("c", 10209500093647928072, false),
    ("d", 16116862286448901681, true),
];
/// Of the leader and of the follower.
const SEAT_NUMBERS: [usize; 2] = [1, 0];
const TERM: u64 = 4;
const LAST_INDEX: u64 = 31;

fn set() -> Set {
    Set::new(options().log_file_bytes(16 << 10).log_max_bytes(64 << 10))
}

#[test]
fn each_is_read_and_detached_with_all_that_its_log_holds() {
    for name in MEMBERS {
        let (copy, listing) = (copy_of(name), listing_of(name));
        check_log(&copy, &options()).unwrap();
        assert_lists(&by_the_engine(&open_read_only(&copy, &options()).unwrap()), &listing);
        let detached = detach(&copy, &options(), false).unwrap();
        assert_eq!((detached.last_term, detached.doubtful_commits), (TERM, 1));
        assert_lists(&by_the_engine(&options().open(&copy).unwrap()), &listing);
    }
}

#[test]
fn each_knows_who_it_is() {
    for (name, seat) in MEMBERS.into_iter().zip(SEAT_NUMBERS) {
        let (address, id, _) = SEATS[seat];
        let log = reader::read_all(&committed(name), &mut Coverage::default()).member.unwrap();
        let seats = log.membership().seats.iter().map(|it| (&*it.address, it.id, it.is_standby));
        let expected = (id, SET, TERM, LAST_INDEX, SEATS.to_vec());
        let stored = (log.id, log.membership().set, log.term, log.last_index(), seats.collect());
        assert_eq!(stored, expected);
        assert_eq!((log.vote, log.commit_index), (SEATS[SEAT_NUMBERS[0]].1, LAST_INDEX - 1));

        let (copy, mut set) = (copy_of(name), set());
        set.start(address, copy.path()).unwrap();
        let status = set.member(address).status();
        let seats = status.members.iter().map(|it| (&*it.address, it.id, it.duty == Duty::Standby));
        let opened = (status.id, status.set, status.term, status.last_index, seats.collect());
        assert_eq!(opened, expected);
    }
}

#[test]
fn together_they_elect_a_leader_and_go_on() {
    let (copies, mut set) = (MEMBERS.map(copy_of), set());
    for (copy, seat) in copies.iter().zip(SEAT_NUMBERS) {
        set.start(SEATS[seat].0, copy.path()).unwrap();
    }
    set.lead_from("a");
    assert_lists(&by_the_engine(&set.store("b")), &listing_of("leader"));
    set.write("a", |session| fill(&session.stream("orders"), [27])).unwrap();
    assert_eq!(set.store("b").stream("orders").len().unwrap(), 27);
    assert_eq!(["a", "b"].map(|it| set.member(it).status().copies_installed), [0, 0]);
}
