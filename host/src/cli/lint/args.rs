//! The flags of `lint`.

use clap::ValueEnum;
use podballast_core::ops::lint::Severity;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Exit 1 for a finding that is at least this severe
    #[arg(long, value_enum, default_value = "error", value_name = "SEVERITY")]
    pub fail_on: Level,
    /// Leave out the paths in a folder that match this .gitignore pattern; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// More values for the chart that holds this file, or else for every chart; may be repeated, as in helm
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// Let kustomize run helm for helmCharts; only for a repository that you trust
    #[arg(long)]
    pub enable_helm: bool,
    /// Say what a finding's code means, and check nothing
    #[arg(long, value_name = "CODE")]
    pub explain: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl From<Level> for Severity {
    fn from(level: Level) -> Self {
        match level {
            Level::Error => Self::Error,
            Level::Warning => Self::Warning,
            Level::Note => Self::Note,
        }
    }
}
