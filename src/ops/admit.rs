//! The `admit` operation: sends a request to the rules that it concerns, and joins their answers.

use crate::context::{Cluster, Lookup, LookupError, NamespacePods, both};
use crate::model::{
    Decision, Effect, GroupKind, Object, Operation, Pod, Reason, Request, Rule, Settings, Step, Verb, title,
};
use crate::rules::budget::{self, Disruption};
use crate::rules::{protection, spread, surge};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AdmitInput<'a> {
    /// An AdmissionRequest, or the whole AdmissionReview.
    #[serde(borrow)]
    pub request: Request<'a>,
    #[serde(default)]
    pub context: Cluster<'a>,
    #[serde(default)]
    pub settings: Settings,
}

/// One request, with all that it is judged by. A module that calls one rule's method links no other rule.
pub struct Admission<'a> {
    pub request: &'a Request<'a>,
    pub cluster: &'a Cluster<'a>,
    pub settings: &'a Settings,
}

/// Frees a pod's place in its spread. It is passed in, so that the budget policy does not link the spreads.
type Release<'r> = dyn Fn(&Pod<'_>) -> Lookup<Option<(Effect, Step)>> + 'r;

/// Asks for a pod's replacement, given the budgets' decision on its eviction. It is passed in for the same reason.
type Surge = fn(&Pod<'_>, Decision, &Cluster<'_>, &Settings) -> Lookup<Decision>;

/// What a host that writes does for a disruption, beside asking the budgets.
#[derive(Clone, Copy, Default)]
struct Extras<'r> {
    release: Option<&'r Release<'r>>,
    surge: Option<Surge>,
    predicts_pdb: bool,
}

/// Judges a written object, given its old version if it has one.
type Validate<'v> = dyn Fn(&Object<'_>, Option<&Object<'_>>) -> Lookup<Decision> + 'v;

pub fn admit(input: AdmitInput<'_>) -> Lookup<Decision> {
    Admission { request: &input.request, cluster: &input.context, settings: &input.settings }.by_all_rules()
}

/// The pod that the request would disturb, as it is before that.
pub fn disrupted_pod<'a>(request: &Request<'a>, cluster: &Cluster<'a>) -> Lookup<Option<Pod<'a>>> {
    if request.is_eviction() {
        return Ok(cluster.pod_named(&request.namespace, &request.name, false)?.cloned());
    }
    let is_disturbed = request.is_about_a_pod() && !request.is_pod_creation();
    Ok(is_disturbed.then(|| request.old_object()).transpose()?)
}

/// The API server judges evictions by a PodDisruptionBudget itself, so one matters here only if it has a surge.
pub(super) fn has_a_say_in_evictions(budget: &Object<'_>, can_surge: bool) -> bool {
    !budget::is_pdb(budget) || can_surge && surge::is_on(budget)
}

impl Admission<'_> {
    pub fn by_all_rules(&self) -> Lookup<Decision> {
        self.by_rules(true)
    }

    fn by_rules(&self, predicts_pdb: bool) -> Lookup<Decision> {
        let Self { cluster, settings, .. } = self;
        let frees_places = settings.applies(Rule::Spread) && !settings.read_only;
        let release = |pod: &Pod<'_>| if frees_places { spread::release(pod, cluster, settings) } else { Ok(None) };
        let surge = (settings.judges_deletions() && !settings.read_only).then_some(surge::consider as Surge);
        let mut decision = None;
        if settings.judges_deletions() || frees_places {
            decision = self.pod_request(Extras { release: frees_places.then_some(&release), surge, predicts_pdb })?;
        }
        for (rule, judge) in [
            (Rule::Budget, Self::budget_write as fn(&Self) -> Lookup<Option<Decision>>),
            (Rule::Spread, Self::spread_request),
            (Rule::Protection, Self::deletion),
        ] {
            if decision.is_none() && settings.applies(rule) {
                decision = judge(self)?;
            }
        }
        self.finish(decision)
    }

    /// Every rule, and then the API server's own check of an eviction against PodDisruptionBudgets.
    pub fn by_api_server(&self) -> Lookup<Decision> {
        let (decision, Request { namespace, name, .. }) = (self.by_rules(false)?, self.request);
        let is_checked = decision.allowed && self.request.is_eviction();
        let Some(pod) = is_checked.then(|| self.cluster.pod_named(namespace, name, false)).transpose()?.flatten()
        else {
            return Ok(decision);
        };
        let Some((reason, why)) = budget::pdb::foresee(pod, self.cluster, &NamespacePods::of(self.cluster, namespace))?
        else {
            return Ok(decision);
        };
        let mut steps: Vec<_> = decision.explanation.into_iter().filter(|step| step.step != "verdict").collect();
        if !reason.allows() {
            steps.retain(|step| step.step != "release");
            let refusal = Decision::after(steps, reason, format!("{} cannot be evicted: {why}", pod.pod_title()));
            return Ok(Decision { warnings: decision.warnings, ..refusal });
        }
        let verdict = if decision.reason == Reason::NoBudget {
            Decision::after(steps, reason, format!("{} may be evicted: {why}", pod.pod_title()))
        } else {
            steps.push(Step::new("count", why));
            Decision::after(steps, decision.reason, decision.message)
        };
        Ok(Decision { effects: decision.effects, warnings: decision.warnings, ..verdict })
    }

    /// The budget rules alone, for a host that cannot write.
    pub fn by_budgets(&self) -> Lookup<Decision> {
        self.finish(
            self.pod_request(Extras::default())?.map_or_else(|| self.budget_write(), |decision| Ok(Some(decision)))?,
        )
    }

    /// The spread rules alone, for a host that cannot write.
    pub fn by_spreads(&self) -> Lookup<Decision> {
        self.finish(self.spread_request()?)
    }

    pub fn by_protection(&self) -> Lookup<Decision> {
        self.finish(self.deletion()?)
    }

    fn finish(&self, decision: Option<Decision>) -> Lookup<Decision> {
        let GroupKind { kind, .. } = self.request.kind()?;
        let mut decision = decision.unwrap_or_else(|| {
            let subject = title(&kind, &self.request.namespace, &self.request.name);
            Decision::new(Reason::NotConcerned, format!("no rule concerns this request about {}", subject.trim_end()))
        });
        if self.request.is_dry_run()? {
            decision.effects.clear();
        }
        Ok(decision)
    }

    /// The decision on a request that writes an object of this kind.
    fn write(&self, group: &str, kind: &str, validate: &Validate<'_>) -> Lookup<Option<Decision>> {
        let (new, old): (Object<'_>, Option<Object<'_>>) = match self.request.verb()? {
            _ if !self.request.is_about(group, kind)? => return Ok(None),
            Verb::Create => (self.request.object()?, None),
            Verb::Update => (self.request.object()?, Some(self.request.old_object()?)),
            Verb::Delete | Verb::Connect => return Ok(None),
        };
        // Refusing to take a finalizer off an invalid object would keep it, and its namespace, for ever.
        if old.as_ref().is_some_and(|old| old.is_terminating() && old.spec == new.spec) {
            return Ok(Some(Decision::new(
                Reason::Valid,
                format!("{} is being deleted, and its spec is unchanged", new.title()),
            )));
        }
        validate(&new, old.as_ref()).map(Some)
    }

    fn budget_write(&self) -> Lookup<Option<Decision>> {
        self.write("policy.kruise.io", "PodUnavailableBudget", &|new, old| budget::judge_write(new, old, self.cluster))
    }

    fn spread_request(&self) -> Lookup<Option<Decision>> {
        if self.request.is_pod_creation() {
            return spread::place(self.request, &self.request.object()?, self.cluster, self.settings).map(Some);
        }
        self.write("apps.kruise.io", "WorkloadSpread", &|new, old| {
            spread::judge_write(new, old, self.cluster, self.settings)
        })
    }

    fn deletion(&self) -> Lookup<Option<Decision>> {
        if self.request.verb()? != Verb::Delete || !self.request.sub_resource.is_empty() {
            return Ok(None);
        }
        let (kind, object) = (self.request.kind()?, self.request.old_object()?);
        if protection::is_guarded(&kind.group, &kind.kind, &object) && self.request.is_exempt(&self.settings.exempt) {
            let subject = title(&kind.kind, object.namespace(), object.name());
            return Ok(Some(self.exemption(&subject, "deletion protection")));
        }
        protection::judge_deletion(&kind, &object, self.cluster).map(Some)
    }

    fn exemption(&self, subject: &str, rule: &str) -> Decision {
        let message = format!("{subject} was not checked: {} is exempt from {rule}", self.request.user_info.username);
        let decision = Decision::new(Reason::Exempt, message);
        Decision { warnings: vec![decision.message.clone()], ..decision }
    }

    /// The decision on a deletion, eviction or update of a pod.
    fn pod_request(&self, extras: Extras<'_>) -> Lookup<Option<Decision>> {
        let (request, is_pod) = (self.request, self.request.kind()?.is_pod());
        let decision = match (request.verb()?, request.sub_resource.as_str()) {
            (Verb::Create, "eviction") => self.eviction(extras)?,
            (Verb::Delete, "") if is_pod => self.disruption(&request.old_object()?, Operation::Delete, extras)?,
            (Verb::Update, via @ ("" | "resize" | "status")) if is_pod && self.settings.applies(Rule::Budget) => {
                let (old, new): (Pod<'_>, Pod<'_>) = (request.old_object()?, request.object()?);
                let operation = match via {
                    "status" => budget::classify_status_write(&old, &new)?,
                    _ if self.orders_deletion(&old, &new)? => Some(Operation::Update),
                    _ => budget::classify_update(&old, &new, via == "resize")?,
                };
                match operation {
                    Some(operation) => self.disruption(&old, operation, Extras::default())?,
                    None => {
                        Decision::new(Reason::NotDisruptive, format!("this update cannot disturb {}", old.pod_title()))
                    }
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(decision))
    }

    /// Whether an update tells Kruise to delete the pod, without waiting for another.
    fn orders_deletion(&self, old: &Pod<'_>, new: &Pod<'_>) -> Lookup<bool> {
        Ok(budget::is_newly_specified_for_deletion(old, new)
            && self.cluster.optional(surge::adds_pod_first(old, self.cluster))? != Some(true))
    }

    fn eviction(&self, extras: Extras<'_>) -> Lookup<Decision> {
        let Request { namespace, name, .. } = self.request;
        if let Some((field, _)) = [("name", name), ("namespace", namespace)].iter().find(|(_, text)| text.is_empty()) {
            return Err(self.request.missing(field).into());
        }
        let subject = title("pod", namespace, name);
        let is_exempt = self.request.is_exempt(&self.settings.exempt);
        let is_judged = (self.settings.applies(Rule::Budget) || extras.surge.is_some()) && !is_exempt;
        let has_a_say = |one: &Object<'_>| has_a_say_in_evictions(one, extras.surge.is_some());
        let has_any = |listed: Lookup<&[Object<'_>]>| listed.map(|all| all.iter().any(has_a_say));
        let has_budgets = if is_judged { has_any(self.cluster.budgets(Some(namespace))) } else { Ok(false) };
        let has_spreads =
            if extras.release.is_some() { has_any(self.cluster.spreads(Some(namespace))) } else { Ok(false) };
        let pod = self.cluster.pod_named(namespace, name, self.settings.read_only);
        // A spread never stops an eviction, so it is passed over if it or the pod cannot be read.
        let is_pod_lost = pod.as_ref().is_err_and(|lacking| self.cluster.is_final(lacking));
        let has_spreads =
            if is_pod_lost { Ok(false) } else { self.cluster.optional(has_spreads).map(Option::unwrap_or_default) };
        let concerned = both(has_budgets, has_spreads);
        let pod = match (pod, concerned) {
            (Err(_), Ok((false, false))) if is_exempt => return Ok(self.exemption(&subject, "budgets")),
            (Err(_), Ok((false, false))) => {
                return Ok(Decision::new(
                    Reason::NoBudget,
                    format!("{subject} may be evicted: no PodUnavailableBudget covers it"),
                ));
            }
            (Err(lacking), concerned) => return Err(concerned.err().into_iter().fold(lacking, LookupError::and)),
            (Ok(pod), _) => pod,
        };
        match pod {
            Some(pod) => self.disruption(pod, Operation::Evict, extras),
            None => Ok(Decision::new(
                Reason::PodNotFound,
                format!("{subject} does not exist, so there is nothing to protect"),
            )),
        }
    }

    fn disruption(&self, pod: &Pod<'_>, operation: Operation, extras: Extras<'_>) -> Lookup<Decision> {
        let disruption = Disruption { pod, operation, user: &self.request.user_info.username };
        let is_exempt = self.request.is_exempt(&self.settings.exempt);
        let is_judged = match operation {
            Operation::Delete => self.settings.judges_deletions(),
            _ => self.settings.applies(Rule::Budget),
        };
        let verdict = match (is_judged, is_exempt) {
            (false, _) => Ok(Decision::new(Reason::NotConcerned, format!("no budget applies to {}", pod.pod_title()))),
            (_, true) => Ok(self.exemption(&pod.pod_title(), "budgets")),
            _ => budget::admit(&disruption, self.cluster, self.settings, extras.predicts_pdb),
        };
        let verdict = verdict.and_then(|decision| match extras.surge {
            _ if operation != Operation::Evict || is_exempt => Ok(decision),
            Some(surge) => surge(pod, decision, self.cluster, self.settings),
            None => Ok(surge::note_read_only(decision, self.cluster)),
        });
        if matches!(&verdict, Ok(decision) if !decision.allowed) {
            return verdict;
        }
        let released =
            extras.release.filter(|_| self.request.is_dry_run() == Ok(false)).map_or(Ok(None), |release| release(pod));
        // A spread never refuses a disruption. If it cannot free the place, the next reconcile does.
        let (released, warning) = match released {
            Err(error) if self.cluster.is_final(&error) => (Ok(None), Some(spread::not_released(pod, &error))),
            released => (released, None),
        };
        let judged = || both(verdict, released);
        let (mut decision, released) = if is_judged && !is_exempt {
            budget::listing_owners_with_pods(self.cluster, Some(pod.namespace()), judged)?
        } else {
            judged()?
        };
        decision.warnings.extend(warning);
        if let Some((effect, step)) = released {
            decision.effects.push(effect);
            decision.explanation.insert(decision.explanation.len().saturating_sub(1), step);
        }
        Ok(decision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{budget, cluster, deletion, eviction, pods_of, reference, spread, view, workload};
    use serde_json::json;

    #[test]
    fn an_invalid_spread_only_warns_and_the_budget_still_decides() {
        let web = workload("CloneSet", "web", 2);
        let mut pods = pods_of(&web);
        pods[0]["metadata"]["annotations"] =
            json!({"apps.kruise.io/matched-workloadspread": r#"{"name":"zones","subset":"a"}"#});
        let subsets = json!([{"name": "a", "maxReplicas": "50"}]);
        let zones = spread("zones", json!({"targetRef": reference(&web), "subsets": subsets}));
        for request in [eviction("web-0"), deletion(&pods[0])] {
            let decide = |max_unavailable: i32| {
                let guard = budget("web", json!({"targetRef": reference(&web), "maxUnavailable": max_unavailable}));
                let context = cluster(json!({"pods": pods, "owners": [web], "budgets": [guard], "spreads": [zones]}));
                admit(AdmitInput { request: view(&request), context, settings: Settings::default() }).unwrap()
            };
            assert_eq!((decide(1).reason, decide(1).warnings.len()), (Reason::WithinBudget, 1));
            assert_eq!(decide(0).reason, Reason::BudgetExhausted);
        }
    }
}
