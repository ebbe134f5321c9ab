//! One request, with everything that a page or an action needs to answer it.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::response::IntoResponse;
use jiff::Timestamp;
use minijinja::{Value, context};
use thalweg::{Database, Error, Group, Name, Session, Store, Stream};

use super::address::{Address, Parameters};
use super::bookmarks::Bookmarks;
use super::format::time;
use super::kinds::Kind;
use super::problem::{Answer, Problem};
use super::render::Templates;
use super::sessions::Sessions;
use super::standing::Following;
use super::text::label;
use super::viewer::{Right, Viewer};
use crate::acl::Account;
use crate::config::Config;
use crate::state::Server;

pub(super) struct Visit<'a> {
    pub viewer: Viewer<'a>,
    /// Present on a member of a replica set that does not lead it.
    pub following: Option<Following>,
    pub is_post: bool,
    pub address: Address,
    pub form: Parameters,
    /// The account that a sign-in form's user and password open.
    pub account: Option<Arc<Account>>,
    pub headers: &'a HeaderMap,
    pub sessions: &'a Sessions,
    pub bookmarks: &'a Bookmarks,
    pub templates: &'a Templates,
    /// For reads. The gate waits for them to be durable before it answers.
    pub store: Session,
    /// The store that the session belongs to, for writes and statistics.
    pub open_store: Store,
    pub server: &'a Server,
    pub config: &'a Config,
}

impl Visit<'_> {
    /// The number of the database that the address names.
    pub fn database_index(&self) -> Result<usize, Problem> {
        let index = self.address.query.text("db").map_or(Some(0), |text| text.parse().ok());
        (index.filter(|index| *index < Store::DATABASES))
            .ok_or_else(|| Problem::invalid("Databases are numbered from 0 to 15."))
    }

    pub fn database(&self) -> Result<Database, Problem> {
        Ok(self.store.database(self.database_index()?)?)
    }

    /// The stream that the address names, if the viewer has `right` on it.
    pub fn stream(&self, right: Right) -> Result<Stream, Problem> {
        let key = self.name("stream")?;
        self.viewer.require(right, &key)?;
        if let Some(kind) = self.value_at(&key)? {
            let message = format!("“{}” holds a {}, not a stream.", label(&key), kind.name);
            let href = self.link("/value").with("key", &key).to_string();
            let way_on = Some((format!("Open the {}", kind.name), href));
            return Err(Problem { way_on, ..Problem::not_found(message) });
        }
        Ok(self.database()?.stream(key))
    }

    /// The type of the value that `key` holds, if it holds one that the viewer may see.
    pub fn value_at(&self, key: &Name) -> Result<Option<&'static Kind>, Problem> {
        let key_type = self.database()?.key(key).key_type()?;
        Ok(key_type.filter(|it| self.viewer.sees_value(key, *it)).and_then(Kind::of))
    }

    /// As [`stream`](Self::stream), where a missing one must not read as empty.
    pub fn existing_stream(&self, right: Right) -> Result<Stream, Problem> {
        let stream = self.stream(right)?;
        match stream.exists()? {
            true => Ok(stream),
            false => Err(Error::NoSuchStream(stream.key().clone()).into()),
        }
    }

    /// The group that the address names, if it exists and the viewer has `right` on its stream.
    pub fn group(&self, right: Right) -> Result<Group, Problem> {
        let group = self.stream(right)?.group(self.name("group")?);
        group.check()?;
        Ok(group)
    }

    /// A name that the address must give.
    pub fn name(&self, parameter: &str) -> Result<Name, Problem> {
        let name = self.address.query.get(parameter).map(Name::new);
        name.ok_or_else(|| Problem::invalid(format!("The address names no {parameter}.")))
    }

    /// This page's address, less the notice of a write, which is shown only once.
    pub fn here(&self) -> Address {
        self.address.without(&["done"])
    }

    /// Another page, in the same database.
    pub fn link(&self, path: &str) -> Address {
        self.address.only(&["db"]).at(path)
    }

    pub fn render(&self, template: &str, values: Value) -> Answer {
        let sections = [
            ("Streams", "/streams"),
            ("Pending", "/pending"),
            ("Dead letters", "/dead-letters"),
            ("Values", "/values"),
            ("Audit trail", "/audit"),
        ];
        let current = match self.address.path() {
            "/stream" | "/entry" | "/search" => "/streams",
            "/value" => "/values",
            path => path,
        };
        let has_set = self.config.is_member() && self.viewer.views_everything();
        let sections =
            sections.into_iter().chain(has_set.then_some(("Replica set", "/replica-set")));
        let sections = sections.map(|(name, path)| {
            context! { name, href => self.link(path), is_current => path == current }
        });
        let following = self.following.as_ref().filter(|_| self.viewer.is_admitted());
        let site = context! {
            sections => Vec::from_iter(sections),
            following => following.map(|it| self.way_to_leader(it)),
            time => time(Timestamp::now()),
            is_admitted => self.viewer.is_admitted(),
            user => self.viewer.user().map(|name| label(name)),
            token => self.viewer.form_token,
            is_read_only => self.viewer.is_read_only(),
            is_guarded => self.config.console.guarded,
            is_disk_full => self.viewer.is_admitted() && self.open_store.stats().disk_full,
            rot => self.rot(),
        };
        self.templates.render(template, context! { site, ..values })
    }

    /// What scrubbing has found. The details give entries' IDs, of any stream.
    fn rot(&self) -> Option<Value> {
        let report = self.open_store.scrub_report();
        let shown = report.damage.iter().filter(|_| self.viewer.views_everything());
        let details = Vec::from_iter(shown.map(ToString::to_string));
        (self.viewer.is_admitted() && report.damaged_files > 0).then(|| {
            context! { files => report.damaged_files, details, has_set => self.config.is_member() }
        })
    }

    /// The link is to this same page, unless that is the answer to a form.
    fn way_to_leader(&self, following: &Following) -> Value {
        let page = if self.is_post { "/".to_owned() } else { self.here().to_string() };
        let href = following.leader_console.as_ref().map(|console| format!("{console}{page}"));
        context! { leader => following.leader, href }
    }

    pub fn explain(&self, problem: &Problem) -> Answer {
        let title = problem.status.canonical_reason();
        let Problem { status, message, way_on } = problem;
        let page = self.render("problem", context! { title, message, way_on })?;
        Ok((*status, page).into_response())
    }
}
