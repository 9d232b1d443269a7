//! Which subset a new pod gets.

use super::fill::Fill;
use super::names::{self, Claim, Claimed, MOST_CANDIDATES};
use super::spec::{Spread, revision_of};
use super::state::{empty_subset_statuses, status_for_admission};
use crate::Error;
use crate::context::{Cluster, Lookup};
use crate::model::{
    OwnerReference, Pod, Request, SECOND, Settings, SpreadStatus, Step, SubsetStatus, Time, UNLIMITED, WorkloadKind,
    counted, hash,
};

/// Following a fill takes a step for each ordinal.
const HIGHEST_FILLED_ORDINAL: i64 = 1_000_000;

/// How long a list takes to show a change, unless its host is busy.
const USUAL_LAG: i64 = SECOND / 10;

/// One pod's placement under one spread.
pub(super) struct Placing<'p> {
    pub request: &'p Request<'p>,
    pub pod: &'p Pod<'p>,
    pub spread: &'p Spread<'p>,
    pub cluster: &'p Cluster<'p>,
    pub settings: &'p Settings,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct Choice {
    pub subset: usize,
    /// Which of the subset's places it takes.
    pub place: i64,
    /// The key of its reservation, if that is not the pod's name.
    pub uid: String,
    /// The name that claims the place, under a host that cannot write.
    pub name: Option<String>,
    pub status: Option<SpreadStatus>,
    /// Why the pod is refused for now, and until when, under a host that cannot write. Placing it elsewhere would be for good.
    pub wait: Option<(String, Time)>,
}

impl Choice {
    fn waiting(why: String, until: Time) -> Self {
        Self { wait: Some((why, until)), ..Self::default() }
    }

    fn waiting_for_name(subset: &str, until: Time) -> Self {
        Self::waiting(format!("subset {subset} has room, and a free name for it by {until}"), until)
    }
}

impl Placing<'_> {
    fn note(&mut self, subset: &str, text: &str, numbers: &[(&'static str, i64)]) {
        let step = Step::new("subset", format!("subset {subset} {text}")).with_numbers(numbers);
        self.steps.push(step.about(&self.spread.object.title()));
    }

    /// `None` when no status could change the choice, so none is asked for.
    fn status(&self, counts_matter: bool) -> Lookup<Option<SpreadStatus>> {
        let can_be_marked = self.spread.reschedule_after().is_some() && self.spread.subsets.len() > 1;
        if counts_matter || can_be_marked {
            return status_for_admission(self.spread, self.cluster, self.settings).map(Some);
        }
        let is_stored = self.cluster.pods.is_none() && !self.settings.read_only;
        Ok(self.spread.stored_status()?.filter(|status| is_stored && status.is_current(self.spread)))
    }

    /// Each subset has a fixed range of ordinals, so that a pod always comes back to its volume.
    pub fn by_ordinal(&mut self) -> Lookup<Option<Choice>> {
        let status = self.status(false)?.unwrap_or_default();
        let is_marked = |name: &str| status.subset_statuses.iter().any(|s| s.name == name && s.is_unschedulable());
        let ordinal = self.pod.name().rsplit('-').next().and_then(|digits| digits.parse::<i64>().ok()).unwrap_or(0);
        let (spread, caps) = (self.spread, self.spread.caps(self.cluster, self.settings)?);
        let spare = || {
            let spare = spread.subsets.iter().position(|s| s.max_replicas.is_none() && !is_marked(&s.name));
            spare.map(|subset| Choice { subset, ..Choice::default() })
        };
        if let Some(fill) = &spread.fill {
            if ordinal > HIGHEST_FILLED_ORDINAL {
                let message = format!(
                    "its ordinal is above {HIGHEST_FILLED_ORDINAL}, the limit of a spread with a fill or minimums"
                );
                return Err(self.pod.locate(Error::at("metadata.name", message)).into());
            }
            let subset = fill.sequence(&caps, &|_| true).nth(ordinal as usize);
            let Some((subset, own)) = subset.and_then(|index| Some((index, spread.subsets.get(index)?))) else {
                return Ok(None);
            };
            let but = if is_marked(&own.name) { ", but is marked unschedulable" } else { "" };
            self.note(&own.name, &format!("has ordinal {ordinal} in the order of the fill{but}"), &[]);
            return Ok(if but.is_empty() { Some(Choice { subset, ..Choice::default() }) } else { spare() });
        }
        let mut end = 0;
        for (index, (subset, cap)) in spread.subsets.iter().zip(&caps).enumerate() {
            let first = end;
            end = cap.map_or(i64::MAX, |cap| first + cap);
            if ordinal >= end {
                self.note(&subset.name, &format!("ends before ordinal {ordinal}"), &[("first", first), ("end", end)]);
            } else if is_marked(&subset.name) {
                self.note(&subset.name, &format!("has ordinal {ordinal}, but is marked unschedulable"), &[]);
                return Ok(spare());
            } else {
                self.note(&subset.name, &format!("has ordinal {ordinal}"), &[("first", first)]);
                return Ok(Some(Choice { subset: index, ..Choice::default() }));
            }
        }
        Ok(None)
    }

    pub fn by_room(&mut self) -> Lookup<Option<Choice>> {
        let (spread, pod) = (self.spread, self.pod);
        let is_first_capped = spread.subsets.first().is_some_and(|first| first.max_replicas.is_some());
        let Some(mut status) = self.status(is_first_capped || spread.fill.is_some())? else {
            self.note(spread.subsets.first().map_or("", |first| &first.name), "has no cap", &[]);
            return Ok(Some(Choice::default()));
        };
        if self.settings.read_only && self.lists_lag()? {
            let why = "the lists do not show yet why its ReplicaSet needs a pod";
            return Ok(Some(Choice::waiting(why.into(), self.cluster.now()?.plus(USUAL_LAG))));
        }
        let statuses = status.versioned_subset_statuses.entry(revision_of(pod, self.settings).into()).or_default();
        if statuses.is_empty() {
            *statuses = empty_subset_statuses(spread, &spread.caps(self.cluster, self.settings)?);
        }
        // Neither an annotation nor the target's scale changes the generation, so the stored room may be from before.
        if spread.fill.is_some() || self.settings.current_caps {
            let caps = spread.caps(self.cluster, self.settings)?;
            statuses
                .iter_mut()
                .zip(caps)
                .for_each(|(subset_status, cap)| subset_status.missing_replicas = subset_status.room(cap));
        }
        // The name of a pod that is being deleted cannot key a reservation: a list that still shows it would end it.
        let is_reused = statuses.iter().any(|subset_status| subset_status.deleting_pods.contains_key(pod.name()));
        let uid = if pod.name().is_empty() || is_reused { self.request.uid.as_str() } else { "" };
        let key = if uid.is_empty() { pod.name() } else { uid };
        if key.is_empty() {
            return Err(self.request.missing("uid").into());
        }
        if let Some((subset, subset_status)) =
            statuses.iter().enumerate().find(|(_, subset_status)| subset_status.creating_pods.contains_key(key))
        {
            self.note(&subset_status.name, "holds a place for this pod already", &[]);
            return Ok(Some(Choice { subset, place: subset_status.taken() - 1, uid: uid.into(), ..Choice::default() }));
        }

        let Some(mut choice) = self.first_with_room(statuses)? else { return Ok(None) };
        let is_counted =
            |subset_status: &&mut SubsetStatus| subset_status.missing_replicas != UNLIMITED || spread.fill.is_some();
        if let Some(subset_status) =
            statuses.get_mut(choice.subset).filter(is_counted).filter(|_| !self.settings.read_only)
        {
            subset_status.missing_replicas = (subset_status.missing_replicas - 1).max(UNLIMITED);
            subset_status.deleting_pods.remove(pod.name());
            subset_status.creating_pods.insert(key.into(), self.cluster.now()?.floor());
            (choice.uid, choice.status) = (uid.into(), Some(status));
        }
        Ok(Some(choice))
    }

    /// A ReplicaSet asks for a pod only when it lacks one. If it seems to lack none, the pod that this one replaces may
    /// still be counted in its subset.
    fn lists_lag(&self) -> Lookup<bool> {
        let is_asking = |controller: &&OwnerReference<'_>| {
            controller.workload_kind() == WorkloadKind::ReplicaSet
                && controller.is_run_by(&self.request.user_info.username)
        };
        let Some(controller) = self.pod.metadata.controller().filter(is_asking) else { return Ok(false) };
        let (namespace, uid) = (self.pod.namespace(), names::owner_of(self.pod));
        let Some(owner) = self.cluster.owner(namespace, &controller.reference())? else { return Ok(false) };
        let pods = self.cluster.pods(Some(namespace))?.iter();
        let active = pods.filter(|pod| pod.is_active() && names::owner_of(pod) == uid).count();
        Ok(owner.scale()?.is_some_and(|replicas| active as i64 >= replicas))
    }

    fn first_with_room(&mut self, statuses: &[SubsetStatus]) -> Lookup<Option<Choice>> {
        let Some(fill) = &self.spread.fill else {
            for (subset, subset_status) in statuses.iter().enumerate() {
                if let Some(choice) = self.try_subset(subset, subset_status)? {
                    return Ok(Some(choice));
                }
            }
            return Ok(None);
        };
        let caps = self.spread.caps(self.cluster, self.settings)?;
        if let Some(choice) =
            self.settings.read_only.then(|| self.by_quota(fill, statuses, &caps)).transpose()?.flatten()
        {
            return Ok(Some(choice));
        }
        let counts: Vec<i64> = statuses.iter().map(SubsetStatus::taken).collect();
        let mut is_open = vec![true; statuses.len()];
        // The full subsets are tried last, so that the explanation names them too.
        let first_open = |is_open: &[bool]| is_open.iter().position(|is_open| *is_open);
        while let Some(subset) = fill.next(&counts, &caps, &|i| is_open.get(i) == Some(&true)).or(first_open(&is_open))
        {
            is_open.get_mut(subset).into_iter().for_each(|is_open| *is_open = false);
            if let Some(choice) =
                statuses.get(subset).map(|subset_status| self.try_subset(subset, subset_status)).transpose()?.flatten()
            {
                return Ok(Some(choice));
            }
        }
        Ok(None)
    }

    /// Requests that overlap would all find the same subset furthest behind. So under a host that cannot write, each
    /// picks one of the places that its controller's pods will have filled in the end.
    fn by_quota(&mut self, fill: &Fill, statuses: &[SubsetStatus], caps: &[Option<i64>]) -> Lookup<Option<Choice>> {
        let Some(controller) = self.pod.metadata.controller() else { return Ok(None) };
        let (scope, namespace) = (&self.spread.scope, self.pod.namespace());
        let scale = if scope.target_filter.replicas_path_list.is_empty() {
            self.cluster.owner(namespace, &controller.reference())?.map(|owner| owner.scale()).transpose()?.flatten()
        } else {
            let target = self.cluster.owner(namespace, &scope.target_ref)?;
            target.map(|target| self.spread.replicas_of(target, self.settings)).transpose()?
        };
        let taken: i64 = statuses.iter().map(SubsetStatus::taken).sum();
        let wanted = scale.unwrap_or(0).clamp(taken + 1, taken + MOST_CANDIDATES);
        let (mut quotas, mut vacancies) = (vec![0; statuses.len()], Vec::new());
        let is_open =
            |subset: usize| statuses.get(subset).is_some_and(|subset_status| !subset_status.is_unschedulable());
        for subset in fill.sequence(caps, &is_open).take(wanted as usize) {
            let Some((quota, subset_status)) = quotas.get_mut(subset).zip(statuses.get(subset)) else { continue };
            *quota += 1;
            vacancies.extend((*quota > subset_status.taken()).then_some(subset));
        }
        let Some(pick) = hash::of(&[&self.request.uid, "subset"]).checked_rem(vacancies.len() as u64) else {
            return Ok(None);
        };
        vacancies.rotate_left(pick as usize);
        let mut waiting = None;
        for subset in vacancies {
            // Each subset is tried once.
            let Some((places @ 1.., subset_status)) =
                quotas.get_mut(subset).map(std::mem::take).zip(statuses.get(subset))
            else {
                continue;
            };
            let mut choice = Choice { subset, place: subset_status.taken(), ..Choice::default() };
            if names::is_nameable(self.pod) {
                match self.claim(subset, subset_status, places, places - subset_status.taken())? {
                    Claimed::Place(place, name) => (choice.place, choice.name) = (place, Some(name)),
                    Claimed::Later(until) => {
                        waiting = Some(Choice::waiting_for_name(&subset_status.name, until));
                        continue;
                    }
                    Claimed::Nothing => continue,
                }
            }
            let text =
                format!("has {} of the {places} that it gets out of {}", subset_status.taken(), counted(wanted, "pod"));
            self.note(&subset_status.name, &text, &[("replicas", subset_status.replicas.into()), ("quota", places)]);
            return Ok(Some(choice));
        }
        Ok(waiting)
    }

    fn try_subset(&mut self, subset: usize, subset_status: &SubsetStatus) -> Lookup<Option<Choice>> {
        let (room, reserved) = (subset_status.missing_replicas, subset_status.creating_pods.len() as i64);
        let numbers =
            [("replicas", subset_status.replicas.into()), ("reserved", reserved), ("missingReplicas", room.into())];
        let mut choice = Choice { subset, place: subset_status.taken(), ..Choice::default() };
        let obstacle = match room {
            _ if subset_status.is_unschedulable() => Some("is marked unschedulable".to_owned()),
            UNLIMITED => None,
            ..=0 => Some(format!("is full, with {} and {reserved} reserved", counted(subset_status.replicas, "pod"))),
            _ if self.settings.read_only && names::is_nameable(self.pod) => {
                let places = self.spread.caps(self.cluster, self.settings)?.get(subset).copied().flatten().unwrap_or(0);
                match self.claim(subset, subset_status, places, room.into())? {
                    Claimed::Place(place, name) => {
                        (choice.place, choice.name) = (place, Some(name));
                        None
                    }
                    Claimed::Later(until) => return Ok(Some(Choice::waiting_for_name(&subset_status.name, until))),
                    Claimed::Nothing => Some("has room, but pods that it does not count hold its places".to_owned()),
                }
            }
            _ => None,
        };
        let Some(obstacle) = obstacle else {
            let room = if room == UNLIMITED { "no cap".into() } else { counted(room, "free place") };
            let why =
                self.spread.fill.as_ref().map_or(String::new(), |fill| fill.reason(subset, subset_status.taken()));
            self.note(&subset_status.name, &format!("has {room}{why}"), &numbers);
            return Ok(Some(choice));
        };
        if room > 0 && !subset_status.is_unschedulable() {
            self.warnings.push(format!("subset {} of {} {obstacle}", subset_status.name, self.spread.object.title()));
        }
        self.note(&subset_status.name, &obstacle, &numbers);
        Ok(None)
    }

    fn claim(&self, subset: usize, subset_status: &SubsetStatus, places: i64, room: i64) -> Lookup<Claimed> {
        let (position, is_numbered) = ((subset, self.spread.subsets.len()), self.spread.fill.is_some());
        let claim = Claim { subset: &subset_status.name, position, places, room, is_numbered };
        let pods = self.cluster.pods(Some(self.pod.namespace()))?;
        Ok(names::claim(self.pod, &claim, pods, &self.request.uid, self.cluster.now()?))
    }
}
