//! The tests of phizz as a whole. They are one program, since each would take long to link.

mod arithmetic;
mod bad_input;
mod binary;
mod campaign;
mod check;
mod commands;
mod derived;
mod files;
mod findings;
mod folder;
mod formats;
mod fuzzing;
mod generators;
mod guided;
mod isolation;
mod llvm;
mod page;
mod project;
mod prove;
mod reduce;
mod rules;
mod scale;
mod shapes;
mod shards;
mod slurm;
