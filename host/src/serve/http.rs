//! The listeners and their routes.

use super::{App, review};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

/// A review holds two versions of an object, and the API server takes none above 3 MiB.
const MAX_BODY_BYTES: usize = 7 << 20;
/// How long a client may take over its handshake or its body.
const SLOWEST_CLIENT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never picks one that we are closing.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

/// Never returns. Without `tls`, reviews are not answered.
pub async fn accept(app: &Arc<App>, listener: Option<TcpListener>, tls: Option<TlsAcceptor>, open: &GracefulShutdown) {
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
        let (app, tls, watcher) = (app.clone(), tls.clone(), open.watcher());
        tokio::spawn(async move {
            let Some(tls) = tls else { return converse(app, stream, false, watcher).await };
            match timeout(SLOWEST_CLIENT, tls.accept(stream)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(stream) => converse(app, stream, true, watcher).await,
                Err(error) => tracing::warn!(%error, "a TLS handshake failed"),
            }
        });
    }
}

async fn converse(
    app: Arc<App>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_secure: bool,
    watcher: Watcher,
) {
    let service = hyper::service::service_fn(move |request| {
        let app = app.clone();
        async move {
            let (status, media_type, body) = route(&app, request, is_secure).await;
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

async fn route(app: &Arc<App>, request: Request<Incoming>, is_secure: bool) -> (StatusCode, &'static str, String) {
    let plain = |status, text: &str| (status, "text/plain; charset=utf-8", format!("{text}\n"));
    let (head, body) = request.into_parts();
    match (head.method, head.uri.path()) {
        (Method::POST, path @ ("/mutate" | "/validate")) if is_secure => {
            let review = match timeout(SLOWEST_CLIENT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
                Ok(Ok(body)) => body.to_bytes(),
                Ok(Err(error)) if error.is::<LengthLimitError>() => {
                    return plain(StatusCode::PAYLOAD_TOO_LARGE, &format!("the limit is {MAX_BODY_BYTES} bytes"));
                }
                _ => return plain(StatusCode::REQUEST_TIMEOUT, "the body did not arrive"),
            };
            let seconds = head
                .uri
                .query()
                .and_then(|query| query.strip_prefix("timeout=")?.strip_suffix('s')?.parse::<u16>().ok());
            let patience = seconds.map(|seconds| Duration::from_secs(seconds.into()));
            match review::answer(app, &review, path == "/mutate", patience).await {
                Ok(answer) => (StatusCode::OK, "application/json", answer),
                Err(fault) => plain(StatusCode::BAD_REQUEST, &format!("this is no AdmissionReview: {fault}")),
            }
        }
        (Method::GET, "/readyz") if !app.is_ready() => plain(StatusCode::SERVICE_UNAVAILABLE, "starting or stopping"),
        (Method::GET, "/readyz" | "/healthz") => plain(StatusCode::OK, "ok"),
        (Method::GET, "/metrics") => {
            (StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", app.metrics.render(app))
        }
        _ => plain(
            StatusCode::NOT_FOUND,
            "the routes are POST /mutate and /validate, and GET /healthz, /readyz and /metrics",
        ),
    }
}
