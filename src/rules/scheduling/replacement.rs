//! The pod that a controller makes in place of one that is evicted, after its WorkloadSpread has placed it.

use super::scheduler::{Scheduler, Spread, SubsetEntry};
use super::table::{PodId, SubsetId, TemplateId};
use crate::Error;
use crate::context::{Lookup, all, both};
use crate::model::Pod;
use crate::rules::spread::Successors;
use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct Replacement {
    pub template: TemplateId,
    /// What an Adaptive spread makes next, in order, each time that the pod stays unschedulable.
    pub fallbacks: Vec<TemplateId>,
}

impl<'a> Scheduler<'a> {
    /// The subset is chosen by the pods that are active now, so terminate or remove the old pod first.
    pub fn replacement(&mut self, pod: PodId) -> Lookup<Replacement> {
        let entry = self.pods.get(pod).and_then(|pod| Some((pod.origin?, self.pods.get(pod.origin?)?.template)));
        let Some(((origin, known), object)) = entry.zip(self.object(pod)) else {
            return Err(Error::new("only a pod of the context has a replacement").into());
        };
        let plain = known.map_or_else(|| self.read_pod(object, Some(origin), None), Ok);
        // One list must serve the pods of every namespace.
        let (plain, spreads) = both(plain, self.cluster.spreads(None))?;
        self.pods.get_mut(origin).into_iter().for_each(|pod| pod.template = Some(plain));
        let spread = if spreads.is_empty() { None } else { self.spread_of(object, plain)? };
        let Some((successors, subsets)) = spread else {
            return Ok(Replacement { template: plain, fallbacks: Vec::new() });
        };

        let counts: Vec<i64> = subsets.iter().filter_map(|id| Some(self.subsets.get(*id)?.active_pods)).collect();
        let mut templates = Vec::new();
        for choice in successors.choices(object, &counts, self.cluster)? {
            let subset = choice.and_then(|index| subsets.get(index).copied());
            templates.push(self.in_subset(object, (origin, plain), &successors, choice.zip(subset))?);
        }
        let mut templates = templates.into_iter();
        Ok(Replacement { template: templates.next().unwrap_or(plain), fallbacks: templates.collect() })
    }

    /// `subset a of WorkloadSpread shop/web`, for a replacement that a spread has placed.
    pub fn subset(&self, template: TemplateId) -> Option<&str> {
        Some(&self.subsets.get(self.templates.get(template)?.subset?)?.title)
    }

    fn in_subset(
        &mut self,
        pod: &Pod<'a>,
        (origin, plain): (PodId, TemplateId),
        successors: &Successors<'_>,
        subset: Option<(usize, SubsetId)>,
    ) -> Lookup<TemplateId> {
        let (index, subset) = subset.unzip();
        if let Some(known) = self.known.in_subset.get(&(plain, subset)) {
            return Ok(*known);
        }
        let text = self.arena.push_get(successors.successor(pod, index, self.cluster)?.to_string());
        let template = self.read_pod(&Pod::parse(text, pod.origin)?, Some(origin), subset)?;
        self.known.in_subset.insert((plain, subset), template);
        Ok(template)
    }

    fn spread_of(&mut self, pod: &Pod<'a>, plain: TemplateId) -> Lookup<Option<Spread<'a>>> {
        if let Some(known) = self.known.spread_of.get(&plain) {
            return Ok(known.clone());
        }
        let Some(spread) = Successors::spread_for(pod, self.cluster)? else {
            self.known.spread_of.insert(plain, None);
            return Ok(None);
        };
        let title = spread.object.title();
        let successors = match self.known.spreads.get(&title) {
            Some(known) => known.clone(),
            None => {
                let (successors, members) = Successors::new(spread, self.cluster)?;
                members.into_iter().for_each(|(member, index)| self.join_subset(member, &successors, index));
                self.known.spreads.entry(title).or_insert(Rc::new(successors)).clone()
            }
        };
        let subsets = self.subsets_for(pod, &successors);
        // Which subset it gets changes as pods move, and what each of them needs must be asked for now.
        let origin = self.pod(pod).map(|origin| (origin, plain));
        all(subsets
            .iter()
            .copied()
            .enumerate()
            .filter_map(|subset| Some(self.in_subset(pod, origin?, &successors, Some(subset)))))?;
        Ok(self.known.spread_of.entry(plain).or_insert(Some((successors, subsets))).clone())
    }

    fn join_subset(&mut self, object: &Pod<'_>, successors: &Successors<'_>, index: usize) {
        let Some(pod) = self.pod(object) else { return };
        let id = self.subsets_for(object, successors).get(index).copied();
        if let Some((entry, subset)) = self.pods.get_mut(pod).zip(id.and_then(|id| self.subsets.get_mut(id))) {
            entry.subset = id;
            subset.active_pods += i64::from(entry.state.has_place());
        }
    }

    /// A spread counts the pods of each revision apart.
    fn subsets_for(&mut self, pod: &Pod<'_>, successors: &Successors<'_>) -> Rc<[SubsetId]> {
        let title = successors.spread.object.title();
        let subsets = successors.spread.subsets.iter().map(|subset| format!("subset {} of {title}", subset.name));
        let ids = || subsets.map(|title| self.subsets.push(SubsetEntry { title, active_pods: 0 })).collect();
        self.known.subsets.entry((title.clone(), Successors::revision(pod))).or_insert_with(ids).clone()
    }
}
