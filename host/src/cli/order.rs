//! `podballast order`.

use super::print::{PLAIN, Page};
use super::session::Session;
use anyhow::Result;
use clap::ValueEnum;
use podballast_core::rules::rollout::{self, Order};

#[derive(Clone, Copy, ValueEnum)]
pub enum Purpose {
    Delete,
    Update,
}

pub fn run(session: &mut Session<'_>, purpose: Purpose, clone_set: Option<&str>) -> Result<bool> {
    let set = clone_set.map(|name| session.clone_set(name)).transpose()?;
    let purpose = if matches!(purpose, Purpose::Delete) { rollout::Purpose::Delete } else { rollout::Purpose::Update };
    let order = session.resolve(|cluster| rollout::order_pods(purpose, set.as_ref(), cluster))?;
    session.show(&order, render).map(|()| true)
}

fn render(order: &Order) -> Page {
    let mut page = Page::default();
    let rows = (1..).zip(order.pods.iter().zip(&order.rules));
    page.table(
        ["#", "POD", "WHY HERE"],
        rows.map(|(place, (pod, rule)): (usize, _)| (PLAIN, [place.to_string(), pod.clone(), rule.describe().into()])),
    );
    if order.pods.is_empty() {
        page.text("There are no active pods to order.");
    }
    page
}
