//! What a proposal would change, by the same code and in the same words as `qk council show`.

use qkernel_charter as charter;
use qkernel_wording::{Group, warnings_in_outlook};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Instant, Proposal};
use crate::visit::Visit;

/// What a proposal would change if it took effect now.
#[derive(Serialize, ToSchema)]
pub(crate) struct Outlook {
    pub(crate) diff: Vec<Difference>,
    /// Null while it is worked out, which takes a while in a large realm. Ask again.
    pub(crate) impact: Option<Impact>,
    /// The ids of the proposals that would become void.
    pub(crate) voids: Vec<String>,
}

/// How one thing changes.
#[derive(Serialize, ToSchema)]
pub(crate) struct Difference {
    pub(crate) subject: String,
    pub(crate) lines: Vec<Line>,
}

/// One fact. A list has a line for each item.
#[derive(Serialize, ToSchema)]
pub(crate) struct Line {
    pub(crate) edit: Edit,
    pub(crate) field: String,
    pub(crate) value: String,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Edit {
    Added,
    Removed,
    Kept,
}

/// Which live agents gain or lose what. Those that gain come first.
#[derive(Serialize, ToSchema)]
pub(crate) struct Impact {
    pub(crate) as_of: Instant,
    pub(crate) groups: Vec<Alike>,
    /// How many agents are reached and in no group; `qk council show --json` lists them all.
    pub(crate) unlisted: usize,
}

/// Agents that fare alike.
#[derive(Serialize, ToSchema)]
pub(crate) struct Alike {
    /// The first few of them.
    pub(crate) agents: Vec<String>,
    pub(crate) more: usize,
    pub(crate) effects: Vec<Effect>,
}

/// Authority that is added, removed or kept.
#[derive(Serialize, ToSchema)]
pub(crate) struct Effect {
    pub(crate) edit: Edit,
    pub(crate) text: String,
}

impl Outlook {
    /// Where it gives none, it adds a warning that says why.
    pub(super) async fn of(
        visit: &Visit,
        proposal: &Proposal,
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        let realm = visit.realm().await.map_err(|failure| warnings.push(failure.message)).ok()?;
        let now = visit.now();
        let enacted = realm.preview(&proposal.json, now).map_err(|rejection| {
            warnings.push(format!("as things stand it cannot take effect: {rejection}"));
        });
        let enacted = enacted.ok()??;
        let outlook =
            charter::Outlook::without_impact(&realm, &enacted.realm, &enacted.changes, now);
        warnings.extend(warnings_in_outlook(&outlook));
        let worked = visit.console.impacts.of(proposal.id, realm, enacted, now).await;
        let difference = |it: charter::Difference| Difference {
            subject: it.subject,
            lines: it.lines.into_iter().map(Line::from).collect(),
        };
        Some(Self {
            diff: outlook.diff.into_iter().map(difference).collect(),
            impact: worked.map(|worked| Impact {
                as_of: Instant(worked.time),
                groups: worked.reached.groups.iter().map(Alike::from).collect(),
                unlisted: worked.reached.unlisted,
            }),
            voids: outlook.voids.iter().map(ToString::to_string).collect(),
        })
    }
}

impl From<charter::Line> for Line {
    fn from(line: charter::Line) -> Self {
        Self { edit: line.edit.into(), field: line.field, value: line.value }
    }
}

impl From<charter::Edit> for Edit {
    fn from(edit: charter::Edit) -> Self {
        match edit {
            charter::Edit::Added => Self::Added,
            charter::Edit::Removed => Self::Removed,
            charter::Edit::Kept => Self::Kept,
        }
    }
}

impl From<&Group> for Alike {
    fn from(group: &Group) -> Self {
        let effect = |(edit, text): &(charter::Edit, String)| Effect {
            edit: (*edit).into(),
            text: text.clone(),
        };
        Self {
            agents: group.named.iter().map(ToString::to_string).collect(),
            more: group.more,
            effects: group.effects.iter().map(effect).collect(),
        }
    }
}
