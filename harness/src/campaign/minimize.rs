//! Cuts a guided campaign's corpus down to what it needs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Context;
use rustc_hash::FxHashSet;

use super::job::Job;
use super::supervisor::Supervisor;
use super::{Campaign, Kept, Lineage, Parents, Stop, thread_pool};
use crate::check::Trait;

impl Campaign {
    /// A small part of `corpus` that reaches all that the whole does, with each program under the
    /// configurations that it was kept for. The user's own stay. Also says how many traits that is.
    pub(crate) fn minimize(
        &self,
        corpus: &[Kept],
        stop: &Stop,
    ) -> anyhow::Result<(Vec<Kept>, usize)> {
        let next = AtomicUsize::new(0);
        let measured = thread_pool(self.jobs)?.broadcast(|_| {
            let mut supervisor = Supervisor::new(&self.plan);
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .take_while(|&index| index < corpus.len());
            let measure = |(index, program): (usize, u64)| {
                let parents = Some(Parents {
                    host: Arc::clone(&corpus[index].text),
                    donor: None,
                    is_a_file: false,
                });
                let job = Job {
                    program,
                    lineage: Lineage { parents, ..self.plan.unsteered(program) },
                    cases: self.plan.job(program).1,
                };
                let report = supervisor.run(&job, &|| stop.load(Relaxed))?;
                Ok((index, report.context("interrupted, so the corpus is as it was")?.traits))
            };
            indices
                .filter_map(|index| Some((index, corpus[index].program?)))
                .map(measure)
                .collect::<anyhow::Result<Vec<_>>>()
        });
        let mut traits = vec![Vec::new(); corpus.len()];
        for (index, reached) in measured.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat() {
            traits[index] = reached;
        }
        let (chosen, reached) = cover(corpus, &traits);
        let kept = corpus
            .iter()
            .enumerate()
            .filter(|(index, kept)| kept.program.is_none() || chosen.contains(index));
        Ok((kept.map(|(_, kept)| kept.clone()).collect(), reached))
    }
}

/// Greedy set cover, shortest first among equals. What one adds only ever falls, so it is counted again
/// only when it comes to the top.
fn cover(corpus: &[Kept], traits: &[Vec<Trait>]) -> (FxHashSet<usize>, usize) {
    let (mut chosen, mut covered) = (FxHashSet::default(), FxHashSet::<Trait>::default());
    let mut queue: BinaryHeap<(usize, Reverse<usize>, usize)> = (0..corpus.len())
        .map(|index| (traits[index].len(), Reverse(corpus[index].text.len()), index))
        .collect();
    while let Some((promised @ 1.., size, index)) = queue.pop() {
        let adds = traits[index].iter().filter(|&reached| !covered.contains(reached)).count();
        if adds < promised {
            queue.push((adds, size, index));
        } else {
            chosen.insert(index);
            covered.extend(&traits[index]);
        }
    }
    (chosen, covered.len())
}
