//! For bench/fit.ts: replaces each pod of the cordoned nodes, trying it on every node, and prints the seconds taken.
//! It reads a context bundle from standard input.

use podballast_core::context::{Cluster, Lookup};
use podballast_core::json;
use podballast_core::rules::scheduling::{Arena, Scheduler};
use std::time::Instant;

/// The seconds to build the model, the seconds to place the pods, and how many found a node.
fn replace_all(cluster: &Cluster<'_>) -> Lookup<(f64, f64, usize)> {
    let (arena, start) = (Arena::new(), Instant::now());
    let mut scheduler = Scheduler::new(cluster, &arena)?;
    let (nodes, mut evicted) = (cluster.nodes()?, Vec::new());
    for pod in cluster.pods(None)? {
        if nodes.named("", &pod.spec.node_name).iter().any(|node| node.spec.unschedulable) {
            evicted.extend(scheduler.pod(pod));
        }
    }
    // The scheduler has read every pod before it filters one, so a first pass over the nodes does that here.
    for pod in evicted.iter().take(1) {
        let template = scheduler.replacement(*pod)?.template;
        scheduler.fit(template)?;
    }
    let (built, mut placed) = (start.elapsed(), 0);
    for pod in evicted {
        scheduler.remove(pod);
        let template = scheduler.replacement(pod)?.template;
        let nodes = scheduler.fit(template)?.nodes;
        let node = nodes.get(placed % nodes.len().max(1)).copied();
        scheduler.add(template, node);
        placed += usize::from(node.is_some());
    }
    Ok((built.as_secs_f64(), (start.elapsed() - built).as_secs_f64(), placed))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let cluster: Cluster<'_> = json::read(&text)?;
    for _ in 0..9 {
        println!("{}", json::write(&replace_all(&cluster).map_err(|error| format!("{error:?}"))?));
    }
    Ok(())
}
