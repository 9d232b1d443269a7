//! The functions that Kubewarden calls.

use crate::Policy;
use crate::clock;
use crate::error::PolicyError;
use crate::fetch::Fetcher;
use crate::host::ServiceAccount;
use crate::settings::PolicySettings;
use podballast_core::context::{Cluster, ResolveError, Slot};
use podballast_core::json;
use podballast_core::model::{Decision, Object, Request, SECOND, Settings};
use podballast_core::ops::admit::Admission;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wapc_guest::CallResult;

/// How long a request may be kept. It covers the pause between turns or names, and the wait after an announcement.
const LONGEST_WAIT: i64 = 3 * SECOND;
const MOST_WAITS: usize = 5;

pub fn register<P: Policy>() {
    wapc_guest::register_function("validate", |payload| Ok(json::write(&validate::<P>(payload)).into_bytes()));
    wapc_guest::register_function("validate_settings", validate_settings::<P>);
    wapc_guest::register_function("protocol_version", |_| Ok(b"\"v1\"".to_vec()));
}

#[derive(Default, Serialize)]
struct Reply {
    accepted: bool,
    message: Option<String>,
    code: Option<u16>,
    mutated_object: Option<Value>,
    warnings: Option<Vec<String>>,
}

impl Reply {
    fn refusal(error: &PolicyError) -> Self {
        Self {
            message: Some(format!("podballast cannot decide: {error}")),
            code: Some(error.code()),
            ..Self::default()
        }
    }
}

fn validate_settings<P: Policy>(payload: &[u8]) -> CallResult {
    #[derive(Serialize)]
    struct Verdict {
        valid: bool,
        message: Option<String>,
    }
    let settings = json::utf8(payload).and_then(json::read::<Option<PolicySettings<'_>>>);
    let checked = settings.and_then(|settings| settings.unwrap_or_default().check::<P>());
    let verdict = Verdict { valid: checked.is_ok(), message: checked.err().map(|error| error.to_string()) };
    Ok(json::write(&verdict).into_bytes())
}

fn validate<P: Policy>(payload: &[u8]) -> Reply {
    #[derive(Deserialize)]
    struct Input<'a> {
        #[serde(borrow)]
        request: Request<'a>,
        #[serde(default)]
        settings: PolicySettings<'a>,
    }
    let Input { request, settings } = match json::utf8(payload).and_then(json::read) {
        Ok(input) => input,
        Err(error) => return Reply::refusal(&error.into()),
    };
    match decide_patiently::<P>(&request, settings).and_then(|decision| reply::<P>(&request, decision)) {
        Ok(reply) => reply,
        Err(error) if request.is_pod_creation() => {
            let warning = format!("podballast did not place this pod: {error}");
            Reply { accepted: true, warnings: Some(vec![warning]), ..Reply::default() }
        }
        Err(error) => Reply::refusal(&error),
    }
}

/// Waits out a refusal that is about to end. The request keeps one of the host's workers meanwhile.
fn decide_patiently<P: Policy>(request: &Request<'_>, settings: PolicySettings<'_>) -> Result<Decision, PolicyError> {
    let (deadline, service_account) = (clock::now()?.plus(LONGEST_WAIT), settings.service_account.clone());
    let (settings, inline) = settings.split::<P>();
    let decide = || decide::<P>(request, &settings, inline.clone(), service_account.clone());
    let mut decision = decide()?;
    for _ in 0..MOST_WAITS {
        let Some(time) = decision.retry_at.filter(|time| *time <= deadline) else { break };
        clock::sleep_until(time)?;
        decision = decide()?;
    }
    Ok(decision)
}

fn decide<P: Policy>(
    request: &Request<'_>,
    settings: &Settings,
    inline: Vec<Object<'_>>,
    service_account: Option<ServiceAccount>,
) -> Result<Decision, PolicyError> {
    let fetched = elsa::FrozenVec::new();
    let mut fetcher = Fetcher::new(&fetched, inline);
    fetcher.is_eviction = request.is_eviction();
    fetcher.service_account = service_account;
    let mut cluster = Cluster::default();
    cluster.now = Some(clock::now()?);
    loop {
        let decided = cluster.resolve(
            |cluster| P::judge(&Admission { request, cluster, settings }),
            |cluster, needs| {
                let admission = Admission { request, cluster, settings };
                fetcher.needs_fresh_owners = P::needs_fresh_owners(&admission);
                if needs.first().is_some_and(|need| need.slot == Slot::Pods) {
                    fetcher.pod_readers |= P::pod_readers(&admission);
                    fetcher.pod_selectors = P::pod_selectors(&admission).unwrap_or_default();
                }
                fetcher.meet_first(cluster, needs)?;
                // Turns go by the time of the decision, not of the first fetch.
                cluster.now = Some(clock::now()?);
                Ok(())
            },
        );
        let admission = Admission { request, cluster: &cluster, settings };
        let readers = if cluster.pods.is_some() { P::pod_readers(&admission) } else { 0 };
        return match decided {
            Err(ResolveError::Fetch(error)) => Err(error),
            _ if fetcher.drop_pods_lacking(&mut cluster, readers) => continue,
            Ok(decision) => Ok(decision),
            Err(ResolveError::Invalid(error)) => Err(error.into()),
            Err(ResolveError::Unmet(needs)) => Err(fetcher.explain_unmet(&needs)),
        };
    }
}

fn reply<P: Policy>(request: &Request<'_>, decision: Decision) -> Result<Reply, PolicyError> {
    let mut mutated_object = None;
    if P::MUTATES && !decision.patch.is_empty() {
        // The host diffs whole objects, so every field of the request's must come back.
        podballast_core::model::patch::apply(
            mutated_object.insert(request.object.read("request.object")?),
            &decision.patch,
        );
    }
    Ok(Reply {
        accepted: decision.allowed,
        message: (!decision.allowed).then_some(decision.message),
        code: decision.code,
        mutated_object,
        warnings: Some(decision.warnings).filter(|warnings| !warnings.is_empty()),
    })
}
