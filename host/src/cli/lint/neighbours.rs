//! Looks for the pods of an unmatched budget or spread in the repository's other units.
//!
//! Units that define the same object are for different clusters. Any other two may be deployed together.

use super::groups::identities;
use super::outcome::Located;
use super::unit::{Checker, Unit};
use anyhow::Result;
use podballast_core::ops::lint::{Code, Finding, Severity, Subject};
use podballast_manifests::{Bundle, Definition};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// A unit's findings once its neighbours are counted, and their workloads that it turns out to cover.
type Revision = (Vec<Located>, Vec<(usize, Subject)>);

fn is_same(a: &Finding, b: &Finding) -> bool {
    a.code == b.code && a.object == b.object
}

/// What takes the place of an unmatched finding, given the findings of its unit together with each neighbour.
fn replace(found: &Located, unit: &Unit, joint: &[(usize, &Unit, Vec<Finding>)]) -> Vec<Located> {
    let adopt = |finding: &Finding, neighbour: &Unit| {
        let mut adopted = unit.locate(finding.clone());
        adopted.sources.push(neighbour.name.clone());
        // Nothing shows that a tool's output is deployed with these objects.
        if unit.is_rendered() || neighbour.is_rendered() {
            adopted.finding.severity = finding.severity.max(Severity::Warning);
        }
        adopted
    };
    let (mut matched, mut unmatched) = (None::<Vec<Located>>, Vec::new());
    for (_, neighbour, findings) in joint {
        match findings.iter().find(|other| is_same(other, &found.finding)) {
            Some(other) => unmatched.push((other, *neighbour)),
            None => {
                let own = findings.iter().filter(|other| other.object == found.finding.object);
                matched.get_or_insert_default().extend(own.map(|finding| adopt(finding, neighbour)));
            }
        }
    }
    let with = |severity| unmatched.iter().find(|(other, _)| other.severity == severity);
    let changed = match found.finding.severity {
        Severity::Warning => with(Severity::Note).or(with(Severity::Error).filter(|_| !unit.is_rendered())),
        Severity::Error if !unit.is_rendered() => with(Severity::Note),
        _ => None,
    };
    matched.unwrap_or_else(|| vec![changed.map_or(found.clone(), |(other, neighbour)| adopt(other, neighbour))])
}

fn revise(index: usize, units: &[(&Unit, BTreeSet<&Definition>)], checker: &Checker) -> Result<Option<Revision>> {
    let Some((unit, defined)) = units.get(index) else { return Ok(None) };
    let unmatched: Vec<_> = unit.findings.iter().filter(|found| found.is_unmatched()).collect();
    let mut joint = Vec::new();
    for (other, (neighbour, also_defined)) in units.iter().enumerate().filter(|(other, _)| *other != index) {
        // From another namespace it can only turn a finding into a note.
        let may_matter = |Located { finding, .. }: &&Located| {
            finding.severity != Severity::Note || neighbour.namespaces.contains(&finding.object.namespace)
        };
        if unmatched.iter().any(may_matter) && defined.is_disjoint(also_defined) {
            let mut both = Bundle::default();
            [neighbour, unit].iter().for_each(|one| both.include(&one.manifests.bundle));
            joint.push((other, *neighbour, checker.check(&both)?.0.findings));
        }
    }
    let covered = joint.iter().flat_map(|(other, neighbour, findings)| {
        let own = neighbour.findings.iter().map(|found| &found.finding);
        own.filter(|own| own.code == Code::WorkloadWithoutBudget && !findings.iter().any(|left| is_same(left, own)))
            .map(|own| (*other, own.object.clone()))
    });
    let revised = unit.findings.iter().flat_map(|found| match found.is_unmatched() {
        true => replace(found, unit, &joint),
        false => vec![found.clone()],
    });
    Ok((!joint.is_empty()).then(|| (revised.collect(), covered.collect())))
}

pub fn consult(units: &mut [Unit], checker: &Checker) -> Result<()> {
    if units.len() < 2 {
        return Ok(());
    }
    let described = units.iter().map(|unit| (unit, identities(&unit.manifests.bundle).map(|(key, _)| key).collect()));
    let described: Vec<_> = described.collect();
    let revisions = (0..units.len()).into_par_iter().map(|index| revise(index, &described, checker));
    let mut covered = BTreeSet::new();
    for (revision, unit) in revisions.collect::<Result<Vec<_>>>()?.into_iter().zip(&mut *units) {
        if let Some((findings, workloads)) = revision {
            unit.findings = findings;
            covered.extend(workloads);
        }
    }
    for (index, unit) in units.iter_mut().enumerate() {
        unit.findings.retain(|Located { finding, .. }| {
            finding.code != Code::WorkloadWithoutBudget || !covered.contains(&(index, finding.object.clone()))
        });
    }
    Ok(())
}
