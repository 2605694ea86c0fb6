//! Runs compilers in a worker process, so that one which crashes or hangs gives a [`Failure`] like any other.

use anyhow::{Context, anyhow};
use phizz_ir::Module;
use phizz_passes::plant::Plants;
use phizz_process::{Progress, Reply, Worker};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Watch};

/// What a worker may allocate. A generated case needs a few megabytes.
pub const WORKER_MEMORY: u64 = 512 << 20;

/// The limit for users' programs, which may fill the interpreter's heap and stack. Generated ones never do.
pub const LARGE_WORKER_MEMORY: u64 = 8 * WORKER_MEMORY;

type Handler<'a, Q, R> = Box<dyn FnMut(Q, &Progress) -> anyhow::Result<R> + 'a>;

/// A worker that turns each request `Q` into an `R`, and is replaced whenever it dies.
pub struct Isolated<'a, Q, R> {
    memory: u64,
    start: Box<dyn Fn() -> Handler<'a, Q, R> + Send + 'a>,
    worker: Option<Worker<Q, Result<R, String>>>,
}

impl<'a, Q: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned> Isolated<'a, Q, R> {
    /// `start` runs once in each new worker, and returns the function that answers its requests.
    pub fn new<H: FnMut(Q, &Progress) -> anyhow::Result<R> + 'a>(
        memory: u64,
        start: impl Fn() -> H + Send + 'a,
    ) -> Self {
        Isolated { memory, start: Box::new(move || Box::new(start())), worker: None }
    }

    /// The answer to `request`, or the failure if the worker dies on it.
    pub fn ask(&mut self, request: &Q) -> anyhow::Result<Result<R, Failure>> {
        Ok(self.ask_unless(request, || false)?.expect("nothing cancels it"))
    }

    /// Like [`ask`](Self::ask), but returns `None` if `is_cancelled` becomes true first.
    pub fn ask_unless(
        &mut self,
        request: &Q,
        is_cancelled: impl Fn() -> bool,
    ) -> anyhow::Result<Option<Result<R, Failure>>> {
        if is_cancelled() {
            return Ok(None);
        }
        let mut worker = self.worker.take().map_or_else(|| self.spawn(), Ok)?;
        match worker.call(request, is_cancelled) {
            Reply::Answered(answer) => {
                self.worker = Some(worker);
                answer.map(|answer| Some(Ok(answer))).map_err(|message| anyhow!(message))
            }
            Reply::Died(death) => Ok(Some(Err(Failure::died(&death)))),
            Reply::Cancelled => Ok(None),
        }
    }

    fn spawn(&self) -> anyhow::Result<Worker<Q, Result<R, String>>> {
        let mut handler = None;
        let answer = move |request, progress: &Progress| {
            let handler = handler.get_or_insert_with(&self.start);
            handler(request, progress).map_err(|error| format!("{error:#}"))
        };
        Worker::spawn(self.memory, answer).context("cannot start a worker process")
    }
}

/// Runs `work` on `module` in a new worker, with the bugs of `plants` switched on. The work may end early
/// by returning a [`Failure`] as its error.
pub fn isolated<T: Serialize + DeserializeOwned>(
    module: &Module,
    plants: Plants,
    work: impl Fn(&Watch<'_>) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Result<T, Failure>> {
    let size = module.instruction_count();
    let answer = |(), progress: &Progress| {
        plants.plant();
        Failure::caught(work(&Watch::new(progress, size)))
    };
    Ok(Isolated::new(LARGE_WORKER_MEMORY, || answer).ask(&())?.flatten())
}
