//! All that a client can learn about a store's keys, in a form that is small enough to keep.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use thalweg_tests::{Client, Value};

const STREAM_LIMITS: [&str; 5] = ["maxage", "maxbytes", "maxlen", "references", "quota"];
/// Those that the first release had.
const GROUP_LIMITS: [&str; 5] =
    ["name", "maxdeliveries", "deadletter", "consumeridle", "maxpending"];

/// Facts by database, key and name.
pub struct Picture(BTreeMap<(u8, Value, String), String>);

impl Picture {
    pub fn of(mut client: Client) -> Self {
        let mut facts = BTreeMap::new();
        for database in 0..16 {
            client.ok(&format!("SELECT {database}"));
            for key in client.ok("KEYS *").items() {
                let named = facts_of(&mut client, key.text()).into_iter();
                facts.extend(named.map(|(name, fact)| ((database, key.clone(), name), fact)));
            }
        }
        Self(facts)
    }

    /// The numbers of streams and of entries.
    pub fn size(&self) -> (usize, u64) {
        let lengths = self.0.iter().filter(|((.., name), _)| name == "length");
        (lengths.clone().count(), lengths.map(|(_, it)| it.parse::<u64>().unwrap()).sum())
    }

    #[track_caller]
    pub fn assert_is_shown_to(&self, client: Client) {
        let shown = Self::of(client);
        for (expected, shown) in self.0.iter().zip(&shown.0) {
            assert_eq!(shown, expected);
        }
        assert_eq!(shown.0.len(), self.0.len());
    }
}

fn facts_of(client: &mut Client, key: &str) -> Vec<(String, String)> {
    let [stream, expiry, policy] = &client.pipeline([
        // This has every entry, consumer and pending entry, and gives times rather than ages.
        format!("XINFO STREAM {key} FULL COUNT 0"),
        format!("PEXPIRETIME {key}"),
        format!("XPOLICY GET {key}"),
    ])[..] else {
        unreachable!()
    };
    let mut limits = STREAM_LIMITS.map(|name| policy.field(name)).to_vec();
    for group in policy.field("groups").items() {
        limits.extend(GROUP_LIMITS.map(|name| group.field(name)));
    }
    let fields = stream.items().chunks(2).map(|pair| (pair[0].text().into(), short(&pair[1])));
    let others = [("expiry".into(), short(expiry)), ("policy".into(), format!("{limits:?}"))];
    fields.chain(others).collect()
}

fn short(value: &Value) -> String {
    let Value::Array(items) = value else { return value.to_string() };
    let mut hasher = DefaultHasher::new();
    items.hash(&mut hasher);
    format!("{} items with the hash {:x}", items.len(), hasher.finish())
}
