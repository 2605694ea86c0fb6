//! Provides the Z3 library that the `z3` crate calls.
//!
//! On Linux, Z3's own build is carried inside the program, so that `cargo install` gives one file
//! that works. On other systems the program is linked to the system's Z3 in the ordinary way.

#[cfg(target_os = "linux")]
mod embedded;

#[cfg(target_os = "linux")]
pub use embedded::load;

pub const VERSION: &str = env!("Z3_VERSION");

/// Does nothing, because the system's loader has already loaded Z3.
#[cfg(not(target_os = "linux"))]
pub fn load() -> Result<(), &'static std::io::Error> {
    Ok(())
}
