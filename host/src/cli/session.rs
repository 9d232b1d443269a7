//! Runs an operation until its needs are met, from files or from a cluster.

use super::flags::{Flags, Format};
use super::live::Live;
use super::print;
use crate::clock::now;
use anyhow::{Result, anyhow, bail, ensure};
use podballast_core::context::{Cluster, Lookup, Need, Slot, Supply};
use podballast_core::context::{ResolveError, describe_error};
use podballast_core::model::{Object, Origin, group_of, some_of};
use podballast_core::model::{Owner, Reference, Settings, WorkloadKind};
use podballast_manifests::{Bundle, Scope};
use serde::Serialize;

pub enum Source {
    Files(Box<Bundle>),
    Live(Box<Live>),
}

impl Source {
    /// With `is_narrowed`, `-n` leaves out the other namespaces.
    pub fn open(flags: &Flags, is_narrowed: bool) -> Result<Self> {
        if flags.files.is_empty() {
            return Ok(Self::Live(Live::connect(&flags.connection())?.into()));
        }
        let is_exclusive = is_narrowed && flags.namespace.is_some() && !flags.all_namespaces;
        super::files::bundle(
            &flags.files,
            Scope { namespace: flags.namespace.as_deref(), is_exclusive, is_for_lint: false },
        )
        .map(|bundle| Self::Files(bundle.into()))
    }
}

pub struct Session<'a> {
    pub source: &'a Source,
    pub cluster: Cluster<'a>,
    /// The one namespace that is looked at, if there is one.
    pub namespace: Option<String>,
    pub settings: Settings,
    pub format: Format,
}

impl<'a> Session<'a> {
    pub fn new(source: &'a Source, flags: &Flags, settings: Settings, is_narrowed: bool) -> Result<Self> {
        let (mut cluster, default) = match source {
            Source::Files(bundle) => (bundle.cluster()?, None),
            Source::Live(live) => (Cluster::default(), Some(live.api.default_namespace().into())),
        };
        cluster.now = Some(flags.now.or(cluster.now).unwrap_or_else(now));
        let namespace = flags.namespace.clone().or(default).filter(|_| is_narrowed && !flags.all_namespaces);
        Ok(Self { source, cluster, namespace, settings, format: flags.output })
    }

    pub fn resolve<T>(&mut self, operation: impl Fn(&Cluster<'_>) -> Lookup<T>) -> Result<T> {
        let resolved = self.cluster.resolve(operation, |cluster, needs| match self.source {
            Source::Live(live) => live.meet(cluster, needs, self.namespace.as_deref()),
            Source::Files(bundle) => meet_from_files(cluster, bundle, needs),
        });
        resolved.map_err(|error| match (error, self.source) {
            (ResolveError::Fetch(error), _) => error,
            (ResolveError::Invalid(error), Source::Files(bundle)) => {
                anyhow!(bundle.explain(&error).map_or(error.to_string(), |located| located.to_string()))
            }
            (ResolveError::Invalid(error), Source::Live(_)) => {
                anyhow!(describe_error(&self.cluster, &error).unwrap_or(error.to_string()))
            }
            (ResolveError::Unmet(needs), Source::Live(_)) => {
                let lacking = some_of(needs.iter().map(ToString::to_string));
                anyhow!("the answer depends on {lacking}, which could not be read")
            }
            (ResolveError::Unmet(needs), Source::Files(_)) => {
                let lacking = some_of(needs.iter().map(ToString::to_string));
                anyhow!("the answer depends on {lacking}, which the input lacks; add {} to it", kinds_of(&needs))
            }
        })
    }

    /// Fails for files that have workloads and no pod at all. Counting from those would report pods as missing.
    pub fn require_pods(&self) -> Result<()> {
        let wants_pods = |owner: &Owner<'_>| owner.workload_kind().has_replicas() && owner.spec.replicas != Some(0);
        let is_partial = matches!(self.source, Source::Files(bundle) if !bundle.is_snapshot())
            && self.cluster.pods(None).is_ok_and(<[_]>::is_empty)
            && self.cluster.known_owners(None).iter().any(wants_pods);
        ensure!(!is_partial, "the input has workloads but no pod; add the pods to it, or check manifests with `lint`");
        Ok(())
    }

    /// Fills `webhooks`, which no operation asks for, and the namespaces that their selectors match.
    pub fn load_webhooks(&mut self) -> Result<()> {
        match self.source {
            Source::Live(live) => live.meet(
                &mut self.cluster,
                &[Slot::Webhooks, Slot::Namespaces].map(|slot| Need::list(slot, None)),
                None,
            ),
            Source::Files(_) => Ok(()),
        }
    }

    /// Whether `webhooks` holds every webhook of the cluster, so that the absence of one means something.
    pub fn has_all_webhooks(&self) -> bool {
        match self.source {
            Source::Live(_) => self.cluster.webhooks.is_some(),
            Source::Files(bundle) => bundle.has_all_webhooks(),
        }
    }

    /// Prints a result in the format that `-o` chose.
    pub fn show<T: Serialize>(&self, result: &T, as_table: impl FnOnce(&T) -> print::Page) -> Result<()> {
        match self.format {
            Format::Table => as_table(result).print(),
            _ => print::raw(&format!("{}\n", serde_json::to_string_pretty(result)?)),
        }
    }

    /// The CloneSet that `NAME` or `NAMESPACE/NAME` stands for.
    pub fn clone_set(&mut self, text: &str) -> Result<Owner<'a>> {
        let (namespace, name) = self.qualify("CloneSet", text, |cluster: &Cluster<'_>, name| {
            let sets =
                cluster.known_owners(None).iter().filter(|owner| owner.workload_kind() == WorkloadKind::CloneSet);
            sets.filter(|set| set.name() == name).map(|set| set.namespace().into()).collect()
        })?;
        self.resolve(|cluster| cluster.workloads(Some(&namespace)).map(drop))?;
        let Reference { api_version, kind, name } = Reference::new("apps.kruise.io/v1beta1", "CloneSet", &name);
        match self.cluster.known_owner(&namespace, &api_version, &kind, &name) {
            Some(set) => Ok(set.clone()),
            None => bail!("there is no CloneSet {namespace}/{name}"),
        }
    }

    /// The namespace and name that `NAME`, `KIND/NAME` or `NAMESPACE/NAME` stands for. `namespaces` says where the
    /// files have that name.
    pub fn qualify(
        &self,
        kind: &str,
        text: &str,
        namespaces: impl Fn(&Cluster<'_>, &str) -> Vec<String>,
    ) -> Result<(String, String)> {
        self.cluster.check_gaps()?;
        let is_kind = |word: &str| word.trim_end_matches('s').eq_ignore_ascii_case(kind);
        let name = match text.split_once('/') {
            Some((word, name)) if is_kind(word) => name,
            Some((namespace, name)) => return Ok((namespace.into(), name.into())),
            None => text,
        };
        match (&self.namespace, &namespaces(&self.cluster, name)[..]) {
            (Some(namespace), _) | (None, [namespace]) => Ok((namespace.clone(), name.into())),
            (None, []) if matches!(self.source, Source::Files(_)) => {
                Err(anyhow!("there is no {kind} {name} in the input"))
            }
            (None, _) => Err(anyhow!("say which namespace {kind} {name} is in, with -n")),
        }
    }
}

fn kinds_of(needs: &[Need]) -> String {
    let kinds: std::collections::BTreeSet<_> = needs.iter().filter_map(|need| need.kind.as_ref()).collect();
    some_of(kinds.into_iter().map(|kind| format!("the {kind} objects")))
}

/// The lists are there already; only these slots depend on the request.
fn meet_from_files<'a>(cluster: &mut Cluster<'a>, bundle: &'a Bundle, needs: &[Need]) -> Result<()> {
    for need in needs {
        let sources = match need.slot {
            Slot::Pod => &[Slot::Pods][..],
            Slot::Node => &[Slot::Nodes],
            Slot::CustomObjects => &[Slot::Objects, Slot::Owners, Slot::Budgets, Slot::Spreads],
            _ => continue,
        };
        let is_wanted = |text: &&str| {
            Object::<podballast_core::json::Raw<'_>>::parse(text, Origin::default()).is_ok_and(|object| {
                match &need.name {
                    Some(name) => {
                        object.name() == name && object.namespace() == need.namespace.as_deref().unwrap_or_default()
                    }
                    None => {
                        need.kind.as_deref() == Some(&object.kind)
                            && need.api_version.as_deref().map(group_of) == Some(object.group())
                    }
                }
            })
        };
        let texts: Vec<&str> = sources.iter().flat_map(|slot| bundle.texts(*slot)).filter(is_wanted).collect();
        cluster.supply(need.slot, Supply::Each(&texts))?;
    }
    Ok(())
}
