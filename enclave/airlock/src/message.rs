//! Requests and replies, in postcard's encoding. The order of fields and variants is the format.

use qkernel_charter::{AgentId, BlockId, Entry, EntryId, Hash, LogId, Name, Signature, Time};
use serde::{Deserialize, Serialize};

use crate::{Dropped, Notarized};

/// All that a gateway can ask.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Say how far the fold has come, and draw a new nonce. Gives [`Reply::Status`].
    Status,
    /// Fold the next accepted entries. They count for nothing until they are confirmed.
    Fold(Vec<Entry>),
    /// Use the fold so far, if enough notaries signed its digest with the last nonce.
    Confirm(Vec<Notarized>),
    /// Start a job. Gives [`Reply::Working`], [`Reply::Call`] or [`Reply::Finished`].
    Run(Box<Job>),
    /// Start to judge a staged patch. Gives [`Reply::Working`] or [`Reply::Verdict`].
    Judge {
        /// The patch.
        proposal: EntryId,
        /// The program that the rules pin.
        harness: Vec<u8>,
    },
    /// Go on, after [`Reply::Working`].
    Continue,
    /// Go on, after [`Reply::Call`].
    Answer(Answer),
    /// Replace the gateway's grant for the running job.
    Regrant(Grant),
    /// End the running job, for this reason.
    Cancel(String),
    /// Sign an anchor of each log that has grown. Gives [`Reply::Entries`].
    Anchor,
    /// Quote an attestation that names this block. Gives [`Reply::Entries`].
    Attest(BlockId),
}

/// All that an enclave can say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// The session's quote, which answers [`Heard::Session`](crate::Heard::Session).
    Quote(Quote),
    /// No key that it pins signed this session, so there is none.
    UnknownGateway,
    /// Where it stands.
    Status(Box<Status>),
    /// It did as asked.
    Done,
    /// It did not, for this reason.
    Refused(String),
    /// The job has used up its slice of time.
    Working,
    /// The job makes a call that the enclave has allowed and recorded, and cannot carry out itself.
    Call {
        /// `action` or `action:resource`.
        request: String,
        /// Its arguments.
        payload: Vec<u8>,
    },
    /// The job is over.
    Finished(Finished),
    /// The patch is judged.
    Verdict {
        /// The `patch_verdict` entry.
        entry: String,
        /// The JSON of the [`Report`](crate::Report) whose hash it holds.
        report: String,
    },
    /// Entries for the chain.
    Entries(Vec<String>),
}

/// A TPM's quote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    /// The TPMS_ATTEST.
    #[serde(with = "hex")]
    pub attest: Vec<u8>,
    /// The quoting key's signature of it.
    pub signature: Signature,
}

/// Where an enclave stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// What notaries must sign next.
    pub nonce: Hash,
    /// How many entries it has folded, confirmed or not.
    pub entries: u64,
    /// Their digest.
    pub digest: Hash,
    /// How many notaries must agree.
    pub threshold: u32,
    /// The confirmed block, and the enclave's time.
    pub confirmed: Option<(u32, Time)>,
    /// Why it would refuse every call.
    pub fault: Option<String>,
    /// The name of its model.
    pub model: Option<Name>,
    /// What it has thrown away.
    pub dropped: Dropped,
}

/// Work for one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The agent.
    pub agent: AgentId,
    /// The run, which a council can stop by name.
    pub run: Option<Name>,
    /// What to run.
    pub program: Program,
    /// The guest's input, or the model's prompt.
    pub input: Vec<u8>,
    /// The most that it may cost.
    pub fuel: u64,
    /// What the gateway allows. The enclave allows no more than this, and no more than its own fold.
    pub grant: Grant,
}

/// What a job runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Program {
    /// A WebAssembly module.
    Guest(Domain, Vec<u8>),
    /// The enclave's model, which has this name.
    Model(Name),
}

/// Where a guest runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Domain {
    /// With its own memory, and the shared regions that its grant names.
    A,
    /// With its own memory alone.
    B,
}

/// The gateway's intersection for one agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// Capabilities.
    pub allow: Vec<String>,
    /// Filters, which win over them.
    pub deny: Vec<String>,
}

/// How a call went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// It gave this result.
    Done(Vec<u8>),
    /// It was not allowed, for the cause with this code.
    Refused(String),
    /// It was allowed, and failed for this reason.
    Failed(String),
}

/// How a job went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    /// How it ended.
    pub ending: Ending,
    /// What it cost.
    pub fuel: u64,
    /// How many calls it made.
    pub calls: u64,
    /// How many of them were refused.
    pub refusals: u64,
    /// The request and the cause's code, for the first few of those.
    pub refused: Vec<(String, String)>,
    /// The log and index of its intent or refusal, if it could be recorded.
    pub record: Option<(LogId, u64)>,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It gave this output.
    Output(Vec<u8>),
    /// It was refused, or cut short.
    Stopped {
        /// A short, stable name for the cause.
        code: String,
        /// The cause in words.
        why: String,
    },
}

impl Finished {
    /// A job that never started.
    pub fn refused(ending: Ending, record: Option<(LogId, u64)>) -> Self {
        Self { ending, fuel: 0, calls: 0, refusals: 0, refused: Vec::new(), record }
    }
}

impl Program {
    /// The request that both ends decide before it runs.
    pub fn request(&self) -> String {
        match self {
            Self::Guest(Domain::A, module) => format!("guest.run:a/{}", Hash::of(module)),
            Self::Guest(Domain::B, module) => format!("guest.run:b/{}", Hash::of(module)),
            Self::Model(name) => format!("model.invoke:{name}"),
        }
    }
}
