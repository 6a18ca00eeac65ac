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

    /// The parser passes over a section whose first line has anything before it: a byte order mark,
    /// an indent, or the end of a file that was joined to it without a line break.
    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.contents).replace('\u{feff}', "");
        let text = text.replace("----------BEGIN", "-----\n-----BEGIN");
        text.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect()
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, BadFile> {
        match CertificateDer::pem_slice_iter(self.text().as_bytes()).collect::<Result<Vec<_>, _>>()
        {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            Ok(_) => Err(self.lacks("certificate")),
            Err(_) => Err(self.damaged()),
        }
    }

    fn add_to(&self, issuers: &mut RootCertStore) -> Result<(), BadFile> {
        let mut certificates = self.certificates()?.into_iter();
        certificates.try_for_each(|it| issuers.add(it)).map_err(|error| self.unusable(error))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, BadFile> {
        PrivateKeyDer::from_pem_slice(self.text().as_bytes()).map_err(|error| match error {
            pem::Error::NoItemsFound => self.lacks("private key without a passphrase"),
            _ => self.damaged(),
        })
    }

    fn lacks(&self, section: &str) -> BadFile {
        let cause = match self.contents[..] {
            // The tag of an ASN.1 sequence.
            [0x30, ..] => ": it is binary, as DER and PKCS#12 are; convert it with openssl",
            _ if self.contents.starts_with(b"LS0tLS1CRUdJT") => {
                ": it is PEM in another layer of Base64; decode it"
            }
            _ if self.contents.contains(&0) => {
                ": it has NUL bytes, as UTF-16 text does; save it as UTF-8"
            }
            _ => "",
        };
        self.blame(format!("holds no PEM {section}{cause}"))
    }

    /// Leaves out the parser's own words, which can quote the file.
    fn damaged(&self) -> BadFile {
        self.blame("holds PEM that is damaged or cut short, or has lost its line breaks")
    }

    fn unusable(&self, cause: impl Display) -> BadFile {
        self.blame(format!("cannot be used: {cause}"))
    }

    fn blame(&self, cause: impl Into<String>) -> BadFile {
        BadFile { setting: self.setting.clone(), path: self.path.clone(), cause: cause.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CERTIFICATE: &str =
        "-----BEGIN CERTIFICATE-----\nAAEC\nAwQF\n-----END CERTIFICATE-----\n";

    fn file(contents: impl Into<Vec<u8>>) -> PemFile {
        PemFile { setting: "tls_cert".into(), path: "a.pem".into(), contents: contents.into() }
    }

    #[test]
    fn every_section_is_read_however_the_file_was_saved() {
        for saved in [
            CERTIFICATE.to_owned(),
            CERTIFICATE.trim_end().to_owned(),
            format!("\u{feff}{CERTIFICATE}"),
            format!("Bag Attributes\n{CERTIFICATE}"),
            CERTIFICATE.replace('\n', "\r\n"),
            CERTIFICATE.replace('\n', "\r"),
            CERTIFICATE.replace('\n', " \n\t"),
        ] {
            let expected = [0; 2].map(|_| CertificateDer::from(vec![0, 1, 2, 3, 4, 5]));
            assert_eq!(file(saved.repeat(2)).certificates().unwrap(), expected, "{saved:?}");
            let key = file(saved.replace("CERTIFICATE", "PRIVATE KEY")).private_key().unwrap();
            assert_eq!(key.secret_der(), [0, 1, 2, 3, 4, 5]);
        }
    }

    #[test]
    fn another_form_is_called_what_it_is() {
        for (contents, cause) in [
            (CERTIFICATE.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16"),
            (vec![0x30, 0x82, 1, 0], "DER"),
            (b"LS0tLS1CRUdJTiBD".to_vec(), "Base64"),
            (CERTIFICATE.replace('\n', "\\n").into(), "line breaks"),
            (format!("# {CERTIFICATE}").into(), "no PEM certificate"),
        ] {
            let complaint = file(contents).certificates().unwrap_err().to_string();
            assert!(complaint.contains(cause), "{complaint}");
        }
    }
}
