//! The serving certificate: from files, or made by us and shared through a Secret. Either may change at any time.

use crate::client::{Api, collection};
use crate::serve::options::Serve;
use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde_json::json;
use std::path::Path;
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub certificate: String,
    key: String,
}

/// The certificate that new connections get.
#[derive(Debug, Default)]
pub struct ServedCertificate(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for ServedCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

#[allow(deprecated, reason = "kube's client uses ring too, and a second provider would double the build")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl ServedCertificate {
    /// With `client_ca`, a certificate that a client sends must be signed by it. Probes may connect without one.
    pub fn acceptor(self: &Arc<Self>, client_ca: Option<&Path>) -> Result<TlsAcceptor> {
        let config =
            rustls::ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
        let config = match client_ca {
            Some(path) => config.with_client_cert_verifier(verifier(path).with_context(|| path.display().to_string())?),
            None => config.with_no_client_auth(),
        };
        let mut config = config.with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }

    /// A key that does not belong to the certificate, as between the writes of two files, changes nothing.
    pub fn set(&self, pair: &Pair) -> Result<()> {
        let chain = CertificateDer::pem_slice_iter(pair.certificate.as_bytes()).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).context("the TLS key is not PEM")?;
        let key = CertifiedKey::from_der(chain?, key, &provider());
        *self.0.write() = Some(key.context("the TLS certificate and key do not make a pair")?.into());
        Ok(())
    }
}

fn verifier(authority: &Path) -> Result<Arc<dyn rustls::server::danger::ClientCertVerifier>> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(authority)? {
        roots.add(certificate?)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into()).allow_unauthenticated().build()?)
}

/// `None` unless the options name files.
pub fn from_files(options: &Serve) -> Result<Option<Pair>> {
    let Some((certificate, key)) = options.tls_cert.as_ref().zip(options.tls_key.as_ref()) else { return Ok(None) };
    let read = |path| std::fs::read_to_string(path).with_context(|| Path::display(path).to_string());
    Ok(Some(Pair { certificate: read(certificate)?, key: read(key)? }))
}

/// The pair in the Secret. If it has none for this host, one is made and stored there.
pub async fn from_secret(api: &Api, namespace: &str, name: &str, host: &String) -> Result<Pair> {
    let secrets = collection("v1", Some(namespace), "secrets");
    let text = api.get(&secrets, name).await?.ok_or_else(|| anyhow!("there is no Secret {namespace}/{name}"))?;
    let Secret { metadata, data, .. } = serde_json::from_str(&text)?;
    let part = |key: &str| String::from_utf8(data.as_ref()?.get(key)?.0.clone()).ok();
    if let (Some(certificate), Some(key), true) =
        (part("tls.crt"), part("tls.key"), part("host").as_ref() == Some(host))
    {
        return Ok(Pair { certificate, key });
    }
    // It signs itself and does not expire, so nothing has to renew it. Of replicas that race, one write wins.
    let made = rcgen::generate_simple_self_signed([host.clone()])?;
    let pair = Pair { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() };
    let patch = json!({
        "metadata": {"resourceVersion": metadata.resource_version},
        "stringData": {"tls.crt": pair.certificate, "tls.key": pair.key, "host": host},
    });
    api.patch(&secrets, name, &Patch::Merge(patch)).await?;
    Ok(pair)
}
