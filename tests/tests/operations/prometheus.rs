//! The shipped dashboard and rules, on a real Prometheus that scrapes a daemon and a replica set.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};
use thalweg_tests::{Client, Daemon, ReplicaSet, wait_for, wait_until};

use crate::deployment::ALERTS;
use crate::support::Files;

const DASHBOARD: &str = include_str!("../../../docs/deploy/dashboard.json");

struct Prometheus {
    process: Child,
    url: String,
}

impl Prometheus {
    fn start(files: &Files, ports: &[u16]) -> Self {
        let targets = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
        let config = json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
            "rule_files": [files.write("alerts.yml", ALERTS)],
            "scrape_configs": [{ "job_name": "thalweg", "static_configs": [{ "targets": targets }] }],
        });
        let log = files.path("prometheus.log");
        let process = Command::new("prometheus")
            .args(["--config.file", &files.write("prometheus.yml", config.to_string())])
            .args(["--storage.tsdb.path", &files.path("series")])
            .args(["--web.listen-address", "127.0.0.1:0"])
            .stderr(File::create(&log).expect("create a log"))
            .spawn()
            .expect("run prometheus");
        let mut prometheus = Self { process, url: String::new() };
        prometheus.url = wait_for("Prometheus to be ready", || {
            let log = fs::read_to_string(&log).ok().filter(|it| it.contains("Server is ready"))?;
            let address = log.split_once("\"Listening on\" address=")?.1.lines().next()?;
            Some(format!("http://{address}"))
        });
        prometheus
    }

    /// The labels of each series that `query` gives a number for.
    fn query(&self, query: &str) -> Vec<Value> {
        let mut promtool = Command::new("promtool");
        let output = promtool.args(["query", "instant", "-o", "json", &self.url, query]).output();
        let output = output.expect("run promtool");
        assert!(output.status.success(), "{query}: {output:?}");
        let samples: Vec<Value> =
            serde_json::from_slice(&output.stdout).expect("a list of samples");
        let numbers = samples.into_iter().filter(|it| it["value"][1] != "NaN");
        numbers.map(|it| it["metric"].clone()).collect()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Each query of the panels and variables, with a label that its results must have.
fn dashboard_queries() -> Vec<(String, Option<String>)> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).expect("valid JSON");
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut queries = Vec::new();
    for target in list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"])) {
        let legend = target["legendFormat"].as_str().and_then(|it| it.split_once("}}"));
        let label = legend.map(|(start, _)| start.replace("{{", ""));
        queries.push((target["expr"].as_str().expect("a query").to_owned(), label));
    }
    for variable in list(&dashboard["templating"]["list"]) {
        if let Some(call) =
            variable["query"].as_str().expect("a query").strip_prefix("label_values(")
        {
            let (selector, label) =
                call.trim_end_matches(')').rsplit_once(", ").expect("two arguments");
            queries.push((selector.to_owned(), Some(label.to_owned())));
        }
    }
    assert_eq!(queries.len(), DASHBOARD.matches("\"expr\"").count() + 3);
    let variables =
        [("$job", "thalweg"), ("$instance", ".*"), ("$stream", ".*"), ("$__rate_interval", "1m")];
    for (query, _) in &mut queries {
        variables.iter().for_each(|(name, value)| *query = query.replace(name, value));
    }
    queries
}

/// Sends entries down every path, and leaves some waiting.
fn work(client: &mut Client) {
    client.pipeline(["XADD orders MAXLEN 4 * item tea"; 6]);
    let read = client.ok("XREADGROUP GROUP billing worker COUNT 3 STREAMS orders >");
    let [done, failed, slow] = [0, 1, 2].map(|at| read[0][1][at][0].text().to_owned());
    client.ok(&format!("XACK orders billing {done}"));
    client.ok(&format!("XNACK orders billing FATAL IDS 1 {failed}"));
    client.ok(&format!("XCLAIM orders billing other 0 {slow}"));
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn every_query_of_the_dashboard_gives_data_and_a_loss_raises_one_alert_for_each_store() {
    let files = Files::new();
    let daemon = Daemon::start(&["--http-port", "0", "--backup-dir", &files.path("backups")]);
    let mut set = ReplicaSet::start(3, &["--http-port=0"]);
    let leader = set.leader();
    let mut clients = [daemon.client(), set[leader].client()];
    for client in &mut clients {
        client.ok("XGROUP CREATE orders billing 0 MKSTREAM");
        client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 3 DEADLETTER dead");
    }
    clients[0].ok("BACKUP monday");
    let members = set.nodes.iter_mut().map(|node| node.daemon().named_port("http_port"));
    let ports = Vec::from_iter(members.chain([daemon.named_port("http_port")]));
    let prometheus = Prometheus::start(&files, &ports);

    let alerts = r#"ALERTS{alertname=~"ThalwegEntriesLost|ThalwegDeadLetters"}"#;
    let counts = "store:thalweg_group_removed_undelivered_total";
    wait_until("both stores' counts", || prometheus.query(counts).len() == 2);
    assert_eq!(prometheus.query(alerts), [] as [Value; 0]);

    for (query, label) in dashboard_queries() {
        let series = wait_for(&format!("data from {query}"), || {
            clients.iter_mut().for_each(work);
            prometheus.query(&query).pop()
        });
        assert!(label.is_none_or(|label| series[label].is_string()), "{query} gave {series}");
    }
    wait_until("two alerts for each store", || prometheus.query(alerts).len() == 4);
    let of_the_set = prometheus.query(alerts).into_iter().filter(|it| it["instance"].is_null());
    assert_eq!(of_the_set.count(), 2);
}
