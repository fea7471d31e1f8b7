//! HTTP over a Unix socket. The caller's own task drives the connection, where a general client
//! would hand each exchange to other tasks and back.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, to_bytes};
use axum::http::Request;
use futures_util::FutureExt;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::UnixStream;

#[derive(Debug)]
pub(crate) struct Socket {
    path: PathBuf,
    /// With the time of its last reply, oldest first.
    idle: Mutex<Vec<(Instant, Box<Connection>)>>,
}

type Connection = (http1::SendRequest<Body>, http1::Connection<TokioIo<UnixStream>, Body>);
type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Socket {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default() }
    }

    /// The status and the body of the reply. No request is ever sent twice.
    pub(crate) async fn send(
        &self,
        request: Request<Body>,
        limit: usize,
    ) -> Result<(u16, Bytes), Failure> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => {
                let stream = TokioIo::new(UnixStream::connect(&self.path).await?);
                Box::new(http1::handshake(stream).await?)
            }
        };
        let (sender, driver) = &mut *connection;
        let reply = sender.send_request(request);
        let mut exchange = std::pin::pin!(async {
            let (head, body) = reply.await?.into_parts();
            Ok::<_, Failure>((head.status.as_u16(), to_bytes(Body::new(body), limit).await?))
        });
        let reply = tokio::select! {
            biased;
            _ = driver => None,
            reply = &mut exchange => Some(reply?),
        };
        let Some(reply) = reply else {
            // What it read before it closed still counts.
            drop(connection);
            return exchange.await;
        };
        self.idle.lock().push((Instant::now(), connection));
        Ok(reply)
    }

    fn take_idle(&self) -> Option<Box<Connection>> {
        let mut idle = self.idle.lock();
        idle.retain(|(since, _)| since.elapsed() < MAX_IDLE);
        std::iter::from_fn(|| idle.pop()).find_map(|(_, mut connection)| {
            let (sender, driver) = &mut *connection;
            (driver.now_or_never().is_none() && sender.is_ready()).then_some(connection)
        })
    }
}

/// Well under the time after which the gateway closes a connection.
pub(crate) const MAX_IDLE: Duration = Duration::from_secs(2);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reply_past_its_limit_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = crate::server::Listener::open(&crate::Address::Unix(path.clone())).await;
        tokio::spawn(listener.unwrap().serve(axum::Router::new().fallback(async || "four")));
        let (socket, request) = (Socket::new(path), || Request::new(Body::empty()));
        assert_eq!(socket.send(request(), 4).await.unwrap(), (200, Bytes::from("four")));
        assert!(socket.send(request(), 3).await.is_err());
    }
}
