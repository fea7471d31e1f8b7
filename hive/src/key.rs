//! secp256k1 keys and recoverable signatures, in Hive's spellings.

use std::{fmt, io, str::FromStr};

use ripemd::{Digest as _, Ripemd160};
use secp256k1::{
    Message, SECP256K1, SecretKey,
    ecdsa::{RecoverableSignature, RecoveryId},
};
use zeroize::Zeroizing;

use crate::{
    Digest, KeyPrefix, ParseError, SerializeError,
    hash::{hex_bytes, truncated},
    text::travels_as_text,
};

/// A secret key. It is erased when dropped, and neither `Debug` nor an error ever shows it.
#[derive(Clone)]
pub struct PrivateKey {
    // Boxed, so that moving the key leaves no copies behind.
    secret: Box<Secret>,
    public: PublicKey,
}

impl PrivateKey {
    /// A fresh key from the operating system's random source.
    #[doc(hidden)]
    pub fn random() -> io::Result<Self> {
        let mut secret = Zeroizing::new([0; 32]);
        getrandom::fill(secret.as_mut()).map_err(io::Error::other)?;
        Self::from_bytes(*secret).map_err(io::Error::other)
    }

    /// The key with this secret. Fails for zero, and for the few values above the curve's order.
    #[doc(hidden)]
    pub fn from_bytes(secret: [u8; 32]) -> Result<Self, ParseError> {
        let secret = SecretKey::from_byte_array(secret)
            .map_err(|_| ParseError("the private key is out of range; make a new one".into()))?;
        let public = PublicKey(secret.public_key(SECP256K1).serialize());
        Ok(Self { secret: Box::new(Secret(secret)), public })
    }

    /// The key whose secret is SHA-256 of `seed`. A testnet's `initminer` has the seed `init_key`.
    #[doc(hidden)]
    pub fn from_seed(seed: &str) -> Result<Self, ParseError> {
        Self::from_bytes(*Digest::of(&[seed.as_bytes()]).as_bytes())
    }

    /// The key that wallets derive from a master password. `role` is a [`Role`](crate::Role), or `"memo"`.
    #[doc(hidden)]
    pub fn from_password(
        account: &str,
        role: impl AsRef<str>,
        password: &str,
    ) -> Result<Self, ParseError> {
        Self::from_seed(&Zeroizing::new([account, role.as_ref(), password].concat()))
    }

    /// Reads the wallet import format. White space and a byte-order mark around it are ignored.
    pub fn from_wif(wif: &str) -> Result<Self, ParseError> {
        let wif = wif.trim_start_matches('\u{feff}').trim();
        let mut bytes = Zeroizing::new([0; 37]);
        let length = bs58::decode(wif).onto(bytes.as_mut_slice());
        let problem = match (length, bytes.split_at(33)) {
            (Ok(37), (body @ [WIF_VERSION, secret @ ..], checksum)) => {
                if checksum == wif_checksum(body) {
                    return Self::from_bytes(truncated(secret));
                }
                "the private key's checksum is wrong; look for a mistyped character"
            }
            _ if wif.parse::<PublicKey>().is_ok() => {
                "this is a public key; give the private key, which begins with 5"
            }
            _ if wif.starts_with("P5") => {
                "this looks like a master password; give the private key, which begins with 5"
            }
            _ => "this is not a private key, which has 51 characters and begins with 5",
        };
        Err(ParseError(problem.into()))
    }

    /// The wallet import format, in a string that is erased when dropped.
    #[doc(hidden)]
    pub fn to_wif(&self) -> Zeroizing<String> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(37));
        bytes.push(WIF_VERSION);
        bytes.extend_from_slice(self.secret.0.as_ref());
        let checksum = wif_checksum(&bytes);
        bytes.extend(checksum);
        Zeroizing::new(bs58::encode(bytes.as_slice()).into_string())
    }

    /// The public half.
    pub fn public_key(&self) -> PublicKey {
        self.public
    }

    /// Signs deterministically (RFC 6979), with a low s.
    pub fn sign(&self, digest: &Digest) -> Signature {
        let (recovery, compact) = SECP256K1
            .sign_ecdsa_recoverable(Message::from_digest(*digest.as_bytes()), &self.secret.0)
            .serialize_compact();
        let mut bytes = [31 + recovery as u8; 65];
        let [_, r_and_s @ ..] = &mut bytes;
        *r_and_s = compact;
        Signature(bytes)
    }
}

impl FromStr for PrivateKey {
    type Err = ParseError;

    fn from_str(wif: &str) -> Result<Self, ParseError> {
        Self::from_wif(wif)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("public", &self.public).finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Secret(SecretKey);

impl Drop for Secret {
    fn drop(&mut self) {
        self.0.non_secure_erase();
    }
}

/// A compressed public key, ordered as nodes order keys.
///
/// It parses with any prefix and displays with `STM`. It need not be a point on the curve: the
/// chain holds keys that are not, such as all zeros for "nobody".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey([u8; 33]);

impl PublicKey {
    /// Wraps a compressed point.
    pub const fn from_bytes(bytes: [u8; 33]) -> Self {
        Self(bytes)
    }

    /// The compressed point.
    pub const fn as_bytes(&self) -> &[u8; 33] {
        &self.0
    }

    /// The key as a network with this prefix writes it.
    pub fn with_prefix(&self, prefix: KeyPrefix) -> String {
        let bytes = [self.0.as_slice(), &self.checksum()].concat();
        format!("{prefix}{}", bs58::encode(bytes).into_string())
    }

    fn checksum(&self) -> [u8; 4] {
        truncated(&Ripemd160::digest(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // The error never quotes the text, which may be a secret pasted in the wrong place.
        let malformed =
            || ParseError("this is not a public key, which is STM and 50 more characters".into());
        let (prefix, base58) = text.split_at_checked(3).ok_or_else(malformed)?;
        let mut bytes = [0; 37];
        if prefix.parse::<KeyPrefix>().is_err() || bs58::decode(base58).onto(&mut bytes) != Ok(37) {
            return Err(malformed());
        }
        let [point @ .., a, b, c, d] = bytes;
        Some(Self(point)).filter(|key| key.checksum() == [a, b, c, d]).ok_or_else(|| {
            ParseError("the public key's checksum is wrong; look for a mistyped character".into())
        })
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.with_prefix(KeyPrefix::STM))
    }
}

travels_as_text!(PublicKey);

hex_bytes! {
    /// A recovery byte, r and s.
    Signature, 65, "a signature (130 hex digits)"
}

impl Signature {
    /// The key that signed `digest`. Over any other digest, this is some unrelated key.
    pub fn recover(&self, digest: &Digest) -> Result<PublicKey, SignatureError> {
        let [first @ 27..=34, r_and_s @ ..] = &self.0 else {
            return Err(SignatureError::Unrecoverable);
        };
        let message = Message::from_digest(*digest.as_bytes());
        RecoveryId::try_from(i32::from((first - 27) % 4))
            .and_then(|recovery| RecoverableSignature::from_compact(r_and_s, recovery))
            .and_then(|signature| SECP256K1.recover_ecdsa(message, &signature))
            .map(|key| PublicKey(key.serialize()))
            .map_err(|_| SignatureError::Unrecoverable)
    }

    /// Whether nodes take this s. They mean to demand a low one, but let some high ones pass.
    #[doc(hidden)]
    pub fn is_canonical(&self) -> bool {
        let (_, s) = self.0.split_at(33);
        s < [0xa0, 0x20].as_slice()
    }
}

/// Why signatures name no set of keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignatureError {
    /// No key could have made it.
    #[error("a signature is damaged, so no key can be recovered from it; sign again")]
    Unrecoverable,
    /// Its s is too high.
    #[error("a signature is not canonical, so nodes refuse it; sign again")]
    NotCanonical,
    /// One key signed twice.
    #[error("{0} signed twice, which nodes refuse; remove one of its signatures")]
    Duplicate(PublicKey),
    /// What was signed cannot be serialized.
    #[error(transparent)]
    Serialize(#[from] SerializeError),
}

fn wif_checksum(body: &[u8]) -> [u8; 4] {
    truncated(Digest::of(&[Digest::of(&[body]).as_bytes()]).as_bytes())
}

const WIF_VERSION: u8 = 0x80;
