//! A file as a user might give it. What the reader accepts must be a context that the core can read.
#![no_main]

use podballast_core::context::Cluster;
use podballast_manifests::{Bundle, File, Scope};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut bundle = Bundle::default();
    let added = File::read("input".into(), text.into()).and_then(|file| bundle.add(file, Scope::default()));
    let Ok(context) = added.and_then(|_| bundle.to_json()) else { return };
    let cluster = podballast_core::json::read::<Cluster<'_>>(&context);
    assert!(cluster.is_ok(), "{cluster:?} from {context}");
    for pod in cluster.iter().flat_map(|cluster| cluster.pods(None)).flatten() {
        bundle.locate("v1", "Pod", pod.namespace(), pod.name(), "spec.containers[0].image");
    }
});
