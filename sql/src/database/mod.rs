//! Where a mirror is, and how to connect to it.

mod tls;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use qkernel_charter::Visible;
use tokio::sync::Notify;
use tokio_postgres::config::Host;
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::describe;
use crate::{Schema, SqlError};

/// A Postgres database, and one realm's schema in it. It displays and debugs without its password.
#[derive(Clone)]
pub struct Database {
    config: Arc<Config>,
    tls: MakeRustlsConnect,
    schema: Schema,
}

impl Database {
    /// Reads a `postgres://` URL, with libpq's `sslmode` and `sslrootcert`. Nothing is sent yet.
    pub fn new(url: &str, schema: Schema) -> Result<Self, SqlError> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(SqlError::BadUrl("it does not start with postgres://".to_owned()));
        }
        // Otherwise a part of the password would be taken for the host, and shown in messages.
        if url.matches('@').count() > 1 {
            return Err(SqlError::BadUrl("write an @ in a name or password as %40".to_owned()));
        }
        let (url, wishes) = tls::Wishes::take_from(url)?;
        let mut config: Config = url.parse().map_err(|error| SqlError::BadUrl(describe(&error)))?;
        if config.get_hosts().is_empty() {
            return Err(SqlError::BadUrl(
                "it names no host; for a local socket add ?host=/var/run/postgresql".to_owned(),
            ));
        }
        config.ssl_mode(wishes.mode);
        if config.get_application_name().is_none() {
            config.application_name("qk");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        // A server that vanishes without a word is noticed within half a minute.
        config.keepalives_idle(PROBE).keepalives_interval(PROBE).keepalives_retries(2);
        config.tcp_user_timeout(3 * PROBE);
        Ok(Self { config: Arc::new(config), tls: wishes.connector()?, schema })
    }

    /// The same, with a password that was kept apart from the URL.
    #[must_use]
    pub fn with_password(mut self, password: &str) -> Self {
        Arc::make_mut(&mut self.config).password(password);
        self
    }

    /// The realm's schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Opens a connection, which closes when the client is dropped.
    pub async fn connect(&self) -> Result<Client, SqlError> {
        self.connect_waking(Arc::default()).await
    }

    /// Opens a connection that wakes `listener` at each notification on a channel that it listens to, and when it closes.
    #[doc(hidden)]
    pub async fn connect_waking(&self, listener: Arc<Notify>) -> Result<Client, SqlError> {
        // The config's own limit covers only the socket, for each host, and not the login.
        let hosts = u32::try_from(self.config.get_hosts().len()).unwrap_or(1);
        let limit = self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        let connecting = self.config.connect(self.tls.clone());
        let (client, mut connection) =
            tokio::time::timeout(limit.saturating_mul(hosts), connecting)
                .await
                .map_err(|_| SqlError::Unreachable {
                    database: self.to_string(),
                    cause: "it did not answer in time".to_owned(),
                })?
                .map_err(|error| SqlError::of_connecting(self.to_string(), &error))?;
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if matches!(message, AsyncMessage::Notification(_)) {
                    listener.notify_one();
                }
            }
            listener.notify_one();
        });
        Ok(client)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.config;
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        let port = config.get_ports().first().unwrap_or(&5432);
        let name = config.get_dbname().unwrap_or_default();
        Visible(&format!("postgres://{user}{host}:{port}/{name}")).fmt(f)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self}, {})", self.schema)
    }
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const PROBE: Duration = Duration::from_secs(10);
