//! `podballast serve`: feeds the core from watch caches, and commits its effects. It holds no rule of its own.

mod agenda;
mod commit;
mod controller;
mod desk;
mod duties;
mod events;
mod facts;
mod fetch;
mod http;
mod judge;
mod kruise;
mod lease;
mod metrics;
mod options;
mod review;
mod store;
mod tls;
mod trim;
mod upkeep;
mod watch;
mod webhooks;

use crate::client::Connection;
use crate::client::{self, Api};
use anyhow::{Context, Result, ensure};
use hyper_util::server::graceful::GracefulShutdown;
pub use options::Serve;
use parking_lot::{Mutex, RwLock};
use podballast_core::context::{Resource, Slot};
use podballast_core::model::Settings;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

/// Of the Lease and the webhook configurations.
const NAME: &str = "podballast";
/// Changes come in bursts, which one pass can take together.
const SETTLE: Duration = Duration::from_millis(50);
/// A status that admission wrote calls for no haste: the pods that it is about have yet to change.
const AFTER_A_WRITE: Duration = Duration::from_secs(1);

pub struct App {
    api: Api,
    options: Serve,
    settings: Settings,
    namespace: String,
    identity: String,
    store: RwLock<store::Store>,
    /// Raising it makes every watch list again.
    round: tokio::sync::watch::Sender<u64>,
    term: Mutex<Option<lease::Term>>,
    duties: RwLock<duties::Duties>,
    desks: desk::Desks,
    agenda: agenda::Agenda,
    upkeep: Notify,
    metrics: metrics::Metrics,
    has_started: AtomicBool,
    is_stopping: AtomicBool,
}

impl App {
    /// A broken watch does not end it: its kind is then read from the API server.
    fn is_ready(&self) -> bool {
        self.has_started.load(Ordering::Relaxed) && !self.is_stopping.load(Ordering::Relaxed)
    }

    /// The round in which this replica won the Lease, while it holds it.
    fn term(&self) -> Option<u64> {
        self.term.lock().filter(|term| Instant::now() < term.until).map(|term| term.round)
    }

    fn may_reconcile(&self) -> bool {
        self.term().is_some_and(|round| self.store.read().is_listed_since(round))
    }

    fn note_change(&self, resource: &Resource, namespace: &str, is_status_alone: bool) {
        if !is_status_alone && matches!(resource.slot, Slot::Budgets | Slot::Spreads | Slot::Objects) {
            self.upkeep.notify_one();
        }
        if self.term().is_some() && self.store.read().is_guarded(namespace) {
            self.agenda.add(namespace, if is_status_alone { AFTER_A_WRITE } else { SETTLE });
        }
    }

    fn note_everything(&self) {
        self.upkeep.notify_one();
        self.reconcile_everything();
    }

    fn reconcile_everything(&self) {
        let guarded = self.store.read().guarded();
        guarded.iter().for_each(|namespace| self.agenda.add(namespace, Duration::ZERO));
    }
}

pub fn remove_webhooks(connection: &Connection) -> Result<()> {
    client::runtime()?.block_on(async { Ok(webhooks::remove(&Api::connect(connection).await?).await?) })
}

pub fn run(connection: &Connection, namespace: Option<String>, options: &Serve, settings: Settings) -> Result<()> {
    ensure!(!settings.read_only, "settings.readOnly is for hosts that cannot write; use --audit to change nothing");
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false).with_span_list(false);
    logs.with_target(false).with_max_level(options.log_level).with_writer(std::io::stderr).init();
    client::runtime()?.block_on(async {
        let api = Api::connect(connection).await.context("no cluster to serve; set up a kubeconfig")?;
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.into());
        serve(Arc::new(App {
            namespace: namespace.unwrap_or_else(|| api.default_namespace().into()),
            api,
            options: options.clone(),
            duties: duties::Duties::at_start(options, &settings).into(),
            settings: Settings { cost_on_create: true, current_caps: true, ..settings },
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            store: store::Store::new(webhooks::shelves()).into(),
            round: tokio::sync::watch::Sender::new(0),
            term: Mutex::default(),
            desks: desk::Desks::default(),
            agenda: agenda::Agenda::default(),
            upkeep: Notify::new(),
            metrics: metrics::Metrics::new(),
            has_started: false.into(),
            is_stopping: false.into(),
        }))
        .await
    })
}

async fn bind(address: Option<SocketAddr>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    TcpListener::bind(address).await.map(Some).with_context(|| format!("cannot listen on {address}"))
}

async fn serve(app: Arc<App>) -> Result<()> {
    let (options, serving, open) = (&app.options, Arc::new(tls::Serving::default()), GracefulShutdown::new());
    let acceptor = serving.acceptor()?;
    let upkeep = upkeep::Upkeep::new(&app, &serving).await?;
    let (reviews, health) = (bind(options.listen).await?, bind(options.health_listen).await?);
    watch::start_all(&app);
    tokio::spawn(upkeep.run());

    let life = async {
        let mut candidate = lease::Candidate::new(&app);
        tokio::select! {
            stopped = stop_signal() => stopped?,
            () = candidate.campaign(), if !options.audit => {}
            () = agenda::work(app.clone()) => {}
        }
        tracing::info!("stopping");
        app.is_stopping.store(true, Ordering::Relaxed);
        let delay = sleep(Duration::from_secs(if options.controller_only { 0 } else { options.shutdown_delay.into() }));
        if let (Ok(Err(failure)), ()) = tokio::join!(timeout(desk::LONGEST_WAIT, candidate.resign()), delay) {
            tracing::warn!(%failure, "the Lease is left to expire");
        }
        anyhow::Ok(())
    };
    tokio::select! {
        ended = life => ended?,
        () = http::accept(&app, reviews, Some(acceptor), &open) => {}
        () = http::accept(&app, health, None, &open) => {}
    }
    timeout(desk::LONGEST_WAIT * 2, open.shutdown()).await.ok();
    Ok(())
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
