//! A read-only web console and JSON API over a mirror. It holds no key and writes nothing.
//!
//! This crate is internal to `qk`: its Rust API may change in any release.
//!
//! ```no_run
//! use qkernel_console::Console;
//! use qkernel_sql::{Database, Schema};
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//!
//! let database = Database::new("postgres://reader@replica/qk", Schema::default())?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! Console::serve(database, listener).await?;
//! # Ok(())
//! # }
//! ```

mod api;
mod failure;
mod fold;
mod headers;
mod impact;
mod model;
mod pages;
mod params;
mod pool;
mod select;
mod visit;

use std::io;
use std::sync::Arc;

use axum::routing::get;
use axum::{Router, middleware};
use qkernel_charter::Realm;
use qkernel_sql::Database;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// The console of one realm.
///
/// Lists come from the mirror's views. A proposal's impact and the answer to a question come from the fold in memory.
#[derive(Clone)]
pub struct Console {
    pool: Arc<pool::Pool>,
    folded: watch::Receiver<Option<Realm>>,
    impacts: Arc<impact::Impacts>,
}

impl Console {
    /// Serves until dropped, and folds the mirror's entry log itself. A reader's role on a hot standby is enough.
    pub async fn serve(database: Database, listener: TcpListener) -> io::Result<()> {
        let (sender, folded) = watch::channel(None);
        let health = Router::new().route("/health", get(api::health));
        let console = Self::new(database.clone(), folded);
        let routes = health.with_state(console.clone());
        tokio::select! {
            served = console.serve_with(routes, listener) => served,
            never = fold::follow(database, sender) => match never {},
        }
    }

    /// Serves until dropped, in the process of a mirror: with that mirror's fold, and its own `routes` too.
    pub async fn serve_beside(
        database: Database,
        folded: watch::Receiver<Option<Realm>>,
        routes: Router,
        listener: TcpListener,
    ) -> io::Result<()> {
        Self::new(database, folded).serve_with(routes, listener).await
    }

    fn new(database: Database, folded: watch::Receiver<Option<Realm>>) -> Self {
        Self { pool: Arc::new(pool::Pool::new(database)), folded, impacts: Arc::default() }
    }

    async fn serve_with(self, routes: Router, listener: TcpListener) -> io::Result<()> {
        let own = pages::routes().nest("/api", api::routes()).with_state(self);
        let all = own.merge(routes).layer(middleware::map_response(headers::harden));
        axum::serve(listener, all).await
    }
}
