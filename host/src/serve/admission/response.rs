//! The AdmissionReview that goes back to the API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use podballast_core::json;
use podballast_core::model::{Decision, Reason, Request};
use podballast_core::ops::writing::Error;
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Refusal {
    code: u16,
    message: String,
}

impl<'a> Response<'a> {
    pub fn allowing(request: &'a Request<'a>) -> Self {
        Self { uid: &request.uid, allowed: true, ..Self::default() }
    }

    pub fn enforce(&mut self, request: &Request<'_>, outcome: Result<Decision, Error>) {
        match outcome {
            Ok(Decision { allowed, code, message, warnings, patch, .. }) => {
                (self.allowed, self.warnings) = (allowed, warnings);
                self.status = code.map(|code| Refusal { code, message });
                if !patch.is_empty() {
                    self.patch = Some(BASE64_STANDARD.encode(json::write(&patch)));
                    self.patch_type = Some("JSONPatch");
                }
            }
            Err(error) if request.is_pod_creation() => {
                self.warnings.push(format!("podballast did not place this pod: {error}"));
            }
            Err(error) => self.refuse(error.code(), format!("podballast cannot decide: {error}")),
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub fn refuse(&mut self, code: u16, message: String) {
        (self.allowed, self.status) = (false, Some(Refusal { code, message }));
    }

    /// Tells the client what an audit found, if that is anything.
    pub fn report(&mut self, outcome: &Result<Decision, Error>) {
        self.warnings.extend(match outcome {
            Ok(decision) if !decision.allowed => Some(format!("podballast would deny this: {}", decision.message)),
            Ok(Decision { reason: Reason::Placed | Reason::Unplaced, message, .. }) => {
                Some(format!("podballast would decide: {message}"))
            }
            Ok(_) => None,
            Err(error) => Some(format!("podballast could not decide: {error}")),
        });
    }

    pub fn into_review(self) -> String {
        format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{}}}"#, json::write(&self))
    }
}
