//! Puts the parts of a replica together, and runs them until it is told to stop.

use super::admission::{Batcher, LONGEST_WAIT, Webhook};
use super::cache::{Change, Store, start_watches};
use super::controller::{Candidate, Leadership, Reconciler, Surges, WorkQueue};
use super::handshakes::Handshakes;
use super::http::{Callers, Routes};
use super::metrics::Metrics;
use super::options::{Listen, Serve};
use super::setup::{Enforcement, Maintenance, watched_configurations};
use crate::client::{self, Api, Connection};
use anyhow::{Context, Result, ensure};
use hyper_util::server::graceful::GracefulShutdown;
use podballast_core::context::Slot;
use podballast_core::model::Settings;
use podballast_core::ops::writing::Cache;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// `namespace` is that of the Lease and the Secret.
pub fn run(connection: &Connection, namespace: Option<String>, options: &Serve, settings: Settings) -> Result<()> {
    ensure!(!settings.read_only, "settings.readOnly is for hosts that cannot write; use --audit to change nothing");
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false).with_span_list(false);
    // Reporting a failed write would panic, since that goes to standard error too.
    logs.log_internal_errors(false)
        .with_target(false)
        .with_max_level(options.log_level)
        .with_writer(std::io::stderr)
        .init();
    let runtime = client::runtime()?;
    let served = runtime.block_on(async {
        let api = Api::connect_for_serving(connection).await.context("no cluster to serve; set up a kubeconfig")?;
        let namespace = namespace.unwrap_or_else(|| api.default_namespace().into());
        serve(api, &namespace, options, settings).await
    });
    // A count that is still running has nobody left to answer.
    runtime.shutdown_background();
    served
}

async fn serve(api: Api, namespace: &str, options: &Serve, settings: Settings) -> Result<()> {
    let (cache, metrics) = (Cache::new(watched_configurations()).into(), Metrics::new(settings.clone()).into());
    let store = Arc::new(Store { api, cache, metrics, relist: Default::default() });
    let batcher = Arc::new(Batcher::new(store.clone()));
    let enforcement = Arc::new(Enforcement::new(options, settings.clone()));
    let leadership = Arc::new(Leadership::default());
    let maintenance = Maintenance::new(store.clone(), options, namespace, settings)?;
    let handshakes = Handshakes::start(maintenance.certificate.acceptor(options.client_ca.as_deref())?)?;
    let (reviews, health) = (bind(options.listen.as_ref()).await?, bind(options.health_listen.as_ref()).await?);
    let routes = Arc::new(Routes {
        webhook: Webhook::new(store.clone(), batcher.clone(), enforcement.clone()),
        callers: Callers::new(options, &maintenance.secrets),
        store: store.clone(),
        enforcement: enforcement.clone(),
        leadership: leadership.clone(),
        is_stopping: false.into(),
    });
    let (queue, worker) = WorkQueue::new();
    let reconciler = Arc::new(Reconciler {
        store: store.clone(),
        batcher,
        enforcement: enforcement.clone(),
        leadership: leadership.clone(),
        queue,
        reported: Default::default(),
        surges: Surges { store: store.clone(), namespaces: Default::default() },
        with_slots: Default::default(),
    });

    let wake = Arc::new(Notify::new());
    let (for_watches, for_maintenance, woken) = (reconciler.clone(), reconciler.clone(), wake.clone());
    start_watches(&store, move |change| {
        for_watches.note(&change);
        if concerns_setup(&change) {
            wake.notify_one();
        }
    });
    tokio::spawn(maintenance.run(enforcement, woken, move || for_maintenance.queue_everything()));

    let life = async {
        let mut candidate = Candidate::new(store.clone(), leadership, namespace);
        tokio::select! {
            stopped = stop_signal() => stopped?,
            () = candidate.campaign(), if !options.audit => {}
            () = worker.run(async |namespace| reconciler.pass(namespace).await) => {}
        }
        tracing::info!("stopping");
        routes.is_stopping.store(true, Ordering::Relaxed);
        let delay = sleep(Duration::from_secs(if options.controller_only { 0 } else { options.shutdown_delay.into() }));
        if let (Ok(Err(failure)), ()) = tokio::join!(timeout(LONGEST_WAIT, candidate.resign()), delay) {
            tracing::warn!(%failure, "the Lease is left to expire");
        }
        anyhow::Ok(())
    };
    let open = GracefulShutdown::new();
    tokio::select! {
        ended = life => ended?,
        () = routes.accept(reviews, Some(handshakes), &open) => {}
        () = routes.accept(health, None, &open) => {}
    }
    timeout(LONGEST_WAIT * 2, open.shutdown()).await.ok();
    Ok(())
}

/// Whether the change could alter which namespaces are guarded, or what the webhook configurations say.
fn concerns_setup(change: &Change<'_>) -> bool {
    match change {
        Change::Listed => true,
        Change::Object { resource, is_status_alone, .. } => {
            !is_status_alone && matches!(resource.slot, Slot::Budgets | Slot::Spreads | Slot::Webhooks)
        }
    }
}

async fn bind(listen: Option<&Listen>) -> Result<Option<TcpListener>> {
    let Some(Listen(addresses)) = listen else { return Ok(None) };
    let all = || Vec::from_iter(addresses.iter().map(ToString::to_string)).join(" or ");
    TcpListener::bind(&addresses[..]).await.map(Some).with_context(|| format!("cannot listen on {}", all()))
}

#[cfg(unix)]
async fn stop_signal() -> std::io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => interrupted,
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as stop_signal;
