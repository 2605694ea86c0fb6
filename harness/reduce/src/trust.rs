//! Checks whether a test command's answers can be believed.
//!
//! A reduction keeps whatever the command accepts. A command that accepts everything, or accepts at
//! random, therefore leads to a tiny case that no longer has the bug.

use crate::TestCommand;

/// How often the original is tested again before any work is spent on it.
const EARLY_REPEATS: usize = 2;

/// How often the result and one rejected candidate are each tested again. Whatever its odds, a
/// command that answers at random passes both checks less than once in 65,000 times.
const FINAL_REPEATS: usize = 8;

pub enum Trust {
    /// The command rejected some text, and repeated its answers.
    Earned,
    /// The command says "still fails" of everything, even an empty file.
    IgnoresItsArgument,
    /// The reduction was interrupted before the command rejected anything, so it may accept everything.
    Untried,
    /// The command gave both answers for one text. This is the index of the smallest case that it
    /// accepted consistently.
    Flaky(usize),
}

impl TestCommand<'_> {
    /// Whether an original that has failed once fails on every repeat.
    pub fn fails_again(&mut self, original: &str) -> anyhow::Result<bool> {
        self.always_says(true, original, EARLY_REPEATS)
    }

    /// Retests the command. `accepted` lists the cases that the reduction adopted, from the
    /// original to the result.
    pub fn trust(&mut self, accepted: &[&str]) -> anyhow::Result<Trust> {
        let rejected = match self.rejected.get() {
            Some(rejected) => rejected,
            None if self.fails("")? => return Ok(Trust::IgnoresItsArgument),
            None if self.is_stopped() => return Ok(Trust::Untried),
            None => "",
        };
        if !self.always_says(false, rejected, FINAL_REPEATS)? {
            return Ok(Trust::Flaky(0));
        }
        let (mut steady, mut doubtful) = (0, accepted.len() - 1);
        if self.always_says(true, accepted[doubtful], FINAL_REPEATS)? {
            return Ok(Trust::Earned);
        }
        while steady + 1 < doubtful {
            let middle = steady.midpoint(doubtful);
            if self.always_says(true, accepted[middle], FINAL_REPEATS)? {
                steady = middle;
            } else {
                doubtful = middle;
            }
        }
        Ok(Trust::Flaky(steady))
    }

    /// Whether the command gives the answer `fails` on every repeat. An interrupted run does not
    /// count against it.
    fn always_says(&mut self, fails: bool, text: &str, repeats: usize) -> anyhow::Result<bool> {
        for _ in 0..repeats {
            if !self.is_stopped() && self.fails(text)? != fails && !self.is_stopped() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
