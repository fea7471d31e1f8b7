//! Agents and their mandates.

use std::collections::BTreeMap;

use qkernel_charter::{AgentId, MandateRef};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Instant, Part, Principal, Spent};
use crate::failure::{Failure, Result};
use crate::pool::Snapshot;
use crate::select::{Order, Paged, Paging, Select};

/// An agent's latest mandate, live or not.
#[derive(Deserialize, Serialize, ToSchema)]
pub(crate) struct Mandate {
    #[schema(value_type = String)]
    pub(crate) mandate: MandateRef,
    #[schema(value_type = String)]
    pub(crate) agent: AgentId,
    pub(crate) principal: String,
    /// `live`, `spent`, `expired`, `revoked`, `revoked_provisionally` or `principal_removed`.
    pub(crate) standing: String,
    /// Whether a stop names the realm, the principal or the agent.
    pub(crate) is_stopped: bool,
    pub(crate) capabilities: Vec<String>,
    pub(crate) escalate: Vec<String>,
    pub(crate) unit: String,
    pub(crate) amount: u64,
    /// What hosts have anchored.
    pub(crate) spent: u128,
    pub(crate) per_call: Option<u64>,
    pub(crate) escalate_above: Option<u64>,
    pub(crate) expiry: Instant,
    pub(crate) approvers: Vec<String>,
    /// Null for any registered host.
    pub(crate) hosts: Option<Vec<String>>,
    pub(crate) agent_key: Option<String>,
    pub(crate) visit: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) reason: Option<String>,
    pub(crate) granted_at: Instant,
    pub(crate) ended_at: Option<Instant>,
}

/// All that bounds an agent, and what survives it.
#[derive(Serialize, ToSchema)]
pub(crate) struct Agent {
    pub(crate) mandate: Mandate,
    /// Null where its principal has none.
    pub(crate) ceiling: Option<Vec<String>>,
    pub(crate) platform_grant: Vec<Part>,
    /// Empty unless the mirror is fresh, the mandate live and the agent not stopped. The filters still apply within it.
    pub(crate) effective_grant: Vec<String>,
    /// The mandate's spending at its latest anchors, oldest first.
    pub(crate) spending: Vec<Spent>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct AgentFilter {
    /// Only agents whose names start so, such as `tenant-a/`.
    pub(crate) prefix: Option<String>,
}

impl Mandate {
    pub(crate) async fn list(
        db: &Snapshot,
        filter: &AgentFilter,
        paging: &Paging,
    ) -> Result<Paged<Self>> {
        let prefix = filter.prefix.as_deref().unwrap_or_default().trim();
        let prefix = prefix.trim_start_matches('@').to_lowercase();
        // The names come first and alone, or the planner may read every agent before the page.
        let names = Select::from("(SELECT key AS agent FROM stored_agents) names", &[])
            .only("agent >= ? AND agent < ? || '~'", &[&prefix, &prefix]);
        let names: Paged<Named> = names.page(db, Order::Name("agent"), paging).await?;
        let wanted: Vec<&str> = names.items.iter().map(|it| it.agent.as_str()).collect();
        let select = Select::from("mandates", &[])
            .only("agent = ANY (string_to_array(?, ' '))", &[&wanted.join(" ")]);
        Ok(Paged { items: select.all(db, "ORDER BY agent").await?, next: names.next })
    }

    pub(crate) async fn find(db: &Snapshot, agent: &AgentId) -> Result<Option<Self>> {
        Select::from("mandates", &[]).only("agent = ?", &[agent.as_str()]).first(db).await
    }

    pub(crate) async fn of(db: &Snapshot, agent: &AgentId) -> Result<Self> {
        Self::find(db, agent).await?.ok_or_else(|| {
            Failure::not_found(format!(
                "{agent} never had a mandate; its principal can give it one"
            ))
        })
    }

    /// Whether nothing has ended it for good.
    pub(crate) fn is_current(&self) -> bool {
        matches!(self.standing.as_str(), "live" | "spent")
    }
}

impl Agent {
    pub(crate) async fn read(db: &Snapshot, agent: &AgentId) -> Result<Self> {
        let mandate = Mandate::of(db, agent).await?;
        let principal = Principal::of(db, &mandate.principal).await?;
        let effective: Vec<Granted> =
            Select::from("effective_grant(?)", &[agent.as_str()]).all(db, "").await?;
        Ok(Self {
            ceiling: principal.and_then(|principal| principal.ceiling),
            platform_grant: Part::all(db).await?,
            effective_grant: effective.into_iter().map(|it| it.capability).collect(),
            spending: Spent::under(db, &mandate).await?,
            mandate,
        })
    }
}

#[derive(Deserialize)]
struct Named {
    agent: String,
}

#[derive(Deserialize)]
struct Granted {
    capability: String,
}
