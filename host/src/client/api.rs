//! The API server, as JSON text.

use futures::AsyncBufRead;
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podballast_core::context::Resource;
use podballast_core::json::{self, Alike, Raw};
use podballast_core::model::patch::entry;
use serde::Deserialize;
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

const PAGE_SIZE: usize = 500;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// Why there is no answer.
#[derive(Debug, Clone)]
pub struct Failure {
    /// The API server's status; 0 if it gave none, and 400 for input that cannot be read.
    pub code: u16,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { code: 0, message: message.to_string() }
    }

    fn of(method: &Method, path: &str, error: kube::Error) -> Self {
        let (code, cause) = match error {
            kube::Error::Api(status) => (status.code, status.message),
            other => (0, other.to_string()),
        };
        Self { code, message: format!("{method} {path}: {cause}") }
    }

    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }
}

impl From<podballast_core::Error> for Failure {
    fn from(error: podballast_core::Error) -> Self {
        Self { code: 400, message: error.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// `None` for a 404.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|failure| if failure.code == 404 { Ok(None) } else { Err(failure) })
}

/// Where a kind is served.
pub struct Endpoint {
    api_versions: Vec<String>,
    pub plural: String,
    is_namespaced: bool,
    pub has_scale: bool,
}

impl From<&Resource> for Endpoint {
    fn from(resource: &Resource) -> Self {
        let api_versions = resource.api_versions.iter().map(|version| (*version).into()).collect();
        Self {
            api_versions,
            plural: resource.plural.into(),
            is_namespaced: resource.slot.is_namespaced(),
            has_scale: false,
        }
    }
}

/// Names come from objects in the cluster, and must stay one segment of a path.
pub fn segment(name: &str) -> String {
    if name.bytes().all(|byte| byte == b'.') {
        name.replace('.', "%252E")
    } else {
        utf8_percent_encode(name, ESCAPED).to_string()
    }
}

fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let scope = namespace.map_or(String::new(), |namespace| format!("/namespaces/{}", segment(namespace)));
    format!("{}{scope}/{}", group_path(api_version), segment(plural))
}

impl Endpoint {
    pub fn paths(&self, namespace: Option<&str>) -> impl Iterator<Item = String> {
        let namespace = namespace.filter(|_| self.is_namespaced);
        self.api_versions.iter().map(move |version| collection(version, namespace, &self.plural))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    #[serde(default)]
    pub api_version: String,
    #[serde(default)]
    pub metadata: Paging,
    #[serde(borrow, default)]
    pub items: Alike<Raw<'a>>,
    #[serde(skip)]
    pub text: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Paging {
    r#continue: String,
    pub remaining_item_count: usize,
    resource_version: String,
}

/// Where a list was read, and the moment that it shows.
pub struct Listed {
    pub path: String,
    pub resource_version: String,
}

/// One thread is enough to keep the API server busy, and costs least per request.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Which cluster to talk to. By default it is the kubeconfig's current one, or the one that the pod runs in.
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

pub struct Api(kube::Client);

impl Api {
    pub async fn connect(connection: &Connection) -> anyhow::Result<Self> {
        let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match &connection.kubeconfig {
            Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if connection.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
            None => kube::Config::infer().await.map_err(Failure::new)?,
        };
        // A quiet watch gets a bookmark every minute.
        (config.connect_timeout, config.read_timeout) = (Some(Duration::from_secs(10)), Some(Duration::from_secs(90)));
        Ok(Self(kube::Client::try_from(config)?))
    }

    pub fn default_namespace(&self) -> &str {
        self.0.default_namespace()
    }

    async fn send(&self, method: Method, path: &str, media_type: &str, body: String) -> Result<String> {
        let request = http::Request::builder().method(&method).uri(path).header("content-type", media_type);
        let request = request.header("user-agent", "podballast").body(body.into_bytes()).map_err(Failure::new)?;
        self.0.request_text(request).await.map_err(|error| Failure::of(&method, path, error))
    }

    /// `None` for a 404.
    pub async fn get(&self, path: &str) -> Result<Option<String>> {
        found(self.send(Method::GET, path, "application/json", String::new()).await)
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<String> {
        self.send(method, path, "application/json", body.to_string()).await
    }

    /// `style` is `json`, `merge` or `strategic-merge`.
    pub async fn patch(&self, path: &str, style: &str, patch: String) -> Result<String> {
        self.send(Method::PATCH, path, &format!("application/{style}-patch+json"), patch).await
    }

    pub async fn stream(&self, path: &str) -> Result<impl AsyncBufRead + use<>> {
        let request = http::Request::get(path).body(Vec::new()).map_err(Failure::new)?;
        self.0.request_stream(request).await.map_err(|error| Failure::of(&Method::GET, path, error))
    }

    /// `None` if the cluster does not serve the kind.
    pub async fn endpoint(&self, api_version: &str, kind: &str) -> Result<Option<Endpoint>> {
        #[derive(Deserialize)]
        struct Discovery {
            resources: Vec<Served>,
        }
        #[derive(Deserialize)]
        struct Served {
            name: String,
            kind: String,
            namespaced: bool,
        }
        if let Some(resource) = Resource::of(api_version, kind) {
            return Ok(Some(resource.into()));
        }
        let Some(text) = self.get(&group_path(api_version)).await? else { return Ok(None) };
        let Discovery { resources } = json::read(&text)?;
        Ok(resources.iter().find(|served| served.kind == kind && !served.name.contains('/')).map(|served| Endpoint {
            api_versions: vec![api_version.into()],
            plural: served.name.clone(),
            is_namespaced: served.namespaced,
            has_scale: resources.iter().any(|other| other.name == format!("{}/scale", served.name)),
        }))
    }

    /// Lists the first version that is served, page by page; `None` if none is. `query` is empty or starts with `&`.
    pub async fn list(
        &self,
        endpoint: &Endpoint,
        namespace: Option<&str>,
        query: &str,
        mut take: impl FnMut(&Page<'_>),
    ) -> Result<Option<Listed>> {
        for path in endpoint.paths(namespace) {
            let mut token = String::new();
            while let Some(text) = self.get(&format!("{path}?limit={PAGE_SIZE}&continue={token}{query}")).await? {
                let page = json::read(&text).map_err(|error| Failure::new(format!("GET {path}: {error}")))?;
                let page = Page { text: &text, ..page };
                take(&page);
                token = utf8_percent_encode(&page.metadata.r#continue, ESCAPED).to_string();
                if token.is_empty() {
                    return Ok(Some(Listed { path, resource_version: page.metadata.resource_version }));
                }
            }
        }
        Ok(None)
    }

    pub async fn object(&self, endpoint: &Endpoint, namespace: Option<&str>, name: &str) -> Result<Option<String>> {
        for path in endpoint.paths(namespace) {
            let path = format!("{path}/{}", segment(name));
            match self.get(&path).await? {
                Some(text) if endpoint.has_scale => return self.with_scale(&path, json::read(&text)?).await,
                Some(text) => return Ok(Some(text)),
                None => {}
            }
        }
        Ok(None)
    }

    /// A custom kind keeps its replicas and selector where it likes, so they are taken from its `/scale`.
    pub async fn with_scale(&self, path: &str, mut object: Value) -> Result<Option<String>> {
        let Some(scale) = self.get(&format!("{path}/scale")).await? else { return Ok(None) };
        let mut scale: Value = json::read(&scale)?;
        *entry(&mut object, &["spec", "replicas"]) =
            entry(&mut scale, &["spec", "replicas"]).as_i64().unwrap_or(0).into();
        for path in [["status", "selector"], ["metadata", "uid"]] {
            *entry(&mut object, &path) = entry(&mut scale, &path).take();
        }
        Ok(Some(object.to_string()))
    }
}
