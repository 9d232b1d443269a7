//! The serving certificate: from files, or made by us and shared through a Secret. Either may change at any time.

use super::App;
use crate::client::{collection, segment};
use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Secret;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde_json::json;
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
pub struct Serving(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

#[allow(deprecated, reason = "kube's client uses ring too, and a second provider would double the build")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Serving {
    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor> {
        let config =
            rustls::ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
        let mut config = config.with_no_client_auth().with_cert_resolver(self.clone());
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

/// `None` where no requests are served.
pub async fn current(app: &App) -> Result<Option<Pair>> {
    let options = &app.options;
    if let Some((certificate, key)) = options.tls_cert.as_ref().zip(options.tls_key.as_ref()) {
        let read = |path| std::fs::read_to_string(path).with_context(|| std::path::Path::display(path).to_string());
        return Ok(Some(Pair { certificate: read(certificate)?, key: read(key)? }));
    }
    let Some((name, host)) = options.tls_secret.as_ref().zip(options.tls_host.as_ref()) else { return Ok(None) };
    let path = format!("{}/{}", collection("v1", Some(&app.namespace), "secrets"), segment(name));
    let text = app.api.get(&path).await?.ok_or_else(|| anyhow!("there is no Secret {}/{name}", app.namespace))?;
    let Secret { metadata, data, .. } = serde_json::from_str(&text)?;
    let part = |key: &str| String::from_utf8(data.as_ref()?.get(key)?.0.clone()).ok();
    if let (Some(certificate), Some(key), true) =
        (part("tls.crt"), part("tls.key"), part("host").as_ref() == Some(host))
    {
        return Ok(Some(Pair { certificate, key }));
    }
    // It signs itself and does not expire, so nothing has to renew it. Of replicas that race, one write wins.
    let made = rcgen::generate_simple_self_signed([host.clone()])?;
    let pair = Pair { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() };
    let patch = json!({
        "metadata": {"resourceVersion": metadata.resource_version},
        "stringData": {"tls.crt": pair.certificate, "tls.key": pair.key, "host": host},
    });
    app.api.patch(&path, "merge", patch.to_string()).await?;
    Ok(Some(pair))
}
