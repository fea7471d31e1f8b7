//! A private quorum: Hive's own software under another chain id, with witnesses that one stake keeps in place.

mod election;
mod hived;

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
pub(crate) use election::{handover, votes};
pub(crate) use hived::{node_config, spec};
use qkernel_charter::Account;
use qkernel_hive::{ChainId, PrivateKey, PublicKey};
use serde::{Deserialize, Serialize};

use crate::disk;

/// What `quorum.json` holds. The skeleton key is no secret once the witnesses are handed over.
#[derive(Serialize, Deserialize)]
pub(crate) struct Quorum {
    pub(crate) version: u32,
    pub(crate) chain_id: ChainId,
    pub(crate) skeleton_key: String,
    pub(crate) nodes: Vec<Node>,
}

/// One hived, and the witness accounts whose blocks it signs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Node {
    #[serde(flatten)]
    pub(crate) place: Place,
    pub(crate) signing_key: PublicKey,
    pub(crate) witnesses: Vec<String>,
}

/// `NAME`, or `NAME=HOST:PORT`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) name: String,
    /// Where the other nodes reach it.
    pub(crate) peer: String,
}

impl Quorum {
    const VERSION: u32 = 1;

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let quorum = serde_json::from_str::<Self>(&disk::read_text(path)?).ok();
        quorum
            .filter(|it| it.version == Self::VERSION)
            .with_context(|| format!("{} is damaged, or of a later release", path.display()))
    }

    /// A new chain, and each node's private signing key.
    ///
    /// Any account can declare itself a witness and take a free slot with no vote, so the nodes share all 21.
    pub(crate) fn new(places: &[Place]) -> Result<(Self, Vec<PrivateKey>)> {
        ensure!((1..=SLOTS).contains(&places.len()), "name 1 to {SLOTS} nodes");
        let (mut nodes, mut keys) = (Vec::<Node>::new(), Vec::new());
        for (index, place) in places.iter().enumerate() {
            ensure!(
                nodes.iter().all(|node| node.place.name != place.name),
                "{} is named twice; give each node its own name",
                place.name
            );
            let name = |slot| {
                if slot == 0 { STEWARD.to_owned() } else { format!("{}-{slot}", place.name) }
            };
            let (key, witnesses) =
                (PrivateKey::random()?, (index..SLOTS).step_by(places.len()).map(name));
            nodes.push(Node {
                place: place.clone(),
                signing_key: key.public_key(),
                witnesses: witnesses.collect(),
            });
            keys.push(key);
        }
        let skeleton = PrivateKey::random()?;
        let chain_id =
            qkernel_charter::Hash::of(skeleton.public_key().as_bytes()).to_string().parse()?;
        Ok((
            Self {
                version: Self::VERSION,
                chain_id,
                skeleton_key: skeleton.to_wif().to_string(),
                nodes,
            },
            keys,
        ))
    }

    pub(crate) fn witnesses(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().flat_map(|node| &node.witnesses).map(String::as_str)
    }

    /// Whether blocks still become final with any one node away.
    pub(crate) fn outlasts_a_node(&self) -> bool {
        self.nodes.iter().all(|node| node.witnesses.len() <= SLOTS / 4)
    }
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, peer) = text.split_once('=').unwrap_or((text, ""));
        let name = name.trim().to_ascii_lowercase();
        let is_account = |text: &str| text.parse::<Account>().is_ok();
        ensure!(
            is_account(&name) && is_account(&format!("{name}-{SLOTS}")),
            "a node's name is 3 to 13 of a-z, 0-9 and -, and starts with a letter"
        );
        let peer =
            if peer.trim().is_empty() { format!("{name}:2001") } else { peer.trim().to_owned() };
        let is_host = |host: &str| {
            !host.is_empty()
                && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-".contains(it))
        };
        let address = peer
            .split_once(':')
            .filter(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
        address.context("write where its peers reach it as HOST:PORT")?;
        Ok(Self { name, peer })
    }
}

/// The account that holds the stake. It is the only witness of a chain's first round, so it keeps a slot.
pub(crate) const STEWARD: &str = "initminer";
const SLOTS: usize = 21;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_quorum_opens_and_one_of_a_later_version_is_refused() {
        let golden = include_str!("../../tests/golden/quorum.json");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, golden).unwrap();
        let quorum = Quorum::read(file.path()).unwrap();
        assert_eq!(format!("{:#}\n", serde_json::json!(quorum)), golden);
        std::fs::write(&file, golden.replace("\"version\": 1", "\"version\": 2")).unwrap();
        assert!(Quorum::read(file.path()).err().unwrap().to_string().contains("later release"));
    }
}
