//! Whether a test command's answers can be believed.
//!
//! A reduction keeps whatever the command accepts. So one that accepts everything, or accepts at random,
//! leads to a tiny case with the bug gone.

use super::TestCommand;

/// How often the original is tested again before any work is spent on it.
const EARLY_REPEATS: usize = 2;

/// How often the result is tested again, and also a candidate that was turned down. Whatever its odds, a
/// command that answers at random gets through both less than once in 65,000 times.
const FINAL_REPEATS: usize = 8;

pub(crate) enum Trust {
    Earned,
    /// It says "still fails" of everything, even an empty file.
    IgnoresItsArgument,
    /// An interruption came before it had turned anything down, so it may accept everything.
    Untried,
    /// It has given both answers for one text. The smallest case that it held to has this index.
    Flaky(usize),
}

impl TestCommand<'_> {
    /// For an original that has failed once.
    pub(crate) fn fails_again(&mut self, original: &str) -> anyhow::Result<bool> {
        self.always_says(true, original, EARLY_REPEATS)
    }

    /// `accepted` are the cases that a reduction went through, from the original to its result.
    pub(crate) fn trust(&mut self, accepted: &[&str]) -> anyhow::Result<Trust> {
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

    /// A run that an interruption cuts short contradicts nothing.
    fn always_says(&mut self, fails: bool, text: &str, repeats: usize) -> anyhow::Result<bool> {
        for _ in 0..repeats {
            if !self.is_stopped() && self.fails(text)? != fails && !self.is_stopped() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
