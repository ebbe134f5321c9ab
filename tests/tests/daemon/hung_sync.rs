//! A sync that does not return holds up only the clients that wait for it.

use std::fs;
use std::process::Command;

use thalweg_tests::{Client, Daemon, output_of, wait_until};

use crate::expect;

/// While the file `$HANG` exists, a sync on a network thread creates `$CAUGHT` and hangs. The others
/// return at once, so that the disk counts as fast.
const HANGING_DISK: &str = r#"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
    char thread[16];
    prctl(PR_GET_NAME, thread);
    int is_network = strcmp(thread, "thalweg-net") == 0;
    if (is_network && access(getenv("HANG"), F_OK) == 0) {
        close(open(getenv("CAUGHT"), O_CREAT | O_WRONLY, 0600));
        while (access(getenv("HANG"), F_OK) == 0) usleep(1000);
    }
    return 0;
}
"#;

fn has_reply(client: &mut Client) -> bool {
    client.stream().set_nonblocking(true).expect("stop blocking");
    let has_reply = client.stream().peek(&mut [0]).is_ok();
    client.stream().set_nonblocking(false).expect("block again");
    has_reply
}

#[test]
fn clients_are_served_while_their_thread_hangs_in_a_sync() {
    let scratch = tempfile::tempdir().unwrap();
    let [source, library, hang, caught] =
        ["disk.c", "disk.so", "hang", "caught"].map(|it| scratch.path().join(it));
    fs::write(&source, HANGING_DISK).unwrap();
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    for threads in ["1", "4"] {
        let dir = scratch.path().join(threads);
        let daemon = Daemon::start_with(&dir, &["--io-threads", threads], |command| {
            command.envs([("LD_PRELOAD", &library), ("HANG", &hang), ("CAUGHT", &caught)]);
        });
        // Each loop has at least one of these.
        let mut bystanders = [(); 4].map(|()| daemon.client());
        let mut writer = daemon.client();
        // The thread that was stuck must be the spare the next time.
        for _ in 0..3 {
            fs::write(&hang, "").unwrap();
            // After a slow commit, the next few may go to the writer thread, which does not hang.
            wait_until("a sync on a network thread", || {
                writer.send_line("XADD s * a b");
                wait_until("the append", || caught.exists() || has_reply(&mut writer));
                caught.exists() || writer.read().is_error()
            });
            for client in bystanders.iter_mut().chain([&mut daemon.client()]) {
                expect(client, "PING", "+PONG");
            }
            assert!(!has_reply(&mut writer), "a reply came before its sync");

            fs::remove_file(&hang).unwrap();
            assert!(!writer.read().is_error());
            fs::remove_file(&caught).unwrap();
            assert!(writer.run("EVAL return(redis.call('XLEN','s')) 0").integer() > 0);
        }
    }
}
