//! Helpers that every part of the harness needs, and that know nothing about programs.

#![forbid(unsafe_code)]

pub mod files;
pub mod html;
pub mod wording;
