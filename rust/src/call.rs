//! Asking the rules, and meeting their needs.

use crate::context::Context;
use crate::error::{Error, ResolveError};
use crate::need::Need;
use crate::object::Object;
use crate::operation::Operation;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a call gives when its input is sound. A denial is a result like any other.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub enum Answer<T> {
    /// The operation's result.
    Done(T),
    /// The result depends on these. Pass each to [`Call::meet`], and ask again.
    Needs(Vec<Need>),
}

/// One operation on its way to a result.
///
/// What is fetched for a call stays with it. A list from one namespace therefore cannot pass for that of another, and
/// one [`Context`] can start any number of calls.
///
/// ```
/// use podballast::{Answer, Call, Context, Reconcile};
///
/// let mut call = Call::new(Reconcile::default(), &Context::new(std::time::SystemTime::now()));
/// let statuses = loop {
///     match call.answer()? {
///         Answer::Done(statuses) => break statuses,
///         // This cluster is empty.
///         Answer::Needs(needs) => needs.iter().for_each(|need| call.meet(need, [])),
///     }
/// };
/// assert!(statuses.effects.is_empty());
/// # Ok::<(), podballast::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Call<O> {
    operation: O,
    context: Context,
}

#[derive(Serialize)]
struct Input<'c, O> {
    #[serde(flatten)]
    operation: &'c O,
    context: &'c Context,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reply<T> {
    Ok(T),
    Needs(Vec<Value>),
    Error {
        #[serde(default)]
        path: String,
        message: String,
    },
}

impl<O: Operation> Call<O> {
    /// A call that starts with the context's objects.
    pub fn new(operation: O, context: &Context) -> Self {
        Self { operation, context: context.clone() }
    }

    /// Runs the operation on what the call holds now. The same input always gives the same answer.
    pub fn answer(&self) -> Result<Answer<O::Output>, Error> {
        let unreadable = |error: serde_json::Error| Error::at("", error);
        let input = Input { operation: &self.operation, context: &self.context };
        let reply = podballast_core::call(O::NAME.as_bytes(), &serde_json::to_vec(&input).map_err(unreadable)?);
        match serde_json::from_str(&reply).map_err(unreadable)? {
            Reply::Ok(result) => Ok(Answer::Done(result)),
            Reply::Error { path, message } => Err(Error::Input { path, message }),
            // Only a context from JSON can lack the time.
            Reply::Needs(needs) if needs.iter().any(|need| need.get("slot").is_some_and(|slot| slot == "now")) => {
                Err(Error::at("context.now", "the answer depends on the time, which is not set"))
            }
            Reply::Needs(needs) => serde_json::from_value(needs.into()).map(Answer::Needs).map_err(unreadable),
        }
    }

    /// Supplies what was fetched for a need: the whole list, or the one object that it names. No object says that there
    /// is none, as after a 404 or for a kind whose definition is not installed. Never say so after any other failure.
    pub fn meet(&mut self, need: &Need, objects: impl IntoIterator<Item = Object>) {
        self.context.meet(need, objects.into_iter().collect());
    }

    /// Says that a need cannot be met. The operation goes on without it where that is safe, and otherwise asks again.
    pub fn give_up(&mut self, need: &Need) {
        self.context.mark_unmet(need);
    }

    /// Asks until there is a result. `fetch` gives the objects for each need, as [`Self::meet`] takes them.
    pub fn resolve<E>(
        mut self,
        mut fetch: impl FnMut(&Need) -> Result<Vec<Object>, E>,
    ) -> Result<O::Output, ResolveError<E>> {
        let mut asked = Vec::new();
        loop {
            match self.answer_after(&mut asked)? {
                Answer::Done(result) => return Ok(result),
                Answer::Needs(needs) => needs.iter().try_for_each(|need| self.meet_with(need, fetch(need)))?,
            }
        }
    }

    /// [`Self::resolve`] for async code, on any runtime. The future is `Send` if `fetch` and its futures are.
    pub async fn resolve_async<E, Fetched: Future<Output = Result<Vec<Object>, E>>>(
        mut self,
        mut fetch: impl FnMut(Need) -> Fetched,
    ) -> Result<O::Output, ResolveError<E>> {
        let mut asked = Vec::new();
        loop {
            let needs = match self.answer_after(&mut asked)? {
                Answer::Done(result) => return Ok(result),
                Answer::Needs(needs) => needs,
            };
            for need in needs {
                let fetched = fetch(need.clone()).await;
                self.meet_with(&need, fetched)?;
            }
        }
    }

    /// A need that comes a second time was not met by what was fetched, and never will be.
    fn answer_after<E>(&self, asked: &mut Vec<Need>) -> Result<Answer<O::Output>, ResolveError<E>> {
        let answer = self.answer()?;
        if let Answer::Needs(needs) = &answer {
            let earlier: std::collections::HashSet<_> = asked.iter().collect();
            if let Some(repeated) = needs.iter().find(|need| earlier.contains(need)) {
                return Err(ResolveError::Unmet(repeated.clone().into()));
            }
            asked.extend_from_slice(needs);
        }
        Ok(answer)
    }

    fn meet_with<E>(&mut self, need: &Need, fetched: Result<Vec<Object>, E>) -> Result<(), ResolveError<E>> {
        self.meet(need, fetched.map_err(|source| ResolveError::Fetch { need: need.clone().into(), source })?);
        Ok(())
    }
}
