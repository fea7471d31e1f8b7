//! Transactions: their bytes, ids and signatures.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    AuthorityError, BlockId, Chain, ChainId, Digest, JsonForm, Operation, Pack, PrivateKey,
    PublicKey, RequiredAuthorities, SerializeError, Signature, SignatureError, Time, TransactionId,
    hash::truncated,
    wire::{binary::Packer, json::respell, layout::RESERVED},
};

/// A transaction with the signatures it has so far.
///
/// Make one by reading either of Hive's JSON forms with serde_json. It is written in the appbase
/// form, which is also the file that wax and clive pass between signers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transaction {
    /// The low 16 bits of a recent block's number.
    #[doc(hidden)]
    pub ref_block_num: u16,
    /// Four bytes of that block's id, which keep the transaction off other forks.
    #[doc(hidden)]
    pub ref_block_prefix: u32,
    /// When it can no longer enter a block.
    #[doc(hidden)]
    pub expiration: Time,
    /// What it does, all or nothing.
    #[doc(hidden)]
    pub operations: Vec<Operation>,
    /// Reserved; leave it empty.
    #[serde(default)]
    #[doc(hidden)]
    pub extensions: Vec<Value>,
    /// Signatures over its digest.
    #[serde(default)]
    #[doc(hidden)]
    pub signatures: Vec<Signature>,
}

#[doc(hidden)]
impl Transaction {
    /// How far past the head block's time an expiration may lie.
    pub const MAX_LIFETIME_SECONDS: u32 = 86_400;

    /// An unsigned transaction that is valid only on a chain that holds the block `reference`.
    pub fn new(reference: BlockId, expiration: Time, operations: Vec<Operation>) -> Self {
        let (ref_block_num, ref_block_prefix) = reference.tapos();
        let (extensions, signatures) = (Vec::new(), Vec::new());
        Self { ref_block_num, ref_block_prefix, expiration, operations, extensions, signatures }
    }

    /// Its id when signed in `pack`.
    pub fn id(&self, pack: Pack) -> Result<TransactionId, SerializeError> {
        let hash = Digest::of(&[&self.to_bytes(pack)?]);
        Ok(TransactionId::from_bytes(truncated(hash.as_bytes())))
    }

    /// What a key signs.
    pub fn digest(&self, chain: ChainId, pack: Pack) -> Result<Digest, SerializeError> {
        Ok(Digest::of(&[chain.as_bytes(), &self.to_bytes(pack)?]))
    }

    /// Adds the signature of `key`, unless it has signed already. Nothing else changes.
    pub fn sign(
        &mut self,
        chain: ChainId,
        pack: Pack,
        key: &PrivateKey,
    ) -> Result<(), SerializeError> {
        let digest = self.digest(chain, pack)?;
        if !self.signatures.iter().any(|it| it.recover(&digest) == Ok(key.public_key())) {
            self.signatures.push(key.sign(&digest));
        }
        Ok(())
    }

    /// The key behind each signature, in order. Fails on signatures that a node would refuse.
    pub fn signers(&self, chain: ChainId, pack: Pack) -> Result<Vec<PublicKey>, SignatureError> {
        let digest = self.digest(chain, pack)?;
        let mut signers = Vec::new();
        for signature in &self.signatures {
            if !signature.is_canonical() {
                return Err(SignatureError::NotCanonical);
            }
            let signer = signature.recover(&digest)?;
            if signers.contains(&signer) {
                return Err(SignatureError::Duplicate(signer));
            }
            signers.push(signer);
        }
        Ok(signers)
    }

    /// Whose signatures its operations need.
    pub fn required_authorities(&self) -> Result<RequiredAuthorities, AuthorityError> {
        let mut required = RequiredAuthorities::default();
        for operation in &self.operations {
            required.merge(operation.required_authorities()?);
        }
        Ok(required)
    }

    /// The one account that pays its resource credits, if that can be told.
    pub fn payer(&self) -> Option<String> {
        match self.operations.first()? {
            Operation::RecoverAccount(it) => Some(it.account_to_recover.clone()),
            Operation::WitnessSetProperties(it) => Some(it.owner.clone()),
            first => Some(first.required_authorities().ok()?.accounts().next()?.0.to_owned()),
        }
    }

    /// Its bytes without signatures.
    pub fn to_bytes(&self, pack: Pack) -> Result<Vec<u8>, SerializeError> {
        Ok(self.pack(pack)?.bytes)
    }

    /// Its bytes with signatures, as in a block.
    pub fn to_signed_bytes(&self, pack: Pack) -> Result<Vec<u8>, SerializeError> {
        let mut out = self.pack(pack)?;
        out.varint(self.signatures.len());
        self.signatures.iter().for_each(|signature| out.raw(signature.as_bytes()));
        Ok(out.bytes)
    }

    /// The transaction as `chain` writes it in `form`.
    pub fn to_json(&self, form: JsonForm, chain: &Chain) -> Result<Value, SerializeError> {
        let operations = self.operations.iter().map(|operation| operation.to_json(form, chain));
        let mut extensions = json!(self.extensions);
        respell(&RESERVED, &mut extensions, form, chain);
        Ok(json!({
            "ref_block_num": self.ref_block_num,
            "ref_block_prefix": self.ref_block_prefix,
            "expiration": self.expiration,
            "operations": operations.collect::<Result<Value, _>>()?,
            "extensions": extensions,
            "signatures": self.signatures,
        }))
    }

    fn pack(&self, pack: Pack) -> Result<Packer, SerializeError> {
        let mut out = Packer::new(pack);
        out.raw(&self.ref_block_num.to_le_bytes());
        out.raw(&self.ref_block_prefix.to_le_bytes());
        out.raw(&self.expiration.unix().to_le_bytes());
        out.varint(self.operations.len());
        self.operations.iter().try_for_each(|operation| operation.pack(&mut out))?;
        out.value(&RESERVED, &json!(self.extensions)).map_err(|it| it.within("extensions"))?;
        Ok(out)
    }
}
