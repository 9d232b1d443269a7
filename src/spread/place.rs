//! Placing a new pod in a subset.

use super::books::status_for_admission;
use super::costs::cost_within_cap;
use super::inject::{injected, patchable};
use super::names;
use super::spec::{Aim, Placement, Spread, revision_of, subset_path};
use super::status::{SpreadStatus, SubsetStatus, UNLIMITED, blank_books};
use crate::cluster::{Cluster, Lookup, all};
use crate::decision::{Decision, Reason, Step, counted};
use crate::effect::{Effect, Status, Target};
use crate::json;
use crate::objects::{DELETION_COST, Pod, title};
use crate::owners::{End, Lineage};
use crate::patch::{diff, entry};
use crate::request::Request;
use crate::settings::Settings;

/// One pod's placement under one spread.
struct Placing<'p> {
    request: &'p Request<'p>,
    pod: &'p Pod<'p>,
    spread: &'p Spread<'p>,
    cluster: &'p Cluster<'p>,
    settings: &'p Settings,
    steps: Vec<Step>,
    warnings: Vec<String>,
}

#[derive(Default)]
struct Choice {
    subset: usize,
    /// The key of its reservation, if that is not the pod's name.
    uid: String,
    /// The name that claims the place, under a host that cannot write.
    name: Option<String>,
    status: Option<SpreadStatus>,
}

pub fn place(request: &Request<'_>, pod: &Pod<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Decision> {
    let name = if pod.name().is_empty() { format!("{}*", pod.metadata.generate_name) } else { pod.name().into() };
    let subject = title("pod", pod.namespace(), &name);
    let Some(spread) = spread_for(pod, cluster, settings)? else {
        return Ok(Decision::new(Reason::NoSpread, format!("{subject} belongs to no WorkloadSpread")));
    };
    let title = spread.object.title();
    let steps = vec![Step::new("match", format!("its target, {}, owns the pod", spread.aim.target_ref)).about(&title)];
    if let Some(Placement { subset, .. }) = Placement::of(pod).filter(|placed| placed.name == spread.object.name())
        && spread.subset_index(&subset).is_some()
    {
        return Ok(Decision::after(
            steps,
            Reason::AlreadyPlaced,
            format!("{subject} is in subset {subset} of {title} already"),
        ));
    }

    let mut placing = Placing { request, pod, spread: &spread, cluster, settings, steps, warnings: Vec::new() };
    let choice = if spread.target_kind().is_stateful() { placing.by_ordinal()? } else { placing.by_room()? };
    let Placing { steps, mut warnings, .. } = placing;
    let Some((choice, subset)) = choice.and_then(|choice| spread.subsets.get(choice.subset).map(|s| (choice, s)))
    else {
        let message = format!("{subject} is not placed: no subset of {title} has room for it");
        warnings.push(message.clone());
        return Ok(Decision { warnings, ..Decision::after(steps, Reason::Unplaced, message) });
    };

    let before = patchable(pod)?;
    let located = |fault: crate::Error| spread.object.locate(fault.under(&subset_path(choice.subset)));
    let mut after = injected(before.clone(), subset).map_err(located)?;
    let placement = Placement { name: spread.object.name().into(), subset: subset.name.clone(), uid: choice.uid };
    *entry(&mut after, &["metadata", "annotations", Placement::ANNOTATION]) = json::write(&placement).into();
    if (settings.read_only || settings.cost_on_create) && spread.steers_deletion() {
        let cost = cost_within_cap(choice.subset, spread.subsets.len());
        *entry(&mut after, &["metadata", "annotations", DELETION_COST]) = cost.to_string().into();
    }
    if let Some(name) = choice.name {
        *entry(&mut after, &["metadata", "name"]) = name.into();
    }
    let reserve = |status| Effect::SetStatus { target: Target::of(spread.object), status: Status::Spread(status) };
    let message = format!("{subject} is placed in subset {} of {title}", subset.name);
    Ok(Decision {
        warnings,
        patch: diff(&before, &after),
        effects: choice.status.map(reserve).into_iter().collect(),
        ..Decision::after(steps, Reason::Placed, message)
    })
}

/// The first spread, by name, that targets one of the pod's owners and selects it.
fn spread_for<'a>(pod: &Pod<'_>, cluster: &'a Cluster<'a>, settings: &Settings) -> Lookup<Option<Spread<'a>>> {
    if pod.metadata.controller().is_none() || !pod.is_active() {
        return Ok(None);
    }
    let lineage = Lineage::of(cluster, &pod.metadata);
    let placed_by = Placement::of(pod).map(|placement| placement.name);
    let spreads = cluster.spreads(Some(pod.namespace()))?.iter().filter(|object| !object.is_terminating());
    let matching = all(spreads.map(|object| {
        let aim = Aim::read(object)?;
        // A subset's patch may have changed the labels that the filter looks at.
        let is_selected =
            aim.target_filter.selector.matches(&pod.metadata.labels) || placed_by.as_deref() == Some(object.name());
        let is_named = matches!(lineage.end, End::Unfetched(next) if aim.target_ref.matches(next));
        let owns = || Lookup::Ok(is_named || lineage.find(&aim.target_ref)?.is_some());
        Ok((is_selected && aim.is_supported(settings) && owns()?).then_some(object))
    }))?;
    Ok(matching.into_iter().flatten().next().map(Spread::read).transpose()?)
}

impl Placing<'_> {
    fn note(&mut self, subset: &str, text: &str, numbers: &[(&'static str, i64)]) {
        let step = Step::new("subset", format!("subset {subset} {text}")).with_numbers(numbers);
        self.steps.push(step.about(&self.spread.object.title()));
    }

    /// `None` when no status could change the choice, so none is asked for.
    fn status(&self, counts_matter: bool) -> Lookup<Option<SpreadStatus>> {
        let can_be_marked = self.spread.patience().is_some() && self.spread.subsets.len() > 1;
        if counts_matter || can_be_marked {
            return status_for_admission(self.spread, self.cluster, self.settings).map(Some);
        }
        let is_stored = self.cluster.pods.is_none() && !self.settings.read_only;
        Ok(self.spread.stored_status()?.filter(|status| is_stored && status.is_current(self.spread)))
    }

    /// Each subset has a fixed range of ordinals, so that a pod always comes back to its volume.
    fn by_ordinal(&mut self) -> Lookup<Option<Choice>> {
        let status = self.status(false)?.unwrap_or_default();
        let is_marked = |name: &str| status.subset_statuses.iter().any(|s| s.name == name && s.is_unschedulable());
        let ordinal = self.pod.name().rsplit('-').next().and_then(|digits| digits.parse::<i64>().ok()).unwrap_or(0);
        let (spread, caps) = (self.spread, self.spread.caps(self.cluster, self.settings)?);
        let mut end = 0;
        for (index, (subset, cap)) in spread.subsets.iter().zip(&caps).enumerate() {
            let first = end;
            end = cap.map_or(i64::MAX, |cap| first + cap);
            if ordinal >= end {
                self.note(&subset.name, &format!("ends before ordinal {ordinal}"), &[("first", first), ("end", end)]);
            } else if is_marked(&subset.name) {
                self.note(&subset.name, &format!("has ordinal {ordinal}, but is marked unschedulable"), &[]);
                let spare = spread.subsets.iter().position(|s| s.max_replicas.is_none() && !is_marked(&s.name));
                return Ok(spare.map(|subset| Choice { subset, ..Choice::default() }));
            } else {
                self.note(&subset.name, &format!("has ordinal {ordinal}"), &[("first", first)]);
                return Ok(Some(Choice { subset: index, ..Choice::default() }));
            }
        }
        Ok(None)
    }

    fn by_room(&mut self) -> Lookup<Option<Choice>> {
        let (spread, pod) = (self.spread, self.pod);
        let Some(mut status) = self.status(spread.subsets.first().is_some_and(|first| first.max_replicas.is_some()))?
        else {
            self.note(spread.subsets.first().map_or("", |first| &first.name), "has no cap", &[]);
            return Ok(Some(Choice::default()));
        };
        let books = status.versioned_subset_statuses.entry(revision_of(pod, self.settings).into()).or_default();
        if books.is_empty() {
            *books = blank_books(spread, &spread.caps(self.cluster, self.settings)?);
        }
        // The name of a pod that is being deleted cannot key a reservation: a list that still shows it would end it.
        let is_reused = books.iter().any(|book| book.deleting_pods.contains_key(pod.name()));
        let uid = if pod.name().is_empty() || is_reused { self.request.uid.as_str() } else { "" };
        let key = if uid.is_empty() { pod.name() } else { uid };
        if key.is_empty() {
            return Err(self.request.missing("uid").into());
        }
        if let Some((subset, book)) = books.iter().enumerate().find(|(_, book)| book.creating_pods.contains_key(key)) {
            self.note(&book.name, "holds a place for this pod already", &[]);
            return Ok(Some(Choice { subset, uid: uid.into(), ..Choice::default() }));
        }

        let Some(mut choice) = self.first_with_room(books)? else { return Ok(None) };
        let writes = !self.settings.read_only;
        if let Some(book) = books.get_mut(choice.subset).filter(|book| writes && book.missing_replicas != UNLIMITED) {
            book.missing_replicas -= 1;
            book.deleting_pods.remove(pod.name());
            book.creating_pods.insert(key.into(), self.cluster.now()?.floor());
            (choice.uid, choice.status) = (uid.into(), Some(status));
        }
        Ok(Some(choice))
    }

    fn first_with_room(&mut self, books: &[SubsetStatus]) -> Lookup<Option<Choice>> {
        for (subset, book) in books.iter().enumerate() {
            let (room, reserved) = (book.missing_replicas, book.creating_pods.len() as i64);
            let numbers =
                [("replicas", book.replicas.into()), ("reserved", reserved), ("missingReplicas", room.into())];
            let mut name = None;
            let obstacle = match room {
                _ if book.is_unschedulable() => Some("is marked unschedulable".to_owned()),
                UNLIMITED => None,
                ..=0 => Some(format!("is full, with {} and {reserved} reserved", counted(book.replicas, "pod"))),
                _ if self.settings.read_only && names::is_nameable(self.pod) => {
                    name = self.claim(subset, book)?;
                    name.is_none().then(|| "has room, but pods that are going still hold its places".to_owned())
                }
                _ => None,
            };
            let Some(obstacle) = obstacle else {
                let room = if room == UNLIMITED { "no cap".into() } else { counted(room, "free place") };
                self.note(&book.name, &format!("has {room}"), &numbers);
                return Ok(Some(Choice { subset, name, ..Choice::default() }));
            };
            if room > 0 && !book.is_unschedulable() {
                self.warnings.push(format!("subset {} of {} {obstacle}", book.name, self.spread.object.title()));
            }
            self.note(&book.name, &obstacle, &numbers);
        }
        Ok(None)
    }

    fn claim(&self, subset: usize, book: &SubsetStatus) -> Lookup<Option<String>> {
        let cap = self.spread.caps(self.cluster, self.settings)?.get(subset).copied().flatten().unwrap_or(0);
        let pods = self.cluster.pods(Some(self.pod.namespace()))?;
        Ok(names::claim(self.pod, &book.name, cap, book.missing_replicas, pods, &self.request.uid))
    }
}
