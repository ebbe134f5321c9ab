//! The Compose file and the StatefulSet. Neither Docker nor Kubernetes runs here, so daemons are
//! started with the settings that those would pass them.

use std::process::Command;

use thalweg_tests::{ReplicaSet, output_of, server_binary, wait_until};

use crate::deployment::image_variables;
use crate::support::{Files, get};

const COMPOSE: &str = include_str!("../../../docs/deploy/replica-set.compose.yml");
const KUBERNETES: &str = include_str!("../../../docs/deploy/replica-set.kubernetes.yml");
const SECRET: &str = "0123456789abcdef";

/// A member's settings, by their names as flags.
type Settings = Vec<(String, String)>;

#[test]
fn the_settings_of_the_compose_file_make_a_set() {
    let (shared, services) = COMPOSE.split_once("\nservices:").unwrap();
    let members = services.split("<<: *settings").skip(1).map(|own| {
        let lines = shared.lines().chain(own.lines());
        let variables = lines.filter_map(|it| it.trim().strip_prefix("THALWEG_")?.split_once(": "));
        Vec::from_iter(variables.map(|(name, value)| {
            let value = if value.starts_with("${") { SECRET } else { value };
            (name.to_lowercase().replace('_', "-"), value.to_owned())
        }))
    });
    run(members.collect());
}

#[test]
fn the_arguments_of_the_stateful_set_make_a_set() {
    let field = |name| KUBERNETES.lines().find_map(|it| it.trim().strip_prefix(name)).unwrap();
    let domain = field("value: ").replace("$(NAMESPACE)", "shop");
    assert_eq!(domain, format!("{}.shop.svc", field("serviceName: ")));
    let files = Files::new();
    for name in ["password", "peer-secret"] {
        files.write(name, SECRET);
    }
    let members = (0..field("replicas: ").parse().unwrap()).map(|number: u8| {
        let text = (KUBERNETES.replace("$(DOMAIN)", &domain))
            .replace("$(POD)", &format!("thalweg-{number}"))
            .replace("/etc/thalweg/", &files.path(""));
        let flags = text.lines().filter_map(|it| it.trim().strip_prefix("- --")?.split_once('='));
        Vec::from_iter(flags.map(|(name, value)| (name.to_owned(), value.to_owned())))
    });
    run(members.collect());
}

/// Checks the settings as they are, and then moves them to free loopback ports for a rolling
/// restart that goes by `/readyz`.
fn run(members: Vec<Settings>) {
    assert_eq!(members.len(), 3);
    let as_flag = |(name, value): &(String, String)| format!("--{name}={value}");
    let value = |settings: &Settings, name: &str| {
        settings.iter().find(|it| it.0 == name).expect(name).1.clone()
    };
    let names = Vec::from_iter(members.iter().map(|it| value(it, "announce-peer-address")));
    let mut set = ReplicaSet::plan(3, &["--http-port=0", "--log-file-bytes=256kb"]);
    let addresses = Vec::from_iter(set.nodes.iter().map(|it| it.address.clone()));
    let moved =
        |text: String| names.iter().zip(&addresses).fold(text, |it, (a, b)| it.replace(a, b));
    for ((node, settings), name) in set.nodes.iter_mut().zip(&members).zip(&names) {
        let mut check = Command::new(server_binary());
        check.env_clear().envs(image_variables()).arg("--check-config");
        output_of(check.args(settings.iter().map(as_flag)));
        assert!(name.ends_with(&format!(":{}", value(settings, "peer-port"))));

        node.list = moved(value(settings, "replica-set"));
        // Nothing that is still a name may be looked up.
        assert_eq!(node.list, addresses.join(","));
        let kept = settings.iter().filter(|it| it.0 != "replica-set" && !it.0.ends_with("port"));
        node.flags.extend(kept.map(as_flag).map(moved));
        node.sign_in = Some(format!("AUTH {SECRET}"));
    }
    set.start_all();
    for number in 0..3 {
        set[number].stop();
        set[number].start();
        let port = set[number].daemon().named_port("http_port");
        wait_until("the member to be ready", || get(port, "/readyz", None).status == 200);
        let mut client = set[number].client();
        client.ok("XADD orders * n 1");
        assert_eq!(client.ok("XLEN orders").integer(), number as i64 + 1);
    }
}
