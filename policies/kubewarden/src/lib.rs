//! The waPC shell around the core. It fetches what the core asks for and holds no rule.

mod fetch;
mod host;
mod settings;

pub use fetch::PodFields;

use fetch::Fetcher;
use host::Failure;
use podballast_core::context::{Cluster, Lookup, LookupError, Slot};
use podballast_core::model::{Decision, Object, Request, Settings};
use podballast_core::ops::admit::Admission;
use podballast_core::{Error, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use settings::PolicySettings;
use wapc_guest::CallResult;

// Faster than the standard allocator on the many small lists of a pod.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// What sets one policy apart from the others.
pub trait Policy {
    /// The slot whose objects may be written in the settings.
    const INLINE: Option<Slot>;
    const POD_FIELDS: PodFields;
    const MUTATES: bool = false;

    fn judge(admission: &Admission<'_>) -> Lookup<Decision>;

    /// Whether owners must be read whole and uncached. Otherwise they come from lists, which may lag as pods do.
    fn needs_fresh_owners(_admission: &Admission<'_>) -> bool {
        false
    }

    /// What is wrong with an object in the settings.
    fn faults(_inline: &Object<'_>, _settings: &Settings) -> Vec<Error> {
        Vec::new()
    }
}

/// Exports a [`Policy`] over waPC, and embeds its metadata.
#[macro_export]
macro_rules! export {
    ($policy:ty) => {
        #[allow(unsafe_code, reason = "the host finds this by name")]
        #[unsafe(no_mangle)]
        pub extern "C" fn wapc_init() {
            $crate::register::<$policy>();
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code, reason = "a custom section is never executed")]
        #[unsafe(link_section = "io.kubewarden.metadata")]
        #[used]
        static METADATA: [u8; include_bytes!(concat!(env!("OUT_DIR"), "/metadata.json")).len()] =
            *include_bytes!(concat!(env!("OUT_DIR"), "/metadata.json"));
    };
}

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
    fn refusal(failure: &Failure) -> Self {
        Self {
            message: Some(format!("podballast cannot decide: {failure}")),
            code: Some(failure.code()),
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
    let verdict = Verdict { valid: checked.is_ok(), message: checked.err().map(|fault| fault.to_string()) };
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
    match decide::<P>(&request, settings).and_then(|decision| reply::<P>(&request, decision)) {
        Ok(reply) => reply,
        Err(failure) if request.is_pod_creation() => {
            let warning = format!("podballast did not place this pod: {failure}");
            Reply { accepted: true, warnings: Some(vec![warning]), ..Reply::default() }
        }
        Err(failure) => Reply::refusal(&failure),
    }
}

fn decide<P: Policy>(request: &Request<'_>, settings: PolicySettings<'_>) -> Result<Decision, Failure> {
    let (settings, inline) = settings.split::<P>();
    let fetched = elsa::FrozenVec::new();
    let mut fetcher = Fetcher {
        fetched: &fetched,
        cluster: Cluster::default(),
        pod_fields: P::POD_FIELDS,
        inline,
        listed: Vec::new(),
    };
    let mut previous = Vec::new();
    loop {
        // Turns go by the time of the decision, not of the first fetch.
        fetcher.cluster.now = Some(host::now()?);
        match P::judge(&Admission { request, cluster: &fetcher.cluster, settings: &settings })
            .map_err(LookupError::tidy)
        {
            Ok(decision) => return Ok(decision),
            Err(LookupError::Error(error)) => return Err(error.into()),
            Err(LookupError::Needs(needs)) if needs == previous => {
                let lacking = podballast_core::model::some_of(needs.iter().map(ToString::to_string));
                return Err(Error::new(format!("the host answered with something other than {lacking}")).into());
            }
            Err(LookupError::Needs(needs)) => {
                let is_fresh =
                    P::needs_fresh_owners(&Admission { request, cluster: &fetcher.cluster, settings: &settings });
                fetcher.meet_first(&needs, is_fresh)?;
                previous = needs;
            }
        }
    }
}

fn reply<P: Policy>(request: &Request<'_>, decision: Decision) -> Result<Reply, Failure> {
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
