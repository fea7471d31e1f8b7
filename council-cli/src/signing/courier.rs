//! A second road for a break-glass, which need not wait for a block.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use qkernel_hive::Transaction;
use serde::Serialize;

/// Hands a signed break-glass straight to one host.
#[async_trait]
pub trait Courier: Debug + Send + Sync {
    /// The host, as people know it. It holds no secret.
    fn name(&self) -> String;

    /// Returns once the host has taken the transaction, or says why it has not. It gets five seconds.
    async fn deliver(&self, transaction: &Transaction) -> Result<(), String>;
}

#[derive(Serialize)]
pub(super) struct Delivery {
    pub(super) host: String,
    pub(super) error: Option<String>,
}

pub(super) async fn deliver(
    couriers: &[Arc<dyn Courier>],
    transaction: &Transaction,
) -> Vec<Delivery> {
    join_all(couriers.iter().map(|courier| async {
        let outcome = tokio::time::timeout(PATIENCE, courier.deliver(transaction)).await;
        let outcome = outcome.unwrap_or_else(|_| Err("it did not answer in time".to_owned()));
        Delivery { host: courier.name(), error: outcome.err() }
    }))
    .await
}

const PATIENCE: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use qkernel_hive::{BlockId, Time};

    use super::*;

    #[derive(Debug)]
    struct Silent;

    #[async_trait]
    impl Courier for Silent {
        fn name(&self) -> String {
            "silent".to_owned()
        }

        async fn deliver(&self, _: &Transaction) -> Result<(), String> {
            std::future::pending().await
        }
    }

    #[tokio::test]
    async fn a_host_that_never_answers_does_not_hold_up_a_break_glass() {
        let transaction = Transaction::new(BlockId::ZERO, Time::default(), Vec::new());
        let couriers: [Arc<dyn Courier>; 1] = [Arc::new(Silent)];
        let deliveries = deliver(&couriers, &transaction).await;
        assert_eq!(deliveries[0].error.as_deref(), Some("it did not answer in time"));
    }
}
