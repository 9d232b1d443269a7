//! Checks what `-f` names: sorts it into units, checks each, and gathers the findings.

use super::manifests::{Expect, Manifests};
use super::merge::merge;
use super::outcome::Outcome;
use super::unit::{Checker, Origin, Unit};
use super::{Args, groups, helm, kustomize, neighbours, walk};
use crate::cli::flags::Flags;
use crate::cli::{files, print};
use anyhow::{Result, bail, ensure};
use path_clean::PathClean;
use podballast_core::model::counted;
use podballast_core::quoted;
use podballast_manifests::Scope;
use rayon::iter::Either;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

fn is_rendered(path: &Path) -> bool {
    helm::is_chart_file(path) || kustomize::is_named_so(path)
}

/// The files that are named one by one stand in one cluster, as they do for `kubectl apply`.
fn read_named(paths: &[&PathBuf], is_all: bool, scope: Scope<'_>) -> Result<Manifests> {
    let mut named = Manifests::default();
    for path in paths {
        let before = (named.count, named.problems.len());
        named.add(files::name(path), files::text(path)?, Expect::Manifests, scope);
        // An empty pipe, as from a kubectl that failed, must not pass for a cluster with no budgets.
        ensure!((named.count, named.problems.len()) != before, files::no_objects(path));
    }
    match named.problems.first().and_then(|first| Some((first.location.as_ref()?, &first.finding.message))) {
        Some((location, message)) if is_all && named.count == 0 => bail!("{location}: {message}"),
        _ => Ok(named),
    }
}

/// Every file that the overlays are made of, to trace their findings to.
fn read_inputs<'p>(paths: &'p BTreeSet<PathBuf>, scope: Scope<'_>) -> BTreeMap<&'p Path, Manifests> {
    paths.par_iter().map(|path| (path.as_path(), Manifests::of_file(path, scope))).collect()
}

pub fn check(flags: &Flags, args: &Args) -> Result<Outcome> {
    let checker = Checker { settings: flags.read_settings()?, now: flags.now };
    // Other namespaces are read too, since an Application there may deploy to the chosen one.
    let scope = Scope { namespace: flags.namespace.as_deref(), is_exclusive: false, is_for_lint: true };
    let (roots, named): (Vec<_>, Vec<_>) =
        flags.files.iter().partition(|path| path.is_dir() || (is_rendered(path) && path.is_file()));
    let mut plain = vec![read_named(&named, roots.is_empty(), scope)?];

    let excluded = walk::exclusions(&args.exclude)?;
    let found =
        roots.iter().map(|root| if root.is_dir() { walk::files_in(root, &excluded) } else { Ok(vec![root.clean()]) });
    let found: Vec<Vec<PathBuf>> = found.collect::<Result<_>>()?;
    let mut paths: BTreeSet<PathBuf> = found.iter().flatten().cloned().collect();
    let charts = helm::take(&mut paths, &args.values)?;
    let (overlays, taken) = kustomize::find(&paths);
    paths.retain(|path| !taken.contains(&kustomize::identity(path)));
    plain.par_extend(Vec::from_iter(&paths).into_par_iter().map(|path| Manifests::of_file(path, scope)));
    let is_empty = |file: &Manifests| file.count == 0 && file.problems.is_empty();
    let empty: BTreeSet<_> = plain.extract_if(.., |file| is_empty(file)).map(|file| file.path).collect();
    if let Some((root, _)) = roots.iter().zip(&found).find(|(_, paths)| paths.iter().all(|path| empty.contains(path))) {
        bail!(files::no_objects(root));
    }
    let warnings = plain.iter().flat_map(|file| &file.bundle.warnings);
    warnings.for_each(|warning| print::complain("warning", print::NOTABLE, &warning.to_string()));

    let overlays = overlays.into_par_iter().with_max_len(1).map(|one| Unit::of_overlay(one, args.enable_helm, scope));
    let charts = charts.into_par_iter().with_max_len(1).map(|chart| Unit::of_chart(chart, scope));
    let (failed, mut units): (Vec<_>, Vec<_>) = overlays
        .chain(charts)
        .partition_map(|unit| unit.map_or_else(|failed| Either::Left(vec![*failed]), Either::Right));
    units.extend(groups::split(&Vec::from_iter(&plain), 0).into_iter().map(Unit::of_files));
    units.par_iter_mut().try_for_each(|unit| unit.check(&checker))?;
    neighbours::consult(&mut units, &checker)?;

    let traced = units.iter().filter(|unit| !unit.findings.is_empty()).filter_map(|unit| match &unit.origin {
        Origin::Overlay(overlay) => Some(overlay.inputs.iter().map(|input| input.path.clone())),
        _ => None,
    });
    let inputs = traced.flatten().collect();
    let inputs = read_inputs(&inputs, scope);
    for unit in &mut units {
        unit.allow_for_unreadable_files();
        unit.trace(&inputs);
    }

    let chosen = scope.namespace.filter(|_| !flags.all_namespaces);
    let mut outcome = describe(&units, chosen, failed.len())?;
    outcome.partial_dump =
        plain.iter().chain(units.iter().map(|unit| &unit.manifests)).find_map(|file| file.partial_dump.clone());
    let mut lists: Vec<_> = units.into_iter().map(|unit| unit.findings).collect();
    for list in &mut lists {
        list.retain(|found| {
            chosen.is_none_or(|chosen| ["", chosen].contains(&found.finding.object.namespace.as_str()))
        });
    }
    outcome.findings = merge(lists.into_iter().chain(failed).chain(plain.into_iter().map(|file| file.problems)));
    Ok(outcome)
}

/// What was looked at.
fn describe(units: &[Unit], chosen: Option<&str>, failed: usize) -> Result<Outcome> {
    let mut outcome = Outcome {
        suppressed: units.iter().map(|unit| unit.suppressed).sum(),
        namespaces: units.iter().flat_map(|unit| unit.namespaces.iter().cloned()).collect(),
        rendered: units.iter().filter(|unit| unit.is_rendered()).map(|unit| unit.name.clone()).collect(),
        ..Outcome::default()
    };
    if let Some(namespace) = chosen {
        let is_known = units.iter().any(|unit| unit.manifests.bundle.has_namespace(namespace));
        ensure!(is_known || failed > 0, "the input has no object in namespace {}", quoted(namespace));
        outcome.namespaces = [namespace.into()].into();
    }
    if units.iter().any(|unit| unit.manifests.bundle.is_snapshot()) {
        outcome.name_namespaces(chosen);
    } else if outcome.rendered.len() + failed > 0 {
        let charts = units.iter().filter(|unit| matches!(unit.origin, Origin::Chart(..))).count();
        let overlays = counted(outcome.rendered.len() - charts, "kustomization");
        let failed = if failed > 0 { format!("; {failed} more went unchecked") } else { String::new() };
        outcome.extent = Some(format!("rendered {overlays} and {}{failed}", counted(charts, "chart")));
    }
    Ok(outcome)
}
