//! Each command: builds the core's input, and prints its answer.

use crate::args::{Args, Command, Format, Purpose, Removal};
use crate::session::{Session, Source};
use crate::{files, print, render, sarif, serve};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::CommandFactory;
use podballast::admit::Admission;
use podballast::cluster::{Cluster, RESOURCES, Slot};
use podballast::decision::Decision;
use podballast::drain::{self, DrainOptions, DrainOutcome};
use podballast::json;
use podballast::lint::{self, Severity};
use podballast::objects::{Owner, Reference, WorkloadKind};
use podballast::reconcile::reconcile_cluster;
use podballast::rollout::{self, Outcome, Revisions};
use podballast::settings::Settings;
use podballast::simulate::Overview;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::Read;
use std::path::Path;

/// True for fine, false for blocked.
pub fn run(args: &Args) -> Result<bool> {
    match &args.command {
        Command::Call { operation } => return call(operation),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::command(), "podballast", &mut script);
            return print::raw(&String::from_utf8(script)?).map(|()| true);
        }
        Command::Crds => {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": podballast::schema::definitions()});
            return print::raw(&format!("{list:#}\n")).map(|()| true);
        }
        Command::Serve(options) => return serve::run(args, options, settings(args)?).map(|()| true),
        Command::RemoveWebhooks => return serve::remove_webhooks(args).map(|()| true),
        Command::Admit { review } => ensure!(
            review != "-" || args.files.iter().all(|file| file != "-"),
            "the review and -f cannot both be standard input"
        ),
        _ => {}
    }
    ensure!(args.output != Format::Sarif || matches!(args.command, Command::Lint), "only lint writes SARIF");
    let settings = settings(args)?;
    // A node's pods and a review's subject are in any namespace.
    let is_narrowed = !matches!(args.command, Command::Drain { .. } | Command::Admit { .. });
    let source = Source::open(args, is_narrowed)?;
    let mut run = Run { session: Session::new(&source, args, is_narrowed)?, settings, format: args.output };
    let outcome = match &args.command {
        &Command::Drain { ref nodes, force, ignore_daemonsets, delete_emptydir_data, batch_size } => {
            run.drain(nodes, DrainOptions { force, ignore_daemonsets, delete_emptydir_data, batch_size })
        }
        Command::Lint => run.lint(),
        Command::CanI { verb, pod } => run.can_i(*verb, pod),
        Command::Status => run.status(),
        Command::Order { purpose, clone_set } => run.order(*purpose, clone_set.as_deref()),
        Command::Rollout { clone_set, play } => run.rollout(clone_set, *play),
        Command::Admit { review } => run.admit(review),
        Command::Call { .. }
        | Command::Completion { .. }
        | Command::Crds
        | Command::Serve(_)
        | Command::RemoveWebhooks => Ok(true),
    };
    // Freeing a large snapshot piece by piece would only delay the exit.
    std::mem::forget(run);
    outcome
}

fn settings(args: &Args) -> Result<Settings> {
    let Some(path) = &args.settings else { return Ok(Settings::default()) };
    json::read(files::file(path)?.only_document()?).with_context(|| path.display().to_string())
}

fn call(operation: &str) -> Result<bool> {
    #[derive(serde::Deserialize)]
    struct Answer {
        error: Option<Fault>,
    }
    #[derive(serde::Deserialize)]
    struct Fault {
        message: String,
        path: Option<String>,
    }
    let mut input = Vec::new();
    std::io::stdin()
        .take(podballast::MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut input)
        .context("cannot read standard input")?;
    let answer = podballast::call(operation.as_bytes(), &input);
    print::raw(&format!("{answer}\n"))?;
    match json::read::<Answer>(&answer)?.error {
        Some(Fault { message, path }) => Err(podballast::Error::at(path.unwrap_or_default(), message).into()),
        None => Ok(true),
    }
}

struct Run<'a> {
    session: Session<'a>,
    settings: Settings,
    format: Format,
}

impl<'a> Run<'a> {
    fn show<T: Serialize>(&self, result: &T, as_table: impl FnOnce(&T) -> print::Page) -> Result<()> {
        match self.format {
            Format::Table => as_table(result).print(),
            Format::Json | Format::Sarif => print::raw(&format!("{}\n", serde_json::to_string_pretty(result)?)),
        }
    }

    fn drain(&mut self, nodes: &[String], options: DrainOptions) -> Result<bool> {
        let nodes: Vec<String> = nodes.iter().map(|node| node.strip_prefix("node/").unwrap_or(node).into()).collect();
        let plan = self.session.resolve(|cluster| drain::plan(&nodes, options, cluster))?;
        self.show(&plan, |plan| render::drain(plan, &nodes))?;
        Ok(plan.outcome == DrainOutcome::Finishes)
    }

    fn lint(&mut self) -> Result<bool> {
        let (session, settings) = (&mut self.session, &self.settings);
        if let Source::Live(live) = session.source {
            let read = RESOURCES.iter().filter(|resource| {
                resource.slot != Slot::Revisions && (resource.slot != Slot::Nodes || session.namespace.is_none())
            });
            let read =
                read.filter_map(|resource| Some((resource.slot, *resource.api_versions.first()?, resource.kind)));
            let global = [("v1", "Namespace"), ("apiextensions.k8s.io/v1", "CustomResourceDefinition")];
            let labelled = [("v1", "Service"), ("networking.k8s.io/v1", "Ingress")]
                .into_iter()
                .chain(global.into_iter().filter(|_| session.namespace.is_none()));
            for (slot, api_version, kind) in
                read.chain(labelled.map(|(api_version, kind)| (Slot::Objects, api_version, kind)))
            {
                live.list_kind(&mut session.cluster, slot, api_version, kind, session.namespace.as_deref())?;
            }
            session.resolve(lint::custom_owners)?;
        }
        let report = session.resolve(|cluster| lint::lint_cluster(cluster, settings))?;
        let locate = |finding: &lint::Finding| {
            let (Source::Files(bundle), object) = (self.session.source, &finding.object) else { return None };
            bundle.locate(&object.api_version, &object.kind, &object.namespace, &object.name, &finding.field)
        };
        let located: Vec<_> =
            report.findings.iter().map(|finding| sarif::Located { finding, location: locate(finding) }).collect();
        match self.format {
            Format::Sarif => self.show(&sarif::log(&located), |_| print::Page::default())?,
            _ => self.show(&json!({"findings": located, "suppressed": report.suppressed}), |_| {
                render::lint(&located, report.suppressed)
            })?,
        }
        Ok(report.findings.iter().all(|finding| finding.severity != Severity::Error))
    }

    fn can_i(&mut self, verb: Removal, pod: &str) -> Result<bool> {
        let (namespace, name) = self.session.qualify("pod", pod, |cluster, name| {
            cluster
                .pods(None)
                .unwrap_or_default()
                .iter()
                .filter(|pod| pod.name() == name)
                .map(|pod| pod.namespace().into())
                .collect()
        })?;
        // With the pods at hand, no stored status is trusted.
        self.session.resolve(|cluster| cluster.pods(Some(&namespace)).map(drop))?;
        let found = self.session.cluster.pods.as_ref().and_then(|pods| pods.named(&namespace, &name).first());
        let pod: Value = found.ok_or_else(|| anyhow!("there is no pod {namespace}/{name}"))?.view()?;
        let (operation, sub_resource) = if verb == Removal::Evict { ("CREATE", "eviction") } else { ("DELETE", "") };
        let request = json!({
            "kind": {"kind": "Pod"}, "operation": operation, "subResource": sub_resource,
            "namespace": namespace, "name": name, "oldObject": pod, "dryRun": true,
        });
        let (request, settings) = (request.to_string(), &self.settings);
        let request = json::read(&request)?;
        let decision =
            self.session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_api_server())?;
        self.decided(&decision)
    }

    fn admit(&mut self, review: &Path) -> Result<bool> {
        let file = files::file(review)?;
        let text = file.only_document()?;
        let located = |fault: podballast::Error| anyhow!("{}: {fault}", file.locate(text, &fault.path));
        let (request, settings) = (json::read(text).map_err(located)?, &self.settings);
        let decision =
            self.session.resolve(|cluster| Admission { request: &request, cluster, settings }.by_all_rules())?;
        self.decided(&decision)
    }

    fn decided(&self, decision: &Decision) -> Result<bool> {
        self.show(decision, render::decision).map(|()| decision.allowed)
    }

    fn status(&mut self) -> Result<bool> {
        let settings = &self.settings;
        let statuses = self.session.resolve(|cluster| reconcile_cluster(cluster, settings))?;
        if self.format != Format::Table {
            return self.show(&statuses, |_| print::Page::default()).map(|()| true);
        }
        let gauges = self.session.resolve(|cluster| Overview::gauges(cluster, &statuses, settings))?;
        render::status(&gauges).print().map(|()| true)
    }

    fn clone_set(&mut self, text: &str) -> Result<Owner<'a>> {
        let (namespace, name) = self.session.qualify("CloneSet", text, |cluster: &Cluster<'_>, name| {
            let sets = cluster
                .workloads(None)
                .unwrap_or_default()
                .iter()
                .filter(|owner| owner.workload_kind() == WorkloadKind::CloneSet);
            sets.filter(|set| set.name() == name).map(|set| set.namespace().into()).collect()
        })?;
        self.session.resolve(|cluster| cluster.workloads(Some(&namespace)).map(drop))?;
        let Reference { api_version, kind, name } = Reference::new("apps.kruise.io/v1beta1", "CloneSet", &name);
        match self.session.cluster.known_owner(&namespace, &api_version, &kind, &name) {
            Some(set) => Ok(set.clone()),
            None => bail!("there is no CloneSet {namespace}/{name}"),
        }
    }

    fn order(&mut self, purpose: Purpose, clone_set: Option<&str>) -> Result<bool> {
        let set = clone_set.map(|name| self.clone_set(name)).transpose()?;
        let purpose =
            if matches!(purpose, Purpose::Delete) { rollout::Purpose::Delete } else { rollout::Purpose::Update };
        let order = self.session.resolve(|cluster| rollout::order_pods(purpose, set.as_ref(), cluster))?;
        self.show(&order, render::order).map(|()| true)
    }

    fn rollout(&mut self, clone_set: &str, plays: bool) -> Result<bool> {
        let set = self.clone_set(clone_set)?;
        let rollout =
            self.session.resolve(|cluster| rollout::next_step(&set, &Revisions::of(&set)?, plays, cluster))?;
        self.show(&rollout, render::rollout)?;
        Ok(rollout.play.as_ref().map_or(!rollout.next.is_stuck(), |play| play.outcome != Outcome::Stuck))
    }
}
