//! What does not stop a drain, but may surprise whoever runs it.

use super::candidates::{DrainSet, Fate};
use super::model::Model;
use super::options::DrainTool;
use super::plan::{DrainNote, DrainedPod, NoteReason};
use super::treatment::protections;
use crate::context::Lookup;
use crate::model::some_of;
use std::collections::BTreeMap;

const LANDS_AGAIN: &str =
    "their replacements tolerate the cordon and may land on the drained node, where kubectl leaves them";
const GOES_WITH_NODE: &str = "they tolerate Karpenter's taint, so it does not evict them: they go down with the node, whatever their budgets say";

pub(super) fn of(set: &DrainSet<'_>, model: &mut Model<'_, '_>) -> Lookup<Vec<DrainNote>> {
    let mut notes = BTreeMap::<(NoteReason, String), Vec<DrainedPod>>::new();
    let evicted = set.candidates.iter().filter(|c| c.pod.is_active() && !c.pod.spec.node_name.is_empty());
    let mut webhooks = ("", String::new());
    for candidate in evicted.filter(|_| !model.options.lost) {
        let pod = candidate.pod;
        let mut note =
            |reason, message| notes.entry((reason, message)).or_default().push(DrainedPod::new(pod, String::new()));
        if let Some(why) = &candidate.unenforced {
            note(NoteReason::BudgetNotEnforced, why.to_string());
        }
        if candidate.treatment.goes_with_node {
            note(NoteReason::ToleratesCordon, GOES_WITH_NODE.into());
        } else if let Some(id) = model.scheduler.pod(pod).filter(|_| candidate.fate == Fate::Replaced) {
            let template = model.scheduler.replacement(id)?.template;
            if model.options.keeps_nodes() && model.scheduler.tolerates_cordon(template) {
                note(NoteReason::ToleratesCordon, LANDS_AGAIN.into());
            }
        }
        for (tool, key) in protections(pod).filter(|(tool, _)| *tool != model.options.tool) {
            let tool = if tool == DrainTool::Karpenter { "Karpenter" } else { "the cluster autoscaler" };
            note(NoteReason::DoNotDisrupt, format!("{key} asks not to evict them, but only {tool} heeds that"));
        }
        if webhooks.0 != pod.namespace() {
            let seeing = model.webhooks.iter().flat_map(|webhooks| webhooks.seeing_evictions(pod.namespace()));
            webhooks =
                (pod.namespace(), some_of(seeing.filter(|w| !w.enforces_budgets()).map(|webhook| &webhook.name)));
        }
        if !webhooks.1.is_empty() {
            note(
                NoteReason::EvictionWebhook,
                format!("the webhook {} sees their evictions, and may refuse them", webhooks.1),
            );
        }
    }
    Ok(notes.into_iter().map(|((reason, message), pods)| DrainNote { reason, message, pods }).collect())
}
