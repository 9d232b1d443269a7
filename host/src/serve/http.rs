//! The listeners and their routes.

use super::admission::{Route, Webhook};
use super::cache::Store;
use super::controller::Leadership;
use super::handshakes::Handshakes;
use super::options::Serve;
use super::setup::{Enforcement, PathSecrets};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

/// A review holds two versions of an object, and the API server takes none above 3 MiB.
const MAX_BODY_BYTES: usize = 7 << 20;
/// How long a client may take over its handshake or its body.
const SLOWEST_CLIENT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never picks one that we are closing.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

/// Whose reviews are answered.
pub enum Callers {
    Anyone,
    WithSecretPath(Arc<PathSecrets>),
    WithCertificate,
}

impl Callers {
    pub fn new(options: &Serve, secrets: &Arc<PathSecrets>) -> Self {
        match options {
            Serve { client_ca: Some(_), .. } => Self::WithCertificate,
            Serve { secret_path: true, .. } => Self::WithSecretPath(secrets.clone()),
            _ => Self::Anyone,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transport {
    Plain,
    Tls,
    /// The client sent a certificate, and it was verified.
    MutualTls,
}

pub struct Routes {
    pub webhook: Webhook,
    pub callers: Callers,
    pub store: Arc<Store>,
    pub enforcement: Arc<Enforcement>,
    pub leadership: Arc<Leadership>,
    pub is_stopping: AtomicBool,
}

/// A status, a media type and a body.
type Reply = (StatusCode, &'static str, String);

fn plain(status: StatusCode, text: &str) -> Reply {
    (status, "text/plain; charset=utf-8", format!("{text}\n"))
}

impl Routes {
    /// Never returns. Without `tls`, reviews are not answered.
    pub async fn accept(
        self: &Arc<Self>,
        listener: Option<TcpListener>,
        tls: Option<Handshakes>,
        open: &GracefulShutdown,
    ) {
        let Some(listener) = listener else { return std::future::pending().await };
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "a connection was not accepted");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            stream.set_nodelay(true).ok();
            let (routes, tls, watcher) = (self.clone(), tls.clone(), open.watcher());
            tokio::spawn(async move {
                let Some(tls) = tls else { return routes.serve(stream, Transport::Plain, watcher).await };
                match tls.accept(stream, SLOWEST_CLIENT).await {
                    Ok(stream) if stream.get_ref().1.peer_certificates().is_some() => {
                        routes.serve(stream, Transport::MutualTls, watcher).await;
                    }
                    Ok(stream) => routes.serve(stream, Transport::Tls, watcher).await,
                    Err(error) => tracing::warn!(%error, "a TLS handshake failed"),
                }
            });
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        transport: Transport,
        watcher: Watcher,
    ) {
        let service = hyper::service::service_fn(move |request| {
            let routes = self.clone();
            async move {
                let (status, media_type, body) = routes.route(request, transport).await;
                let mut response = Response::new(Full::<Bytes>::from(body));
                *response.status_mut() = status;
                response.headers_mut().insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static(media_type));
                Ok::<_, Infallible>(response)
            }
        });
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http1().timer(TokioTimer::new()).header_read_timeout(LONGEST_IDLE);
        if let Err(error) = watcher.watch(server.serve_connection(TokioIo::new(stream), service)).await {
            tracing::debug!(%error, "a connection broke");
        }
    }

    async fn route(&self, request: Request<Incoming>, transport: Transport) -> Reply {
        let (head, body) = request.into_parts();
        let path = head.uri.path().trim_start_matches('/');
        let is_ready = || self.enforcement.has_started() && !self.is_stopping.load(Ordering::Relaxed);
        match (head.method, path.split_once('/').unwrap_or((path, ""))) {
            (Method::POST, (route @ ("mutate" | "validate" | "surge"), secret)) if transport != Transport::Plain => {
                if !self.is_api_server(transport, secret).await {
                    self.store.metrics.refused_callers.inc();
                    return plain(StatusCode::FORBIDDEN, "only the API server may send reviews");
                }
                let route = match route {
                    "mutate" => Route::Mutate,
                    "surge" => Route::Surge,
                    _ => Route::Validate,
                };
                self.review(body, route, head.uri.query()).await
            }
            (Method::GET, ("readyz", "")) if !is_ready() => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "starting or stopping")
            }
            (Method::GET, ("readyz" | "healthz", "")) => plain(StatusCode::OK, "ok"),
            (Method::GET, ("metrics", "")) => {
                let text = self.store.metrics.render(&self.store.cache.read(), self.leadership.since().is_some());
                (StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", text)
            }
            _ => plain(
                StatusCode::NOT_FOUND,
                "the routes are POST /mutate, /validate and /surge, and GET /healthz, /readyz and /metrics",
            ),
        }
    }

    async fn is_api_server(&self, transport: Transport, secret: &str) -> bool {
        match &self.callers {
            Callers::Anyone => true,
            Callers::WithSecretPath(secrets) => secrets.accepts(secret).await,
            Callers::WithCertificate => transport == Transport::MutualTls,
        }
    }

    async fn review(&self, body: Incoming, route: Route, query: Option<&str>) -> Reply {
        let review = match timeout(SLOWEST_CLIENT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                return plain(StatusCode::PAYLOAD_TOO_LARGE, &format!("the limit is {MAX_BODY_BYTES} bytes"));
            }
            _ => return plain(StatusCode::REQUEST_TIMEOUT, "the body did not arrive"),
        };
        let seconds = query.and_then(|query| query.strip_prefix("timeout=")?.strip_suffix('s')?.parse::<u16>().ok());
        match self.webhook.answer(&review, route, seconds.map(|seconds| Duration::from_secs(seconds.into()))).await {
            Ok(answer) => (StatusCode::OK, "application/json", answer),
            Err(fault) => plain(StatusCode::BAD_REQUEST, &format!("this is no AdmissionReview: {fault}")),
        }
    }
}
