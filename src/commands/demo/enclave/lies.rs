//! Before the honest gateway takes the line, the demo plays an impostor, a stranger, and then a gateway that lies.

use anyhow::{Context, Result, bail};
use qkernel_airlock::{
    DEFAULT_BAUD, Domain, Grant, Job, Link, LinkError, Program, Reply, Request, Serial, Status,
};
use qkernel_charter::{CUSTOM_JSON_ID, Entry};
use qkernel_gateway::HostKey;
use qkernel_hive::{CustomJson, Until};
use qkernel_relay::{Notaries, admission};
use qkernel_testbed::{Impostor, calls};
use serde_json::json;
use tokio::task::block_in_place;

use super::enrolling::Site;
use super::{ENCLAVE, ENCLAVE_HOST, PATIENCE, Stage, told};
use crate::commands::patch;
use crate::stack::{REALM, Stack};

/// The line, in the hands of somebody who picks the entries and claims that everything is granted.
struct Liar<'a> {
    link: Link,
    notaries: Notaries,
    stack: &'a Stack,
}

pub(super) async fn tell(stage: &mut Stage<'_>, site: &Site) -> Result<()> {
    stage.narrator.chapter("Neither an impostor nor a lying gateway gets anywhere")?;
    let registered = [stage.stack.gateway.realm().enclave(ENCLAVE).context("no enclave")?.clone()];
    let key = HostKey::load(stage.stack.gateway.dir())?;
    let impostor = Impostor::new(site.enrolment.quote.clone(), key.public());
    let replayed = Link::new(impostor, PATIENCE).connect(&registered, |text| key.sign(text)).err();
    let why = replayed.map(|it| it.to_string()).unwrap_or_default();
    stage.narrator.step(
        why.contains("another statement"),
        format_args!("an impostor replays a real quote, and is sent nothing:\n      {why}"),
    )?;

    let mut link = Link::new(Serial::open(&site.options.line, DEFAULT_BAUD)?, PATIENCE);
    let other = HostKey::load_or_create(stage.stack.dir.join("stranger"))?;
    let knocked = block_in_place(|| link.connect(&registered, |text| other.sign(text)));
    stage.narrator.step(
        matches!(knocked, Err(LinkError::UnknownGateway)),
        "a stranger takes the line without the gateway's key, and gets no session",
    )?;

    let mut liar =
        Liar { link, notaries: Notaries::new(&site.options.notaries)?, stack: stage.stack };
    block_in_place(|| liar.link.connect(&registered, |text| key.sign(text)))?;
    forged_mandate(stage, &mut liar).await?;
    hidden_revocation(stage, &mut liar).await?;
    forged_verdict(stage, &mut liar, site).await
}

async fn forged_mandate(stage: &mut Stage<'_>, liar: &mut Liar<'_>) -> Result<()> {
    liar.bring_the_truth().await?;
    let mandate = json!({
        "realm": REALM, "type": "mandate", "mandate_id": "forged", "principal": "tenant-a", "agent": TEMP,
        "capabilities": ["*"], "budget": {"unit": "fuel", "amount": 1_000_000}, "expiry": "2999-01-01T00:00:00Z",
    });
    let (block, time) = (stage.stack.devnet.status()?.head_block, stage.stack.gateway.now());
    let (required_auths, required_posting_auths) = (vec!["tenant-a".into()], Vec::new());
    liar.ask(Request::Fold(vec![Entry {
        block,
        time,
        required_auths,
        required_posting_auths,
        json: mandate.to_string(),
    }]))?;
    let (before, _, after) = (liar.run()?, liar.confirm().await?, liar.run()?);
    Ok(stage.narrator.step(
        (before.as_str(), after.as_str()) == ("no_mandate", "state_withheld"),
        format_args!("the gateway forges a mandate; no notary signs that state, and the job is refused ({before})"),
    )?)
}

async fn hidden_revocation(stage: &mut Stage<'_>, liar: &mut Liar<'_>) -> Result<()> {
    stage
        .sign(&format!(
            "mandate give {TEMP} --allow guest.run --budget 1000000 --unit fuel --expires 1d"
        ))
        .await?;
    liar.bring_the_truth().await?;
    let before = liar.run()?;
    stage.sign(&format!("mandate revoke {TEMP}")).await?;
    liar.confirm().await?;
    let after = liar.run()?;
    Ok(stage.narrator.step(
        (before.as_str(), after.as_str()) == ("", "state_withheld"),
        format_args!("the gateway hides that revocation, and the job that ran before is now refused ({after})"),
    )?)
}

async fn forged_verdict(stage: &mut Stage<'_>, liar: &mut Liar<'_>, site: &Site) -> Result<()> {
    let id = stage
        .propose("council propose patch --set memory_decay=10000 -r 'forget it all'", "acme-vendor")
        .await?;
    let proposal = patch::find(&stage.stack.gateway.realm(), &id)?.id();
    liar.bring_the_truth().await?;
    let Reply::Verdict { entry, .. } =
        liar.ask(Request::Judge { proposal, harness: admission::recall_harness()? })?
    else {
        bail!("the enclave gave no verdict");
    };
    let (forged, chain) =
        (entry.replace(r#""pass":false"#, r#""pass":true"#), stage.stack.config.client()?);
    let operation = CustomJson::posting([ENCLAVE_HOST], CUSTOM_JSON_ID, &forged).into();
    let sent = chain.send(vec![operation], std::slice::from_ref(&site.posting_key)).await?;
    chain.wait(&sent, Until::Final, PATIENCE).await?;
    let judged = stage
        .stack
        .config
        .synced()
        .await?
        .log
        .into_iter()
        .find(|it| it.placed.entry.json == forged);
    let rejection = judged.and_then(|it| it.verdict.err());
    Ok(stage.narrator.step(
        rejection.as_ref().is_some_and(|it| it.code() == "not_vouched"),
        format_args!(
            "the enclave fails that patch; the gateway posts a pass, and every fold rejects it:\n      {}",
            rejection.map(|it| it.to_string()).unwrap_or_default()
        ),
    )?)
}

impl Liar<'_> {
    fn ask(&mut self, mut request: Request) -> Result<Reply> {
        loop {
            match block_in_place(|| self.link.ask(&request))? {
                Reply::Working => request = Request::Continue,
                reply => return Ok(reply),
            }
        }
    }

    fn status(&mut self) -> Result<Status> {
        let Reply::Status(status) = self.ask(Request::Status)? else {
            bail!("the enclave gave no status")
        };
        Ok(*status)
    }

    async fn bring_the_truth(&mut self) -> Result<()> {
        let (log, folded) = (self.stack.config.synced().await?.log, self.status()?.entries);
        let news = log.into_iter().filter(|it| it.verdict.is_ok()).skip(folded as usize);
        self.ask(Request::Fold(news.map(|it| it.placed.entry).collect()))?;
        match self.confirm().await? {
            Reply::Done => Ok(()),
            reply => bail!("the enclave does not take the true state: {reply:?}"),
        }
    }

    /// Brings what the notaries say, once they have the chain's present state.
    async fn confirm(&mut self) -> Result<Reply> {
        let started = std::time::Instant::now();
        loop {
            let (realm, nonce) = (self.stack.config.synced().await?.realm, self.status()?.nonce);
            match self.notaries.agree(realm.genesis().context("no realm")?.entry, nonce, 2).await {
                Ok(signed) if signed.iter().all(|it| it.sighting.digest == realm.digest()) => {
                    return self.ask(Request::Confirm(signed));
                }
                _ if started.elapsed() > PATIENCE => bail!("the notaries do not catch up"),
                _ => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
            }
        }
    }

    fn run(&mut self) -> Result<String> {
        let (program, grant) = (
            Program::Guest(Domain::B, calls()?),
            Grant { allow: vec!["*".into()], deny: Vec::new() },
        );
        let job = Job {
            agent: TEMP.parse()?,
            run: None,
            program,
            input: Vec::new(),
            fuel: 100_000,
            grant,
        };
        let Reply::Finished(finished) = self.ask(Request::Run(job.into()))? else {
            bail!("the job did not end")
        };
        Ok(told(&finished))
    }
}

const TEMP: &str = "tenant-a/temp";
