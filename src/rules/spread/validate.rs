//! What is checked when a spread is written.

use super::fill::Fill;
use super::inject::{Item, Shape, patched};
use super::spec::{Spread, SpreadScope};
use super::state::UNSCHEDULABLE_FOR;
use super::subset::subset_path;
use crate::context::{Cluster, Lookup, both};
use crate::model::{Decision, Object, Owner, SECOND, Settings, Toleration, WorkloadKind, check_each};
use crate::{Error, quoted};
use serde::Deserialize;
use serde_json::Value;

/// Everything that is wrong with the spread or with its fit to its target, with paths from the object's root.
pub fn errors(object: &Object<'_>, cluster: &Cluster<'_>, settings: &Settings) -> Lookup<Vec<Error>> {
    let spread = match Spread::unchecked(object) {
        Ok(spread) => spread,
        Err(error) => return Ok(vec![error]),
    };
    let mut errors = spread.unusable();
    let target = &spread.scope.target_ref;
    if target.error().is_none() && !spread.scope.is_supported(settings) {
        let message =
            format!("a spread cannot target {} unless settings.customWorkloads names it", quoted(&target.kind));
        errors.push(Error::at("spec.targetRef", message));
    }
    errors.extend(check_caps(&spread).err());
    errors.extend(strategy_errors(&spread));
    errors.extend(Fill::read(object, &spread.subsets).1);
    let has_template =
        target.error().is_none() && spread.scope.is_supported(settings) && spread.target_kind() != WorkloadKind::Custom;
    if has_template && spread.subsets.iter().any(|subset| !subset.patch.is_absent()) {
        match cluster.owner(object.namespace(), target) {
            Ok(Some(owner)) => errors.extend(patch_errors(&spread, owner)?),
            Err(lacking) if errors.is_empty() => return Err(lacking),
            _ => {}
        }
    }
    Ok(errors)
}

fn check_caps(spread: &Spread<'_>) -> Result<(), Error> {
    let caps =
        spread.subsets.iter().enumerate().filter_map(|(index, s)| Some((index, s.max_replicas.as_ref()?.percent())));
    let error = |index: usize, message: &str| Err(Error::at("maxReplicas", message).under(&subset_path(index)));
    let (mut are_percentages, mut sum) = (None, 0);
    for (index, percent) in caps {
        sum += percent.unwrap_or(0);
        if *are_percentages.get_or_insert(percent.is_some()) != percent.is_some() {
            return error(index, "the caps must be all numbers or all percentages");
        } else if sum > 100 {
            return error(index, "the percentages add up to more than 100%");
        } else if percent.is_some() && sum < 100 && index + 1 == spread.subsets.len() {
            return error(index, "the percentages must add up to 100%, unless the last subset has no cap");
        }
    }
    Ok(())
}

fn strategy_errors(spread: &Spread<'_>) -> Vec<Error> {
    let mut errors = Vec::new();
    let mut error =
        |field: &str, message: String| errors.push(Error::at(field, message).under("spec.scheduleStrategy"));
    match (spread.strategy.r#type.as_str(), &spread.strategy.adaptive) {
        ("Adaptive", _) | ("" | "Fixed", None) => {}
        ("" | "Fixed", Some(_)) => error("type", "must be Adaptive when `adaptive` is set".into()),
        (other, _) => error("type", format!("{} is not Fixed or Adaptive", quoted(other))),
    }
    if let Some(adaptive) = &spread.strategy.adaptive {
        let earlier = spread.subsets.len().saturating_sub(1) as i64;
        if earlier > 0 && spread.subsets.last().is_some_and(|last| last.max_replicas.is_some()) {
            error("adaptive", "the last subset must have no maxReplicas, since it takes what the others cannot".into());
        }
        // A pod must reach the last subset before the first is tried again.
        let longest = (UNSCHEDULABLE_FOR / SECOND - 5).checked_div(earlier).unwrap_or(i32::MAX.into());
        if adaptive.reschedule_critical_seconds.is_some_and(|seconds| !(0..=longest).contains(&seconds.into())) {
            error("adaptive.rescheduleCriticalSeconds", format!("must be from 0 to {longest}"));
        }
    }
    errors
}

fn patch_errors(spread: &Spread<'_>, target: &Owner<'_>) -> Result<Vec<Error>, Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec<'a> {
        template: serde_json::Map<String, Value>,
        #[serde(borrow)]
        volume_claim_templates: Vec<Object<'a>>,
    }
    let Spec { template, volume_claim_templates: claims } = target.spec_view()?;
    let is_runnable = |Shape { spec, .. }: &Shape<'_>| {
        let check_mount = |mount: &Item<'_>| {
            let mut names =
                spec.volumes.iter().map(|volume| volume.name.as_str()).chain(claims.iter().map(Object::name));
            let unknown = || Error::at("name", format!("there is no volume {}", quoted(&mount.name)));
            names.any(|name| mount.name == name).then_some(()).ok_or_else(unknown)
        };
        let check_container = |container: &Item<'_>| {
            if container.name.is_empty() || container.image.is_empty() {
                return Err(Error::new(format!("container {} needs a name and an image", quoted(&container.name))));
            }
            check_each(&container.volume_mounts, "volumeMounts", check_mount)?;
            check_each(&container.volume_devices, "volumeDevices", check_mount)
        };
        if spec.containers.is_empty() {
            return Err(Error::at("spec.containers", "a pod needs a container"));
        }
        check_each(&spec.containers, "spec.containers", check_container)?;
        check_each(&spec.init_containers, "spec.initContainers", check_container)?;
        check_each(&spec.tolerations, "spec.tolerations", Toleration::check)
    };
    let with_patches = spread.subsets.iter().enumerate().filter(|(_, subset)| !subset.patch.is_absent());
    let checked = with_patches.map(|(index, subset)| {
        let pod = patched(template.clone().into(), subset);
        pod.and_then(|pod| Shape::check(&pod, is_runnable)).map_err(|error| error.under(&subset_path(index)))
    });
    Ok(checked.filter_map(Result::err).collect())
}

pub fn judge_write(
    new: &Object<'_>,
    old: Option<&Object<'_>>,
    cluster: &Cluster<'_>,
    settings: &Settings,
) -> Lookup<Decision> {
    let target_of = |object: &Object<'_>| {
        SpreadScope::read(object).ok().map(|scope| scope.target_ref).filter(|t| t.error().is_none())
    };
    let (mut errors, others) = match (errors(new, cluster, settings), cluster.spreads(Some(new.namespace()))) {
        (Ok(errors), Err(_)) if !errors.is_empty() => (errors, &[][..]),
        (errors, others) => both(errors, others)?,
    };
    if let Some(target) = target_of(new) {
        if old.and_then(target_of).is_some_and(|old| !old.same_as(&target)) {
            errors.push(Error::at("spec.targetRef", "cannot be changed"));
        }
        let has_same_target =
            |other: &&Object<'_>| other.name() != new.name() && target_of(other).is_some_and(|t| t.same_as(&target));
        let other = others.iter().find(has_same_target);
        errors.extend(
            other.map(|other| Error::at("spec.targetRef", format!("{} has this target already", other.title()))),
        );
    }
    Ok(Decision::on_write(&new.title(), &errors))
}
