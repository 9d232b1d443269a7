//! Requests to the API server, whose answers stay JSON text.

use super::{Connection, Endpoint, Error, Result, found};
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderValue, USER_AGENT};
use kube::api::{GetParams, ListParams, Patch, PatchParams};
use kube::core::{Request, request};
use podballast_core::json::{self, Alike, Raw};
use podballast_core::model::patch::entry;
use serde::Deserialize;
use serde_json::Value;

const PAGE_SIZE: u32 = 500;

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
    /// The moment that the list shows.
    pub resource_version: String,
}

impl<'a> Page<'a> {
    pub fn read(text: &'a str) -> Result<Self> {
        Ok(Self { text, ..json::read(text)? })
    }
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    /// The `Accept-Encoding` of every request.
    encoding: HeaderValue,
}

impl Api {
    pub async fn connect(connection: &Connection) -> anyhow::Result<Self> {
        Ok(Self { client: connection.config().await?.try_into()?, encoding: HeaderValue::from_static("gzip") })
    }

    /// A webhook is near the API server, where compressing costs more than it saves. And it must learn of a failure
    /// at once, so nothing is retried.
    pub async fn connect_for_serving(connection: &Connection) -> anyhow::Result<Self> {
        let mut config = connection.config().await?;
        config.default_retry = false;
        Ok(Self { client: config.try_into()?, encoding: HeaderValue::from_static("identity") })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn send(&self, request: std::result::Result<http::Request<Vec<u8>>, request::Error>) -> Result<String> {
        let mut request = request.map_err(Error::transport)?;
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static("podballast"));
        request.headers_mut().insert(ACCEPT_ENCODING, self.encoding.clone());
        let line = format!("{} {}", request.method(), request.uri().path());
        self.client.request_text(request).await.map_err(|error| match error {
            kube::Error::Api(status) => Error::Status { request: line, code: status.code, message: status.message },
            other => Error::Transport(format!("{line}: {other}")),
        })
    }

    /// `None` for a 404, and for a name that no object can have.
    pub async fn get(&self, collection: &Request, name: &str) -> Result<Option<String>> {
        match collection.get(name, &GetParams::default()) {
            Err(request::Error::Validation(_)) => Ok(None),
            request => found(self.send(request).await),
        }
    }

    pub async fn patch(&self, collection: &Request, name: &str, patch: &Patch<Value>) -> Result<String> {
        self.send(collection.patch(name, &PatchParams::default(), patch)).await
    }

    /// On condition of the object's `resourceVersion`.
    pub async fn replace(&self, collection: &Request, name: &str, object: &Value) -> Result<String> {
        self.send(collection.replace(name, &Default::default(), object.to_string().into())).await
    }

    /// Applies RFC 6902 operations to an object's status.
    pub async fn patch_status(&self, collection: &Request, name: &str, operations: Vec<u8>) -> Result<String> {
        let request = collection.replace_subresource("status", name, &Default::default(), operations);
        self.send(request.map(|mut request| {
            *request.method_mut() = http::Method::PATCH;
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json-patch+json"));
            request
        }))
        .await
    }

    /// Lists the first version that is served, page by page; `None` if none is. `selector` is a label selector.
    pub async fn list(
        &self,
        endpoint: &Endpoint,
        namespace: Option<&str>,
        selector: &str,
        mut take: impl FnMut(&Page<'_>),
    ) -> Result<Option<Paging>> {
        let params = ListParams::default().labels(selector).limit(PAGE_SIZE);
        self.list_texts(endpoint, namespace, params, |text| {
            std::future::ready(Page::read(&text).inspect(&mut take).map(|page| page.metadata))
        })
        .await
    }

    /// Like [`Self::list`], for a caller that reads each page itself.
    pub async fn list_texts<Reading: Future<Output = Result<Paging>>>(
        &self,
        endpoint: &Endpoint,
        namespace: Option<&str>,
        mut params: ListParams,
        mut read: impl FnMut(String) -> Reading,
    ) -> Result<Option<Paging>> {
        for collection in endpoint.collections(namespace) {
            let Some(mut text) = found(self.send(collection.list(&params)).await)? else { continue };
            loop {
                let paging = read(text).await?;
                if paging.r#continue.is_empty() {
                    return Ok(Some(paging));
                }
                params.continue_token = Some(paging.r#continue);
                text = self.send(collection.list(&params)).await?;
            }
        }
        Ok(None)
    }

    pub async fn object(&self, endpoint: &Endpoint, namespace: Option<&str>, name: &str) -> Result<Option<String>> {
        for collection in endpoint.collections(namespace) {
            match self.get(&collection, name).await? {
                Some(text) if endpoint.has_scale => {
                    return self.with_scale(&collection, name, json::read(&text)?).await;
                }
                Some(text) => return Ok(Some(text)),
                None => {}
            }
        }
        Ok(None)
    }

    /// A custom kind keeps its replicas and selector where it likes, so they are taken from its `/scale`.
    pub async fn with_scale(&self, collection: &Request, name: &str, mut object: Value) -> Result<Option<String>> {
        let Some(scale) = found(self.send(collection.get_subresource("scale", name)).await)? else { return Ok(None) };
        let mut scale: Value = json::read(&scale)?;
        *entry(&mut object, &["spec", "replicas"]) =
            entry(&mut scale, &["spec", "replicas"]).as_i64().unwrap_or(0).into();
        for path in [["status", "selector"], ["metadata", "uid"]] {
            *entry(&mut object, &path) = entry(&mut scale, &path).take();
        }
        Ok(Some(object.to_string()))
    }
}
