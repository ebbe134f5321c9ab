//! The leader's side of a relayed connection: it takes the client as one of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use subtle::ConstantTimeEq;
use thalweg::Store;

use super::client_slot::ClientSlot;
use super::committer::Committer;
use super::connection;
use super::threads::NetworkThreads;
use crate::acl::{Login, PasswordHash, Source, User};
use crate::client::replies::ReplyMode;
use crate::commands::Executor;
use crate::replication::{Arrival, Introduction, Rejection, ReplicaSet};
use crate::resp::Protocol;
use crate::state::{Peer, Server};

/// Serves the clients that followers bring. Never ends.
pub async fn serve_arrivals(
    server: Arc<Server>,
    set: Arc<ReplicaSet>,
    threads: &'static NetworkThreads,
) {
    let mut arrivals = set.peers.arrivals();
    while let Some(arrival) = arrivals.recv().await {
        match admit(&server, &set, &arrival.introduction) {
            Ok((slot, login)) => {
                let seat = threads.seat();
                let task = serve(slot, threads, seat.committer(), login, arrival);
                seat.spawn(task);
            }
            Err(rejection) => drop(tokio::spawn(arrival.reject(rejection))),
        }
    }
}

fn admit(
    server: &Arc<Server>,
    set: &ReplicaSet,
    client: &Introduction,
) -> Result<(ClientSlot, Login), Rejection> {
    // During a handover the client stays with its follower, which takes it to the successor.
    if !set.leads() || set.hold.is_on() {
        return Err(Rejection::NotLeader);
    }
    let login = sign_in(server, set, client)?;
    let ip = client.address.parse::<SocketAddr>().ok().map(|it| it.ip());
    let peer = Peer {
        address: one_word(&client.address),
        local_address: one_word(&client.local_address),
        descriptor: -1,
        is_unix: ip.is_none(),
        source: ip.map_or(Source::UnixSocket, Source::from),
    };
    let Some(handle) = server.clients.admit_as(Some(client.id), peer) else {
        server.stats.rejected_connections.add(1);
        return Err(Rejection::Full);
    };
    server.stats.connections.add(1);
    Ok((ClientSlot { server: server.clone(), handle }, login))
}

/// Users are each member's own, so the follower's word is not enough. But a connection stays signed
/// in when its password is changed, so it passes if this member would have let it in at the time.
fn sign_in(server: &Server, set: &ReplicaSet, client: &Introduction) -> Result<Login, Rejection> {
    let (mut login, age) = (Login::new(&server.users), Duration::from_millis(client.signed_in_ms));
    if let Some(sealed) = &client.password {
        let is_it = |hash: &PasswordHash| set.peers.seal(hash).ct_eq(sealed).into();
        let account = (server.users.get(&client.user))
            .filter(|it| it.has_let_in(age, |user| user.accepts_one(is_it)));
        login.switch_to(account.ok_or(Rejection::Stranger)?);
    } else if login.account().has_let_in(age, User::is_open) {
        login.switch_to(login.account().clone());
    }
    Ok(login)
}

async fn serve(
    slot: ClientSlot,
    threads: &NetworkThreads,
    committer: &'static Committer,
    login: Login,
    mut arrival: Arrival,
) {
    let introduction = std::mem::take(&mut arrival.introduction);
    if let Ok(stream) = arrival.accept().await {
        let prepare = |executor: &mut Executor| carry_over(executor, login, &introduction);
        connection::serve(&slot, threads, committer, stream, prepare).await;
    }
}

fn carry_over(executor: &mut Executor, login: Login, introduction: &Introduction) {
    let protocol = if introduction.is_resp3 { Protocol::Resp3 } else { Protocol::Resp2 };
    executor.reply.set_protocol(protocol);
    let client = &mut executor.client;
    client.login = login;
    client.route.is_relayed_here = true;
    client.replies.is_muted = introduction.is_muted;
    if introduction.has_replies_off {
        client.replies.mode = ReplyMode::Off;
    }
    if introduction.database < Store::DATABASES {
        client.database = introduction.database;
    } else {
        client.is_closing = true;
    }
    let mut profile = client.handle.profile();
    profile.protocol = protocol;
    (profile.no_evict, profile.no_touch) = (introduction.no_evict, introduction.no_touch);
    profile.name = one_word(&introduction.name);
    profile.library_name = one_word(&introduction.library_name);
    profile.library_version = one_word(&introduction.library_version);
}

/// A peer's text, as CLIENT LIST and the log can show it.
fn one_word(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_graphic(), "?")
}
