//! Models of the Llama architecture that chat in ChatML, on the CPU. Each token is the likeliest one.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Context, Error, Result, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use tokenizers::Tokenizer;

use crate::kernel::{Conversation, Model, Token};

struct Loaded {
    network: Llama,
    config: Config,
    tokenizer: Tokenizer,
    turn_start: u32,
    turn_end: u32,
}

struct Chat {
    model: Rc<Loaded>,
    cache: Cache,
    /// How many tokens the cache holds.
    position: usize,
    unread: Vec<u32>,
    /// The tokens of the answer, while one is open.
    answer: Option<Vec<u32>>,
}

pub(super) fn load(mut files: BTreeMap<String, Vec<u8>>) -> Result<Box<dyn Model>> {
    let config = files.remove("config.json").unwrap_or_default();
    let config: serde_json::Value = serde_json::from_slice(&config).context("in config.json")?;
    ensure!(
        config.get("model_type").is_some_and(|it| it == "llama"),
        "its model_type is not llama"
    );
    let config =
        serde_json::from_value::<LlamaConfig>(config).context("in config.json")?.into_config(false);
    let tokenizer = Tokenizer::from_bytes(files.remove("tokenizer.json").unwrap_or_default());
    let mut tokenizer = tokenizer.map_err(Error::msg).context("in tokenizer.json")?;
    // So that no prompt or result can pass for the end of a turn.
    tokenizer.set_encode_special_tokens(true);
    let marker = |token| tokenizer.token_to_id(token).context("it does not chat in ChatML");
    let (turn_start, turn_end) = (marker("<|im_start|>")?, marker("<|im_end|>")?);

    let mut tensors = HashMap::new();
    for (file, bytes) in files {
        let loaded = candle_core::safetensors::load_buffer(&bytes, &Device::Cpu);
        tensors.extend(loaded.with_context(|| format!("in {file}"))?);
    }
    let network =
        Llama::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config)?;
    Ok(Box::new(Rc::new(Loaded { network, config, tokenizer, turn_start, turn_end })))
}

impl Model for Rc<Loaded> {
    fn converse(&self, system: &str) -> Result<Box<dyn Conversation>> {
        let cache = Cache::new(true, DType::F32, &self.config, &Device::Cpu)?;
        let mut chat =
            Chat { model: Rc::clone(self), cache, position: 0, unread: Vec::new(), answer: None };
        chat.turn("system", system)?;
        Ok(Box::new(chat))
    }
}

impl Conversation for Chat {
    fn recall(&mut self, user: &str, answer: &str) -> Result<()> {
        self.turn("user", user)?;
        self.turn("assistant", answer)
    }

    fn say(&mut self, user: &str) -> Result<()> {
        if self.answer.replace(Vec::new()).is_some() {
            self.push(self.model.turn_end, "\n")?;
        }
        self.turn("user", user)?;
        self.push(self.model.turn_start, "assistant\n")
    }

    fn next(&mut self, limit: u64) -> Result<Token> {
        let context = self.model.config.max_position_embeddings;
        ensure!(
            self.position + self.unread.len() <= context,
            "the conversation has outgrown its {context} tokens"
        );
        // The last unread token is left for the step that writes.
        let count = self.unread.len().saturating_sub(1).min(BATCH.min(limit) as usize);
        if count > 0 {
            return self.forward(count).map(|_| Token::Read(count as u64));
        }
        let token = self.forward(1)?.flatten_all()?.argmax(0)?.to_scalar::<u32>()?;
        if token == self.model.turn_end {
            return Ok(Token::End);
        }
        self.unread.push(token);
        let answer = self.answer.get_or_insert_default();
        answer.push(token);
        self.model.tokenizer.decode(answer, true).map(Token::Wrote).map_err(Error::msg)
    }
}

impl Chat {
    fn turn(&mut self, role: &str, text: &str) -> Result<()> {
        self.push(self.model.turn_start, &format!("{role}\n{text}"))?;
        self.push(self.model.turn_end, "\n")
    }

    fn push(&mut self, marker: u32, text: &str) -> Result<()> {
        let encoded = self.model.tokenizer.encode(text, false).map_err(Error::msg)?;
        self.unread.extend([&[marker], encoded.get_ids()].concat());
        Ok(())
    }

    fn forward(&mut self, count: usize) -> Result<Tensor> {
        let tokens: Vec<u32> = self.unread.drain(..count.min(self.unread.len())).collect();
        let input = Tensor::new(tokens.as_slice(), &Device::Cpu)?.unsqueeze(0)?;
        let logits = self.model.network.forward(&input, self.position, &mut self.cache)?;
        self.position += tokens.len();
        Ok(logits)
    }
}

/// Few enough that the line is not left waiting long.
const BATCH: u64 = 32;

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokenizers::models::bpe::BPE;

    use super::*;

    #[test]
    fn a_conversation_ends_when_it_outgrows_the_models_positions() {
        let config = json!({
            "hidden_size": 4, "intermediate_size": 4, "vocab_size": 4, "num_hidden_layers": 1,
            "num_attention_heads": 1, "rms_norm_eps": 1e-5, "max_position_embeddings": 8,
        });
        let config = serde_json::from_value::<LlamaConfig>(config).unwrap().into_config(false);
        let network = Llama::load(VarBuilder::zeros(DType::F32, &Device::Cpu), &config).unwrap();
        let cache = Cache::new(true, DType::F32, &config, &Device::Cpu).unwrap();
        // The end of a turn is not in its vocabulary, so it would write for ever.
        let tokenizer = Tokenizer::new(BPE::default());
        let model = Rc::new(Loaded { network, config, tokenizer, turn_start: 0, turn_end: 4 });
        let mut chat = Chat { model, cache, position: 0, unread: vec![0; 5], answer: None };

        assert!(matches!(chat.next(100).unwrap(), Token::Read(4)));
        for _ in 0..4 {
            assert!(matches!(chat.next(100).unwrap(), Token::Wrote(_)));
        }
        let error = chat.next(100).err().unwrap();
        assert_eq!(error.to_string(), "the conversation has outgrown its 8 tokens");
    }
}
