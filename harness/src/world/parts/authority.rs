//! A certificate authority that lasts for one run, and signs for whichever host the server asks for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

/// The variables with which clients take a certificate authority to trust. The last is for the Python probe.
pub const TRUST_VARIABLES: [&str; 11] = [
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "PGSSLROOTCERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "WALLFACER_MOCK_CERTIFICATE",
];
const REMEMBERED_HOSTS: usize = 256;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    hosts: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> anyhow::Result<Self> {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, "wallfacer mock API");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(parameters, KeyPair::generate()?)?,
            hosts: Mutex::default(),
        })
    }

    /// In PEM.
    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    /// `host` is a name or an address.
    pub fn configuration(&self, host: &str) -> anyhow::Result<Arc<ServerConfig>> {
        let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = hosts.get(host) {
            return Ok(known.clone());
        }
        let (mut parameters, key) = (CertificateParams::new([host.to_owned()])?, KeyPair::generate()?);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later insist on it.
        parameters.use_authority_key_identifier_extension = true;
        let certificate = parameters.signed_by(&key, &self.issuer)?;
        #[allow(deprecated, reason = "ring is the only provider in this build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut configuration = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        // With one request on a connection at a time, a reset hits only the request that it is meant for.
        configuration.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec()];
        if hosts.len() == REMEMBERED_HOSTS {
            hosts.clear();
        }
        Ok(hosts.entry(host.to_owned()).or_insert(Arc::new(configuration)).clone())
    }
}
