//! Sockets, and a bounded number of connections on each.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::limits::READ_PATIENCE;
use crate::{Address, Error};

pub(crate) struct Listener {
    socket: Socket,
    /// With the port that the system chose.
    pub(crate) address: Address,
    /// How many more connections may have a thread of their own.
    threads: Arc<Semaphore>,
}

enum Socket {
    Tcp(TcpListener),
    Unix { listener: UnixListener, path: PathBuf, uid: Option<u32> },
}

impl Listener {
    /// Anyone may connect. What they may do is for the routes to say.
    pub(crate) async fn open(address: &Address) -> Result<Self, Error> {
        let url = match address {
            Address::Unix(path) => return Self::unix(path, 0o666, None).await,
            Address::Url(url) if url.scheme() == "http" => url,
            Address::Url(_) => {
                let why =
                    "cannot listen for https; listen on loopback, behind a proxy that has TLS";
                return Err(Error::Settings(why.into()));
            }
        };
        let failed = |cause| Error::Listen { address: address.to_string(), cause };
        let candidates = url.socket_addrs(|| None).map_err(failed)?;
        let listener = TcpListener::bind(&*candidates).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?.to_string();
        Ok(Self {
            address: address.parse().map_err(Error::Settings)?,
            socket: Socket::Tcp(listener),
            threads: Arc::new(Semaphore::new(0)),
        })
    }

    /// Only `uid` may connect or, without one, this process's user and group.
    pub(super) async fn private(path: &Path, uid: Option<u32>) -> Result<Self, Error> {
        let listener = Self::unix(path, if uid.is_some() { 0o666 } else { 0o660 }, uid).await?;
        listener.threads.add_permits(THREADS_FOR_AN_AGENT);
        Ok(listener)
    }

    async fn unix(path: &Path, mode: u32, uid: Option<u32>) -> Result<Self, Error> {
        let address = Address::Unix(path.to_owned());
        let failed = |cause| Error::Listen { address: address.to_string(), cause };
        let is_socket = fs::symlink_metadata(path).is_ok_and(|it| it.file_type().is_socket());
        // A crash leaves the file behind.
        if is_socket && UnixStream::connect(path).await.is_err() {
            fs::remove_file(path).map_err(failed)?;
        }
        fs::create_dir_all(path.parent().unwrap_or(path)).map_err(failed)?;
        // Nobody can connect until it listens, and by then it has its mode.
        let socket = tokio::net::UnixSocket::new_stream().map_err(failed)?;
        socket.bind(path).map_err(failed)?;
        fs::set_permissions(path, Permissions::from_mode(mode)).map_err(failed)?;
        let listener = socket.listen(1024).map_err(failed)?;
        let socket = Socket::Unix { listener, path: path.to_owned(), uid };
        Ok(Self { socket, address, threads: Arc::new(Semaphore::new(0)) })
    }

    /// Serves until it is dropped.
    pub(crate) async fn serve(self, routes: Router) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            if let Err(error) = self.accept(&routes, &slots).await {
                tracing::warn!(%error, "a connection could not be accepted");
                // As when there are no descriptors left.
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }

    async fn accept(&self, routes: &Router, slots: &Arc<Semaphore>) -> io::Result<()> {
        match &self.socket {
            Socket::Tcp(listener) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                tokio::spawn(converse(stream, routes.clone(), Arc::clone(slots)));
            }
            Socket::Unix { listener, uid, .. } => {
                let (stream, _) = listener.accept().await?;
                let (routes, slots) = (routes.clone(), Arc::clone(slots));
                if uid.is_some() && *uid != Some(stream.peer_cred()?.uid()) {
                    tokio::spawn(turn_away(stream, "403 Forbidden", OTHER_USER));
                } else if let Ok(thread) = Arc::clone(&self.threads).try_acquire_owned() {
                    converse_apart(stream, routes, slots, thread)?;
                } else {
                    tokio::spawn(converse(stream, routes, slots));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Socket::Unix { path, .. } = &self.socket {
            // The next start removes one that is left.
            let _ = fs::remove_file(path);
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

async fn converse(stream: impl Stream, routes: Router, slots: Arc<Semaphore>) {
    let Ok(_slot) = slots.try_acquire() else {
        return turn_away(stream, "503 Service Unavailable", TOO_MANY).await;
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_PATIENCE).max_buf_size(64 << 10);
    // A client that breaks off is no fault of the server's.
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

/// On a thread of its own, which can wait for a flush without first waking another to take over.
fn converse_apart(
    stream: UnixStream,
    routes: Router,
    slots: Arc<Semaphore>,
    thread: OwnedSemaphorePermit,
) -> io::Result<()> {
    let stream = stream.into_std()?;
    let serve = move || {
        let _thread = thread;
        Builder::new_current_thread().enable_all().build()?.block_on(async {
            converse(UnixStream::from_std(stream)?, routes, slots).await;
            io::Result::Ok(())
        })
    };
    let warn = |error| tracing::warn!(%error, "a connection could not be served");
    std::thread::Builder::new().spawn(move || serve().unwrap_or_else(warn)).map(drop)
}

/// Has a route wait for the disk, and hold up no other connection.
pub(super) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}

async fn turn_away(mut stream: impl Stream, status: &str, problem: &str) {
    let length = problem.len();
    let reply = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{problem}"
    );
    let answer = async {
        // A client takes a reply that comes before its request for a broken connection.
        tokio::io::AsyncReadExt::read(&mut stream, &mut [0; 4096]).await?;
        stream.write_all(reply.as_bytes()).await
    };
    let _ = tokio::time::timeout(Duration::from_millis(200), answer).await;
}

const MAX_CONNECTIONS: usize = 768;
const THREADS_FOR_AN_AGENT: usize = 4;
const TOO_MANY: &str =
    r#"{"reason":"overloaded","message":"it has too many connections; try again"}"#;
const OTHER_USER: &str = r#"{"reason":"forbidden","message":"this socket is another user's"}"#;
