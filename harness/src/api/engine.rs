//! Lets phizz test a compiler or an interpreter that runs programs itself. See [`Check::engine`](crate::Check::engine).

pub use phizz_subjects::engine::{Call, Engine, Reply, Task};
