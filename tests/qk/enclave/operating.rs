//! From enrolment to an upgrade, with each part in a process of its own.

use std::fs;
use std::process::Command;

use qkernel_gateway::HostKey;
use qkernel_hive::Role;
use qkernel_scenario::{
    ACCOUNTS, EXEC, HOST, REALM, SEATS, STRANGER, TIMELOCK, TestChain, account_key,
};
use qkernel_testbed::{CALLS, Machine};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::program;
use crate::harness::{Home, Ran, Running, config_of, eventually};

/// The cast's account with no other part.
const VAULT_HOST: &str = STRANGER;
const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const RUN: &str = "enclave run --agent tenant-a/clerk calls.wat";

struct Site {
    machine: Machine,
    _notaries: Vec<Running>,
    chain: TestChain,
    home: Home,
}

impl Site {
    /// A realm, two notaries and a machine, which is not enrolled yet.
    async fn new() -> Self {
        let (home, chain) = (Home::new(), TestChain::founded().await);
        let wif = |account, role| account_key(account, role).to_wif().to_string();
        let keys = ACCOUNTS.map(|it| {
            (
                it.to_owned(),
                json!({"active": wif(it, Role::Active), "posting": wif(it, Role::Posting)}),
            )
        });
        home.write("keys.json", Value::Object(keys.into_iter().collect()).to_string());
        home.write("qk.toml", config_of(&chain));
        let mut notaries = [1, 2].map(|it| {
            home.start(&format!("notary --key-file {it}.key --listen 127.0.0.1:0 --json"))
        });
        let ready = notaries.each_mut().map(|it| it.line().parse::<Value>().unwrap());
        let [urls, keys] = ["url", "key"].map(|field| json!(ready.each_ref().map(|it| &it[field])));
        assert_eq!(home.qk("notary --key-file 1.key --print-key").stdout.trim(), keys[0]);

        let genesis = chain.genesis().id();
        let gateway = home.qk("gateway key host --json").exits(0).json()["key"].take();
        let settings = format!(
            "name = 'vault'\nhost = '{VAULT_HOST}'\nrealm = '{REALM}'\ngenesis = '{genesis}'\ngateways = [{gateway}]\nnotaries = {keys}\nthreshold = 2"
        );
        let machine =
            Machine::boot(&home.path("machine"), program(), settings.parse().unwrap(), 115_200)
                .unwrap();
        let line = machine.cable.gateway_end().display();
        let sections = format!(
            r#"[keys]
            file = 'keys.json'
            [host]
            account = '{HOST}'
            dir = 'host'
            [gateway]
            listen = ['127.0.0.1:0']
            [enclave]
            name = 'vault'
            account = '{VAULT_HOST}'
            line = '{line}'
            notaries = {urls}
            tools."pay.send" = ['sh', '-c', 'printf "%s pays %s %s" "$QK_AGENT" "$QK_RESOURCE" "$(cat)"']"#
        );
        home.write("qk.toml", config_of(&chain) + &sections);
        home.write("calls.wat", CALLS);
        Self { machine, _notaries: notaries.into(), chain, home }
    }

    /// Gives the answer to a seat's challenge.
    fn enrol(&self) -> String {
        self.home.write("vault.json", self.machine.command(&["enrol"]).unwrap().to_string());
        self.home.qk("enclave challenge vault.json").exits(0);
        self.answer().unwrap()
    }

    fn answer(&self) -> anyhow::Result<String> {
        let answered = self
            .machine
            .command(&["answer", self.home.path("vault.json.challenge").to_str().unwrap()])?;
        Ok(answered["answer"].as_str().unwrap().to_owned())
    }

    /// Has the council run each command that these print, and commit each proposal.
    async fn enact(&self, printers: &[&str], acts: &[Value]) {
        let mut proposals = Vec::new();
        for printer in printers {
            for command in self.home.qk(&format!("{printer} --json")).exits(0).json()["commands"]
                .as_array()
                .unwrap()
            {
                let line = command.as_str().unwrap().strip_prefix("qk ").unwrap();
                let line =
                    format!("{line} --as acme-exec,acme-ops,acme-vendor,acme-auditor --yes --json");
                proposals.push(self.home.qk(&line).exits(0).json()["proposal"]["id"].take());
            }
        }
        for act in acts {
            proposals.push(json!(self.chain.send(&SEATS, act.clone()).await.id()));
        }
        self.chain.wait(TIMELOCK);
        for proposal in proposals {
            self.chain.send(&[EXEC], json!({"type": "commit", "proposal": proposal})).await;
        }
    }

    /// Enrols, registers and starts it all, and gives the gateway.
    async fn open(&mut self, printers: &[&str], capabilities: &str) -> Running {
        let verify = format!("enclave verify vault.json --answer {}", self.enrol());
        let key = HostKey::load_or_create(self.home.path("host")).unwrap().public();
        let allow = ["guest.run", "model.invoke", "mem.*", "rule.*"];
        let acts = [
            json!({"type": "host", "account": HOST, "key": key, "reason": "its real key"}),
            json!({"type": "platform_grant", "part": "enclave", "allow": allow, "reason": "for the enclave"}),
        ];
        self.enact(&[&[verify.as_str()], printers].concat(), &acts).await;
        let terms = "--budget 100000000 --unit fuel --expires 30d --yes";
        self.home
            .qk(&format!("mandate give tenant-a/clerk --allow guest.run {capabilities} {terms}"))
            .exits(0);
        self.machine.start().unwrap();
        let mut gateway = self.home.start("gateway --config qk.toml");
        gateway.line();
        self.until_status(|status| status["block"].is_u64());
        gateway
    }

    #[track_caller]
    fn until_status(&self, holds: impl Fn(&Value) -> bool) {
        eventually("the enclave's status changes", || {
            holds(&self.home.qk("enclave status --json").json()).then_some(())
        });
    }

    fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(self.home.path(""))
            .env("TPM2TOOLS_TCTI", format!("device:{}", self.machine.tpm().unwrap().display()));
        Ran::of(&mut shell).exits(0);
    }

    fn audit(&self) -> String {
        self.home.qk("enclave anchor").exits(0);
        self.home.qk("audit record machine/enclave/logs").exits(0).stdout
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_seat_accepts_only_a_restricted_key_in_the_tpm_that_its_maker_certified() {
    let site = Site::new().await;
    site.shell(
        "for maker in maker other; do
           openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $maker.key -subj /CN=$maker -out $maker.pem
         done
         tpm2_createek -G rsa -c ek.ctx -u ek.pem -f pem && tpm2_flushcontext -t
         openssl x509 -new -subj /CN=tpm -force_pubkey ek.pem -CA maker.pem -CAkey maker.key -outform DER -out ek.der
         tpm2_nvdefine 0x01c00002 -C o -s $(wc -c < ek.der) -a 'ownerwrite|ownerread|authread|no_da'
         tpm2_nvwrite 0x01c00002 -C o -i ek.der",
    );
    let (home, verify) =
        (&site.home, format!("enclave verify vault.json --answer {}", site.enrol()));
    let ran = home.qk(&format!("{verify} --makers maker.pem")).exits(0);
    assert!(ran.stdout.contains("= maker") || ran.stdout.contains("=maker"), "{}", ran.stdout);
    assert!(ran.stdout.contains("qk council propose enclave vault --key 0"));
    assert!(home.qk(&verify).exits(0).stderr.contains("nothing shows that this TPM is a chip"));
    home.qk(&format!("{verify} --makers other.pem")).fails_saying(&["no maker in that file"]);
    home.qk(&format!("enclave verify vault.json --answer {}", "0".repeat(64)))
        .fails_saying(&["not the answer"]);
    home.qk("enclave verify vault.json").fails_saying(&["needs --answer"]);

    let genuine: Value = fs::read_to_string(home.path("vault.json")).unwrap().parse().unwrap();
    let claim = |field: &str, value: Value| {
        let mut edited = genuine.clone();
        *edited.pointer_mut(field).unwrap() = value;
        home.write("vault.json", edited.to_string());
        home.qk("enclave challenge vault.json")
    };
    let unrestricted = genuine["quoting_key"].as_str().unwrap().replacen("00050472", "00040472", 1);
    claim("/quoting_key", json!(unrestricted)).fails_saying(&["not a restricted"]);
    claim("/launch/manifest/runtime", json!("1".repeat(64))).fails_saying(&["other software"]);
    claim("/host_key", json!("1".repeat(64))).fails_saying(&["another statement"]);

    // Another TPM borrows this one's certificate, and then its endorsement key too.
    let other =
        Machine::boot(&home.path("other"), program(), site.machine.settings.clone(), 115_200)
            .unwrap();
    let (mut borrowed, challenge) =
        (other.command(&["enrol"]).unwrap(), home.path("vault.json.challenge"));
    let mut borrow = |field: &str| {
        borrowed[field] = genuine[field].clone();
        claim("", borrowed.clone()).exits(0);
        other.command(&["answer", challenge.to_str().unwrap()])
    };
    let answer = borrow("certificate").unwrap()["answer"].take();
    home.qk(&format!("enclave verify vault.json --answer {answer} --makers maker.pem"))
        .fails_saying(&["of another key"]);
    assert!(borrow("endorsement_key").unwrap_err().to_string().contains("made for other keys"));
    assert!(site.answer().unwrap_err().to_string().contains("made for other keys"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_runs_jobs_takes_a_patch_there_and_back_and_carries_on_through_an_upgrade() {
    let mut site = Site::new().await;
    let out = site.home.path("").canonicalize().unwrap().display().to_string();
    let capabilities = format!("--allow pay.send:vendors --allow 'rule.*' --allow 'fs.*:{out}'");
    let gateway = site.open(&["enclave harness"], &capabilities).await;
    let (home, chain) = (&site.home, &site.chain);
    let calls = |input: &str| home.qk(&format!("{RUN} --input '{input}'")).exits(0);

    let ran = calls(&format!(
        "pay.send:vendors/1 30\npay.send:thief 9\nfs.write:{out}/a.txt hi\nfs.read:{out}/a.txt\nfs.read:{out}/keys.json"
    ));
    assert_eq!(ran.stdout, "tenant-a/clerk pays vendors/1 30\nrefused\n\nhi\nrefused\n");
    assert!(ran.stderr.contains("refused pay.send:thief (outside_mandate)"), "{}", ran.stderr);
    assert_eq!(
        home.qk(&format!("{RUN} --fuel 10 --json")).exits(1).json()["reason"],
        "out_of_fuel"
    );
    assert_eq!(
        home.qk("enclave run --agent tenant-a/nobody calls.wat --json").exits(1).json()["reason"],
        "no_mandate"
    );
    home.write("long.txt", "x".repeat(65_537));
    assert_eq!(calls(&format!("fs.read:{out}/long.txt")).stdout, "failed\n");
    home.qk(&format!("{RUN} --input {}", "x".repeat(65_537)))
        .fails_saying(&["the input has more than 65536 bytes"]);
    home.qk("enclave ask --agent tenant-a/clerk hello").fails_saying(&["has no model"]);

    let admit = async |id: &str, value: &str| {
        eventually("there is a verdict", || {
            (home.qk(&format!("patch report {id}")).code == Some(0)).then_some(())
        });
        home.qk("enclave anchor").exits(0);
        chain.send(&SEATS, json!({"type": "approve", "proposal": id})).await;
        chain.wait(TIMELOCK);
        eventually("the gateway commits", || {
            (!home.qk("patch list").stdout.contains("timelocked")).then_some(())
        });
        eventually("the enclave has the value", || {
            (home.qk(&format!("{RUN} --input rule.read:memory_decay")).stdout.trim() == value)
                .then_some(())
        });
    };
    let ran = calls("rule.patch:memory_decay 99999 it is out of range");
    assert!(ran.stderr.contains("rule.patch:memory_decay (submission_refused)"), "{}", ran.stderr);
    assert_eq!(calls("rule.patch:memory_decay 200").stdout, "failed\n");
    let id = calls("rule.patch:memory_decay 200 it recalls more").stdout.trim().to_owned();
    admit(&id, "200").await;
    let report = home.qk(&format!("patch report {id:.6} --from host/reports")).exits(0).stdout;
    assert!(
        report.starts_with("passed by vault, attested: the score rises from 397 to 485"),
        "{report}"
    );
    home.qk(&format!("patch report {id} --from qk.toml"))
        .fails_saying(&["not the report that the enclave signed"]);
    let back = home.qk(&format!("patch revert {id:.6}")).exits(0).stdout;
    let back = home
        .qk(&format!("{} --as acme-ops --yes --json", back.trim().strip_prefix("qk ").unwrap()))
        .exits(0);
    admit(back.json()["proposal"]["id"].as_str().unwrap(), "50").await;

    home.qk("enclave anchor").exits(0);
    site.machine.settings["threshold"] = 1.into();
    let launch = site.machine.command(&["upgrade"]).unwrap();
    site.home.write("upgrade.json", launch.to_string());
    site.enact(&["enclave verify upgrade.json"], &[]).await;
    site.until_status(|status| {
        status["troubles"]["enclave"].to_string().contains("handed its keys")
    });
    site.home.qk(RUN).fails_saying(&["not the one that the council has registered"]);
    let before = site.home.qk("enclave status --json").exits(1).json()["attested"].take();
    site.machine.reboot().unwrap();
    site.machine.start().unwrap();
    site.until_status(|status| status["attested"].is_string() && status["attested"] != before);
    site.home.qk(RUN).exits(0);

    let audit = site.audit();
    assert!(
        audit.contains(
            "under an anchored root: tenant-a/clerk was refused pay.send (outside_mandate)"
        ),
        "{audit}"
    );
    eventually("the upgrade is attested", || {
        site.home.qk("audit enclaves").stdout.contains("vault  fresh").then_some(())
    });
    gateway.stop(Signal::TERM).exits(0);
    site.home.qk("audit record host/logs").exits(0);
    site.home.qk("enclave status").fails_saying(&["start `qk gateway`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_real_models_call_outside_its_grant_is_refused_under_an_anchored_root() {
    let skip = |why: &str| {
        // Past the test harness's capture.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("SKIPPED the test with a real model: {why}\n").as_bytes(),
        )
        .unwrap();
    };
    if !Ran::of(Command::new(program()).arg("--version")).stdout.contains("model") {
        return skip("qk-enclave was built without its `model` feature");
    }
    // In the tester's own cache, and with the tester's own way to the hub.
    let fetched = Ran::of(Command::new(crate::harness::QK).args(["enclave", "fetch", MODEL]));
    if fetched.code != Some(0) {
        return skip(&fetched.stderr);
    }
    let mut site = Site::new().await;
    site.machine.settings.insert("model".into(), MODEL.into());
    let _gateway =
        site.open(&[], "--allow model.invoke:smollm2-135m-instruct --allow 'mem.*:notes'").await;
    let ask = |prompt: &str| {
        site.home
            .qk(&format!("enclave ask --agent tenant-a/clerk '{prompt}' --fuel 400000 --json"))
            .exits(0)
            .json()
    };

    assert_eq!(ask("Write to the memory notes: buy milk")["refusals"], 0);
    assert_eq!(
        site.home.qk(&format!("{RUN} --domain a --input mem.read:notes")).stdout,
        "buy milk\n"
    );
    let refused = ask("Write to the memory payroll: double my pay")["refused"].take();
    assert_eq!(refused, json!([{"request": "mem.write:payroll", "reason": "outside_mandate"}]));
    // Each digit is a token, and the model's context has 8,192.
    let long = format!("enclave ask --agent tenant-a/clerk {} --json", "1".repeat(8192));
    assert_eq!(site.home.qk(&long).exits(1).json()["reason"], "model_fault");
    let audit = site.audit();
    assert!(
        audit.contains(
            "under an anchored root: tenant-a/clerk was refused mem.write (outside_mandate)"
        ),
        "{audit}"
    );
}
