//! `podballast admit`.

use super::session::Session;
use super::{decision, files};
use anyhow::{Result, anyhow};
use podballast_core::json;
use podballast_core::model::Request;
use podballast_core::ops::admit::Admission;
use std::path::Path;

pub fn run(session: &mut Session<'_>, review: &Path) -> Result<bool> {
    let file = files::file(review)?;
    let text = file.only_document()?;
    let located = |error: podballast_core::Error| anyhow!("{}: {error}", file.locate(text, &error.path));
    let (request, settings) = (json::read::<Request<'_>>(text).map_err(located)?, &session.settings.clone());
    // Deleting a namespace depends on its pods, and an input without them would let it go.
    if request.is_about("", "Namespace") == Ok(true) {
        session.require_pods()?;
    }
    let decision = session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_all_rules())?;
    decision::show(session, &decision)
}
