//! A notary follows the chain itself, and signs what it sees for any nonce. It signs only its newest
//! final block, so whoever asks cannot choose an older one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use axum::http::StatusCode;
use axum::{Json, Router, extract, routing};
use ed25519_dalek::SigningKey;
use qkernel_airlock::{Notarized, Sighting, Version1};
use qkernel_charter::{Ed25519Key, Hash};
use qkernel_history::Follower;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use zeroize::Zeroizing;

use crate::sight::{self, Sights};

/// It serves `GET /v1/sighting/{nonce}` until it is dropped.
pub struct Notary {
    address: SocketAddr,
    sights: Sights,
    _tasks: JoinSet<()>,
}

/// A notary's Ed25519 key. An enclave's config pins the public half.
pub struct NotaryKey(SigningKey);

impl Notary {
    /// Listens, and returns at once. It signs nothing until it has caught up.
    pub async fn start(follower: Follower, key: NotaryKey, listen: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {listen}; choose another address"))?;
        let (address, (sights, following)) = (listener.local_addr()?, sight::follow(follower));
        let routes = Router::new().route("/v1/sighting/{nonce}", routing::get(sign));
        let serving = axum::serve(listener, routes.with_state((sights.clone(), Arc::new(key))));
        let mut tasks = JoinSet::new();
        tasks.spawn(following);
        tasks.spawn(async { drop(serving.await) });
        Ok(Self { address, sights, _tasks: tasks })
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Waits until it has caught up, and has the genesis.
    pub async fn ready(&self) -> Result<()> {
        let mut sights = self.sights.clone();
        let sight = sights.wait_for(Option::is_some).await?.clone();
        let genesis = sight.and_then(|it| it.realm.genesis());
        genesis
            .map(drop)
            .context("the chain has no such genesis; check realm, genesis and genesis_block")
    }
}

async fn sign(
    extract::State((sights, key)): extract::State<(Sights, Arc<NotaryKey>)>,
    extract::Path(nonce): extract::Path<Hash>,
) -> Result<Json<Notarized>, (StatusCode, &'static str)> {
    let sight = sights.borrow().clone();
    let founded = sight.and_then(|it| Some((it.realm.genesis()?.entry, it)));
    let (genesis, sight) =
        founded.ok_or((StatusCode::SERVICE_UNAVAILABLE, "it has not caught up"))?;
    let (block, time, digest) = (sight.through.block, sight.through.time, sight.realm.digest());
    Ok(Json(Sighting { genesis, block, time, digest, now: sight.now(), nonce }.sign(&key.0)))
}

impl NotaryKey {
    /// Reads the key file, which only its owner may have access to, and first makes it if need be.
    pub fn load_or_create(path: &Path) -> Result<Self> {
        let load = || {
            if !path.try_exists()? {
                let digits = Zeroizing::new(hex::encode(crate::random()?.as_slice()));
                let mut draft =
                    tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("")))?;
                writeln!(draft, "{KEY_PREFIX}1 {}", *digits)?;
                draft.persist_noclobber(path)?.sync_all()?;
            }
            ensure!(
                fs::metadata(path)?.mode() & 0o077 == 0,
                "it is open to other users; run chmod 600 on it"
            );
            let (text, mut secret) =
                (Zeroizing::new(io::read_to_string(File::open(path)?)?), Zeroizing::new([0; 32]));
            let damaged = || anyhow!("it is not `{KEY_PREFIX}1 ` and 64 hex digits; restore it");
            let rest = text.trim_start_matches('\u{feff}').trim().strip_prefix(KEY_PREFIX);
            let (version, digits) = rest.and_then(|it| it.split_once(' ')).ok_or_else(damaged)?;
            let version: u32 = version.parse().map_err(|_| damaged())?;
            Version1::try_from(version).map_err(|why| anyhow!(why))?;
            hex::decode_to_slice(digits, &mut *secret).map_err(|_| damaged())?;
            Ok(Self(SigningKey::from_bytes(&secret)))
        };
        load().with_context(|| format!("cannot use the notary's key {}", path.display()))
    }

    /// The public half.
    pub fn public(&self) -> Ed25519Key {
        Ed25519Key(self.0.verifying_key().to_bytes())
    }
}

const KEY_PREFIX: &str = "qkernel-notary-key/";
