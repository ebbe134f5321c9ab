//! Which server of a Redis Cluster has which keys.

use crate::migration::Result;
use crate::migration::client::{Address, Reply, Server, address_of};
use crate::outcome::Failure;

const SLOTS: usize = 16384;

#[derive(Default)]
pub struct SlotMap {
    pub masters: Vec<Address>,
    /// For each slot, the position of its master. Empty for a standalone server.
    owners: Vec<usize>,
}

impl SlotMap {
    /// Fails unless every slot has a master.
    pub fn read(server: &mut Server) -> Result<Self> {
        let (mut masters, mut owners) = (Vec::new(), vec![None; SLOTS]);
        for range in server.call(&["CLUSTER", "SLOTS"])?.items()? {
            let address = master_address(range.at(2)?, &server.url.address)?;
            let owner = masters.iter().position(|it| *it == address).unwrap_or_else(|| {
                masters.push(address);
                masters.len() - 1
            });
            let slots = range.at(0)?.number()? as usize..=range.at(1)?.number()? as usize;
            let slots = owners.get_mut(slots).ok_or(Failure::Reply("a range of slots"))?;
            slots.fill(Some(owner));
        }
        match owners.iter().filter(|it| it.is_none()).count() {
            0 => Ok(Self { masters, owners: owners.into_iter().flatten().collect() }),
            count => Err(server.wire.rejected(format!(
                "{count} of the cluster's slots have no master, so their keys cannot be read"
            ))),
        }
    }

    /// The position of the key's master.
    pub fn owner(&self, key: &[u8]) -> usize {
        if self.owners.is_empty() { 0 } else { self.owners[slot(key)] }
    }
}

/// Whether the server is giving away or taking over a slot, whose keys are then on both sides.
pub fn is_resharding(server: &mut Server) -> Result<bool> {
    let nodes = server.call(&["CLUSTER", "NODES"])?.text()?;
    Ok(nodes.lines().any(|line| line.contains("myself") && line.contains(" [")))
}

/// A node that does not know its own host leaves it out: it is then the one that was asked.
fn master_address(node: &Reply, asked: &Address) -> Result<Address> {
    let is_unknown = matches!(node.at(0)?.bytes(), Ok(b"" | b"?") | Err(_));
    match asked {
        Address::Tcp { host, .. } if is_unknown => {
            address_of(&Reply::Bytes(host.clone().into()), node.at(1)?)
        }
        Address::Unix(_) if is_unknown => Ok(asked.clone()),
        _ => address_of(node.at(0)?, node.at(1)?),
    }
}

/// The CRC-16/XMODEM of the key, or of the text in its first braces if there is any.
fn slot(key: &[u8]) -> usize {
    let tag = key.iter().position(|it| *it == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|it| *it == b'}')?]).filter(|it| !it.is_empty())
    });
    let crc = tag.unwrap_or(key).iter().fold(0_u16, |crc, byte| {
        let shift = |crc: u16, _| crc << 1 ^ if crc & 0x8000 == 0 { 0 } else { 0x1021 };
        (0..8).fold(crc ^ u16::from(*byte) << 8, shift)
    });
    usize::from(crc) % SLOTS
}

#[cfg(test)]
mod tests {
    use super::slot;

    #[test]
    fn keys_have_the_slots_that_redis_gives_them() {
        assert_eq!([slot(b"a"), slot(b"123456789"), slot(b"")], [15495, 0x31c3, 0]);
        assert_eq!([slot(b"x{a}y{b}"), slot(b"}{a}")], [15495; 2]);
        assert_ne!(slot(b"{}{a}"), 15495);
    }
}
