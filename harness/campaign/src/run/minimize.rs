//! Cuts a guided campaign's corpus down to a small part that reaches the same coverage.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::ensure;
use phizz_process::Stop;
use phizz_subjects::CoveragePoint;
use rustc_hash::FxHashSet;

use super::{Campaign, HEARTBEAT};
use crate::job::Job;
use crate::plan::{Kept, Parents, Steering};

impl Campaign {
    /// Gives the programs to keep, and the number of coverage points that they reach. Each program runs
    /// under the configurations that it was kept for. The user's own programs always stay.
    pub fn minimize(&self, corpus: &[Kept], stop: &Stop) -> anyhow::Result<(Vec<Kept>, usize)> {
        let (plan, each) = (&self.plan, self.plan.shape().cases_per_program);
        let numbered =
            corpus.iter().enumerate().filter_map(|(index, kept)| Some((kept.program?, index)));
        let (mut waiting, mut points) =
            (BTreeMap::from_iter(numbered), vec![Vec::new(); corpus.len()]);
        self.with_workers(stop, |workers| {
            for (&number, &index) in &waiting {
                let mut job =
                    Job::new(plan, number * each..(number + 1) * each, &Steering::default(), &[]);
                let host = corpus[index].as_parent();
                job.programs[0].parents = Some(Parents { host, donor: None, is_a_file: false });
                job.is_recorded = false;
                workers.jobs.send(job)?;
            }
            while !waiting.is_empty() {
                ensure!(!stop.load(Relaxed), "interrupted, so the corpus is as it was");
                let Ok(done) = workers.reports.recv_timeout(HEARTBEAT) else { continue };
                let (job, report) = done?;
                let index =
                    waiting.remove(&job.programs[0].number).expect("each job is reported once");
                let reached = report.programs.into_iter().flat_map(|program| program.coverage);
                points[index] = Vec::from_iter(BTreeSet::from_iter(reached));
            }
            Ok(())
        })?;
        let (chosen, reached) = cover(corpus, &points);
        let kept = corpus
            .iter()
            .enumerate()
            .filter(|(index, kept)| kept.is_a_file() || chosen.contains(index));
        Ok((kept.map(|(_, kept)| kept.clone()).collect(), reached))
    }
}

/// Chooses programs greedily, by how many new points each adds, and the shortest among equals. That number
/// only ever falls, so it is counted again only when a program comes to the top of the queue.
fn cover(corpus: &[Kept], points: &[Vec<CoveragePoint>]) -> (FxHashSet<usize>, usize) {
    let (mut chosen, mut covered) = (FxHashSet::default(), FxHashSet::<CoveragePoint>::default());
    let mut queue: BinaryHeap<(usize, Reverse<usize>, usize)> = (0..corpus.len())
        .map(|index| (points[index].len(), Reverse(corpus[index].text.len()), index))
        .collect();
    while let Some((promised @ 1.., size, index)) = queue.pop() {
        let adds = points[index].iter().filter(|&reached| !covered.contains(reached)).count();
        if adds < promised {
            queue.push((adds, size, index));
        } else {
            chosen.insert(index);
            covered.extend(&points[index]);
        }
    }
    (chosen, covered.len())
}
