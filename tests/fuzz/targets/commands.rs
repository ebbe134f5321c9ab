//! Runs arbitrary commands through the daemon's parsers and the engine, then recovers the store.
//!
//! Each line of the input is a command. Its first byte picks the name, and each later byte picks a
//! word, but for a quote, which starts or ends an argument of raw bytes.

#![no_main]

use std::sync::LazyLock;

use thalweg_fuzz::{crashed_store, open};
use thalweg_server::fuzzing::{command_names, converse};
use thalweg_server::resp::{Encoder, Protocol};

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "ticks small none g c * - + > $ ~ = 0 1 2 3 -1 100 0-0 0-1 5-* (7 20-0 41 1000000 \
     9223372036854775807 -9223372036854775808 18446744073709551615 \
     18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615 \
     COUNT BLOCK STREAMS GROUP NOACK CLAIM MAXLEN MINID LIMIT NOMKSTREAM MKSTREAM KEEPREF DELREF \
     ACKED IDS IDMP IDMPAUTO IDMP-DURATION IDMP-MAXSIZE IDLE TIME RETRYCOUNT FORCE JUSTID LASTID \
     ENTRIESREAD ENTRIESADDED MAXDELETEDID FULL SILENT FAIL FATAL MATCH TYPE NX XX GT LT SETNAME \
     text hash list set scores a b LEFT RIGHT BEFORE AFTER MIN MAX RANK BY GET STORE ALPHA DESC # \
     BYSCORE BYLEX REV WITHSCORES WITHVALUES WEIGHTS AGGREGATE INCR CH EX PX KEEPTTL REPLACE DB \
     inf -inf 1.5 [a (b"
        .split_whitespace()
        .collect()
});

static NAMES: LazyLock<Vec<&str>> = LazyLock::new(command_names);

fn encode_line(line: &[u8], out: &mut Encoder) {
    let Some((&name, rest)) = line.split_first() else {
        return;
    };
    let name = NAMES[usize::from(name) % NAMES.len()];
    let mut args: Vec<&[u8]> = name.split('|').map(str::as_bytes).collect();
    for (index, part) in rest.split(|&byte| byte == b'"').enumerate() {
        if index % 2 == 1 {
            args.push(part);
        } else {
            args.extend(part.iter().map(|&it| WORDS[usize::from(it) % WORDS.len()].as_bytes()));
        }
    }
    out.bulks(args.into_iter());
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut requests = Encoder::new(Protocol::Resp2);
    input.split(|&byte| byte == b'\n').for_each(|line| encode_line(line, &mut requests));

    let disk = crashed_store();
    let store = open(&disk).unwrap();
    converse(store.clone(), requests.as_bytes()).unwrap();

    store.sync().unwrap();
    open(&disk.copy()).expect("recover from the log");
    store.close().unwrap();
    open(&disk).expect("recover from a checkpoint");
});
