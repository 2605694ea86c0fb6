//! Sends messages between a parent and its child. Each is a length followed by that many bytes.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER: usize = size_of::<u32>();

pub struct Channel {
    stream: BufReader<UnixStream>,
    buffer: Vec<u8>,
}

impl Channel {
    pub(crate) fn new(stream: UnixStream) -> Channel {
        Channel { stream: BufReader::with_capacity(1 << 16, stream), buffer: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.extend([0; HEADER]);
        postcard::to_io(message, &mut self.buffer).map_err(io::Error::other)?;
        let length = u32::try_from(self.buffer.len() - HEADER).map_err(io::Error::other)?;
        self.buffer[..HEADER].copy_from_slice(&length.to_le_bytes());
        self.stream.get_mut().write_all(&self.buffer)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut header = [0; HEADER];
        self.stream.read_exact(&mut header)?;
        self.buffer.resize(u32::from_le_bytes(header) as usize, 0);
        self.stream.read_exact(&mut self.buffer)?;
        postcard::from_bytes(&self.buffer)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    /// Whether a message, or the end of the stream, arrived within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).ok();
        let mut watched = [PollFd::new(self.stream.get_ref(), PollFlags::IN)];
        !self.stream.buffer().is_empty()
            || rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))
                .is_ok_and(|ready| ready > 0)
    }

    /// Tells the other end that nothing more is coming, and waits a little for it to close too.
    pub(crate) fn hang_up(&mut self, patience: Duration) {
        let _ = self.stream.get_ref().shutdown(Shutdown::Write);
        let mut discarded = [0; 1 << 12];
        while self.wait(patience) && self.stream.read(&mut discarded).is_ok_and(|count| count > 0) {
        }
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.stream.get_ref().as_raw_fd()
    }
}
