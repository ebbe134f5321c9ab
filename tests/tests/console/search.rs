//! Searching a stream by field.

use crate::support::{Response, Site};

const MASKED: &str = "requirepass = 'owner'\n[[mask]]\nkeys = 'orders'\nfields = 'card*'\n\
                      [[user]]\nname = 'ana'\npassword = 'secret'\nconsole-view = '*'\n";

/// A page without what repeats the search or tells the time.
fn findings(page: &Response, value: &str) -> String {
    page.expect(200, "").between("</form>\n    </header>", "</main>").concat().replace(value, "")
}

#[test]
fn matches_come_newest_first_in_pages_that_say_how_far_they_looked() {
    let site = Site::start("");
    let add = |n: u32| format!("XADD orders {n}-0 kind {} shop {}", n % 10, n % 4);
    site.client().pipeline((4..=300).map(add));
    let visitor = site.visitor();
    let first = visitor.get("/search?stream=orders&field=kind&value=0");
    first.expect(200, "Searched 250 of the stream’s 300 entries").expect(200, "leaves 50 older");
    let second = visitor.get(&first.link("Search older").unwrap());
    second.expect(200, "Searched 50 of the stream’s 300 entries, and reached the oldest");
    let expected = Vec::from_iter((1..=30).rev().map(|n| format!("{n}0-0")));
    assert_eq!([first.ids(), second.ids()].concat(), expected);
    assert_eq!(second.link("Search older"), None);

    let both = visitor.get("/search?stream=orders&field=kind&value=+0+&field2=shop&value2=2&at=50");
    assert_eq!(both.ids(), ["50-0", "30-0", "10-0"]);
    let none = visitor.get("/search?stream=orders&field=item&value=TEA");
    none.expect(200, "Searched the whole stream: 300 entries").expect(200, "No match<");
    visitor.get("/search?stream=orders&value=tea").expect(200, "Name the field");
    visitor.get("/search?stream=missing&field=a&value=b").expect(404, "no stream");
}

#[test]
fn any_bytes_can_be_sought_and_stay_text() {
    let site = Site::start("");
    site.client().ok("XADD orders 4-0 <b> \"><script>\u{1}");
    let page =
        site.visitor().get("/search?stream=orders&field=%3Cb%3E&value=%22%3E%3Cscript%3E%5Cx01");
    assert_eq!(page.lacks("<b>").lacks("<script>").ids(), ["4-0"]);
}

#[test]
fn a_search_needs_the_right_to_read_and_refuses_a_masked_field() {
    let mut site = Site::start(MASKED);
    let ana = site.signed_in("ana", "secret");
    ana.get("/search?stream=orders&field=item&value=tea").expect(403, "“read contents” right");
    site.reload(&format!("{MASKED}console-read = '*'"));
    let allowed = ana.get("/search?stream=orders&field=item&value=tea");
    assert_eq!(allowed.lacks("4111-").ids(), ["3-0", "2-0", "1-0"]);
    for conditions in
        ["field=card&value", "field=%5Cx63ard&value", "field=item&value=tea&field4=card&value4"]
    {
        let page = ana.get(&format!("/search?stream=orders&{conditions}=4111-1"));
        page.expect(200, "is masked for you").lacks("Searched");
    }
    site.reload(&format!("{MASKED}console-read = '*'\nconsole-unmasked = 'orders'"));
    assert_eq!(ana.get("/search?stream=orders&field=card&value=4111-1").ids(), ["1-0"]);
}

#[test]
fn a_right_guess_at_a_dead_letters_masked_field_looks_like_a_wrong_one() {
    let site = Site::start(&format!("{MASKED}console-read = '*'\nconsole-unmasked = 'dead'"));
    let mut client = site.client();
    // The matches would fill more than one page of the console's, and many of the store's.
    let padding = "x".repeat(1 << 20);
    client.ok("XADD dead 1-0 card 4111-right");
    client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 9 DEADLETTER dead");
    for n in 4..44 {
        client.ok(&format!("XADD orders {n}-0 card 4111-right padding {padding}"));
        client.ok(&format!("XNACK orders billing FATAL IDS 1 {n}-0 FORCE"));
    }
    let ana = site.signed_in("ana", "secret");
    let [right, wrong] = ["4111-right", "4111-wrong"]
        .map(|value| ana.get(&format!("/search?stream=dead&field=card&value={value}")));
    right.expect(200, "One page searches no further").expect(200, "Passed over");
    assert!(findings(&right, "4111-right").contains("Search older"));
    assert_eq!(findings(&right, "4111-right"), findings(&wrong, "4111-wrong"));
    // An entry that did not come from the masked stream is found.
    assert_eq!(ana.get(&right.link("Search older").unwrap()).ids(), ["1-0"]);
}
