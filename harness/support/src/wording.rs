//! Formats numbers and names for messages.

use indicatif::HumanCount;

/// Formats a count with its noun, as in "1 case" or "2,000 cases".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// The name of a type or a function, without its path and parameters. A closure gets the name of the
/// function that it is in.
pub fn short_type_name<T: ?Sized>() -> &'static str {
    let path = std::any::type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").find(|part| !part.starts_with('{')).unwrap_or("pass")
}
