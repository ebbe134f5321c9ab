//! What a member of a replica set says of itself and of the others.

use anyhow::{Context, Result};

use super::Server;

/// The texts of a reply to REPLICASET STATUS.
pub struct Status(Vec<String>);

impl Status {
    pub fn of(member: &Server) -> Result<Self> {
        member.ask(|admin| Ok(Self(admin.texts("REPLICASET STATUS")?.to_vec())))
    }

    pub fn leads(&self) -> bool {
        after(&self.0, "role") == Some("leader")
    }

    pub fn id(&self) -> Option<&str> {
        after(&self.0, "id")
    }

    pub fn number(&self, name: &str) -> Result<u64> {
        let number = after(&self.0, name).and_then(|text| text.parse().ok());
        number.with_context(|| format!("REPLICASET STATUS gave no {name}"))
    }

    /// Each member's ID if it is a voter that could lead, and `None` for any other.
    pub fn fit_voters(&self) -> Vec<Option<&str>> {
        let from_members = self.0.split(|text| text == "members").nth(1).unwrap_or_default();
        let members = from_members.split(|text| text == "address").skip(1);
        let is_fit = |it| after(it, "duty") == Some("voter") && after(it, "state") == Some("ok");
        members.map(|member| after(member, "id").filter(|_| is_fit(member))).collect()
    }
}

fn after<'a>(texts: &'a [String], name: &str) -> Option<&'a str> {
    texts.iter().skip_while(|text| *text != name).nth(1).map(String::as_str)
}
