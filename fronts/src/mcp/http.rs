//! The proxy as a Streamable HTTP server: who may call it, and what their requests must look like.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use qkernel_charter::Hash;
use serde_json::Value;

use super::Proxy;
use super::admission::Step;
use super::link::{Link, Waiting};
use super::message::{HEADER_MISMATCH, Message, REFUSED, UNKNOWN_METHOD, unknown_revision};
use super::relay::{self, reply};
use super::remote::{METHOD, NAME, REVISION, Remote, RemoteLink, SESSION, decode, name_of};
use crate::server::{Listener, Room, proof};
use crate::{Address, Error, Token};

/// A proxy that listens for HTTP.
pub struct Listening {
    listener: Listener,
    front: Arc<Front>,
}

struct Front {
    proxy: Arc<Proxy>,
    remote: Remote,
    token: Hash,
    origins: Vec<String>,
    room: Room,
    /// The sessions that have a request under way.
    sessions: Mutex<HashMap<HeaderValue, Weak<Waiting>>>,
}

impl Proxy {
    /// Stands before `remote` for clients that show `token`, and that name no origin but `origins`.
    pub async fn listen(
        self,
        address: &Address,
        token: &Token,
        origins: Vec<String>,
        remote: Remote,
    ) -> Result<Listening, Error> {
        let (proxy, token, room) = (Arc::new(self), token.sha256(), Room::new(64 << 20, 4 << 20));
        let front = Front { proxy, remote, token, origins, room, sessions: Mutex::default() };
        Ok(Listening { listener: Listener::open(address).await?, front: Arc::new(front) })
    }
}

impl Listening {
    /// Where it listens. It answers on the path `/mcp`.
    pub fn address(&self) -> &Address {
        &self.listener.address
    }

    /// Serves until it is dropped.
    pub async fn serve(self) {
        let routes = Router::new().route("/mcp", axum::routing::any(handle));
        self.listener.serve(routes.with_state(self.front)).await;
    }
}

async fn handle(State(front): State<Arc<Front>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let refuse = |status, why| reply(status, Message::error(Value::Null, REFUSED, why).to_bytes());
    let origin = parts.headers.get(header::ORIGIN);
    if origin.is_some_and(|origin| !front.origins.iter().any(|listed| origin == listed)) {
        return refuse(StatusCode::FORBIDDEN, "this origin is not listed; see qk mcp --origin");
    }
    if proof(&parts.headers).is_none_or(|(_, token)| Hash::of(token.as_bytes()) != front.token) {
        return refuse(StatusCode::UNAUTHORIZED, "send the proxy's token as a bearer token");
    }
    let (body, _share) = match front.room.read(body).await {
        Ok(read) => read,
        Err(failure) => return failure.into_response(),
    };
    let link = front.link(&parts.headers);
    match parts.method {
        Method::POST => front.post(link, &parts.headers, &body).await,
        Method::GET | Method::DELETE if !link.is_current() => {
            let resumed = only(&parts.headers, |name| name == "last-event-id");
            relay::stream(Arc::clone(&front.proxy), link, parts.method, resumed).await
        }
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

impl Front {
    async fn post(&self, link: Arc<RemoteLink>, headers: &HeaderMap, body: &[u8]) -> Response {
        let checked =
            Message::from_client(body).and_then(|it| check_headers(it, headers, link.is_current()));
        let message = match checked {
            Ok(message) => message,
            Err(error) => return reply(StatusCode::BAD_REQUEST, error.to_bytes()),
        };
        match self.proxy.admit(&(Arc::clone(&link) as Arc<dyn Link>), message).await {
            Step::Answer(answer) => {
                let status = match answer.0.pointer("/error/code").and_then(Value::as_i64) {
                    None | Some(REFUSED) => StatusCode::OK,
                    // In the older revisions 404 says that the session is over.
                    Some(UNKNOWN_METHOD) if !link.is_current() => StatusCode::OK,
                    Some(UNKNOWN_METHOD) => StatusCode::NOT_FOUND,
                    Some(_) => StatusCode::BAD_REQUEST,
                };
                reply(status, answer.to_bytes())
            }
            Step::Forward(message) => relay::forward(&link, &message).await,
            Step::Exchange(exchange) => {
                relay::exchange(
                    *exchange,
                    link,
                    only(headers, |name| name.starts_with("mcp-param-")),
                )
                .await
            }
        }
    }

    fn link(&self, headers: &HeaderMap) -> Arc<RemoteLink> {
        let mut waiting = Arc::default();
        if let Some(session) = headers.get(SESSION) {
            let mut sessions = self.sessions.lock();
            sessions.retain(|_, session| session.strong_count() > 0);
            match sessions.get(session).and_then(Weak::upgrade) {
                Some(known) => waiting = known,
                None => drop(sessions.insert(session.clone(), Arc::downgrade(&waiting))),
            }
        }
        let headers = Mutex::new(only(headers, |name| name == SESSION || name == REVISION));
        Arc::new(RemoteLink { remote: self.remote.clone(), waiting, headers })
    }
}

/// The error is the reply to send.
fn check_headers(
    message: Message,
    headers: &HeaderMap,
    is_current: bool,
) -> Result<Message, Message> {
    let stated = |name| headers.get(name).and_then(decode);
    if let Some(error) = stated(REVISION).and_then(|it| unknown_revision(message.id(), &it)) {
        return Err(error);
    }
    let is_request = message.method().is_some() && !message.id().is_null();
    if is_request && (is_current || message.revision().is_some()) {
        let named =
            [(REVISION, message.revision()), (METHOD, message.method()), (NAME, name_of(&message))];
        if let Some((name, _)) = named.iter().find(|(name, said)| stated(name).as_deref() != *said)
        {
            let why = format!("the header {name} does not match the body");
            return Err(Message::error(message.id(), HEADER_MISMATCH, &why));
        }
    }
    Ok(message)
}

fn only(headers: &HeaderMap, is_kept: impl Fn(&str) -> bool) -> HeaderMap {
    let kept = headers.iter().filter(|(name, _)| is_kept(name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
