//! Signing in, rights and masks.

use std::process::Command;

use thalweg_tests::server_binary;

use crate::support::{GROUP, PAGES, SETTINGS, Site, WRITES};

/// A config with a mask, and the user "ana" with these lines.
fn config(ana: &str) -> String {
    format!(
        "requirepass = 'owner'\n[[mask]]\nkeys = 'orders'\nfields = ['card*', 'email']\n\
         [[user]]\nname = 'ana'\npassword = 'secret'\n{ana}"
    )
}

fn rights(names: &[&str]) -> String {
    config(&String::from_iter(names.iter().map(|name| format!("console-{name} = 'orders*'\n"))))
}

#[test]
fn a_stranger_sees_and_changes_nothing() {
    let site = Site::start(&rights(&["view"]));
    let stranger = site.visitor().with("Cookie: thalweg-0=0");
    for path in PAGES {
        let response = stranger.get(&format!("{path}?{GROUP}&id=1"));
        stranger.follow(&response).expect(200, "Sign in");
    }
    site.assert_unchanged_by(|| {
        for write in WRITES.into_iter().chain(SETTINGS) {
            stranger.write(write).expect(403, "not signed in");
            stranger.write((&format!("{}/preview", write.0), write.1)).expect(403, "not signed in");
        }
    });
    site.client().ok("ACL SETUSER anyone on nopass");
    for (user, password) in [("ana", "owner"), ("nobody", "secret"), ("", ""), ("anyone", "x")] {
        stranger.sign_in(user, password).expect(403, "is wrong");
    }
    let response = stranger.post("/sign-in?next=//other.example", "user=ana&password=secret");
    assert_eq!(response.header("location"), "/");
    assert!(response.header("set-cookie").contains("HttpOnly; SameSite=Lax"));
}

#[test]
fn off_loopback_the_console_is_never_open() {
    let site = Site::start("bind = '0.0.0.0'\nprotected-mode = false");
    let stranger = site.visitor();
    stranger.follow(&stranger.get("/streams")).expect(200, "Set one to use the console");
    stranger.sign_in("default", "anything").expect(403, "");
    stranger.write(WRITES[2]).expect(403, "not signed in");
}

#[test]
fn each_write_needs_its_rights() {
    let mut site = Site::start(&rights(&["view", "read", "unmasked"]));
    let ana = site.signed_in("ana", "secret");
    site.assert_unchanged_by(|| {
        for write in WRITES.into_iter().chain(SETTINGS) {
            ana.write(write).expect(403, "“write” right");
            ana.write((&format!("{}/preview", write.0), write.1)).expect(403, "“write” right");
        }
    });
    site.reload(&rights(&["view", "write"]));
    site.assert_unchanged_by(|| {
        for write in &WRITES[..2] {
            ana.write(*write).expect(403, "“read contents” right");
        }
        let form = format!("ids=1-0&token={}", site.visitor().token());
        ana.send("POST", &format!("/pending/ack?{GROUP}"), &form).expect(403, "out of date");
    });
    for write in &WRITES[2..] {
        ana.write(*write).expect(303, "");
    }
}

#[test]
fn rights_end_at_their_patterns_and_give_no_resp_access() {
    let site = Site::start(&rights(&["view"]));
    site.client().ok("XADD payroll 1-0 salary 9000");
    let owner = site.signed_in("", "owner");
    let trim =
        owner.post("/stream/trim?stream=payroll", "by=MAXLEN&length=9&references=ACKED&reason=x");
    owner.follow(&trim).expect(200, "Removed 0");
    let (_, record) = trim.header("location").split_once("done=").unwrap();

    let ana = site.signed_in("ana", "secret");
    for address in
        ["/streams", "/pending", "/audit", &format!("/stream?stream=orders&done={record}")]
    {
        ana.get(address).expect(200, "").lacks("payroll").lacks("Removed").lacks("tea");
    }
    for path in ["/stream", "/stream/activity", "/entry"] {
        for key in ["payroll", "missing"] {
            ana.get(&format!("{path}?stream={key}&id=1-0")).expect(403, "“view” right");
        }
    }
    ana.get("/entry?stream=orders&id=1-0").expect(403, "“read contents” right");

    let mut client = site.daemon.client();
    client.ok("AUTH ana secret");
    assert!(client.run("XLEN orders").error().starts_with("NOPERM"));
    site.client().ok("ACL SETUSER app on >secret ~* +@all");
    site.signed_in("app", "secret").get("/streams").expect(200, "on any stream").lacks(">orders<");
}

#[test]
fn a_session_ends_with_its_password_or_user_or_on_request() {
    let mut site = Site::start(&rights(&["view"]));
    for ending in ["ACL SETUSER ana resetpass >new", "ACL SETUSER ana off", "ACL DELUSER ana", ""] {
        let ana = site.signed_in("ana", "secret");
        site.reload(&rights(&["view"]));
        ana.get("/streams").expect(200, "orders");
        match ending {
            "" => drop(ana.post("/sign-out", "")),
            command => drop(site.client().ok(command)),
        }
        ana.get("/streams").expect(303, "");
        site.reload(&rights(&["view"]));
    }
}

#[test]
fn an_outdated_form_without_an_origin_leads_to_the_sign_in_form() {
    let site = Site::start(&rights(&["view"]));
    let stranger = site.visitor();
    for path in ["/sign-in?next=/audit", "/sign-out"] {
        let response = stranger.send("POST", path, "token=old&user=ana&password=secret");
        stranger.follow(&response).expect(200, "<h1>Sign in");
    }
    let foreign = site.visitor().with("Origin: http://other.example");
    foreign.send("POST", "/sign-in", "user=ana&password=secret").expect(403, "another site");
}

#[test]
fn masks_follow_an_entry_through_dead_letter_streams() {
    let everywhere = "console-view = '*'\nconsole-read = '*'\n";
    let mut site = Site::start(&config(&format!("{everywhere}console-unmasked = 'dead*'")));
    let mut client = site.client();
    for command in [
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 9 DEADLETTER dead1",
        "XGROUP CREATE dead1 triage 0 MKSTREAM",
        "XPOLICY SETGROUP dead1 triage MAXDELIVERIES 9 DEADLETTER dead2",
        "XNACK orders billing FATAL IDS 1 1-0",
    ] {
        client.ok(command);
    }
    let first_id = |client: &mut thalweg_tests::Client, key| {
        client.run(&format!("XRANGE {key} - +"))[0][0].text().to_owned()
    };
    let id = first_id(&mut client, "dead1");
    client.ok(&format!("XNACK dead1 triage FATAL IDS 1 {id} FORCE"));
    client.ok("XADD other 1-0 card 4111-9");

    let pages = ["orders", "dead1", "dead2"].map(|key| (key, first_id(&mut client, key)));
    let pages = pages
        .map(|(key, id)| ["/stream", "/entry"].map(|path| format!("{path}?stream={key}&id={id}")));
    let ana = site.signed_in("ana", "secret");
    for address in pages.as_flattened() {
        ana.get(address).expect(200, ">tea<").expect(200, ">masked<").lacks("4111-");
    }
    ana.get("/stream?stream=other").expect(200, "4111-9");
    site.reload(&config(&format!("{everywhere}console-unmasked = 'orders'")));
    for address in pages.as_flattened() {
        ana.get(address).expect(200, "4111-1");
    }
}

#[test]
fn masks_apply_to_an_open_console() {
    let site = Site::start("[[mask]]\nkeys = '*'\nfields = 'card'");
    site.visitor().get("/stream?stream=orders").expect(200, ">tea<").lacks("4111-");
}

#[test]
fn a_config_that_cannot_mean_what_it_says_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, problem) in [
        (config("console-write = '*'"), "add to console-view"),
        (config("console-view = true"), "takes patterns"),
        ("[[mask]]\nkeys = '*'".to_owned(), "needs both"),
        ("[[mask]]\nkeys = '*'\nfeilds = '*'".to_owned(), "did you mean \"fields\""),
        ("console-hosts = 'https://a.example'".to_owned(), "no scheme"),
    ] {
        std::fs::write(&file, text).unwrap();
        let output =
            Command::new(server_binary()).arg("--check-config").arg(file.path()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(problem), "{message}");
    }
}

#[test]
fn an_open_console_keeps_to_the_rights_of_a_listed_default_user() {
    let mut site = Site::start("");
    let visitor = site.visitor();
    let form = format!("ids=1-0&token={}", visitor.token());
    site.reload("[[user]]\nname = 'default'\nrules = 'nopass ~* +@all'\nconsole-view = '*'");
    visitor.get("/stream?stream=orders").expect(200, "orders").lacks(">tea<");
    site.assert_unchanged_by(|| {
        visitor.send("POST", &format!("/pending/ack?{GROUP}"), &form).expect(403, "“write” right");
    });
}

#[test]
fn a_mask_lifts_only_for_a_source_that_the_user_may_read() {
    let ana = "console-view = 'dead'\nconsole-read = 'dead'\nconsole-unmasked = '*'";
    let site = Site::start(&config(ana));
    site.client().ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 9 DEADLETTER dead");
    site.client().ok("XNACK orders billing FATAL IDS 1 1-0");
    site.signed_in("ana", "secret").get("/stream?stream=dead").expect(200, ">tea<").lacks("4111-");
}
