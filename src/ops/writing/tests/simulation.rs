//! Replicas of a webhook, which do for the core what `podballast serve` does, with every step at a random moment.
//!
//! Watches lag, and go silent for minutes. Replicas crash between two writes. The leader is often away. Commit time and
//! clock skew together stay under half a reservation's life, as the contract asks.

use super::api_server::ApiServer;
use crate::context::{Resource, Slot};
use crate::json;
use crate::model::{Decision, Effect, Request, Settings, Target, Time};
use crate::ops::writing::{
    Batch, Cache, Job, Pending, Progress, Read, Reads, Round, Snapshot, StatusWrite, WriteError, decide_alone,
    plan_pass,
};
use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

const REPLICAS: usize = 3;
const LONGEST_WAIT: i64 = 4000;
const LONGEST_STEP: i64 = 200;
const LONGEST_LAG: i64 = 1500;
const SKEW: i64 = 200;

type Action = Box<dyn FnOnce(&mut Simulation)>;

type CarryOut = dyn FnOnce(&mut Simulation, Decision);

/// A client that waits, and what becomes of its request once it is allowed.
pub struct Client {
    deadline: i64,
    carry_out: Box<CarryOut>,
}

struct Replica {
    cache: Cache,
    skew: i64,
    /// For each watch, how much of the history it has brought, and until when it is silent.
    watches: Vec<(usize, i64)>,
    batch: Batch<Client>,
    waiting: Vec<(Job<Client>, Reads)>,
    is_busy: bool,
}

pub struct Simulation {
    pub api: ApiServer,
    pub now: i64,
    /// How often each thing of interest has happened.
    pub counts: BTreeMap<&'static str, u32>,
    random: TestRng,
    actions: BTreeMap<(i64, u64), Action>,
    serial: u64,
    replicas: Vec<Replica>,
    settings: Arc<Settings>,
}

impl Simulation {
    pub fn new(random: TestRng, objects: Vec<Value>) -> Self {
        let (api, counts, actions, replicas, settings) = Default::default();
        let now = Time::parse(crate::testing::NOW).unwrap().0;
        let mut simulation = Self { api, now, counts, random, actions, serial: 0, replicas, settings };
        objects.into_iter().for_each(|object| drop(simulation.api.put(object)));
        for index in 0..REPLICAS {
            simulation.start_replica(index);
        }
        simulation.soon(Self::reconcile);
        simulation
    }

    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + (self.random.next_u64() % (high - low + 1) as u64) as i64
    }

    pub fn chance(&mut self, percent: i64) -> bool {
        self.between(0, 99) < percent
    }

    pub fn pick<T>(&mut self, mut items: Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(self.between(0, items.len() as i64 - 1) as usize))
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn after(&mut self, low: i64, high: i64, action: impl FnOnce(&mut Self) + 'static) {
        let key = (self.now + self.between(low, high), self.serial());
        self.actions.insert(key, Box::new(action));
    }

    pub fn soon(&mut self, action: impl FnOnce(&mut Self) + 'static) {
        self.after(0, LONGEST_STEP, action);
    }

    pub fn every(&mut self, low: i64, high: i64, action: impl Fn(&mut Self) + 'static) {
        fn repeat(simulation: &mut Simulation, low: i64, high: i64, action: Rc<dyn Fn(&mut Simulation)>) {
            simulation.after(low, high, move |simulation| {
                action(simulation);
                repeat(simulation, low, high, action);
            });
        }
        repeat(self, low, high, Rc::new(action));
    }

    /// Calls `check` after every change to the stored objects.
    pub fn run(&mut self, seconds: i64, check: impl Fn(&mut Self)) {
        let end = self.now + seconds * 1000;
        while let Some(((at, _), action)) = self.actions.pop_first().filter(|((at, _), _)| *at < end) {
            let version = self.api.version();
            self.now = at;
            action(self);
            if self.api.version() != version {
                check(self);
            }
        }
    }

    fn start_replica(&mut self, index: usize) {
        let (mut cache, skew) = (Cache::new([]), self.between(-SKEW, SKEW));
        let listed_at = Time(self.now + skew);
        cache.kinds.iter_mut().for_each(|kind| kind.replace(self.api.list(kind.resource), listed_at, listed_at));
        let watches = vec![(self.api.history.len(), 0); cache.kinds.len()];
        self.replicas.push(Replica {
            cache,
            skew,
            watches,
            batch: Batch::default(),
            waiting: Vec::new(),
            is_busy: false,
        });
        let is_watched = |resource: &Resource| !self.api.list(resource).is_empty() || resource.slot == Slot::Pods;
        let kinds = self.replicas[index].cache.kinds.iter().enumerate();
        for watch in Vec::from_iter(kinds.filter(|(_, kind)| is_watched(kind.resource)).map(|(watch, _)| watch)) {
            self.every(0, LONGEST_LAG, move |simulation| simulation.deliver(index, watch));
        }
    }

    fn deliver(&mut self, index: usize, watch: usize) {
        let silence = if self.chance(2) { self.between(5000, 60_000) } else { 0 };
        let Replica { cache, watches, .. } = &mut self.replicas[index];
        let ((seen, silent_until), kind) = (&mut watches[watch], &mut cache.kinds[watch]);
        if self.now >= *silent_until {
            let resource = kind.resource;
            for event in self.api.history[*seen..].iter().filter(|event| event.resource == resource) {
                let entry = &event.entry;
                kind.apply(entry.namespace(), entry.name(), entry.version, (!event.is_deletion).then(|| entry.clone()));
            }
            (*seen, *silent_until) = (self.api.history.len(), self.now + silence);
        }
    }

    fn clock(&self, index: usize) -> Time {
        Time(self.now + self.replicas[index].skew)
    }

    fn snapshot(&self, index: usize) -> Snapshot {
        self.replicas[index].cache.snapshot("shop", self.clock(index))
    }

    /// The API server answers at some moment, and the answer arrives at a later one.
    fn read(&mut self, index: usize, wanted: Vec<Read>, then: impl FnOnce(&mut Self, Reads) + 'static) {
        let at = self.clock(index);
        self.soon(move |simulation| {
            let version = simulation.api.version();
            let answers = Vec::from_iter(wanted.into_iter().map(|read| (simulation.api.read(&read), read)));
            simulation.soon(move |simulation| {
                let mut reads = Reads::default();
                for (entries, read) in answers {
                    if let Read::Refresh { resource, namespace } = &read {
                        let kind = simulation.replicas[index].cache.kind_mut(resource, "").unwrap();
                        kind.refresh_namespace(namespace, entries.clone(), version, at);
                    }
                    reads.insert(read, at, Ok(entries));
                }
                then(simulation, reads);
            });
        });
    }

    fn write(&mut self, index: usize, StatusWrite { target, status }: StatusWrite) -> Option<(Target, WriteError)> {
        let ((entry, is_stored), now) = (self.api.set_status(&target, &status), self.clock(index));
        self.replicas[index].cache.kind_mut(entry.resource().unwrap(), "").unwrap().refresh(entry, now);
        if !is_stored {
            self.count("conflicts");
        }
        (!is_stored).then_some((target, WriteError::Conflict))
    }

    /// Sends the request to some replica. One in five that are allowed is then denied by another webhook.
    pub fn admit(&mut self, request: Value, carry_out: impl FnOnce(&mut Self, Decision) + 'static) {
        let index = self.between(0, REPLICAS as i64 - 1) as usize;
        let client = Client { deadline: self.now + LONGEST_WAIT, carry_out: Box::new(carry_out) };
        self.decide_alone(index, request.to_string().into(), client, self.clock(index), Reads::default());
    }

    fn decide_alone(&mut self, index: usize, review: Arc<str>, client: Client, arrived: Time, mut reads: Reads) {
        let request: Request<'_> = json::read(&review).unwrap();
        match decide_alone(&self.snapshot(index), &reads, &request, &self.settings, arrived) {
            Progress::Decided(decision) => self.answer(client, decision),
            Progress::Failed(error) => panic!("{error}"),
            Progress::Reads(wanted) => self.read(index, wanted, move |simulation, more| {
                reads.0.extend(more.0);
                simulation.decide_alone(index, review, client, arrived, reads);
            }),
            Progress::NeedsBatch => {
                let job = Job::new(client, review.clone(), &request, self.settings.clone(), arrived);
                self.replicas[index].waiting.push((job, reads));
                if !std::mem::replace(&mut self.replicas[index].is_busy, true) {
                    self.round(index);
                }
            }
        }
    }

    fn answer(&mut self, client: Client, decision: Decision) {
        if decision.allowed && self.now <= client.deadline && !self.chance(20) {
            self.soon(move |simulation| (client.carry_out)(simulation, decision));
        }
    }

    fn round(&mut self, index: usize) {
        let (snapshot, now) = (self.snapshot(index), self.now);
        let Replica { batch, waiting, is_busy, cache, .. } = &mut self.replicas[index];
        waiting.drain(..).for_each(|(job, reads)| batch.push(job, reads));
        batch.retain(|client| now <= client.deadline);
        *is_busy = !batch.is_empty();
        if *is_busy {
            let round = batch.decide(&snapshot);
            cache.remember("shop", &round.recounts);
            self.soon(move |simulation| simulation.finish_round(index, round));
        }
    }

    fn finish_round(&mut self, index: usize, Round { budget_writes, spread_writes, reads, .. }: Round) {
        let mut failures = Vec::new();
        for write in budget_writes.into_iter().chain(spread_writes) {
            if self.chance(3) {
                // The replica loses its requests between two writes.
                self.replicas[index].batch = Batch::default();
                return self.round(index);
            }
            failures.extend(self.write(index, write));
        }
        for (client, answer) in self.replicas[index].batch.settle(&failures) {
            self.answer(client, answer.unwrap());
        }
        if reads.is_empty() {
            return self.round(index);
        }
        self.read(index, reads, move |simulation, reads| {
            for (read, answer) in reads.0 {
                simulation.replicas[index].batch.supply(read, answer.at, answer.entries);
            }
            simulation.round(index);
        });
    }

    /// The first replica leads. Sometimes it is away for longer than any reservation lasts.
    fn reconcile(&mut self) {
        self.pass(Reads::default(), false);
        let pause = if self.chance(5) { 35_000 } else { 0 };
        self.after(pause + 1000, pause + 2500, Self::reconcile);
    }

    fn pass(&mut self, mut reads: Reads, has_confirmed: bool) {
        let wanted = match plan_pass(&self.snapshot(0), &reads, &self.settings) {
            Ok(work) if has_confirmed || work.iter().all(|work| work.to_confirm.is_empty()) => {
                let confirmed = work.into_iter().filter(|work| work.to_confirm.is_empty());
                for effect in confirmed.flat_map(|work| work.result.unwrap().effects) {
                    if let Effect::SetStatus { target, status } = effect {
                        self.soon(move |simulation| drop(simulation.write(0, StatusWrite { target, status })));
                    }
                }
                return;
            }
            Ok(work) => work.into_iter().flat_map(|work| work.to_confirm).collect(),
            Err(Pending::Reads(wanted)) => wanted,
            Err(Pending::Failed(error)) => panic!("{error}"),
        };
        self.read(0, wanted, move |simulation, more| {
            reads.0.extend(more.0);
            simulation.pass(reads, true);
        });
    }
}
