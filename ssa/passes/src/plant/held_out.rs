//! The held-out bugs. Do not read on if you change generators or oracles: the score on these means
//! something only while nobody aims at them.

/// Makes the catalogue from the tuned bugs and these.
macro_rules! catalogue_with_held_out {
    ($($tuned:tt)*) => {
        catalogue! {
            Tuned { $($tuned)* }
            HeldOut {
            }
        }
    };
}
