//! The certificates and the key that TLS runs on, and the rustls configuration made of them.
//!
//! Invariant: only the supervisor reads the files. A worker is handed contents that have already
//! made a configuration, so what is on disk cannot keep it from starting.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, InconsistentKeys, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};

use crate::settings::Security;

const MAX_FILE_BYTES: u64 = 1 << 20;
const HAS_CIPHERS: &str = "the provider has ciphers for TLS 1.2 and 1.3";

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// What is wrong, and with which file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{setting} {} {cause}", path.display())]
pub struct BadFile {
    setting: String,
    path: PathBuf,
    cause: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    chain: PemFile,
    key: PemFile,
    client_ca: Option<PemFile>,
    needs_client_certificate: bool,
}

impl Credentials {
    /// Reads the files without judging their contents. There are none when TLS is off.
    pub fn read(security: &Security) -> Result<Option<Self>, BadFile> {
        let (Some(chain), Some(key)) = (&security.tls_cert, &security.tls_key) else {
            return Ok(None);
        };
        let client_ca = security.tls_client_ca.as_deref();
        Ok(Some(Self {
            chain: PemFile::read("tls_cert", chain)?,
            key: PemFile::read("tls_key", key)?,
            client_ca: client_ca.map(|path| PemFile::read("tls_client_ca", path)).transpose()?,
            needs_client_certificate: security.tls_client_auth,
        }))
    }

    pub fn server_config(&self) -> Result<Arc<ServerConfig>, BadFile> {
        let (chain, key) = (self.chain.certificates()?, self.key.private_key()?);
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect(HAS_CIPHERS)
            .with_client_cert_verifier(self.client_verifier()?)
            .with_single_cert(chain, key);
        config.map(Arc::new).map_err(|error| match error {
            rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => self.key.blame(
                format!("does not match the first certificate in {}", self.chain.path.display()),
            ),
            rustls::Error::InvalidCertificate(cause) => self.chain.unusable(cause),
            error => self.key.unusable(error),
        })
    }

    /// For a replica. It trusts the client issuers and the certificates of its own chain, and shows
    /// that chain if it would ask a client for one.
    pub fn client_config(&self) -> Result<Arc<ClientConfig>, BadFile> {
        let mut issuers = RootCertStore::empty();
        self.client_ca
            .iter()
            .chain([&self.chain])
            .try_for_each(|file| file.add_to(&mut issuers))?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect(HAS_CIPHERS)
            .with_root_certificates(issuers);
        if !self.needs_client_certificate {
            return Ok(Arc::new(config.with_no_client_auth()));
        }
        let config =
            config.with_client_auth_cert(self.chain.certificates()?, self.key.private_key()?);
        config.map(Arc::new).map_err(|error| self.key.unusable(error))
    }

    fn client_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>, BadFile> {
        let Some(file) = &self.client_ca else { return Ok(WebPkiClientVerifier::no_client_auth()) };
        let mut issuers = RootCertStore::empty();
        file.add_to(&mut issuers)?;
        let mut verifier = WebPkiClientVerifier::builder_with_provider(issuers.into(), provider());
        if !self.needs_client_certificate {
            verifier = verifier.allow_unauthenticated();
        }
        verifier.build().map_err(|error| file.unusable(error))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct PemFile {
    setting: String,
    path: PathBuf,
    #[serde(with = "serde_bytes")]
    contents: Vec<u8>,
}

impl PemFile {
    fn read(setting: &str, path: &Path) -> Result<Self, BadFile> {
        let mut file = Self { setting: setting.into(), path: path.into(), contents: Vec::new() };
        file.fill().map_err(|error| file.blame(format!("cannot be read: {error}")))?;
        Ok(file)
    }

    fn fill(&mut self) -> io::Result<()> {
        // Opening a pipe could wait for ever.
        if !fs::metadata(&self.path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::open(&self.path)?.take(MAX_FILE_BYTES + 1);
        if file.read_to_end(&mut self.contents)? as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it has more than {MAX_FILE_BYTES} bytes")));
        }
        Ok(())
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, BadFile> {
        match CertificateDer::pem_slice_iter(&self.contents).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            Ok(_) => Err(self.blame("holds no PEM certificate")),
            Err(_) => Err(self.damaged()),
        }
    }

    fn add_to(&self, issuers: &mut RootCertStore) -> Result<(), BadFile> {
        let mut certificates = self.certificates()?.into_iter();
        certificates.try_for_each(|it| issuers.add(it)).map_err(|error| self.unusable(error))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, BadFile> {
        PrivateKeyDer::from_pem_slice(&self.contents).map_err(|error| match error {
            pem::Error::NoItemsFound => self.blame("holds no PEM private key without a passphrase"),
            _ => self.damaged(),
        })
    }

    /// Leaves out the parser's own words, which can quote the file.
    fn damaged(&self) -> BadFile {
        self.blame("holds PEM that is damaged or cut short")
    }

    fn unusable(&self, cause: impl Display) -> BadFile {
        self.blame(format!("cannot be used: {cause}"))
    }

    fn blame(&self, cause: impl Into<String>) -> BadFile {
        BadFile { setting: self.setting.clone(), path: self.path.clone(), cause: cause.into() }
    }
}
