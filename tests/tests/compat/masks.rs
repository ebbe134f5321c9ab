//! Finds the parts of a reply that two correct servers need not agree on.

use thalweg_tests::Value;

/// Why an integer may differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Varying {
    /// A time or duration in milliseconds; negative values are markers and must agree.
    Milliseconds,
    /// The same in seconds.
    Seconds,
    /// Redis's can be negative, where Thalweg's is 0.
    Lag,
    /// Redis still counts its first node when a trim has emptied it without being due to take
    /// all of it: an ACKED trim, or a MINID below the node's deleted last entry.
    Nodes,
    /// Describes Redis's internal layout.
    Layout,
}

pub type Found<'a> = Vec<(Varying, &'a mut Value)>;

/// The integers of `reply` that may differ, in reply order.
pub fn varying_integers<'a>(command: &[String], reply: &'a mut Value) -> Found<'a> {
    let mut found = Vec::new();
    match command[0].to_ascii_uppercase().as_str() {
        "XINFO" => in_info(reply, &mut found),
        "XPENDING" if command.len() > 3 => {
            for row in children(reply) {
                found.extend(nth(row, 2).map(|idle| (Varying::Milliseconds, idle)));
            }
        }
        "XREADGROUP" => {
            for entry in entries_of_read(reply) {
                found.extend(nth(entry, 2).map(|idle| (Varying::Milliseconds, idle)));
            }
        }
        "PTTL" | "PEXPIRETIME" => found.push((Varying::Milliseconds, reply)),
        "TTL" | "EXPIRETIME" => found.push((Varying::Seconds, reply)),
        _ => {}
    }
    found.retain(|(_, value)| matches!(value, Value::Integer(_)));
    found
}

/// Visits a map of XINFO, or a list of such maps.
fn in_info<'a>(value: &'a mut Value, found: &mut Found<'a>) {
    let mut parts = children(value).into_iter();
    while let Some(part) = parts.next() {
        let Value::Bulk(name) = part else {
            in_info(part, found);
            continue;
        };
        let Some(value) = parts.next() else { return };
        match name.as_slice() {
            b"idle" | b"inactive" | b"seen-time" | b"active-time" => {
                found.push((Varying::Milliseconds, value))
            }
            b"lag" => found.push((Varying::Lag, value)),
            b"radix-tree-keys" => found.push((Varying::Nodes, value)),
            b"radix-tree-nodes" => found.push((Varying::Layout, value)),
            b"groups" | b"consumers" => in_info(value, found),
            b"pending" => {
                // Rows of groups and of consumers both end with the delivery time and count.
                for row in children(value) {
                    let time = children(row).into_iter().nth_back(1);
                    found.extend(time.map(|time| (Varying::Milliseconds, time)));
                }
            }
            _ => {}
        }
    }
}

fn entries_of_read(reply: &mut Value) -> Vec<&mut Value> {
    let lists: Vec<&mut Value> = match reply {
        Value::Map(streams) => streams.iter_mut().map(|(_, entries)| entries).collect(),
        // A RESP2 client gets a script's map as keys and values in turn.
        flat if starts_with_a_key(flat) => children(flat),
        pairs => children(pairs).into_iter().filter_map(|pair| nth(pair, 1)).collect(),
    };
    lists.into_iter().flat_map(children).collect()
}

fn starts_with_a_key(reply: &Value) -> bool {
    matches!(reply, Value::Array(items) if matches!(items[..], [Value::Bulk(_), ..]))
}

/// An array's elements, or a map's keys and values in turn.
fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Map(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
        _ => Vec::new(),
    }
}

fn nth(value: &mut Value, index: usize) -> Option<&mut Value> {
    children(value).into_iter().nth(index)
}
