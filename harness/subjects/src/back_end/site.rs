//! Keeps the extension that a failure needs in its site.
//!
//! A case does not say how its narrow integers are passed. A failure that shows only with one extension is a bug of
//! its own, so the site is the place for that, and whoever seeks the failure again finds it there.

use phizz_case::Failure;
use phizz_ir::Extension;

const WORDS: [(Extension, &str); 2] =
    [(Extension::Sign, "with sign extension"), (Extension::Zero, "with zero extension")];

pub(super) fn extension_of(failure: &Failure) -> Option<Extension> {
    WORDS
        .into_iter()
        .find(|(_, words)| failure.site.ends_with(words))
        .map(|(extension, _)| extension)
}

pub(super) fn with_extension(mut failure: Failure, extension: Option<Extension>) -> Failure {
    if let Some((_, words)) = WORDS.into_iter().find(|&(own, _)| Some(own) == extension) {
        failure.site.extend([if failure.site.is_empty() { "" } else { ", " }, words]);
    }
    failure
}
