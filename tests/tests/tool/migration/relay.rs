//! Steps in at a chosen point of the tool's talk with a server.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use thalweg_tests::{Value, encode_command};

/// Returns a port that leads to `port`. Before the `nth` command that has `word`
/// is passed on, `event` runs, and says whether the connection goes on.
pub fn relay(
    port: u16,
    word: &'static str,
    nth: usize,
    mut event: impl FnMut() -> bool + Send + 'static,
) -> u16 {
    let mut seen = 0;
    listen(Arc::new(port.into()), move |words| {
        let matches = words.contains(&word.as_bytes());
        seen += usize::from(matches);
        (!matches || seen != nth || event()).then(|| encode_command(words))
    })
}

/// Returns a port that leads to `port`, which answers the command `words` with `text`.
pub fn answering(port: u16, words: &'static str, text: String) -> u16 {
    listen(Arc::new(port.into()), move |asked| match asked.join(&b' ') == words.as_bytes() {
        true => Some(encode_command(&["ECHO", &text])),
        false => Some(encode_command(asked)),
    })
}

/// Returns a port, and the port that it leads to, which can be changed.
pub fn switchable(port: u16) -> (u16, Arc<AtomicU16>) {
    let destination = Arc::new(AtomicU16::new(port));
    (listen(destination.clone(), |words| Some(encode_command(words))), destination)
}

/// Sends on what `pass` makes of each command, until that is nothing.
fn listen(
    destination: Arc<AtomicU16>,
    pass: impl FnMut(&[&[u8]]) -> Option<Vec<u8>> + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let pass = Arc::new(Mutex::new(pass));
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let port = destination.load(Ordering::Relaxed);
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            [&client, &server].iter().for_each(|it| it.set_nodelay(true).unwrap());
            let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            let replies = thread::spawn(move || io::copy(&mut from, &mut to));
            let pass = pass.clone();
            thread::spawn(move || {
                let mut requests = BufReader::new(&client);
                while let Ok(request) = Value::read(&mut requests) {
                    let words: Vec<&[u8]> = request.items().iter().map(Value::bytes).collect();
                    let Some(request) = pass.lock().unwrap()(&words) else { break };
                    server.write_all(&request).unwrap();
                }
                // The server runs all that it was sent before the client learns of the end.
                let _ = server.shutdown(Shutdown::Write);
                let _ = replies.join();
                let _ = client.shutdown(Shutdown::Both);
            });
        }
    });
    own_port
}
