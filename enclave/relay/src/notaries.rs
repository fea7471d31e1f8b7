//! Asking the notaries, until enough of them agree.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use qkernel_airlock::Notarized;
use qkernel_charter::{EntryId, Hash};
use tokio::task::JoinSet;

/// The notaries, as a relay asks them.
pub struct Notaries {
    client: reqwest::Client,
    urls: Vec<reqwest::Url>,
}

impl Notaries {
    /// Those at these URLs.
    pub fn new(urls: &[String]) -> Result<Self> {
        ensure!(!urls.is_empty(), "no notary is named; list their URLs in enclave.notaries");
        let parse = |url: &String| {
            let parsed =
                reqwest::Url::parse(&format!("{}/v1/sighting/", url.trim_end_matches('/')));
            let parsed = parsed.ok().filter(|it| matches!(it.scheme(), "http" | "https"));
            parsed.with_context(|| {
                format!("the notary {url} is no URL; write it as http://HOST:PORT")
            })
        };
        let client =
            crate::http_client().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none());
        Ok(Self { client: client.build()?, urls: urls.iter().map(parse).collect::<Result<_>>()? })
    }

    /// At least `needed` sightings of one state, from different keys. The enclave checks whose they are.
    ///
    /// Once it has enough it waits only a moment for the rest, so one that is away slows nothing.
    pub async fn agree(
        &self,
        genesis: EntryId,
        nonce: Hash,
        needed: usize,
    ) -> Result<Vec<Notarized>> {
        let mut asked = JoinSet::new();
        for url in &self.urls {
            let (request, host) =
                (self.client.get(format!("{url}{nonce}")), url.origin().ascii_serialization());
            asked.spawn(
                async move { ask(request).await.with_context(|| format!("the notary {host}")) },
            );
        }
        let (mut by_state, mut failure) = (BTreeMap::<Hash, BTreeMap<_, _>>::new(), None);
        loop {
            let is_enough = by_state.values().any(|group| group.len() >= needed);
            let next =
                tokio::time::timeout(if is_enough { GRACE } else { PATIENCE }, asked.join_next());
            let Ok(Some(answer)) = next.await else { break };
            match answer? {
                Ok(signed) if signed.answers(genesis, nonce) => {
                    by_state.entry(signed.sighting.digest).or_default().insert(signed.key, signed);
                }
                Ok(_) => failure = Some(anyhow!("a notary signed for another realm or nonce")),
                Err(error) => failure = Some(error),
            }
        }
        match by_state.into_values().max_by_key(BTreeMap::len).filter(|group| group.len() >= needed)
        {
            Some(group) => Ok(group.into_values().collect()),
            None => match failure {
                Some(error) => Err(error.context(format!("fewer than {needed} notaries agree"))),
                None => bail!("fewer than {needed} notaries agree on a state"),
            },
        }
    }
}

async fn ask(request: reqwest::RequestBuilder) -> Result<Notarized> {
    let response = request.send().await.and_then(reqwest::Response::error_for_status);
    let (mut response, mut body) = (response.map_err(reqwest::Error::without_url)?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= MAX_REPLY_BYTES, "its reply is too long");
    }
    Ok(serde_json::from_slice(&body)?)
}

const PATIENCE: Duration = Duration::from_secs(5);
const GRACE: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: usize = 4096;
