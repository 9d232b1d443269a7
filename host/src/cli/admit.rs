//! `podballast admit`.

use super::session::Session;
use super::{decision, files};
use anyhow::{Result, anyhow};
use podballast_core::json;
use podballast_core::ops::admit::Admission;
use std::path::Path;

pub fn run(session: &mut Session<'_>, review: &Path) -> Result<bool> {
    let file = files::file(review)?;
    let text = file.only_document()?;
    let located = |fault: podballast_core::Error| anyhow!("{}: {fault}", file.locate(text, &fault.path));
    let (request, settings) = (json::read(text).map_err(located)?, &session.settings.clone());
    let decision = session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_all_rules())?;
    decision::show(session, &decision)
}
