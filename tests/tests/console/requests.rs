//! Requests that must be refused, whoever makes them.

use crate::support::{GROUP, Site, WRITES};

#[test]
fn a_foreign_host_gets_no_console_but_still_gets_health() {
    let site = Site::start("console-hosts = \"ops.example\"");
    let mut visitor = site.visitor();
    let token = visitor.token();
    visitor.host = "other.example";
    for path in ["/", "/streams", "/sign-in", "/assets/console.js", "/missing", "/metrics"] {
        visitor.get(path).expect(421, "console-hosts").lacks("orders");
    }
    let (ack, form) = (format!("/pending/ack?{GROUP}"), format!("token={token}&ids=1-0"));
    site.assert_unchanged_by(|| assert_eq!(visitor.send("POST", &ack, &form).status, 421));
    visitor.get("/healthz").expect(200, "ok");
    visitor.host = "ops.example:8443";
    visitor.send("POST", &ack, &form).expect(303, "");
}

#[test]
fn a_write_is_a_post_from_this_site_with_its_token() {
    let site = Site::start("");
    let token = site.visitor().token();
    site.assert_unchanged_by(|| {
        for (path, form) in WRITES {
            let (address, form) = (format!("{path}?{GROUP}"), format!("{form}&reason=x"));
            site.visitor().get(&format!("{address}&{form}&token={token}")).expect(405, "");
            for token in ["", "&token=", "&token=0123456789abcdef0123456789abcdef"] {
                site.visitor()
                    .send("POST", &address, &format!("{form}{token}"))
                    .expect(403, "out of date");
            }
            for header in [
                "Origin: http://other.example",
                "Origin: http://localhost:1",
                "Origin: null",
                "Sec-Fetch-Site: same-site",
            ] {
                site.visitor().with(header).post(&address, &form).expect(403, "another site");
            }
        }
    });
    for write in WRITES {
        site.visitor().with("Origin: http://localhost").write(write).expect(303, "");
    }
}

#[test]
fn every_answer_has_a_strict_policy_and_is_not_cached() {
    let site = Site::start("");
    for path in ["/", "/streams", "/stream?stream=none", "/missing", "/assets/icon.svg"] {
        let response = site.visitor().get(path);
        let policy = response.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}");
        assert!(policy.contains("frame-ancestors 'none'"));
        assert_eq!(response.header("cache-control"), "no-store");
    }
}

#[test]
fn a_bad_form_gets_a_reason_and_changes_nothing() {
    let site = Site::start("");
    let many = String::from_iter((1..=1001).map(|n| format!("{n}+")));
    let (many, wordy) = (format!("ids={many}"), format!("ids=1&reason={}", "x".repeat(501)));
    site.assert_unchanged_by(|| {
        for (path, form, reason) in [
            ("/pending/ack", "", "Tick at least one"),
            ("/pending/ack", "ids=1-0+%FF", "not an ID"),
            ("/pending/ack", &many, "at most 1,000"),
            ("/pending/ack", &wordy, "at most 500"),
            ("/pending/claim", "ids=1&consumer=+&min-idle=60", "Name the consumer"),
            ("/pending/claim", "ids=1&consumer=a", "minimum idle time must"),
            ("/pending/claim", "ids=1&consumer=a&min-idle=-1", "minimum idle time must"),
            ("/pending/claim", "ids=1&consumer=a&min-idle=0", "Confirm"),
            ("/pending/sweep", "count=1&consumer=a&min-idle=0.0001", "Confirm"),
            ("/pending/sweep", "count=1001&consumer=a&min-idle=1", "from 1 to 1,000"),
            ("/pending/return", "ids=1", "FAIL, SILENT, FATAL"),
            ("/pending/delete", "ids=1&reason=x", "KEEPREF, DELREF, ACKED"),
            ("/pending/delete", "ids=1&references=DELREF&reason=+", "Give a reason"),
            ("/stream/trim", "by=MAXLEN&length=0&references=DELREF", "Give a reason"),
            ("/stream/trim", "by=MAXLEN&length=&references=DELREF&reason=x", "how many"),
            ("/stream/trim", "by=MINID&references=DELREF&reason=x", "neither an ID"),
        ] {
            site.visitor().post(&format!("{path}?{GROUP}"), form).expect(400, reason);
        }
        for (query, status, reason) in [
            ("stream=orders", 400, "names no group"),
            ("stream=orders&group=none", 404, "has no group"),
            ("db=1&stream=orders&group=billing", 404, "no stream"),
            ("db=255&stream=console:audit&group=billing", 400, "from 0 to 15"),
        ] {
            site.visitor().post(&format!("/pending/ack?{query}"), "ids=1").expect(status, reason);
        }
    });
}

#[test]
fn read_only_refuses_every_write_and_guarded_wants_a_reason() {
    let mut site = Site::start("");
    let (visitor, token) = (site.visitor(), site.visitor().token());
    for (config, reason, status, refusal) in [
        ("console-read-only = true", "x", 403, "read-only"),
        ("rename-command XTRIM ''", "x", 403, "read-only"),
        ("console-guarded = true", "", 400, "Give a reason"),
    ] {
        site.reload(config);
        site.assert_unchanged_by(|| {
            for (path, form) in WRITES {
                let form = format!("{form}&token={token}&reason={reason}");
                visitor.send("POST", &format!("{path}?{GROUP}"), &form).expect(status, refusal);
            }
        });
    }
    visitor.write(WRITES[0]).expect(303, "");
}

#[test]
fn nothing_is_written_during_a_pause() {
    let site = Site::start("");
    site.client().ok("CLIENT PAUSE 600000 WRITE");
    site.assert_unchanged_by(|| {
        for write in WRITES {
            site.visitor().write(write).expect(503, "CLIENT PAUSE");
        }
    });
    site.client().ok("CLIENT UNPAUSE");
    site.visitor().write(WRITES[0]).expect(303, "");
}

#[test]
fn a_user_who_cannot_change_its_own_rules_gets_no_more_from_the_console() {
    let mut site = Site::start("");
    let (visitor, token) = (site.visitor(), site.visitor().token());
    site.reload("user default on nopass ~* +@all -xclaim\nrename-command ACL ''");
    site.assert_unchanged_by(|| {
        for (path, form) in WRITES {
            let form = format!("{form}&token={token}&reason=x");
            visitor.send("POST", &format!("{path}?{GROUP}"), &form).expect(403, "right");
        }
    });
}
