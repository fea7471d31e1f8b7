//! Asking the notaries, until enough of them agree.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use qkernel_airlock::Notarized;
use qkernel_charter::{EntryId, Hash};
use qkernel_hive::http;
use tokio::task::JoinSet;

/// The notaries, as a relay asks them.
pub struct Notaries(Vec<(reqwest::Client, reqwest::Url)>);

impl Notaries {
    /// Those at these URLs.
    pub fn new(urls: &[String]) -> Result<Self> {
        ensure!(!urls.is_empty(), "no notary is named; list their URLs in enclave.notaries");
        let connect = |text: &String| {
            let url = http::parse_url(&format!("{}/v1/sighting/", text.trim_end_matches('/')));
            let url = url.with_context(|| {
                format!("the notary {text} is no URL; write it as http://HOST:PORT")
            })?;
            Ok((http::client_of(&url).timeout(PATIENCE).build()?, url))
        };
        urls.iter().map(connect).collect::<Result<_>>().map(Self)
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
        for (client, url) in &self.0 {
            let (request, host) =
                (client.get(format!("{url}{nonce}")), url.origin().ascii_serialization());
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
    let response = response.map_err(reqwest::Error::without_url)?;
    let body = http::read_body(response, MAX_REPLY_BYTES).await?;
    Ok(serde_json::from_slice(&body)?)
}

const PATIENCE: Duration = Duration::from_secs(5);
const GRACE: Duration = Duration::from_millis(100);
const MAX_REPLY_BYTES: usize = 4096;

#[cfg(test)]
mod tests {
    use qkernel_airlock::Sighting;
    use qkernel_charter::Time;
    use qkernel_scenario::host_key;
    use tokio::net::TcpListener;

    use super::*;

    async fn listen() -> (Notaries, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        (Notaries::new(&[url]).unwrap(), listener)
    }

    #[tokio::test]
    async fn a_notary_that_says_too_much_or_nothing_is_not_counted() {
        let (genesis, nonce, time) = (EntryId::of("genesis"), Hash([1; 32]), Time::from_unix(0));
        let sighting = Sighting { genesis, block: 1, time, digest: nonce, now: time, nonce };
        let json = serde_json::to_string(&sighting.sign(&host_key("notary"))).unwrap();
        for (length, is_counted) in [(4096, true), (4097, false)] {
            let ((notaries, listener), body) = (listen().await, format!("{json:length$}"));
            let routes = axum::Router::new().fallback(move || std::future::ready(body.clone()));
            tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
            assert_eq!(notaries.agree(genesis, nonce, 1).await.is_ok(), is_counted);
        }

        let (notaries, _silent) = listen().await;
        let error = notaries.agree(genesis, nonce, 1).await.unwrap_err();
        assert!(error.to_string().contains("fewer than 1 notaries agree"), "{error}");
    }
}
