//! Writes files without losing data.
//!
//! A file is written under a temporary name and then renamed, so an interruption never leaves half of it.
//! An output path is checked first, so a mistyped one cannot overwrite an input or a script.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rustix::fs::{Access, access};
use rustix::stdio::{stderr, stdin, stdout};
use tempfile::NamedTempFile;

/// A file that is being written is named by this prefix, random letters and digits, and this suffix.
const UNFINISHED_PREFIX: &str = ".phizz-unfinished-";
const UNFINISHED_SUFFIX: &str = ".tmp";
const RANDOM_LETTERS: usize = 12;

/// The most symbolic links that are followed, which is as many as Linux follows.
const MOST_LINKS: usize = 40;

/// What a path leads to.
enum Destination {
    /// A plain file at this path, after following links. It need not exist.
    File(PathBuf),
    /// Our own standard output or error. Opening it again would write over what is printed.
    Standard(BorrowedFd<'static>),
    /// A device, a FIFO, or a descriptor named as `/dev/fd/N`.
    Stream,
}

impl Destination {
    fn of(path: &Path) -> io::Result<Destination> {
        let found = match std::fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if let Some(found) = &found {
            let is_this = |&open: &BorrowedFd<'_>| identity_of_open(open) == Some(identity(found));
            if let Some(open) = [stdout(), stderr()].into_iter().find(is_this) {
                return Ok(Destination::Standard(open));
            } else if !found.is_file() {
                return Ok(Destination::Stream);
            }
        }
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Ok(target) = path.read_link() else { break };
            // A link under `/proc` stands for an open descriptor, and not for the path that it shows.
            if folder_of(&path).canonicalize().is_ok_and(|folder| folder.starts_with("/proc")) {
                return Ok(Destination::Stream);
            }
            path = folder_of(&path).join(target);
        }
        Ok(Destination::File(path))
    }
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn identity_of_open(open: impl AsFd) -> Option<(u64, u64)> {
    let file = File::from(open.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().as_ref().map(identity)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn unfinished_file(folder: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    tempfile::Builder::new()
        .prefix(UNFINISHED_PREFIX)
        .rand_bytes(RANDOM_LETTERS)
        .suffix(UNFINISHED_SUFFIX)
        .make_in(folder, create)
}

/// Whether `path` is a temporary file that phizz left behind when it was killed during a write.
pub fn is_unfinished(path: &Path) -> bool {
    let random = path.file_name().and_then(|name| {
        name.to_str()?.strip_prefix(UNFINISHED_PREFIX)?.strip_suffix(UNFINISHED_SUFFIX)
    });
    random.is_some_and(|random| {
        random.len() == RANDOM_LETTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// Whether each write to `path` adds to the earlier ones, so that only the final text should go there.
pub fn is_stream(path: &Path) -> bool {
    matches!(Destination::of(path), Ok(Destination::Standard(_) | Destination::Stream))
}

/// Writes a file so that it appears whole or not at all. A link, a device or a FIFO is written through.
pub fn write_whole(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let write = || match Destination::of(path)? {
        Destination::Standard(open) => File::from(open.try_clone_to_owned()?).write_all(contents),
        Destination::Stream => File::options().append(true).open(path)?.write_all(contents),
        Destination::File(path) => match replace(&path, contents) {
            // A file may be writable but not replaceable, such as one that is mounted into a container.
            Err(error) if is_refusal(&error) && path.exists() => std::fs::write(path, contents),
            result => result,
        },
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ResourceBusy | ErrorKind::ReadOnlyFilesystem
    )
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(folder_of(path))?;
    let mut file = unfinished_file(folder_of(path))?;
    if let Ok(earlier) = path.metadata() {
        // Some file systems keep no modes.
        let _ = file.as_file().set_permissions(Permissions::from_mode(earlier.mode() & 0o777));
    }
    file.as_file_mut().write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Fails if `output` must not or cannot be written. Call it before the work starts.
pub fn check_output(output: &Path, inputs: &[impl AsRef<Path>]) -> anyhow::Result<()> {
    ensure_nothing_is_lost(output, inputs)?;
    ensure_writable(output)
}

/// Fails if `output` is one of `inputs` under any name, or is a program or a folder.
pub fn ensure_nothing_is_lost(output: &Path, inputs: &[impl AsRef<Path>]) -> anyhow::Result<()> {
    let name = output.display();
    let is_input = |input: &Path| {
        if input == Path::new("-") {
            let file = output.metadata().ok().filter(Metadata::is_file);
            file.is_some_and(|file| identity_of_open(stdin()) == Some(identity(&file)))
        } else {
            is_same_file(output, input)
        }
    };
    ensure!(
        !inputs.iter().map(AsRef::as_ref).any(is_input),
        "{name} is an input, which is never overwritten"
    );
    let names_a_folder = [&b"/"[..], b"/.", b"/.."]
        .iter()
        .any(|end| output.as_os_str().as_encoded_bytes().ends_with(end));
    ensure!(!output.is_dir() && !names_a_folder, "{name} is a folder, and a file is needed");
    // A command's text may not reveal which script it runs, so every script is protected.
    ensure!(!is_program(output), "{name} is a script or a program, which is never overwritten");
    Ok(())
}

fn is_program(path: &Path) -> bool {
    let mut start = Vec::new();
    matches!(Destination::of(path), Ok(Destination::File(_)))
        && File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).is_ok()
        && (start.starts_with(b"#!") || start == b"\x7fELF")
}

/// Whether writing to one would change what the other holds. Neither need exist yet.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => one.is_file() && identity(&one) == identity(&other),
        (Err(_), Err(_)) => real_path(one) == real_path(other),
        _ => false,
    }
}

/// The absolute path with every link resolved. The file need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let path = match Destination::of(path) {
        Ok(Destination::File(target)) => target,
        _ => path.to_owned(),
    };
    let mut real = PathBuf::new();
    for part in std::path::absolute(&path).unwrap_or(path).iter() {
        if part == ".." {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

/// Tests writing without leaving a file behind. It never opens a FIFO, whose reader would see an early end.
fn ensure_writable(path: &Path) -> anyhow::Result<()> {
    let probe = || match Destination::of(path)? {
        Destination::Standard(_) => Ok(()),
        Destination::Stream if path.metadata()?.file_type().is_socket() => {
            Err(io::Error::other("it is a socket"))
        }
        Destination::File(path) if !path.exists() => probe_folder(folder_of(&path)),
        Destination::File(_) | Destination::Stream => Ok(access(path, Access::WRITE_OK)?),
    };
    probe().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if no file could be created in `folder`, which need not exist yet.
pub fn check_output_folder(folder: &Path) -> anyhow::Result<()> {
    probe_folder(folder).with_context(|| format!("cannot write to {}", folder.display()))
}

fn probe_folder(folder: &Path) -> io::Result<()> {
    let nearest = folder.ancestors().find(|folder| folder.symlink_metadata().is_ok());
    unfinished_file(nearest.unwrap_or(Path::new("."))).map(drop)
}
