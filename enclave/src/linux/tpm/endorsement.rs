//! Proving that the quoting key lives in the TPM that its maker certified.

use anyhow::{Context as _, Result};
use qkernel_airlock::Challenge;
use tss_esapi::abstraction::{AsymmetricAlgorithmSelection, ek};
use tss_esapi::constants::{CapabilityType, SessionType};
use tss_esapi::handles::AuthHandle;
use tss_esapi::interface_types::key_bits::RsaKeyBits;
use tss_esapi::structures::CapabilityData;
use tss_esapi::traits::Marshall;

use super::{PASSWORD, Tpm};

impl Tpm {
    /// The quoting key and the endorsement key, marshalled, and the latter's certificate if there is one.
    pub(in crate::linux) fn public_keys(&mut self) -> Result<[Vec<u8>; 3]> {
        let key = ek::create_ek_object_2(&mut self.context, ENDORSEMENT, None)?;
        let (public, ..) = self.context.read_public(key)?;
        self.context.flush_context(key.into())?;
        let (handles, _) =
            self.context.get_capability(CapabilityType::Handles, CERTIFICATE_INDEX, 1)?;
        let certificate = match handles {
            CapabilityData::Handles(it)
                if it.iter().any(|it| u32::from(*it) == CERTIFICATE_INDEX) =>
            {
                ek::retrieve_ek_pubcert(&mut self.context, ENDORSEMENT)?
            }
            _ => Vec::new(),
        };
        Ok([self.quoting_public.marshall()?, public.marshall()?, certificate])
    }

    /// TPM2_ActivateCredential, which gives the secret only if this TPM holds both keys.
    pub(in crate::linux) fn answer(&mut self, challenge: Challenge) -> Result<Vec<u8>> {
        let (credential, seed) = (challenge.credential.try_into()?, challenge.seed.try_into()?);
        let (quoting, key) =
            (self.quoting, ek::create_ek_object_2(&mut self.context, ENDORSEMENT, None)?);
        let secret = self.in_session(SessionType::Policy, None, |tpm, session| {
            let (policy, (nonce, hash, reference)) = (session.try_into()?, Default::default());
            tpm.execute_with_session(PASSWORD, |tpm| {
                tpm.policy_secret(policy, AuthHandle::Endorsement, nonce, hash, reference, None)
            })?;
            Ok(tpm.execute_with_sessions((PASSWORD, Some(session), None), |tpm| {
                tpm.activate_credential(quoting, key, credential, seed)
            })?)
        });
        self.context.flush_context(key.into())?;
        Ok(secret
            .context("this TPM cannot open the challenge; it was made for other keys")?
            .to_vec())
    }
}

const ENDORSEMENT: AsymmetricAlgorithmSelection =
    AsymmetricAlgorithmSelection::Rsa(RsaKeyBits::Rsa2048);
const CERTIFICATE_INDEX: u32 = 0x01c0_0002;
