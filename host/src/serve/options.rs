//! The flags of `podballast serve`.

use clap::{ArgGroup, ValueEnum};
use podballast_core::model::Rule;
use serde::{Deserialize, Serialize};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

/// Of the Lease and the webhook configurations.
pub const NAME: &str = "podballast";

#[derive(Clone, clap::Args)]
#[command(group = ArgGroup::new("certificate").args(["tls_cert", "tls_secret"]))]
pub struct Serve {
    /// Where to answer /mutate and /validate: IP:PORT, or :PORT for every IPv4 and IPv6 address
    #[arg(long, value_name = "ADDR", requires = "certificate", required_unless_present = "controller_only")]
    pub listen: Option<Listen>,
    /// The certificate, in PEM; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Make a certificate, share it through this existing Secret, and have the webhook configurations trust it
    #[arg(long, value_name = "NAME", requires = "tls_host")]
    pub tls_secret: Option<String>,
    /// The name that the API server calls, for --tls-secret
    #[arg(long, value_name = "HOST", requires = "tls_secret")]
    pub tls_host: Option<String>,
    /// Answer only the API server: register a secret path in the webhook configurations, and replace it every two minutes
    #[arg(long)]
    pub secret_path: bool,
    /// Answer only callers whose client certificate this authority signed, in PEM
    #[arg(long, value_name = "FILE")]
    pub client_ca: Option<PathBuf>,
    /// Also answer /healthz, /readyz and /metrics here, without TLS
    #[arg(long, value_name = "ADDR")]
    pub health_listen: Option<Listen>,
    /// Allow everything and change nothing; report what would have been done
    #[arg(long)]
    pub audit: bool,
    /// Keep statuses and deletion costs and answer no requests, beside the Kubewarden policies
    #[arg(long, conflicts_with_all = ["listen", "audit", "certificate"])]
    pub controller_only: bool,
    /// Create the definitions that `crds` prints, unless they exist
    #[arg(long)]
    pub install_crds: bool,
    /// Enforce these even though Kruise seems to
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    pub take_over: Vec<Feature>,
    /// How long to go on answering after SIGTERM, while the Service stops sending requests here
    #[arg(long, value_name = "SECONDS", default_value = "3")]
    pub shutdown_delay: u16,
    /// error, warn, info or debug, which logs every decision
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feature {
    Budget,
    Spread,
    Protection,
}

impl Feature {
    pub const ALL: [Self; 3] = [Self::Budget, Self::Spread, Self::Protection];

    pub fn rule(self) -> Rule {
        match self {
            Self::Budget => Rule::Budget,
            Self::Spread => Rule::Spread,
            Self::Protection => Rule::Protection,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The addresses to try in turn.
#[derive(Clone)]
pub struct Listen(pub Vec<SocketAddr>);

impl FromStr for Listen {
    type Err = anyhow::Error;

    /// On Linux the IPv6 wildcard takes IPv4 connections too. The other one is for a kernel without IPv6.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let Some(port) = text.strip_prefix(':') else { return Ok(Self(vec![text.parse()?])) };
        let port = port.parse()?;
        Ok(Self(vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()]))
    }
}
