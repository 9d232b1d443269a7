//! Whether an operator may lift a budget that blocks a drain, as those of databases and storage systems often do.

use super::model::{Model, Mover};
use super::plan::{BlockReason, Blocker};
use super::treatment::controller_kind;
use crate::Error;
use crate::model::{CREATION_LABELS, Object, WorkloadKind, some_of};
use crate::rules::budget::Scope;

/// Makes the blocker `OperatorDecides` if there is a sign of an operator.
pub(super) fn defer(
    blocker: &mut Blocker,
    budget: &Object<'_>,
    mover: &Mover<'_>,
    model: &Model<'_, '_>,
) -> Result<(), Error> {
    let Some(sign) = sign_of_operator(budget, mover, model)? else { return Ok(()) };
    let webhooks = model.webhooks.iter().flat_map(|webhooks| webhooks.seeing_evictions(budget.namespace()));
    let webhooks = match some_of(webhooks.filter(|webhook| !webhook.enforces_budgets()).map(|webhook| &webhook.name)) {
        none if none.is_empty() => none,
        names => format!(", and the webhook {names} sees the evictions"),
    };
    blocker.set_reason(BlockReason::OperatorDecides);
    blocker.message =
        format!("{}; but {sign}{webhooks}, so an operator may move the pod or lift the budget", blocker.message);
    blocker.edits.clear();
    blocker.fix = "see how the operator handles a drain; it may undo a change to its budget or its pods".into();
    Ok(())
}

fn sign_of_operator(budget: &Object<'_>, mover: &Mover<'_>, model: &Model<'_, '_>) -> Result<Option<String>, Error> {
    let pod = mover.candidate.pod;
    if let Some(controller) = budget.metadata.controller() {
        return Ok(Some(format!("{} controls the budget", controller.reference())));
    }
    let Some(controller) = pod.metadata.controller() else { return Ok(None) };
    if controller_kind(pod) == Some(WorkloadKind::Custom) {
        return Ok(Some(format!("{} controls the pod", controller.reference())));
    }
    let owner = model.cluster.known_owner(pod.namespace(), &controller.api_version, &controller.kind, &controller.name);
    let template = owner.or(mover.candidate.workload.object).map(|owner| owner.template_labels()).transpose()?;
    let Some((template, selector)) = template.filter(|t| t.iter().next().is_some()).zip(Scope::read(budget)?.selector)
    else {
        return Ok(None);
    };
    let mut keys = selector.match_labels.keys().chain(selector.match_expressions.iter().map(|rule| &rule.key));
    let is_set_later = |key: &&String| !CREATION_LABELS.contains(&key.as_str()) && pod.label(key) != template.get(key);
    Ok(keys
        .find(is_set_later)
        .map(|key| format!("the budget selects the label {key}, which is set while the pod runs")))
}
