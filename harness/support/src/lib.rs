//! Provides the helpers that every part of the harness needs and that know nothing about programs: files,
//! HTML and the wording of messages.

#![forbid(unsafe_code)]

pub mod files;
pub mod html;
pub mod wording;
