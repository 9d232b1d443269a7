//! `podballast rollout`.

use super::print::{BAD, GOOD, PLAIN, Page};
use super::session::Session;
use anyhow::Result;
use podballast_core::rules::rollout::{self, Batch, Outcome, Revisions, Rollout};

pub fn run(session: &mut Session<'_>, clone_set: &str, plays: bool) -> Result<bool> {
    let set = session.clone_set(clone_set)?;
    let rollout = session.resolve(|cluster| rollout::next_step(&set, &Revisions::of(&set)?, plays, cluster))?;
    session.show(&rollout, render)?;
    Ok(rollout.play.as_ref().map_or(!rollout.next.is_stuck(), |play| play.outcome != Outcome::Stuck))
}

fn actions(batch: &Batch) -> impl Iterator<Item = [String; 3]> {
    let row = |action: &str, name: &str, detail: String| [action.into(), name.into(), detail];
    let created = batch.create.iter().map(move |pod| row("create", &pod.name, pod.revision.clone()));
    let deleted = batch.delete.iter().map(move |pod| row("delete", pod, String::new()));
    let updated = batch.update.iter().map(move |pod| {
        let why = pod.why.as_ref().map_or(String::new(), |why| format!(", since {why}"));
        row("update", &pod.name, format!("{:?} to {}{why}", pod.how, pod.revision))
    });
    let marked = batch.lifecycle.iter().map(move |pod| row("mark", &pod.name, format!("{:?}", pod.state)));
    let claims = [("create claim", &batch.create_claims), ("delete claim", &batch.delete_claims)].into_iter();
    let claims = claims.flat_map(move |(action, names)| names.iter().map(move |name| row(action, name, String::new())));
    created.chain(deleted).chain(updated).chain(marked).chain(claims)
}

fn render(Rollout { next, play }: &Rollout) -> Page {
    let mut page = Page::default();
    let (is_stuck, message, batches, holds) = match play {
        Some(play) => (play.outcome == Outcome::Stuck, &play.message, &play.batches[..], &play.holds),
        None => (next.is_stuck(), &next.message, std::slice::from_ref(next), &next.holds),
    };
    page.line(&[(if is_stuck { BAD } else { GOOD }, message)]);
    let rows = (1..).zip(batches).flat_map(|(step, batch): (usize, _)| {
        actions(batch).map(move |[action, name, detail]| (PLAIN, [step.to_string(), action, name, detail]))
    });
    page.table(["STEP", "ACTION", "NAME", "DETAIL"], rows);
    page.table(
        ["HELD BY", "WHY"],
        holds
            .iter()
            .filter(|hold| !message.contains(&hold.message))
            .map(|hold| (PLAIN, [hold.step.into(), hold.message.clone()])),
    );
    play.iter().for_each(|play| page.assumptions(&play.assumptions));
    page
}
