//! Holds the buffer of machine code, and resolves the labels in it.

use super::{Asm, Label};

#[derive(Default)]
pub struct Assembler {
    pub(super) code: Vec<u8>,
    /// Each instruction so far, and where it starts.
    pub(super) log: Vec<(usize, Asm)>,
    pub(super) labels: Vec<Option<i64>>,
    fixups: Vec<Fixup>,
    tables: Vec<(Label, Vec<Label>)>,
}

/// Four bytes at `at` that are to hold the distance from `origin` to `label`.
struct Fixup {
    at: usize,
    label: Label,
    origin: i64,
}

impl Assembler {
    /// Makes room for about `count` instructions.
    pub(crate) fn with_capacity(count: usize) -> Assembler {
        Assembler {
            code: Vec::with_capacity(4 * count),
            log: Vec::with_capacity(count),
            labels: Vec::with_capacity(count / 4),
            fixups: Vec::with_capacity(count / 4),
            tables: Vec::new(),
        }
    }

    /// A label to be [bound](Assembler::bind) later.
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    /// A label for something that lies `offset` bytes from the start of the code.
    pub fn label_at(&mut self, offset: i64) -> Label {
        let label = self.label();
        self.labels[label.0 as usize] = Some(offset);
        label
    }

    /// Binds `label` to the current end of the code, and returns that offset.
    pub fn bind(&mut self, label: Label) -> u32 {
        self.labels[label.0 as usize] = Some(self.code.len() as i64);
        self.position()
    }

    pub fn position(&self) -> u32 {
        self.code.len() as u32
    }

    /// Requests a jump table at `start`, which holds the 32-bit distance from there to each of `targets`.
    /// Tables go after all the instructions, where they cannot confuse a disassembler.
    pub(crate) fn defer_table(&mut self, start: Label, targets: &[Label]) {
        self.tables.push((start, targets.to_vec()));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.link();
        self.code
    }

    /// Writes the jump tables, and fills in every distance to a label.
    pub(super) fn link(&mut self) {
        for (start, targets) in std::mem::take(&mut self.tables) {
            let origin = self.bind(start).into();
            targets.into_iter().for_each(|target| self.distance(target, origin));
        }
        for Fixup { at, label, origin } in self.fixups.drain(..) {
            let distance = self.labels[label.0 as usize].expect("every label is bound") - origin;
            let distance =
                i32::try_from(distance).expect("everything lies within 2 GiB of the code");
            self.code[at..at + 4].copy_from_slice(&distance.to_le_bytes());
        }
    }

    pub(super) fn distance(&mut self, label: Label, origin: i64) {
        self.fixups.push(Fixup { at: self.code.len(), label, origin });
        self.code.extend([0; 4]);
    }

    /// The distance that a two-byte jump from here would hold, if `label` is known to be in reach.
    pub(super) fn short_distance(&self, label: Label) -> Option<i8> {
        (self.labels[label.0 as usize]? - (self.code.len() as i64 + 2)).try_into().ok()
    }
}
