//! What a request does to a pod.

use super::{is_unready, unavailability};
use crate::Error;
use crate::json::{Raw, equivalent};
use crate::model::{Operation, Pod, quantity};
use serde_json::Value;

/// An operation on a pod, as the pod was before it.
#[derive(Debug, Clone, Copy)]
pub struct Disruption<'a> {
    pub pod: &'a Pod<'a>,
    pub operation: Operation,
    pub user: &'a str,
}

impl Disruption<'_> {
    pub fn removes_unready_pod(&self) -> bool {
        self.operation.removes_pod() && is_unready(self.pod)
    }

    /// Whether one of Kubernetes' own controllers asks, under its service account.
    pub fn is_by_controller(&self, name: &str) -> bool {
        self.user.strip_prefix("system:serviceaccount:kube-system:") == Some(name)
    }
}

/// The operation that an update amounts to, or `None` if it cannot disturb the pod.
pub fn classify_update(old: &Pod<'_>, new: &Pod<'_>, by_resize: bool) -> Result<Option<Operation>, Error> {
    if unavailability(old)?.is_none() && unavailability(new)?.is_some() {
        return Ok(Some(Operation::Update));
    }
    if old.spec_view::<Raw<'_>>()? == new.spec_view::<Raw<'_>>()? {
        return Ok(None);
    }
    let (mut before, mut after): (Value, Value) = (old.spec_view()?, new.spec_view()?);
    let mut change = resize(&mut before, &mut after);
    for list in ["containers", "initContainers"] {
        let [before, after] = [&mut before, &mut after].map(|spec| spec.get_mut(list).and_then(Value::as_array_mut));
        for (before, after) in before.into_iter().flatten().zip(after.into_iter().flatten()) {
            change = change.max(resize(before, after));
        }
    }
    if !equivalent(&before, &after) {
        change = change.max(Change::Other);
    }
    Ok(match change {
        Change::Nothing => None,
        Change::InPlace => Some(Operation::Resize),
        Change::Other if by_resize => Some(Operation::Resize),
        Change::Other | Change::Restart => Some(Operation::Update),
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    InPlace,
    Other,
    Restart,
}

/// Takes the requests and limits out of a container's two versions, and says how they differ.
fn resize(before: &mut Value, after: &mut Value) -> Change {
    let mut change = Change::Nothing;
    for bound in ["/resources/requests", "/resources/limits"] {
        let take = |holder: &mut Value| holder.pointer_mut(bound).map(Value::take).unwrap_or_default();
        let (old, new) = (take(before), take(after));
        let names = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|quantities| quantities.keys());
        for name in names.filter(|name| !quantity::equal(old.get(name), new.get(name))) {
            let mut policies = after.get("resizePolicy").and_then(Value::as_array).into_iter().flatten();
            let restarts = policies.any(|policy| {
                let field = |field: &str| policy.get(field).and_then(Value::as_str);
                field("resourceName") == Some(name) && field("restartPolicy") == Some("RestartContainer")
            });
            change = change.max(match name.as_str() {
                _ if restarts => Change::Restart,
                "cpu" | "memory" => Change::InPlace,
                _ => Change::Other,
            });
        }
    }
    change
}
