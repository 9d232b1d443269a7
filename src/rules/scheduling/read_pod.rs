//! Reads a pod into a template, and sets up the counters that its rules look at.

use super::answer::{Unknown, UnknownReason};
use super::counts::{Counted, Eligibility};
use super::nodes::Tolerations;
use super::scheduler::Scheduler;
use super::selections::PodSelector;
use super::spec::{Affinity, AffinityTerm, NodeSelector, Spec, SpreadConstraint, read, requirement};
use super::table::{CounterId, LabelsId, NodeSetId, PodId, SelectionId, SubsetId, TemplateId, TopologyId};
use super::template::{SpreadLimit, Template, TemplateKey};
use super::volumes::VolumeRules;
use crate::context::{Lookup, both};
use crate::json::{Raw, Text};
use crate::model::{NodeTerm, Pod, Sort, StringMap};
use crate::{Error, quoted};
use serde::Deserialize;
use std::rc::Rc;

impl<'a> Scheduler<'a> {
    /// The pod as it is, but for its `nodeName`.
    pub fn template(&mut self, pod: &Pod<'a>) -> Lookup<TemplateId> {
        self.read_pod(pod, self.pod(pod), None)
    }

    /// While this is on, a claim or volume that the context lacks ties a pod to no node, where it would refuse them all.
    pub fn assume_claims_exist(&mut self, is_on: bool) {
        self.assumes_claims = is_on;
    }

    pub(super) fn read_pod(
        &mut self,
        pod: &Pod<'a>,
        origin: Option<PodId>,
        subset: Option<SubsetId>,
    ) -> Lookup<TemplateId> {
        let spec = Spec::of(pod)?;
        // While its spec is at hand, a pod of the context is read for its node's sake too.
        let own =
            origin.filter(|origin| self.object(*origin).is_some_and(|object| std::ptr::eq(object.text, pod.text)));
        if let Some(entry) = own.and_then(|own| self.pods.get_mut(own)).filter(|entry| entry.usage.is_none()) {
            entry.usage = Some(self.known.usages.of_placed(pod, &spec)?);
        }
        let (labels, usage) = (self.selections.group_of(pod), self.known.usages.of_new(pod, &spec)?);
        // A pod that has a node proves that its claims exist.
        let has_run = !origin.and_then(|origin| self.object(origin)).unwrap_or(pod).spec.node_name.is_empty();
        let claims_exist = has_run || self.assumes_claims;
        let parts = [pod.spec.affinity, spec.tolerations, spec.node_selector, spec.topology_spread_constraints];
        let mut texts: Vec<Text<'a>> = Vec::with_capacity(8);
        texts.extend(parts.map(|part| part.0.into()));
        texts.extend([spec.scheduler_name.clone(), spec.preemption_policy.clone()]);
        texts.extend(
            pod.metadata.controller().map_or_else(Default::default, |owner| [owner.kind.clone(), owner.name.clone()]),
        );
        for volume in spec.volumes.iter().filter(|volume| volume.is_persistent()) {
            texts.extend([volume.name.clone(), volume.claim().cloned().unwrap_or_default(), volume.ephemeral.0.into()]);
        }
        let flags = [claims_exist, spec.scheduling_gates.is_empty(), spec.resource_claims.is_empty()];
        let key = TemplateKey { labels, usage: Rc::as_ptr(&usage), subset, texts, flags };
        if let Some(id) = self.known.templates.get(&key) {
            return Ok(*id);
        }

        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = Affinity::of(pod)?;
        let mut template = Template {
            origin,
            labels,
            usage,
            tolerations: self.tolerations(pod, spec.tolerations)?,
            node_affinity: self.node_affinity(pod, spec.node_selector, node_affinity.required)?,
            volumes: Vec::new(),
            spread: Vec::new(),
            affinity: Vec::new(),
            attracts_itself: false,
            anti_affinity: Vec::new(),
            repels: self.repelled_by(pod, &pod_anti_affinity.required)?,
            subset,
            may_preempt: spec.preemption_policy != "Never",
            unknowns: self.unmodelled(pod, &spec),
        };
        self.add_spread(&mut template, pod, &SpreadConstraint::required_of(pod, &spec)?);
        let terms = self.add_pod_affinity(&mut template, pod, &pod_affinity.required, &pod_anti_affinity.required);
        let (_, volumes) = both(terms, VolumeRules::of(pod, &spec.volumes, claims_exist, self.cluster))?;
        template.volumes.extend(volumes.limits.into_iter().map(|(rule, terms)| (rule, self.nodes.set(terms))));
        template.volumes.arrange();
        template.unknowns.extend(volumes.unknowns);
        Ok(*self.known.templates.entry(key).or_insert(self.templates.push(template)))
    }

    fn tolerations(&mut self, pod: &Pod<'_>, text: Raw<'a>) -> Result<Rc<Tolerations>, Error> {
        if let Some(known) = self.known.tolerations.get(text.0) {
            return Ok(known.clone());
        }
        let tolerations = Rc::new(Tolerations::new(read(pod, text, "spec.tolerations")?));
        Ok(self.known.tolerations.entry(text.0).or_insert(tolerations).clone())
    }

    /// `None` if the pod may go to any node.
    fn node_affinity(
        &mut self,
        pod: &Pod<'_>,
        selector: Raw<'a>,
        required: Raw<'a>,
    ) -> Result<Option<NodeSetId>, Error> {
        const PATH: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
        if let Some(known) = self.known.node_affinities.get(&[selector.0, required.0]) {
            return Ok(*known);
        }
        let labels: StringMap<'_> = read(pod, selector, "spec.nodeSelector")?;
        let terms = read::<Option<NodeSelector>>(pod, required, PATH)?.map(NodeSelector::terms);
        let set = (terms.is_some() || labels.iter().next().is_some()).then(|| {
            let mut terms = terms.unwrap_or_else(|| vec![NodeTerm::default()]);
            for term in &mut terms {
                term.match_expressions.extend(labels.iter().map(|(key, value)| requirement(key, "In", [value])));
            }
            self.nodes.set(terms)
        });
        self.known.node_affinities.insert([selector.0, required.0], set);
        Ok(set)
    }

    fn add_spread(&mut self, template: &mut Template<'a>, pod: &Pod<'_>, constraints: &[SpreadConstraint]) {
        let topologies: Vec<_> =
            constraints.iter().map(|constraint| self.nodes.topology(&constraint.topology_key)).collect();
        for (constraint, &topology) in constraints.iter().zip(&topologies) {
            let rule = Eligibility {
                topology,
                topologies: topologies.clone(),
                affinity: template.node_affinity.filter(|_| constraint.node_affinity_policy != "Ignore"),
                tolerations: (constraint.node_taints_policy == "Honor").then(|| template.tolerations.clone()),
            };
            let eligible = self.counts.eligible(rule, &self.nodes);
            let selection =
                self.selections.select(vec![PodSelector::within(pod.namespace(), constraint.selector(pod))]);
            template.spread.push(SpreadLimit {
                counter: self.counter(selection, topology, Counted::Spread(eligible)),
                max_skew: constraint.max_skew,
                min_domains: constraint.min_domains,
                counts_itself: self.selections.of_group(template.labels).contains(&selection),
            });
        }
    }

    fn add_pod_affinity(
        &mut self,
        template: &mut Template<'a>,
        pod: &Pod<'_>,
        affinity: &[AffinityTerm],
        anti_affinity: &[AffinityTerm],
    ) -> Lookup<()> {
        AffinityTerm::check_all(affinity, pod, "podAffinity")?;
        let mut selections = Vec::new();
        if !affinity.is_empty() {
            // Only a pod that matches all of the terms attracts.
            let selection =
                self.selections.select(affinity.iter().map(|term| PodSelector::of_term(term, pod)).collect());
            template.attracts_itself = self.selections.of_group(template.labels).contains(&selection);
            template.affinity.extend(affinity.iter().map(|term| self.term_counter(selection, term)));
            selections.push(selection);
        }
        for term in anti_affinity {
            let selection = self.selections.select(vec![PodSelector::of_term(term, pod)]);
            template.anti_affinity.push(self.term_counter(selection, term));
            selections.push(selection);
        }
        if self.lacks_namespace(template.labels, &selections) {
            self.cluster.namespaces()?;
            let message = "an affinity term selects namespaces by label, and a namespace is not in the input";
            template.unknowns.push(UnknownReason::InputIncomplete.because(message));
        }
        Ok(())
    }

    fn lacks_namespace(&self, labels: LabelsId, selections: &[SelectionId]) -> bool {
        let mut selections = selections.iter().filter_map(|id| self.selections.selections.get(*id));
        self.selections.groups.get(labels).is_some_and(|group| group.lacks_namespace)
            || selections.any(|selection| selection.lacks_namespace)
    }

    fn term_counter(&mut self, selection: SelectionId, term: &AffinityTerm) -> CounterId {
        let topology = self.nodes.topology(&term.topology_key);
        self.counter(selection, topology, Counted::Selected)
    }

    fn counter(&mut self, selection: SelectionId, topology: TopologyId, counted: Counted) -> CounterId {
        let (id, is_new) = self.counts.counter(selection, topology, counted);
        if is_new {
            for change in self.selections.pods_of(selection).filter_map(|pod| self.pods.get(pod)?.state.on_node(1)) {
                self.counts.count_in(id, &self.nodes, change);
            }
        }
        id
    }

    /// What the pod uses that the filters here leave out.
    fn unmodelled(&self, pod: &Pod<'_>, spec: &Spec<'_>) -> Vec<Unknown> {
        let (mut unknowns, of_template) = (Vec::new(), self.template_spec(pod).unwrap_or_default());
        if !matches!(spec.scheduler_name.as_str(), "" | "default-scheduler") {
            unknowns.push(
                UnknownReason::OtherScheduler.because(format!("it is scheduled by {}", quoted(&spec.scheduler_name))),
            );
        }
        // A pod that runs has lost its gates, but its replacement gets them again.
        let is_running = !pod.spec.node_name.is_empty();
        if !spec.scheduling_gates.is_empty() || (is_running && !of_template.scheduling_gates.is_empty()) {
            unknowns.push(UnknownReason::SchedulingGates.because("it waits until its scheduling gates are removed"));
        }
        if !spec.resource_claims.is_empty() {
            unknowns.push(UnknownReason::ResourceClaims.because("it claims devices through resourceClaims"));
        }
        if !of_template.node_name.is_empty() {
            unknowns.push(
                UnknownReason::FixedNode
                    .because(format!("its template puts it on node {}", quoted(&of_template.node_name))),
            );
        }
        unknowns
    }

    /// The spec in the template of the pod's controller. A custom kind's template may have any shape.
    fn template_spec(&self, pod: &Pod<'_>) -> Option<Spec<'a>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct PodTemplate<'t> {
            #[serde(borrow)]
            spec: Spec<'t>,
        }
        let controller = pod.metadata.controller()?;
        let owner =
            self.cluster.known_owner(pod.namespace(), &controller.api_version, &controller.kind, &controller.name)?;
        let template: PodTemplate<'a> = owner.spec.template.read("spec.template").ok()?;
        Some(template.spec)
    }
}
