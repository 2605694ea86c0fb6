//! Judges an edit that phizz did not make.

#![forbid(unsafe_code)]

pub mod edit;
