//! The arguments that name what a host handed over.

use std::path::PathBuf;

use qkernel_archive::{SecretKey, Unsealed};
use qkernel_audit::{Evidence, Replay, Scope};
use qkernel_history::Until;

use super::source::Source;
use crate::config::Config;

#[derive(clap::Args)]
#[command(next_help_heading = "Evidence")]
pub(super) struct Extras {
    /// A checkpoint that the host signed, perhaps for somebody else; repeat it for more
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,

    /// A range that was unsealed for you; repeat it for more
    #[arg(long, value_name = "FILE", requires = "identity")]
    unsealed: Vec<PathBuf>,

    /// Your secret age key, which opens those ranges
    #[arg(long, value_name = "FILE", requires = "unsealed")]
    identity: Option<PathBuf>,

    /// Open no sealed part, and accept copies that lack them
    #[arg(long, conflicts_with = "unsealed")]
    skeleton_only: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Evidence")]
pub(super) struct Asked {
    /// What you asked for: a principal's logs, or one log; repeat it for more [default: every log of the same hosts]
    #[arg(long, value_name = "PRINCIPAL|LOG", value_parser = super::typed::<Scope>)]
    scope: Vec<Scope>,
}

impl Asked {
    pub(super) fn narrow(self, evidence: &mut Evidence) {
        self.scope.into_iter().for_each(|scope| evidence.add_scope(scope));
    }
}

impl Extras {
    /// The evidence, and the history to hold it against. A mistyped path is named before the long read.
    pub(super) async fn gather(
        &self,
        dirs: &[PathBuf],
        (source, until): (&Source, Until),
        config: &Config,
    ) -> anyhow::Result<(Evidence, Replay)> {
        let mut evidence = Evidence::new();
        dirs.iter().try_for_each(|dir| evidence.add_logs(dir))?;
        self.checkpoint.iter().try_for_each(|path| evidence.add_checkpoint(path))?;
        if self.skeleton_only {
            evidence.use_skeletons_only();
        }
        let key = self.identity.as_ref().map(SecretKey::load).transpose()?;
        let replay = source.founded(config, until).await?;
        for (path, key) in self.unsealed.iter().zip(key.iter().cycle()) {
            let Unsealed { order, pieces, .. } = Unsealed::read(path, key, replay.realm())?;
            evidence.add_unsealed(&order.log, (order.last, order.effective), pieces);
        }
        Ok((evidence, replay))
    }
}
