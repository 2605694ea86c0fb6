//! Compilers run in workers, so that one which crashes or hangs is a failure like any other.

use std::sync::RwLock;

use anyhow::{Context, anyhow};
use phizz_ir::Module;
use phizz_passes::plant::Plants;
use phizz_process::{Progress, Reply, Worker};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Checker, Failure, Problem, Watch};




/// What a worker may allocate. A generated case needs a few megabytes.
pub(crate) const WORKER_MEMORY: u64 = 512 << 20;

/// Real programs may fill the interpreter's heap and stack, which a generated one never does.
pub(crate) const LARGE_WORKER_MEMORY: u64 = 8 * WORKER_MEMORY;

/// A child that is forked while another thread is inside Z3 would inherit its locks, held. Whatever
/// calls Z3 outside a worker holds this for reading.
pub(crate) static FORK_GUARD: RwLock<()> = RwLock::new(());

/// The child answers with an error if it has trouble with its sandbox.
type Child<Q, R> = Worker<Q, Result<Result<R, Failure>, String>>;

/// A worker that is replaced whenever it dies.
pub(crate) struct Isolated<Q, R, F> {
    memory: u64,
    plants: Plants,
    work: F,
    child: Option<Child<Q, R>>,
}

impl<Q, R, F> Isolated<Q, R, F>
where
    Q: Serialize + DeserializeOwned,
    R: Serialize + DeserializeOwned,
    F: Fn(&mut Checker, Q, &Progress) -> Result<R, Problem>,
{
    /// Bugs are planted in the child alone.
    pub(crate) fn new(memory: u64, plants: Plants, work: F) -> Self {
        Isolated { memory, plants, work, child: None }
    }

    /// The answer or the failure, unless `cancelled` says to give up first.
    pub(crate) fn ask(
        &mut self,
        request: &Q,
        cancelled: impl Fn() -> bool,
    ) -> anyhow::Result<Option<Result<R, Failure>>> {
        if cancelled() {
            return Ok(None);
        }
        let mut child = self.child.take().map_or_else(|| self.spawn(), Ok)?;
        match child.call(request, cancelled) {
            Reply::Answered(answer) => {
                self.child = Some(child);
                answer.map(Some).map_err(|message| anyhow!(message))
            }
            Reply::Died(death) => Ok(Some(Err(Failure::died(&death)))),
            Reply::Cancelled => Ok(None),
        }
    }

    fn spawn(&self) -> anyhow::Result<Child<Q, R>> {
        let mut checker = None;
        let handler = move |request, progress: &Progress| {
            self.plants.plant();
            match (self.work)(checker.get_or_insert_with(Checker::default), request, progress) {
                Ok(done) => Ok(Ok(done)),
                Err(Problem::Failure(failure)) => Ok(Err(failure)),
                Err(Problem::Sandbox(error)) => Err(error.to_string()),
            }
        };
        phizz_smt::load_z3().context("cannot load Z3")?;
        let _alone = FORK_GUARD.write();
        Worker::spawn(self.memory, handler).context("cannot start a worker process")
    }
}

/// Does one piece of `work` on `module`.
pub(crate) fn isolated<T: Serialize + DeserializeOwned>(
    module: &Module,
    plants: Plants,
    work: impl Fn(&mut Checker, &Watch<'_>) -> Result<T, Problem>,
) -> anyhow::Result<Result<T, Failure>> {
    let work = |checker: &mut Checker, (), progress: &Progress| {
        work(checker, &Watch::new(progress, module.instruction_count()))
    };
    Ok(Isolated::new(LARGE_WORKER_MEMORY, plants, work)
        .ask(&(), || false)?
        .expect("nothing cancels it"))
}
