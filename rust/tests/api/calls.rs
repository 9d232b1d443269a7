//! Filling a context, meeting needs, and what goes wrong.

use futures::FutureExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use podballast::admit::Reason;
use podballast::simulate::{Action, PodName};
use podballast::{Admit, Answer, Call, Context, Error, Fit, Need, Object, ResolveError, Simulate, Slot};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

/// Eight pods of `web`, under a budget that lets one go.
fn shop() -> Context {
    Context::from_manifests(include_str!("../../../examples/clusters/01-one-at-a-time.yaml"), now()).unwrap()
}

/// The same with one pod down.
fn shop_after_eviction() -> Context {
    let pod = PodName { namespace: "shop".into(), name: "web-5f7c-b7x2k".into() };
    done(Call::new(Simulate::new(Action::Evict(pod)), &shop()).answer()).context
}

fn done<T>(answer: Result<Answer<T>, Error>) -> T {
    match answer.unwrap() {
        Answer::Done(result) => result,
        Answer::Needs(needs) => panic!("{needs:?}"),
    }
}

fn eviction() -> Admit {
    Admit::eviction("shop", "web-5f7c-c4n9q")
}

/// Plays an API server that holds the cluster's objects.
fn fetch(cluster: &Context, need: &Need) -> Vec<Object> {
    let is_wanted = |object: &&Object| {
        let object: Value = object.as_json().parse().unwrap();
        match &need.name {
            Some(name) => object["metadata"]["name"] == *name && object["kind"].as_str() == need.kind.as_deref(),
            None => need.kinds.iter().any(|wanted| object["kind"] == wanted.kind),
        }
    };
    let slot = if need.slot == Slot::Pod { Slot::Pods } else { need.slot };
    cluster.get(slot).unwrap().iter().filter(is_wanted).cloned().collect()
}

#[test]
fn meeting_needs_from_nothing_gives_the_decision_of_the_whole_cluster() {
    for (cluster, reason) in [(shop(), Reason::WithinBudget), (shop_after_eviction(), Reason::BudgetExhausted)] {
        assert_eq!(done(Call::new(eviction(), &cluster).answer()).reason, reason);
        let call = Call::new(eviction(), &Context::new(now()));
        assert!(matches!(call.answer(), Ok(Answer::Needs(_))));
        let decision = call.clone().resolve(|need| Ok::<_, ()>(fetch(&cluster, need))).unwrap();
        assert_eq!(decision.reason, reason);

        let future = call.resolve_async(|need| std::future::ready(Ok::<_, ()>(fetch(&cluster, &need))));
        assert_eq!(future.boxed().now_or_never(), Some(Ok(decision)));
    }
}

#[test]
fn a_failure_to_fetch_is_no_decision() {
    let failed = Call::new(eviction(), &Context::new(now())).resolve(|_| Err(std::io::Error::other("timed out")));
    let error = failed.unwrap_err();
    assert!(error.to_string().starts_with("cannot fetch "));
    assert_eq!(std::error::Error::source(&error).unwrap().to_string(), "timed out");
}

#[test]
fn a_need_that_is_given_up_or_met_with_another_object_is_no_decision() {
    let (cluster, empty) = (shop(), Context::new(now()));
    let mut call = Call::new(eviction(), &empty);
    let Ok(Answer::Needs(needs)) = call.answer() else { panic!() };
    needs.iter().for_each(|need| call.give_up(need));
    assert!(matches!(call.answer(), Ok(Answer::Needs(_))));

    let stranger = Object::from_json(r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"other"}}"#).unwrap();
    let confused =
        |need: &Need| Ok::<_, ()>(if need.name.is_some() { vec![stranger.clone()] } else { fetch(&cluster, need) });
    assert!(matches!(Call::new(eviction(), &empty).resolve(confused), Err(ResolveError::Unmet(_))));
}

#[test]
fn a_context_is_filled_from_typed_objects() {
    let node = |name: &str, cpu: &str| {
        let node = json!({"metadata": {"name": name}, "status": {"allocatable": {"cpu": cpu, "pods": "10"}}});
        Object::from_resource(&serde_json::from_value::<Node>(node).unwrap()).unwrap()
    };
    let container = json!({"name": "app", "resources": {"requests": {"cpu": "2"}}});
    let pod: Pod =
        serde_json::from_value(json!({"metadata": {"name": "web"}, "spec": {"containers": [container]}})).unwrap();
    let context = Context::from_objects([node("small", "1"), node("large", "4")], now()).unwrap();
    let fit = done(Call::new(Fit::new(Object::from_resource(&pod).unwrap()), &context).answer());
    assert_eq!((fit.nodes, fit.refused["NodeResourcesFit"]), (vec!["large".to_owned()], 1));

    let nameless = Object::from_resource(&Node::default()).unwrap();
    let error = Context::from_objects([node("small", "1"), nameless], now()).unwrap_err();
    assert_eq!(error.to_string(), "objects[1]: this object has no metadata.name");
}

#[test]
fn bad_input_says_where() {
    let mut context = shop();
    context.set(Slot::Pods, [Object::from_json(r#"{"metadata":{"name":7}}"#).unwrap()]);
    let error = Call::new(eviction(), &context).answer().unwrap_err();
    assert!(matches!(error, Error::Input { path, .. } if path == "context.pods[0].metadata.name"));
    assert!(matches!(Context::from_manifests("kind: Pod\n  bad: indent", now()), Err(Error::Manifest { line: 2, .. })));
    assert!(Context::from_manifests("", now()).is_err() && Object::from_json("[]").is_err());
    for partial in [
        r#"{"apiVersion":"v1","kind":"Status","code":403}"#,
        r#"{"apiVersion":"v1","kind":"PodList","metadata":{"continue":"more"},"items":[]}"#,
    ] {
        assert!(Object::from_list_json(partial).is_err(), "{partial}");
    }
}
