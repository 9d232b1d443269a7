//! The flags that every command takes.

use super::files;
use crate::client::Connection;
use anyhow::{Context, Result};
use clap::{ValueEnum, ValueHint};
use podballast_core::json;
use podballast_core::model::{Settings, Time};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Flags {
    /// A YAML or JSON file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "filename", global = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,
    /// The namespace to look at, and that of manifests which name none
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// Look at every namespace, as is the default for files
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// The kubeconfig context to use
    #[arg(long, global = true, conflicts_with = "files")]
    pub context: Option<String>,
    /// The kubeconfig to use
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "files")]
    pub kubeconfig: Option<PathBuf>,
    /// How to print the result; sarif and github are for lint
    #[arg(short, long, global = true, value_enum, default_value = "table")]
    pub output: Format,
    /// A YAML or JSON file of settings, such as customWorkloads
    #[arg(long, global = true, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// Decide as if it were this RFC 3339 time
    #[arg(long, global = true, value_name = "TIME", value_parser = |text: &str| Time::parse(text).ok_or("not an RFC 3339 time"))]
    pub now: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Sarif,
    Github,
}

impl Flags {
    pub fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }

    pub fn read_settings(&self) -> Result<Settings> {
        let Some(path) = &self.settings else { return Ok(Settings::default()) };
        json::read(files::file(path)?.only_document()?).with_context(|| path.display().to_string())
    }
}
