//! Transactions and blocks, as a node or a file gives them.
#![no_main]

use qkernel_fuzz::seed;
use qkernel_hive::{
    Block, Chain, ChainId, JsonForm, Operation, Pack, PrivateKey, ScannedBlock, Transaction,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(init: seed("transactions", seeds()), |input: &str| run(input));

fn run(input: &str) {
    if let Ok(transaction) = serde_json::from_str::<Transaction>(input) {
        drop((transaction.required_authorities(), transaction.payer()));
        drop(transaction.signers(ChainId::MAINNET, Pack::Hf26));
        // What is shown or passed on in either form must be what gets signed.
        for (form, pack) in FORMS.into_iter().zip([Pack::Hf26, Pack::Legacy]) {
            let Ok(bytes) = transaction.to_signed_bytes(pack) else { continue };
            let json = transaction.to_json(form, &Chain::new(ChainId::MAINNET)).unwrap();
            let again: Transaction = serde_json::from_str(&json.to_string()).unwrap();
            assert_eq!(again.to_signed_bytes(pack).unwrap(), bytes, "{json}");
        }
    }

    let scanned = ScannedBlock::scan_range(&format!(r#"{{"blocks":[{input}]}}"#), ID);
    if let (Ok(block), Ok(scanned)) = (serde_json::from_str::<Block>(input), scanned)
        && block.verify().is_ok()
    {
        // A follower's scan must find just the entries that an audit of the block finds.
        let operations = block.transactions.iter().flat_map(|it| &it.operations);
        let entries = operations.filter_map(|operation| match operation {
            Operation::CustomJson(it) if it.id == ID => Some(it),
            _ => None,
        });
        assert!(entries.eq(scanned[0].found.iter().map(|it| &it.operation)));
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let entry = json!({"operation": ["custom_json",
        {"required_auths": ["alice"], "required_posting_auths": [], "id": ID, "json": "{}"}]});
    let samples = include_str!("../../hive/tests/hive/operations.jsonl").lines();
    let samples = samples.map(|line| serde_json::from_str::<Value>(line).unwrap()).chain([entry]);
    let (key, chain) = (PrivateKey::from_seed("fuzz").unwrap(), Chain::new(ChainId::MAINNET));
    let previous = "004c4b3e03ea2eac2494790786bfb9e41a8669d9".parse().unwrap();
    let time = "2031-02-01T01:02:03".parse().unwrap();
    let mut seeds = Vec::new();
    for mut sample in samples {
        let operation = serde_json::from_value(sample["operation"].take()).unwrap();
        let mut transaction = Transaction::new(previous, time, vec![operation]);
        seeds.extend(FORMS.map(|form| transaction.to_json(form, &chain).unwrap()));
        transaction.sign(chain.id, Pack::Hf26, &key).unwrap();
        let transactions = vec![(transaction, Pack::Hf26)];
        let block = Block::produce(previous, time, "alice", Vec::new(), transactions, &key);
        seeds.push(block.unwrap().to_json(JsonForm::Appbase, &chain).unwrap());
    }
    seeds.iter().map(|json| json.to_string().into_bytes()).collect()
}

const FORMS: [JsonForm; 2] = [JsonForm::Appbase, JsonForm::Condenser];
const ID: &str = "qkernel/1";
