//! TLS with no set-up: both ends derive one key pair from the secret, and trust only that.

use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair};
use rdd_core::{Error, Result};
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::Secret;

const SERVER_NAME: &str = "rdd.invalid";
/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410).
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Both roles in TLS 1.3, each of which demands a certificate from the other.
pub struct Tls {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn new(secret: &Secret) -> Result<Self> {
        Self::configure(secret).map_err(|error| Error::other(error).context("setting up TLS"))
    }

    fn configure(secret: &Secret) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let key = [ED25519_PREFIX, &secret.derive("rdd cluster 1 TLS key")].concat();
        let key = PrivatePkcs8KeyDer::from(key);
        let certificate = CertificateParams::new([SERVER_NAME.to_owned()])?
            .self_signed(&KeyPair::try_from(&key)?)?;
        let chain = vec![certificate.der().clone()];
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone())?;
        let roots = Arc::new(roots);

        // Named here, because the process's default provider is the application's to choose.
        // It is deprecated for having no post-quantum key exchange, but the other is a long C build.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let versions = [&rustls::version::TLS13];
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(chain.clone(), key.clone_key().into())?;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key.into())?;
        Ok(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }

    pub async fn connect(
        &self,
        socket: TcpStream,
    ) -> std::io::Result<client::TlsStream<TcpStream>> {
        let name = ServerName::try_from(SERVER_NAME).map_err(std::io::Error::other)?;
        self.connector.connect(name, socket).await
    }

    pub async fn accept(&self, socket: TcpStream) -> std::io::Result<server::TlsStream<TcpStream>> {
        self.acceptor.accept(socket).await
    }
}
