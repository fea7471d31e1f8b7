//! The TPM: its keys and sessions, measuring and quoting.

mod endorsement;
pub(super) mod sealing;

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use qkernel_airlock::{Launch, Quote};
use qkernel_charter::{EnclaveKey, Hash, Signature};
use tss_esapi::attributes::{ObjectAttributesBuilder, SessionAttributesBuilder};
use tss_esapi::constants::{CapabilityType, SessionType, tss};
use tss_esapi::handles::{KeyHandle, ObjectHandle, PcrHandle, SessionHandle};
use tss_esapi::interface_types::algorithm::{HashingAlgorithm, PublicAlgorithm};
use tss_esapi::interface_types::ecc::EccCurve;
use tss_esapi::interface_types::resource_handles::Hierarchy;
use tss_esapi::interface_types::session_handles::AuthSession;
use tss_esapi::structures::{
    self as tpm, CapabilityData, Digest, DigestValues, EccParameter, EccPoint, EccScheme,
    HashScheme, PcrSelectionList, PcrSlot, Public, PublicBuilder, PublicEccParametersBuilder,
    SignatureScheme, SymmetricDefinition,
};
use tss_esapi::traits::Marshall;
use tss_esapi::{Context, TctiNameConf};

pub(super) struct Tpm {
    context: Context,
    quoting: KeyHandle,
    quoting_public: Public,
}

impl Tpm {
    pub(super) fn open(device: &Path) -> Result<Self> {
        let name = TctiNameConf::Device(device.to_string_lossy().parse()?);
        let mut context = Context::new(name).with_context(|| {
            format!(
                "cannot open the TPM {}; check the path, and that this user may use it",
                device.display()
            )
        })?;
        // Without a resource manager, the objects of a process that was killed still fill the TPM.
        let left =
            context.get_capability(CapabilityType::Handles, tss::TPM2_TRANSIENT_FIRST, 16)?;
        if let (CapabilityData::Handles(handles), _) = left {
            for handle in handles.into_inner() {
                let object = context.tr_from_tpm_public(handle)?;
                context.flush_context(object)?;
            }
        }
        let scheme = EccScheme::EcDsa(HashScheme::new(SHA256));
        let parameters =
            PublicEccParametersBuilder::new_unrestricted_signing_key(scheme, EccCurve::NistP256);
        let (quoting, quoting_public) =
            primary(&mut context, Hierarchy::Endorsement, parameters.with_restricted(true), true)?;
        Ok(Self { context, quoting, quoting_public })
    }

    pub(super) fn pcr(&mut self, pcr: u8) -> Result<Hash> {
        let (_, _, values) = self.context.pcr_read(selection([pcr])?)?;
        let value = values.value().first().and_then(|it| it.value().try_into().ok());
        value.map(Hash).with_context(|| format!("the TPM has no PCR {pcr} in a SHA-256 bank"))
    }

    /// Extends the PCR with the manifest, unless an earlier start since this boot did just that.
    pub(super) fn measure(&mut self, launch: &Launch) -> Result<()> {
        let (pcr, value) = (launch.pcr, self.pcr(launch.pcr)?);
        if value == launch.manifest.pcr_value() {
            return Ok(());
        }
        ensure!(
            value == Hash([0; 32]),
            "PCR {pcr} already holds another measurement; reboot, or if the boot itself uses that PCR, set another as `pcr`"
        );
        let mut digests = DigestValues::new();
        digests.set(SHA256, digest(launch.manifest.digest())?);
        let handle = PcrHandle::try_from(u32::from(pcr))?;
        Ok(self.context.execute_with_session(PASSWORD, |tpm| tpm.pcr_extend(handle, digests))?)
    }

    pub(super) fn quoting_key(&self) -> Result<EnclaveKey> {
        let Public::Ecc { unique, .. } = &self.quoting_public else {
            bail!("the quoting key is not ECC")
        };
        let [.., last] = padded(unique.y())?;
        Ok(EnclaveKey(
            [&[2 | (last & 1)], padded(unique.x())?.as_slice()].concat().as_slice().try_into()?,
        ))
    }

    pub(super) fn quote(&mut self, launch: &Launch, statement: &str) -> Result<Quote> {
        let (key, pcrs) = (self.quoting, selection(launch.pcrs().into_keys())?);
        let data = Hash::of(statement.as_bytes()).0.to_vec().try_into()?;
        let quoted = self.context.execute_with_session(PASSWORD, |tpm| {
            tpm.quote(key, data, SignatureScheme::Null, pcrs)
        });
        let (attest, tpm::Signature::EcDsa(signed)) = quoted.context("the TPM does not quote")?
        else {
            bail!("the TPM's signature is not ECDSA");
        };
        let halves = [padded(signed.signature_r())?, padded(signed.signature_s())?];
        Ok(Quote {
            attest: attest.marshall()?,
            signature: Signature(halves.as_flattened().try_into()?),
        })
    }

    /// With a `salt` key, a secret crosses the bus encrypted: to the TPM in an HMAC session, and from it in a policy session.
    fn in_session<T>(
        &mut self,
        kind: SessionType,
        salt: Option<KeyHandle>,
        work: impl FnOnce(&mut Context, AuthSession) -> Result<T>,
    ) -> Result<T> {
        let tpm = &mut self.context;
        let session = tpm.start_auth_session(
            salt,
            None,
            None,
            kind,
            SymmetricDefinition::AES_128_CFB,
            SHA256,
        )?;
        let session = session.context("the TPM gives no session")?;
        let (attributes, mask) = SessionAttributesBuilder::new()
            .with_decrypt(salt.is_some() && kind == SessionType::Hmac)
            .with_encrypt(salt.is_some() && kind == SessionType::Policy)
            .build();
        tpm.tr_sess_set_attributes(session, attributes, mask)?;
        let result = work(tpm, session);
        tpm.flush_context(ObjectHandle::from(SessionHandle::from(session)))?;
        result
    }
}

/// A restricted P-256 key. One template and one TPM always give the same.
fn primary(
    context: &mut Context,
    hierarchy: Hierarchy,
    parameters: PublicEccParametersBuilder,
    signs: bool,
) -> Result<(KeyHandle, Public)> {
    let attributes =
        fixed().with_sensitive_data_origin(true).with_user_with_auth(true).with_restricted(true);
    let template = PublicBuilder::new()
        .with_public_algorithm(PublicAlgorithm::Ecc)
        .with_name_hashing_algorithm(SHA256)
        .with_object_attributes(attributes.with_sign_encrypt(signs).with_decrypt(!signs).build()?)
        .with_ecc_parameters(parameters.build()?)
        .with_ecc_unique_identifier(EccPoint::default())
        .build()?;
    let made = context.execute_with_session(PASSWORD, |tpm| {
        tpm.create_primary(hierarchy, template, None, None, None, None)
    });
    let made = made.with_context(|| {
        format!("the TPM makes no key; its {hierarchy:?} hierarchy must have no password")
    })?;
    Ok((made.key_handle, made.out_public))
}

/// Without `noDA`, three power cuts would lock the enclave out.
fn fixed() -> ObjectAttributesBuilder {
    ObjectAttributesBuilder::new().with_fixed_tpm(true).with_fixed_parent(true).with_no_da(true)
}

fn selection(pcrs: impl IntoIterator<Item = u8>) -> Result<PcrSelectionList> {
    let slots =
        pcrs.into_iter().map(|pcr| PcrSlot::try_from(1_u32.checked_shl(pcr.into()).unwrap_or(0)));
    Ok(PcrSelectionList::builder()
        .with_selection(SHA256, &slots.collect::<Result<Vec<_>, _>>()?)
        .build()?)
}

fn digest(hash: Hash) -> Result<Digest> {
    Ok(hash.0.as_slice().try_into()?)
}

/// A TPM may leave out leading zeros.
fn padded(number: &EccParameter) -> Result<[u8; 32]> {
    let zeros = vec![0; 32_usize.saturating_sub(number.len())];
    Ok([zeros.as_slice(), number.value()].concat().as_slice().try_into()?)
}

const SHA256: HashingAlgorithm = HashingAlgorithm::Sha256;
const PASSWORD: Option<AuthSession> = Some(AuthSession::Password);
