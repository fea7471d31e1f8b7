//! The Rust samples of the README and the manual, here so that they are compiled.
#![expect(dead_code, reason = "they would need a real realm to run")]

use std::fs;

use crate::harness::project_file;

#[test]
fn every_rust_sample_of_the_readme_and_the_manual_is_compiled_here() {
    // Formatting adds white space and commas.
    let bare = |code: &str| code.replace(|it: char| it.is_whitespace() || it == ',', "");
    let (compiled, mut count) = (bare(include_str!("samples.rs")), 0);
    let pages = fs::read_dir(project_file("docs")).unwrap().map(|it| it.unwrap().path());
    for page in pages.chain([project_file("README.md")]).filter(|it| it.is_file()) {
        let text = String::from_utf8_lossy(&fs::read(&page).unwrap()).into_owned();
        for block in text.split("```rust").skip(1) {
            let sample = block.split_once('\n').unwrap().1.split("```").next().unwrap();
            assert!(compiled.contains(&bare(sample)), "{}:\n{sample}", page.display());
            count += 1;
        }
    }
    assert!(count >= 4);
}

mod host {
    use qkernel_gateway::history::{NodeFeed, NodeFeedOptions};
    use qkernel_gateway::hive::{Chain, ChainId, Client};
    use qkernel_gateway::{Call, Completion, Gateway, Options};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let nodes = Client::new(["https://hive-a.example"], Chain::new(ChainId::MAINNET))?;
        let options =
            Options::new("acme-council".parse()?, "acme-host".parse()?, "/var/lib/qkernel")
                .following(NodeFeed::new(nodes.clone(), NodeFeedOptions::default()))
                .anchoring(nodes, std::env::var("QK_POSTING_KEY")?.parse()?);
        let gateway = Gateway::start(options)?;
        gateway.ready().wait()?;

        let clerk = gateway.agent("tenant-a/clerk");
        let permit = clerk.begin(&Call::new("pay.send:vendors/17").costing(30, "credits"))?;
        println!("the payment goes here");
        permit.finish(Completion::Succeeded)?;

        Ok(gateway.shutdown().wait()?)
    }
}

mod guarded_tool {
    use qkernel_gateway::{Agent, Call, Completion};

    async fn guarded(agent: &Agent, tool: impl Future) -> Result<(), Box<dyn std::error::Error>> {
        let permit = agent.begin_async(Call::new("net.get:example.com")).await?;
        let completion = tokio::select! {
            _ = tool => Completion::Succeeded,
            _ = permit.signal().fired() => Completion::Cancelled,
        };
        Ok(permit.finish(completion)?)
    }
}

mod approval {
    use qkernel_gateway::hive::PrivateKey;
    use qkernel_gateway::{Answer, Gateway, HeldCall};

    fn approve(
        gateway: &Gateway,
        call: &HeldCall,
        key: &PrivateKey,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let answer = Answer::new(call, "tenant-a".parse()?, true).signed_by(key);
        gateway.answer(answer).wait()?;
        Ok(())
    }
}
