//! Reads the cluster, and puts the checks together.

use super::enforcers::{Enforcers, kubewarden_policies};
use super::installation::{Webhook, check_kruise, check_podballast};
use super::protected::{self, Labelled};
use super::report::{Outcome, Report, Subject};
use crate::cli::session::{Session, Source};
use crate::serve::Feature;
use anyhow::{Context, Result, bail};
use podballast_core::context::{Cluster, both};
use podballast_core::model::{Object, Origin, Settings};
use podballast_core::rules::budget::{Budget, is_pdb, pdb_deletion::guards_deletions};
use podballast_core::rules::protection::{self, Protection};
use podballast_core::rules::spread::Spread;
use podballast_core::rules::surge;
use podballast_core::rules::webhooks::{Call, Webhooks};

/// `namespace` narrows the objects that are listed.
pub fn run(session: &mut Session<'_>, namespace: Option<&str>) -> Result<bool> {
    let Source::Live(live) = session.source else { bail!("doctor asks a running cluster, and takes no -f") };
    let (api, mut report) = (&live.api, Report::default());
    let (podballast, kruise, kubewarden, labelled) = live.runtime.block_on(async {
        let podballast = check_podballast(api, namespace.unwrap_or(api.default_namespace()), &mut report).await?;
        let kruise = check_kruise(api, &mut report).await?;
        anyhow::Ok((
            podballast,
            kruise,
            kubewarden_policies(api).await?,
            protected::find(api, namespace, &mut report).await?,
        ))
    })?;
    session.load_webhooks()?;
    // Kruise's kinds cannot be listed while its conversion webhook is down, which is when the other checks matter most.
    if let Err(error) =
        session.resolve(|cluster| both(cluster.budgets(namespace), cluster.spreads(namespace)).map(drop))
    {
        report.add("objects", Outcome::Unknown, format!("{error:#}"));
    }
    let cluster = &session.cluster;
    let webhooks = Webhooks::of(cluster)?.context("doctor must be allowed to list webhook configurations")?;
    let enforcers = Enforcers { webhooks, podballast: &podballast, kruise: &kruise, kubewarden: &kubewarden };
    let pdbs_protect_deletions = matches!(&podballast, Webhook::Answers(state) if state.pdbs_protect_deletions)
        || session.settings.pdbs_protect_deletions;
    let settings = Settings { pdbs_protect_deletions, ..Settings::default() };

    for budget in cluster.budgets(namespace).unwrap_or_default() {
        let of = |call| enforcers.of(&budget.kind, budget, Feature::Budget, call);
        if guards_deletions(budget, &settings) {
            report.objects.push(of(Call::on_pod("DELETE", budget.namespace())));
        } else if is_pdb(budget) && surge::is_on(budget) {
            report.objects.push(of(Call::eviction(budget.namespace())));
        } else if !is_pdb(budget) {
            report.objects.push(with_fault(of(Call::eviction(budget.namespace())), Budget::read(budget).err()));
        }
    }
    for spread in cluster.spreads(namespace).unwrap_or_default() {
        let subject = enforcers.of(&spread.kind, spread, Feature::Spread, Call::on_pod("CREATE", spread.namespace()));
        report.objects.push(with_fault(subject, Spread::read(spread).err()));
    }
    for object in &labelled {
        report.objects.extend(protection_of(object, &enforcers, cluster)?);
    }
    session.show(&report, Report::page).map(|()| report.is_fine())
}

fn with_fault(mut subject: Subject, fault: Option<impl std::fmt::Display>) -> Subject {
    if let Some(fault) = fault {
        subject.outcome = Outcome::Problem;
        subject.notes.push(format!("it is invalid: {fault}"));
    }
    subject
}

/// `None` for an object that only inherited the label.
fn protection_of(labelled: &Labelled, enforcers: &Enforcers<'_>, cluster: &Cluster<'_>) -> Result<Option<Subject>> {
    let Labelled { group, kind, plural, text } = labelled;
    let object: Object<'_> = Object::parse(text, Origin::default())?;
    if !protection::is_guarded(group, kind, &object) {
        return Ok(None);
    }
    let (namespace, labels) = (object.namespace(), Some(&*object.metadata.labels));
    let call = Call { operation: "DELETE", group, resource: plural, subresource: "", namespace, labels };
    let mut subject = enforcers.of(kind, &object, Feature::Protection, call);
    let holder = cluster.namespaces.as_ref().and_then(|all| all.named("", namespace).first());
    if holder.is_some_and(|holder| !protection::is_guarded("", "Namespace", holder)) {
        subject.notes.push(protection::namespace_caveat(namespace));
    }
    let is_valid = object.label(protection::LABEL).and_then(Protection::parse).is_some();
    Ok(Some(with_fault(subject, (!is_valid).then_some("the label's values are Always and Cascading"))))
}
