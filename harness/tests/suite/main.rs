//! The tests of phizz as a whole. They are one program, since each would take long to link.

mod arithmetic;
mod bad_input;
mod binary;
mod campaign;
mod commands;
mod files;
mod findings;
mod generators;
mod isolation;
mod page;
mod project;
mod prove;
mod reduce;
