//! A daemon with a console, and an HTTP client that keeps a cookie.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use tempfile::NamedTempFile;
use thalweg_tests::{Client, Daemon, PATIENCE, Signal, wait_until};

pub const GROUP: &str = "stream=orders&group=billing";

/// The paths of the pages about streams and their groups, and of the audit trail.
pub const PAGES: [&str; 8] = [
    "/streams",
    "/stream",
    "/stream/activity",
    "/entry",
    "/search",
    "/pending",
    "/dead-letters",
    "/audit",
];

/// Each write's path, and a form that it accepts but for a reason.
pub const WRITES: [(&str, &str); 6] = [
    ("/pending/claim", "ids=1-0&consumer=rescuer&min-idle=60"),
    ("/pending/sweep", "count=10&consumer=rescuer&min-idle=60"),
    ("/pending/ack", "ids=1-0"),
    ("/pending/return", "ids=2-0&mode=FAIL"),
    ("/pending/delete", "ids=3-0&references=KEEPREF"),
    ("/stream/trim", "by=MAXLEN&length=1&references=KEEPREF"),
];

/// As [`WRITES`], for those that name no entries.
pub const SETTINGS: [(&str, &str); 3] = [
    ("/pending/policy", "maxpending=100"),
    ("/pending/cursor", "by=START"),
    ("/stream/policy", "maxlen=100"),
];

/// The keys that [`Site::with_values`] adds, in order.
pub const VALUES: [&str; 5] = ["app:hash", "app:list", "app:set", "app:string", "app:zset"];

pub fn add_pending_orders(client: &mut Client) {
    for n in 1..=3 {
        client.ok(&format!("XADD orders {n}-0 item tea card 4111-{n}"));
    }
    client.ok("XGROUP CREATE orders billing $");
    client.ok("XCLAIM orders billing dead 0 1-0 2-0 3-0 FORCE IDLE 3600000");
}

pub struct Site {
    pub daemon: Daemon,
    config: NamedTempFile,
}

impl Site {
    /// Starts with three entries of `orders` pending in `billing` for an hour.
    pub fn start(config: &str) -> Self {
        Self::launch(config, Daemon::start)
    }

    pub fn start_in(dir: &Path, config: &str) -> Self {
        Self::launch(config, |flags| Daemon::start_in(dir, flags))
    }

    fn launch(text: &str, start: impl FnOnce(&[&str]) -> Daemon) -> Self {
        let config = NamedTempFile::new().expect("create the config file");
        std::fs::write(&config, text).expect("write the config file");
        let path = config.path().display().to_string();
        let daemon = start(&["--config", &path, "--http-port=0", "--log-file-bytes=1mb"]);
        let site = Self { daemon, config };
        add_pending_orders(&mut site.client());
        site
    }

    /// Adds one value of each type, named `app:` and the type. Each holds the text "4111-".
    pub fn with_values(self) -> Self {
        let mut client = self.client();
        for command in [
            "SET app:string 4111-string",
            "HSET app:hash item tea card 4111-hash",
            "RPUSH app:list 4111-list b c",
            "SADD app:set 4111-set",
            "ZADD app:zset 9530.5 4111-zset -inf least",
        ] {
            client.ok(command);
        }
        self
    }

    /// A Redis client with every right, if the config's `requirepass` is "owner" or there is none.
    pub fn client(&self) -> Client {
        let mut client = self.daemon.client();
        client.ok("AUTH default owner");
        client
    }

    pub fn reload(&mut self, config: &str) {
        std::fs::write(&self.config, config).expect("write the config file");
        let reloads = |daemon: &Daemon| daemon.log().matches("configuration reloaded").count();
        let before = reloads(&self.daemon);
        self.daemon.signal(Signal::HUP);
        wait_until("the reload", || reloads(&self.daemon) > before);
    }

    pub fn visitor(&self) -> Visitor {
        Visitor::of(&self.daemon)
    }

    #[track_caller]
    pub fn signed_in(&self, user: &str, password: &str) -> Visitor {
        self.visitor().signed_in(user, password)
    }

    /// Checks that `refused` changes nothing, and leaves no record.
    #[track_caller]
    pub fn assert_unchanged_by(&self, refused: impl FnOnce()) {
        let changes = || self.client().info("rdb_changes_since_last_save").expect("a count");
        let before = changes();
        refused();
        assert_eq!(changes(), before);
    }
}

pub struct Visitor {
    port: u16,
    pub host: &'static str,
    headers: String,
}

impl Visitor {
    pub fn of(daemon: &Daemon) -> Self {
        Self { port: daemon.named_port("http_port"), host: "localhost", headers: String::new() }
    }

    pub fn with(mut self, header: &str) -> Self {
        self.headers += &format!("{header}\r\n");
        self
    }

    pub fn get(&self, address: &str) -> Response {
        self.send("GET", address, "")
    }

    /// Follows a redirect.
    #[track_caller]
    pub fn follow(&self, response: &Response) -> Response {
        self.get(response.expect(303, "").header("location"))
    }

    /// The token in this visitor's forms.
    pub fn token(&self) -> String {
        let mut page = self.get(&format!("/stream?{GROUP}"));
        if page.status == 303 {
            page = self.follow(&page);
        }
        let token = page.between("name=\"token\" value=\"", "\"").into_iter().next();
        token.expect("a form with a token")
    }

    pub fn sign_in(&self, user: &str, password: &str) -> Response {
        self.post("/sign-in", &format!("user={user}&password={password}"))
    }

    #[track_caller]
    pub fn signed_in(self, user: &str, password: &str) -> Self {
        let response = self.sign_in(user, password);
        let cookie = response.expect(303, "").header("set-cookie").split(';').next();
        self.with(&format!("Cookie: {}", cookie.unwrap_or_default()))
    }

    pub fn post(&self, address: &str, form: &str) -> Response {
        self.send("POST", address, &format!("token={}&{form}", self.token()))
    }

    /// Posts a write on the group `billing`, with a reason.
    pub fn write(&self, (path, form): (&str, &str)) -> Response {
        self.post(&format!("{path}?{GROUP}"), &format!("{form}&reason=cleanup"))
    }

    /// Asks for a write's preview, and gives its hidden fields as more of the form.
    #[track_caller]
    pub fn preview(&self, (path, form): (&str, &str), text: &str) -> String {
        self.write((&format!("{path}/preview"), form)).expect(200, text).hidden_fields()
    }

    pub fn send(&self, method: &str, address: &str, body: &str) -> Response {
        let Self { port, host, headers } = self;
        let mut socket = TcpStream::connect(("127.0.0.1", *port)).expect("connect to the console");
        socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
        let request = format!(
            "{method} {address} HTTP/1.1\r\nHost: {host}\r\n{headers}Connection: close\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).expect("send the request");
        let mut text = String::new();
        socket.read_to_string(&mut text).expect("read the response");
        let (head, body) = text.split_once("\r\n\r\n").expect("a head and a body");
        Response {
            status: head[9..12].parse().expect("a status"),
            head: head.to_owned(),
            body: body.to_owned(),
        }
    }
}

pub struct Response {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn expect(&self, status: u16, text: &str) -> &Self {
        let Self { head, body, .. } = self;
        assert!(
            self.status == status && body.contains(text),
            "wanted {status} with {text:?}:\n{head}\n\n{body}"
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.body.contains(text), "{text:?} is in:\n{}", self.body);
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let mut lines = self.head.lines();
        let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in:\n{}", self.head))
    }

    /// Each text that follows `start`, up to `end`.
    pub fn between(&self, start: &str, end: &str) -> Vec<String> {
        let texts = self.body.split(start).skip(1);
        texts.filter_map(|text| Some(text.split_once(end)?.0.to_owned())).collect()
    }

    /// A preview's hidden fields, as a form.
    pub fn hidden_fields(&self) -> String {
        let fields = self.between("type=\"hidden\" name=\"", "\">");
        let fields = fields.iter().map(|it| it.replace("\" value=\"", "=").replace(' ', "+"));
        Vec::from_iter(fields).join("&")
    }

    /// The IDs of the entries that a list links to.
    pub fn ids(&self) -> Vec<String> {
        self.between("&amp;id=", "\"")
    }

    /// The keys that a list of values links to.
    pub fn keys(&self) -> Vec<String> {
        self.between("key=", "\"")
    }

    /// The strings, field values, elements or members on a page, as HTML.
    pub fn contents(&self) -> Vec<String> {
        self.between("<bdi class=\"value\">", "</bdi>")
    }

    /// The address of the link with this text.
    pub fn link(&self, text: &str) -> Option<String> {
        let (before, _) = self.body.split_once(&format!("\">{text}</a>"))?;
        let (_, address) = before.rsplit_once("href=\"")?;
        let address = address.replace("&#x2f;", "/").replace("&amp;", "&");
        address.split('#').next().map(str::to_owned)
    }
}
