//! Runs an operation until its needs are met, from files or from a cluster.

use crate::args::Args;
use crate::live::Live;
use anyhow::{Result, anyhow, bail};
use podballast::cluster::{Cluster, Halt, Lookup, Need, Slot, Supply};
use podballast::decision::some_of;
use podballast::objects::{Object, Origin, Time, group_of};
use podballast_manifests::{Bundle, Scope};
use std::time::{SystemTime, UNIX_EPOCH};

pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}

pub enum Source {
    Files(Bundle),
    Live(Box<Live>),
}

impl Source {
    /// With `is_narrowed`, `-n` leaves out the other namespaces.
    pub fn open(args: &Args, is_narrowed: bool) -> Result<Self> {
        if args.files.is_empty() {
            return Ok(Self::Live(Live::connect(args)?.into()));
        }
        let is_exclusive = is_narrowed && args.namespace.is_some() && !args.all_namespaces;
        crate::files::bundle(&args.files, Scope { namespace: args.namespace.as_deref(), is_exclusive }).map(Self::Files)
    }
}

pub struct Session<'a> {
    pub source: &'a Source,
    pub cluster: Cluster<'a>,
    /// The one namespace that is looked at, if there is one.
    pub namespace: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(source: &'a Source, args: &Args, is_narrowed: bool) -> Result<Self> {
        let (mut cluster, default) = match source {
            Source::Files(bundle) => (bundle.cluster()?, None),
            Source::Live(live) => (Cluster::default(), Some(live.api.default_namespace().into())),
        };
        cluster.now = Some(args.now.unwrap_or_else(now));
        let namespace = args.namespace.clone().or(default).filter(|_| is_narrowed && !args.all_namespaces);
        Ok(Self { source, cluster, namespace })
    }

    pub fn resolve<T>(&mut self, operation: impl Fn(&Cluster<'_>) -> Lookup<T>) -> Result<T> {
        let mut previous = Vec::new();
        loop {
            match (operation(&self.cluster).map_err(Halt::tidy), self.source) {
                (Ok(result), _) => return Ok(result),
                (Err(Halt::Error(error)), Source::Files(bundle)) => {
                    bail!(bundle.explain(&error).map_or(error.to_string(), |p| p.to_string()))
                }
                (Err(Halt::Error(error)), Source::Live(_)) => {
                    bail!(name_culprit(&self.cluster, &error).unwrap_or(error.to_string()))
                }
                (Err(Halt::Needs(needs)), _) if needs == previous => {
                    let lacking = some_of(needs.iter().map(ToString::to_string));
                    bail!("the answer depends on {lacking}, which the input lacks; add {} to it", kinds_of(&needs));
                }
                (Err(Halt::Needs(needs)), source) => {
                    match source {
                        Source::Live(live) => live.meet(&mut self.cluster, &needs, self.namespace.as_deref())?,
                        Source::Files(bundle) => self.meet_from_files(bundle, &needs)?,
                    }
                    previous = needs;
                }
            }
        }
    }

    /// The lists are there already; only these slots depend on the request.
    fn meet_from_files(&mut self, bundle: &'a Bundle, needs: &[Need]) -> Result<()> {
        for need in needs {
            let sources = match need.slot {
                Slot::Pod => &[Slot::Pods][..],
                Slot::Node => &[Slot::Nodes],
                Slot::CustomObjects => &[Slot::Objects, Slot::Owners, Slot::Budgets, Slot::Spreads],
                _ => continue,
            };
            let is_wanted = |text: &&str| {
                Object::<podballast::json::Raw<'_>>::parse(text, Origin::default()).is_ok_and(|object| {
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
            self.cluster.supply(need.slot, Supply::Each(&texts))?;
        }
        Ok(())
    }

    /// The namespace and name that `NAME`, `KIND/NAME` or `NAMESPACE/NAME` stands for. `namespaces` says where the
    /// files have that name.
    pub fn qualify(
        &self,
        kind: &str,
        text: &str,
        namespaces: impl Fn(&Cluster<'_>, &str) -> Vec<String>,
    ) -> Result<(String, String)> {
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

/// A position in a list that the user never saw says nothing, so the object is named in its place.
pub fn name_culprit(cluster: &Cluster<'_>, error: &podballast::Error) -> Option<String> {
    fn find<Spec, Status>(
        objects: Lookup<&[Object<'_, Spec, Status>]>,
        error: &podballast::Error,
    ) -> Vec<(String, String)> {
        let within = |object: &Object<'_, Spec, Status>| {
            Some((object.title(), error.path.strip_prefix(&object.origin.path())?.to_owned()))
        };
        objects.unwrap_or_default().iter().filter_map(within).collect()
    }
    let found = [
        find(cluster.budgets(None), error),
        find(cluster.spreads(None), error),
        find(cluster.workloads(None), error),
        find(cluster.pods(None), error),
    ]
    .concat();
    let field = found.first()?.1.trim_start_matches('.');
    Some(format!(
        "{}: {field}: {}",
        found.iter().map(|(title, _)| title.trim()).collect::<Vec<_>>().join(" or "),
        error.message
    ))
}
