//! Fetching a model from a Hugging Face hub, since the enclave has no network.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use serde::Deserialize;

#[derive(Deserialize)]
struct Shards {
    weight_map: BTreeMap<String, String>,
}

/// Puts the files of the model `owner/name` in that folder under `models`, unless they are there, and gives it.
///
/// The hub is not trusted: what the council approves is the hash of each file.
pub async fn fetch_model(
    hub: &str,
    name: &str,
    models: &Path,
    mut report: impl FnMut(&str),
) -> Result<PathBuf> {
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model)),
        "{name} is no folder, and no hub name such as HuggingFaceTB/SmolLM2-1.7B-Instruct"
    );
    let folder = models.join(name);
    if folder.is_dir() {
        return Ok(folder);
    }
    let parent = folder.parent().unwrap_or(models);
    std::fs::create_dir_all(parent)
        .with_context(|| format!("cannot create {}", parent.display()))?;
    // The folder appears only when it is whole.
    let draft = tempfile::Builder::new().prefix(".fetching-").tempdir_in(parent)?;
    let client = qkernel_hive::http::any_client()
        .connect_timeout(PATIENCE)
        .read_timeout(PATIENCE)
        .build()?;
    let mut fetch = async |file: &str| {
        report(file);
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let limit = if file.ends_with(".json") { MAX_JSON_BYTES } else { MAX_WEIGHTS_BYTES };
        download(&client, &url, &draft.path().join(file), limit)
            .await
            .with_context(|| format!("cannot fetch {url}"))
    };
    for file in ["config.json", "tokenizer.json"] {
        ensure!(fetch(file).await?, "the hub has no {file} of {name}; check the name");
    }
    if !fetch("model.safetensors").await? {
        ensure!(fetch(INDEX).await?, "{name} has no safetensors weights");
        let shards: Shards = serde_json::from_slice(&std::fs::read(draft.path().join(INDEX))?)?;
        for file in shards.weight_map.into_values().collect::<BTreeSet<_>>() {
            ensure!(
                is_plain(&file) && fetch(&file).await?,
                "the hub lacks a part of the weights of {name}"
            );
        }
    }
    match std::fs::rename(draft.path(), &folder) {
        Err(error) if !folder.is_dir() => {
            Err(error).with_context(|| format!("cannot create {}", folder.display()))
        }
        _ => Ok(folder),
    }
}

/// Whether the hub has the file.
async fn download(client: &reqwest::Client, url: &str, path: &Path, limit: u64) -> Result<bool> {
    let response = client.get(url).send().await?;
    let mut response = match response.status() {
        StatusCode::NOT_FOUND => return Ok(false),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            bail!(
                "there is no such public model; check the name, or download it yourself and name its folder"
            )
        }
        _ => response.error_for_status()?,
    };
    let (mut file, mut size) = (std::fs::File::create(path)?, 0);
    while let Some(chunk) = response.chunk().await? {
        size += chunk.len() as u64;
        ensure!(size <= limit, "it has more than {limit} bytes");
        file.write_all(&chunk)?;
    }
    file.sync_all()?;
    Ok(true)
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
}

const INDEX: &str = "model.safetensors.index.json";
const PATIENCE: Duration = Duration::from_secs(300);
/// These are parsed in memory.
const MAX_JSON_BYTES: u64 = 64 << 20;
const MAX_WEIGHTS_BYTES: u64 = 32 << 30;

#[cfg(test)]
mod tests {
    use qkernel_hive::http;

    use super::*;

    #[tokio::test]
    async fn a_download_stops_past_its_limit() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/", axum::routing::get(|| async { "12345" }));
        tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        let client = http::client_of(&http::parse_url(&url).unwrap()).build().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();

        assert!(download(&client, &url, file.path(), 5).await.unwrap());
        let error = download(&client, &url, file.path(), 4).await.unwrap_err();
        assert_eq!(error.to_string(), "it has more than 4 bytes");
    }
}
