//! What a page of values examines and returns is bounded, however many or large they are.

use thalweg_tests::Client;

use crate::support::Site;

const MAX_REPLY_BYTES: usize = 256 << 10;

/// Runs `command` on `count` arguments, a thousand at a time.
fn fill(client: &mut Client, command: &str, count: usize, argument: fn(usize) -> String) {
    for start in (0..count).step_by(1000) {
        let arguments = Vec::from_iter((start..count.min(start + 1000)).map(argument));
        client.ok(&format!("{command} {}", arguments.join(" ")));
    }
}

#[test]
fn a_search_of_many_keys_stops_and_goes_on_without_naming_a_hidden_one() {
    let user = |name, rules, view| {
        format!(
            "[[user]]\nname = '{name}'\npassword = 'secret'\nrules = '{rules} +get'\nconsole-view = '{view}'\n"
        )
    };
    let users = [user("ana", "~*:eu", "*"), user("ben", "~z:*", "*"), user("cy", "~*", "z:*")];
    let site = Site::start(&format!("requirepass = 'owner'\n{}", users.concat()));
    let mut client = site.client();
    // A long key counts for several, so these are as many as 120,000 short ones.
    fill(&mut client, "MSET", 12_000, |n| format!("hidden:{n:05}{} 1", "x".repeat(2300)));
    client.ok("MSET a:eu 1 z:eu 1");

    let ana = site.signed_in("ana", "secret");
    let first = ana.get("/values");
    assert_eq!(first.expect(200, "more to search").lacks("hidden:").keys(), ["a:eu"]);
    let second = ana.get(&first.link("Next").unwrap());
    assert_eq!(second.lacks("more to search").lacks("hidden:").keys(), ["z:eu"]);
    assert_eq!(second.link("Next"), None);
    let backwards = ana.get("/values?before=zz");
    assert_eq!(backwards.expect(200, "more to search").lacks("hidden:").keys(), ["z:eu"]);
    assert_eq!(ana.get(&backwards.link("Back").unwrap()).keys(), ["a:eu"]);
    ana.get("/values?from-mark=0").expect(200, "has been forgotten");

    // A prefix, in a pattern or in a right, spares the search.
    for (user, address) in [("ana", "/values?match=z*"), ("ben", "/values"), ("cy", "/values")] {
        let page = site.signed_in(user, "secret").get(address);
        assert_eq!((page.keys(), page.link("Next")), (vec!["z:eu".to_owned()], None), "{user}");
    }
    site.signed_in("", "owner").get("/streams").expect(200, ">orders<").lacks("hidden:");
}

#[test]
fn a_large_collection_is_shown_a_page_at_a_time() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    fill(&mut client, "ZADD zset", 2050, |n| format!("{n} m{n}"));
    fill(&mut client, "RPUSH list", 2050, |n| format!("m{n}"));
    fill(&mut client, "HSET hash", 2050, |n| format!("f{n} m{n}"));
    fill(&mut client, "SADD set", 2050, |n| format!("m{n}"));
    for key in ["zset", "list", "hash", "set"] {
        let (mut next, mut seen) = (Some(format!("/value?key={key}")), Vec::new());
        while let Some(address) = next {
            let page = visitor.get(&address);
            assert_eq!(page.contents().len(), 100.min(2050 - seen.len()), "{address}");
            seen.extend(page.contents().iter().map(|it| it[1..].parse::<usize>().unwrap()));
            next = page.link("Next");
        }
        if matches!(key, "hash" | "set") {
            seen.sort_unstable();
        }
        assert_eq!(seen, Vec::from_iter(0..2050), "{key}");
    }
    let last = visitor.get(&visitor.get("/value?key=zset").link("Last page").unwrap());
    assert_eq!(last.expect(200, "2,000 to 2,049").contents()[0], "m2000");
    assert_eq!(visitor.get(&last.link("Back").unwrap()).contents()[0], "m1900");
}

#[test]
fn the_pages_of_a_long_string_join_up() {
    let site = Site::start("");
    let (text, visitor) = ("aé€😀".repeat(10_000), site.visitor());
    site.client().call(&["SET", "text", &text]);
    let (mut next, mut pages) = (Some("/value?key=text".to_owned()), Vec::new());
    while let Some(address) = next {
        let page = visitor.get(&address);
        pages.extend(page.contents());
        next = page.link("Next");
    }
    assert!(pages.len() == 4 && pages.concat() == text);
}

#[test]
fn long_elements_and_keys_are_cut() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    let (long, key) = ("x".repeat(1 << 20), "k".repeat(8000));
    client.ok(&format!("HSET {key} {long} {long}"));
    fill(&mut client, &format!("HSET {key}"), 200, |n| format!("{n} {}", "y".repeat(1000)));
    let page = visitor.get(&format!("/value?key={key}"));
    assert!(page.expect(200, "1023.8 KiB more").body.len() < MAX_REPLY_BYTES);
    assert_eq!(page.contents()[0].len(), 256);
    let alone = visitor.get(&format!("/value?key={key}&only=0"));
    assert!(alone.expect(200, "768.0 KiB more").contents() == [&long[..256 << 10]]);

    // Keys too long for an address are listed, and can be paged past.
    client.pipeline((0..30).map(|n| format!("SET long:{n:02}{} 1", &long[..100_000])));
    let first = visitor.get("/values?match=long:*");
    assert!(first.expect(200, "long:24").body.len() < MAX_REPLY_BYTES);
    let second = visitor.get(&first.link("Next").unwrap());
    second.expect(200, "long:25").lacks("long:24");
    visitor.get(&second.link("Back").unwrap()).expect(200, "long:24").lacks("long:25");
}
