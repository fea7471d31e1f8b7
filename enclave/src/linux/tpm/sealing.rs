//! Sealing a secret to a launch, and unsealing it.

use anyhow::{Context as _, Result};
use qkernel_airlock::{Launch, Version1};
use serde::{Deserialize, Serialize};
use tss_esapi::Context;
use tss_esapi::constants::{SessionType, Tss2ResponseCodeKind};
use tss_esapi::handles::KeyHandle;
use tss_esapi::interface_types::algorithm::PublicAlgorithm;
use tss_esapi::interface_types::ecc::EccCurve;
use tss_esapi::interface_types::resource_handles::Hierarchy;
use tss_esapi::interface_types::session_handles::{AuthSession, PolicySession};
use tss_esapi::structures::{
    Digest, KeyedHashScheme, Private, Public, PublicBuilder, PublicEccParametersBuilder,
    PublicKeyedHashParameters, SensitiveData, SymmetricDefinitionObject,
};
use tss_esapi::traits::{Marshall, UnMarshall};

use super::{PASSWORD, SHA256, Tpm, digest, fixed, primary, selection};

/// A secret that only its TPM opens, and only while the PCRs are those of one launch.
#[derive(Serialize, Deserialize)]
pub(in crate::linux) struct Sealed {
    version: Version1,
    #[serde(with = "hex")]
    public: Vec<u8>,
    #[serde(with = "hex")]
    private: Vec<u8>,
}

impl Sealed {
    pub(in crate::linux) fn parts(&self) -> Result<(Public, Private)> {
        Ok((Public::unmarshall(&self.public)?, self.private.clone().try_into()?))
    }
}

impl Tpm {
    /// The launch need not be the present one.
    pub(in crate::linux) fn seal(
        &mut self,
        secret: &SensitiveData,
        launch: &Launch,
    ) -> Result<Sealed> {
        let policy = self.in_session(SessionType::Trial, None, |tpm, session| {
            let session = PolicySession::try_from(session)?;
            tpm.policy_pcr(
                session,
                digest(launch.pcr_digest())?,
                selection(launch.pcrs().into_keys())?,
            )?;
            Ok(tpm.policy_get_digest(session)?)
        })?;
        // With `userWithAuth`, an empty password would open it whatever the PCRs hold.
        let template = PublicBuilder::new()
            .with_public_algorithm(PublicAlgorithm::KeyedHash)
            .with_name_hashing_algorithm(SHA256)
            .with_object_attributes(fixed().with_admin_with_policy(true).build()?)
            .with_auth_policy(policy)
            .with_keyed_hash_parameters(PublicKeyedHashParameters::new(KeyedHashScheme::Null))
            .with_keyed_hash_unique_identifier(Digest::default())
            .build()?;
        let made = self.under_storage_key(SessionType::Hmac, |tpm, parent, session| {
            let secret = Some(secret.clone());
            Ok(tpm.execute_with_session(Some(session), |tpm| {
                tpm.create(parent, template, None, secret, None, None)
            })?)
        })?;
        Ok(Sealed {
            version: Version1,
            public: made.out_public.marshall()?,
            private: made.out_private.to_vec(),
        })
    }

    /// Nothing if it was sealed to other PCR values than the TPM now holds.
    pub(in crate::linux) fn unseal(
        &mut self,
        sealed: &Sealed,
        launch: &Launch,
    ) -> Result<Option<SensitiveData>> {
        let (public, private) = sealed.parts()?;
        self.under_storage_key(SessionType::Policy, |tpm, parent, session| {
            tpm.policy_pcr(
                session.try_into()?,
                Digest::default(),
                selection(launch.pcrs().into_keys())?,
            )?;
            let object =
                tpm.execute_with_session(PASSWORD, |tpm| tpm.load(parent, private, public));
            let object =
                object.context("the sealed keys are damaged, or belong to another TPM")?.into();
            let opened = tpm.execute_with_session(Some(session), |tpm| tpm.unseal(object));
            tpm.flush_context(object)?;
            match opened {
                Err(tss_esapi::Error::Tss2Error(code))
                    if code.kind() == Some(Tss2ResponseCodeKind::PolicyFail) =>
                {
                    Ok(None)
                }
                opened => Ok(Some(opened?)),
            }
        })
    }

    fn under_storage_key<T>(
        &mut self,
        kind: SessionType,
        work: impl FnOnce(&mut Context, KeyHandle, AuthSession) -> Result<T>,
    ) -> Result<T> {
        let cipher = SymmetricDefinitionObject::AES_128_CFB;
        let parameters =
            PublicEccParametersBuilder::new_restricted_decryption_key(cipher, EccCurve::NistP256);
        let (parent, _) = primary(&mut self.context, Hierarchy::Owner, parameters, false)?;
        let result = self.in_session(kind, Some(parent), |tpm, session| work(tpm, parent, session));
        self.context.flush_context(parent.into())?;
        result
    }
}
