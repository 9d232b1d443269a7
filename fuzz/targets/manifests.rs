//! A file as a user might give it. What the reader accepts must be a context that the core can read, lint and redact.
#![no_main]

use podballast_core::context::Cluster;
use podballast_core::json;
use podballast_core::model::Settings;
use podballast_core::ops::redact::redact_context;
use podballast_manifests::{Bundle, File, Scope, fill_variables};

fn read(text: &str, scope: Scope<'_>) {
    let mut bundle = Bundle::default();
    let added = File::read("input".into(), text.into()).and_then(|file| bundle.add(file, scope));
    let Ok(context) = added.and_then(|_| bundle.to_json()) else { return };
    let cluster = json::read::<Cluster<'_>>(&context);
    assert!(cluster.is_ok(), "{cluster:?} from {context}");
    for pod in cluster.iter().flat_map(|cluster| cluster.pods(None)).flatten() {
        bundle.locate("v1", "Pod", pod.namespace(), pod.name(), "spec.containers[0].image");
    }
    if scope.is_for_lint {
        podballast_core::call(b"lint", format!(r#"{{"context":{context}}}"#).as_bytes());
    } else if let Ok(redacted) = redact_context(&context, &Settings::default()) {
        assert!(json::read::<Cluster<'_>>(&redacted).is_ok(), "{redacted} from {context}");
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    read(text, Scope::default());
    read(&fill_variables(text), Scope { is_for_lint: true, ..Scope::default() });
});
