//! Which policy is in force, and how long it lasts.

use thalweg::{GroupPolicy, GroupReadOptions, Limit, PolicyRule, References, Start, StreamPolicy};

use crate::lab::{Lab, SECOND, read, served};

fn configure(lab: &Lab, rules: impl Into<Vec<PolicyRule>>) {
    lab.store.configure(|settings| settings.policies = rules.into()).unwrap();
}

fn max_len(pattern: &str, len: u64) -> PolicyRule {
    PolicyRule::new(pattern).streams(StreamPolicy::new().max_len(len))
}

fn shown(limit: Option<Limit<impl ToString>>) -> String {
    let Some(Limit { value, pattern, .. }) = limit else {
        return "none".into();
    };
    let origin = pattern.map_or("itself".into(), |pattern| pattern.to_string());
    format!("{} from {origin}", value.to_string())
}

#[test]
fn each_limit_comes_from_the_stream_or_else_the_first_rule_that_names_it() {
    let lab = Lab::new();
    let general = PolicyRule::new("*").streams(StreamPolicy::new().max_len(9).quota(5000));
    configure(&lab, [max_len("other", 1), max_len("s*", 3), general]);
    let stream = lab.stream("s");
    lab.fill("s", 1);
    let limits =
        || stream.limits().map(|it| [it.max_len, it.quota, it.max_bytes].map(shown)).unwrap();
    assert_eq!(limits(), ["3 from s*", "5000 from *", "none"]);

    stream.update_policy(&StreamPolicy::new().max_len(0)).unwrap();
    stream.update_policy(&StreamPolicy::new().max_bytes(7000)).unwrap();
    assert_eq!(limits(), ["0 from itself", "5000 from *", "7000 from itself"]);
    lab.fill("s", 11);
    lab.pass(SECOND);
    assert_eq!(stream.len().unwrap(), 12);

    stream.reset_policy().unwrap();
    lab.pass(SECOND);
    assert_eq!(stream.len().unwrap(), 3);
}

#[test]
fn rules_follow_keys_and_reach_idle_streams_but_not_the_system_database() {
    let mut lab = Lab::new();
    let _ = ["log:idle", "later", "log:leaving"].map(|key| lab.fill(key, 5));
    let audit = lab.store.system_database().stream("log:audit");
    let elsewhere = lab.store.database(3).unwrap().stream("log:elsewhere");
    for stream in [&audit, &elsewhere].repeat(5) {
        stream.append([("k", "v")]).unwrap();
    }
    configure(&lab, [max_len("log:*", 2)]);
    lab.stream("log:leaving").rename("left").unwrap();
    lab.pass(SECOND);
    lab.stream("later").rename("log:later").unwrap();
    lab.pass(SECOND);
    assert_eq!(["log:idle", "log:later", "left"].map(|key| lab.ids(key).len()), [2, 2, 5]);
    assert_eq!([audit.len().unwrap(), elsewhere.len().unwrap()], [5, 2]);

    lab.fill("log:idle", 5);
    lab.reopen_after(SECOND);
    lab.pass(SECOND);
    assert_eq!(lab.ids("log:idle").len(), 2);
    configure(&lab, []);
    lab.fill("log:idle", 5);
    lab.pass(SECOND);
    assert_eq!(lab.ids("log:idle").len(), 7);
}

#[test]
fn a_rule_chooses_groups_and_names_a_target_for_each_stream() {
    let lab = Lab::new();
    let rule = PolicyRule::new("s*")
        .groups("bill*", GroupPolicy::new().dead_letter(2, "dead:{key}"))
        .groups("*", GroupPolicy::new().dead_letter(5, "s:dead"));
    configure(&lab, [rule]);
    let target = |key, group| {
        let group = lab.stream(key).create_group(group, Start::End).unwrap();
        shown(group.limits().unwrap().dead_letter)
    };
    assert_eq!(target("s1", "billing"), "dead:s1 from s*");
    assert_eq!(target("s1", "audit"), "s:dead from s*");
    assert_eq!(target("s:dead", "audit"), "none");
}

#[test]
fn lifting_a_rule_wakes_the_readers_that_it_held_back() {
    let lab = Lab::new();
    configure(&lab, [PolicyRule::new("*").groups("*", GroupPolicy::new().max_pending(1))]);
    let (group, ids) = (lab.group("s"), lab.fill("s", 3));
    assert_eq!(read(&group, "a", 9), ids[..1]);
    let waiting = ["b", "c"].map(|name| lab.block("s", name, &GroupReadOptions::new().count(1)));
    configure(&lab, []);
    lab.pass(SECOND);
    assert_eq!(waiting.map(served), [[ids[1]], [ids[2]]]);
}

#[test]
fn own_policies_outlast_compaction_and_a_rename_but_not_their_owner() {
    let mut lab = Lab::new();
    let (group, stream) = (lab.group("s"), lab.stream("s"));
    let policy = StreamPolicy::new().max_age(SECOND).max_bytes(2).max_len(3).quota(4);
    stream.update_policy(&policy.references(References::Delete)).unwrap();
    let policy = GroupPolicy::new().dead_letter(5, "dead").consumer_idle(6 * SECOND).max_pending(7);
    group.update_policy(&policy).unwrap();
    let passing = stream.create_group("passing", Start::End).unwrap();
    passing.update_policy(&policy).unwrap();
    passing.destroy().unwrap();
    let passing = stream.create_group("passing", Start::End).unwrap();
    assert_eq!(passing.limits().unwrap(), Default::default());
    let limits = stream.limits().unwrap();

    let catalogs = || {
        let names = lab
            .folder
            .path()
            .join("journals")
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().file_name());
        Vec::from_iter(names.filter(|name| name.to_string_lossy().contains("catalog")))
    };
    lab.store.checkpoint().unwrap();
    let first = catalogs();
    assert_eq!(first.len(), 1);
    let long_key = "k".repeat(5000);
    while catalogs() == first {
        stream.rename(&long_key).unwrap();
        lab.stream(&long_key).rename("s").unwrap();
        lab.store.checkpoint().unwrap();
    }
    stream.rename("renamed").unwrap();
    lab.reopen_after(SECOND);
    assert_eq!(lab.stream("renamed").limits().unwrap(), limits);

    lab.stream("renamed").remove().unwrap();
    lab.fill("renamed", 1);
    assert_eq!(lab.stream("renamed").limits().unwrap(), Default::default());
}

#[test]
fn rules_follow_a_swap_with_the_system_database() {
    let lab = Lab::new();
    configure(&lab, [max_len("*", 2)]);
    let system = lab.store.system_database();
    lab.fill("s", 5);
    for _ in 0..5 {
        system.stream("s").append([("k", "v")]).unwrap();
    }
    system.swap(0).unwrap();
    lab.pass(SECOND);
    assert_eq!((lab.ids("s").len(), system.stream("s").len().unwrap()), (2, 5));
}

#[test]
fn new_rules_reach_every_stream_however_many_turns_that_takes() {
    let lab = Lab::new();
    let keys = Vec::from_iter((0..2001).map(|number| format!("log:{number}")));
    keys.iter().for_each(|key| drop(lab.fill(key, 1)));
    for (rules, expected) in [(vec![max_len("log:*", 3)], "3 from log:*"), (vec![], "none")] {
        configure(&lab, rules);
        assert!(
            keys.iter().all(|key| shown(lab.stream(key).limits().unwrap().max_len) == expected)
        );
    }
}
