//! A client of the HTTP gateway.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderValue, Method, Request, header};
use qkernel_gateway::{Answer, BreakGlass, Escalation};
use qkernel_hive::Transaction;
use qkernel_hive::http::{self, read_body, root_cause};
use reqwest::{ClientBuilder, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{Watch, Watched};
use crate::socket::{MAX_IDLE, Socket};
use crate::{Activity, Address, Ask, Error, Finish, Grant, Problem, Ruling, Token};

/// Talks to one gateway. Each exchange has a time limit, and a clone shares its connections.
#[derive(Clone, Debug)]
pub struct Client {
    address: Address,
    token: Option<Token>,
    transport: Transport,
}

#[derive(Clone, Debug)]
enum Transport {
    Socket(Arc<Socket>),
    Web(reqwest::Client),
}

/// A request that is not sent yet. One with a body is a POST.
struct Question<'a> {
    target: String,
    body: Option<Vec<u8>>,
    traceparent: Option<&'a str>,
    patience: Duration,
}

impl Client {
    /// A socket that is bound to an agent needs no token.
    pub fn new(address: Address, token: Option<Token>) -> Result<Self, Error> {
        let transport = match &address {
            Address::Unix(path) => Transport::Socket(Arc::new(Socket::new(path.clone()))),
            Address::Url(url) => {
                let built = builder(url).build();
                Transport::Web(built.map_err(|error| Error::Settings(root_cause(&error)))?)
            }
        };
        Ok(Self { address, token, transport })
    }

    /// Where the gateway is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Decides a call. It records nothing, so it is no leave to act.
    pub async fn decide(&self, ask: &Ask) -> Result<Ruling, Error> {
        self.exchange(Question::post("/v1/decide", ask)?).await
    }

    /// Asks for a permit. A refusal is a ruling that has none.
    pub async fn begin(&self, ask: &Ask, traceparent: Option<&str>) -> Result<Ruling, Error> {
        let traceparent = traceparent.filter(|it| crate::traceparent::parse(it).is_some());
        let question = Question { traceparent, ..Question::post("/v1/begin", ask)? };
        let (status, body) = self.send(question).await?;
        serde_json::from_slice(&body).map_err(|_| self.problem(status, &body))
    }

    /// Records how a call ended.
    pub async fn finish(&self, finish: &Finish) -> Result<(), Error> {
        self.exchange::<Value>(Question::post("/v1/finish", finish)?).await.map(drop)
    }

    /// Why a running call must stop, if it must within `seconds`.
    pub async fn watch(
        &self,
        agent: &str,
        permit: &str,
        seconds: u64,
    ) -> Result<Option<Problem>, Error> {
        let watch = Watch { permit: permit.into(), agent: Some(agent.into()), seconds };
        let patience = PATIENCE.saturating_add(Duration::from_secs(seconds));
        let request = Question::post("/v1/watch", &watch)?.within(patience);
        Ok(self.exchange::<Watched>(request).await?.stop)
    }

    /// What an agent may do.
    pub async fn grant(&self, agent: &str) -> Result<Grant, Error> {
        self.exchange(Question::get("/v1/grant", &[("agent", agent)])).await
    }

    /// What an agent is doing, with its `last` calls in the record.
    pub async fn activity(&self, agent: &str, last: usize) -> Result<Activity, Error> {
        let query = [("agent", agent), ("last", &last.to_string())];
        self.exchange(Question::get("/v1/activity", &query).within(SLOW_PATIENCE)).await
    }

    /// Its `status` and `mode`, which need no token.
    pub async fn health(&self) -> Result<Value, Error> {
        let (status, body) = self.send(Question::get("/health", &[])).await?;
        serde_json::from_slice(&body).map_err(|_| self.problem(status, &body))
    }

    /// The escalations that the caller may see.
    pub async fn escalations(&self) -> Result<Vec<Escalation>, Error> {
        self.exchange(Question::get("/v1/escalations", &[])).await
    }

    /// Hands in an approver's signed answer.
    pub async fn answer(&self, answer: &Answer) -> Result<Escalation, Error> {
        self.exchange(Question::post("/v1/answer", answer)?.within(SLOW_PATIENCE)).await
    }

    /// Hands in a signed break-glass, which needs no token.
    pub async fn break_glass(&self, transaction: &Transaction) -> Result<BreakGlass, Error> {
        self.exchange(Question::post("/v1/break-glass", transaction)?).await
    }

    async fn exchange<T: DeserializeOwned>(&self, question: Question<'_>) -> Result<T, Error> {
        let (status, body) = self.send(question).await?;
        let answer = (status < 300).then(|| serde_json::from_slice(&body).ok());
        answer.flatten().ok_or_else(|| self.problem(status, &body))
    }

    async fn send(&self, question: Question<'_>) -> Result<(u16, Bytes), Error> {
        let patience = question.patience;
        let reply = tokio::time::timeout(patience, self.carry(question)).await;
        let reply = reply.unwrap_or_else(|_| Err(format!("it timed out after {patience:?}")));
        reply.map_err(|cause| self.unreachable(cause))
    }

    async fn carry(&self, question: Question<'_>) -> Result<(u16, Bytes), String> {
        let Question { target, body, traceparent, .. } = question;
        let mut request = Request::builder();
        if body.is_some() {
            let json = HeaderValue::from_static("application/json");
            request = request.method(Method::POST).header(header::CONTENT_TYPE, json);
        }
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        if let Some(parent) = traceparent {
            request = request.header("traceparent", parent);
        }
        let body = body.unwrap_or_default();
        match &self.transport {
            Transport::Socket(socket) => {
                let request = request.uri(target).header(header::HOST, "gateway");
                let request = request.body(body.into()).map_err(|it| root_cause(&it))?;
                socket.send(request, MAX_REPLY_BYTES).await.map_err(|it| root_cause(&*it))
            }
            Transport::Web(http) => {
                let request = request.uri(format!("{}{target}", self.address)).body(body);
                let request = request.map_err(|it| root_cause(&it))?.try_into();
                let reply = http.execute(request.map_err(|it| root_cause(&it))?).await;
                let reply = reply.map_err(|it| root_cause(&it))?;
                let status = reply.status().as_u16();
                let body = read_body(reply, MAX_REPLY_BYTES).await.map_err(|it| it.to_string())?;
                Ok((status, body.into()))
            }
        }
    }

    fn problem(&self, status: u16, body: &[u8]) -> Error {
        let foreign = |_| self.unreachable(format!("what is there sent a foreign HTTP {status}"));
        serde_json::from_slice(body).map_or_else(foreign, Error::Rejected)
    }

    fn unreachable(&self, cause: String) -> Error {
        Error::Unreachable { address: self.address.to_string(), cause }
    }
}

impl Question<'_> {
    fn get(path: &str, query: &[(&str, &str)]) -> Self {
        let mut url = url::form_urlencoded::Serializer::new(String::new());
        let target = format!("{path}?{}", url.extend_pairs(query).finish());
        Self { target, body: None, traceparent: None, patience: PATIENCE }
    }

    fn post(path: &str, body: &impl Serialize) -> Result<Self, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { target: path.into(), body: Some(body), traceparent: None, patience: PATIENCE })
    }

    fn within(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }
}

/// An HTTP client that goes where it is told and nowhere else.
pub(crate) fn builder(url: &Url) -> ClientBuilder {
    http::client_of(url).no_proxy().connect_timeout(PATIENCE).pool_idle_timeout(MAX_IDLE)
}

const PATIENCE: Duration = Duration::from_secs(8);
const SLOW_PATIENCE: Duration = Duration::from_secs(90);
/// Room for all the arguments that a host holds for approval.
const MAX_REPLY_BYTES: usize = 256 << 20;
