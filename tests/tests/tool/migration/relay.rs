//! Steps in at a chosen point of the tool's talk with a server.

use std::io::{self, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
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
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let mut seen = 0;
    let passes = Arc::new(Mutex::new(move |words: &[&[u8]]| {
        let matches = words.contains(&word.as_bytes());
        seen += usize::from(matches);
        !matches || seen != nth || event()
    }));
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            let passes = passes.clone();
            thread::spawn(move || {
                let mut requests = BufReader::new(&client);
                while let Ok(request) = Value::read(&mut requests) {
                    let words: Vec<&[u8]> = request.items().iter().map(Value::bytes).collect();
                    if !passes.lock().unwrap()(&words) {
                        break;
                    }
                    server.write_all(&encode_command(&words)).unwrap();
                }
                let _ = client.shutdown(Shutdown::Both);
            });
        }
    });
    own_port
}
