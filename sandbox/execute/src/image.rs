//! Lays out a module's globals in memory, and builds their initial contents.

use phizz_ir::runtime::{Addresses, Executable, MAX_CODE_BYTES};
use phizz_ir::{Datum, Global, Linkage, Module, Symbol};

use crate::layout::{CODE, DATA, GUARD_BYTE, GUARD_BYTES, STUB_BYTES, TEXT, stride};

/// The value of an unset byte. It is not zero, so that code which relies on it is noticed.
pub(crate) const UNSET_BYTE: u8 = 0xA9;

/// The layout of one module.
pub struct Image {
    pub addresses: Addresses,
    globals: Vec<Global>,
    data_bytes: usize,
}

/// The address and size of a function or a global.
pub struct Object {
    pub symbol: Symbol,
    pub address: u64,
    pub size: u64,
}

impl Image {
    pub fn new(module: &Module) -> Image {
        let mut data_bytes = GUARD_BYTES;
        let globals = module.globals.values().map(|global| {
            // A module that does not fit is never run, but its addresses must stay in reach of the
            // code.
            let address = (DATA.start + data_bytes as u64).min(DATA.end);
            data_bytes += stride(global.size());
            address
        });
        let services = std::array::from_fn(|index| TEXT.start + index as u64 * STUB_BYTES);
        Image {
            addresses: Addresses { code: CODE, services, globals: globals.collect() },
            globals: module.globals.values().cloned().collect(),
            data_bytes,
        }
    }

    pub fn object(&self, executable: &Executable, symbol: Symbol) -> Object {
        let (address, size) = match symbol {
            Symbol::Function(id) => (CODE + u64::from(executable.entries[id]), 0),
            Symbol::Global(id) => {
                (self.addresses.globals[id], self.globals[id.as_u32() as usize].size() as u64)
            }
        };
        Object { symbol, address, size }
    }

    pub(crate) fn fits(&self, executable: &Executable) -> bool {
        executable.code.len() <= MAX_CODE_BYTES && self.data_bytes as u64 <= DATA.end - DATA.start
    }

    /// Each global's offset in the data, its size, and whether it is exported.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (usize, usize, bool)> {
        self.addresses.globals.values().zip(&self.globals).map(|(address, global)| {
            ((address - DATA.start) as usize, global.size(), global.linkage == Linkage::Exported)
        })
    }

    /// The initial contents of the globals, with guard bytes around each.
    pub(crate) fn data(&self, executable: &Executable) -> Vec<u8> {
        let mut data = vec![GUARD_BYTE; self.data_bytes];
        for (global, (mut offset, ..)) in self.globals.iter().zip(self.extents()) {
            for &datum in &global.data {
                let bytes = &mut data[offset..offset + datum.size()];
                match datum {
                    Datum::Int(_, bits) => {
                        bytes.copy_from_slice(&bits.to_le_bytes()[..datum.size()])
                    }
                    Datum::Address(symbol, by) => {
                        let address =
                            self.object(executable, symbol).address.wrapping_add_signed(by);
                        bytes.copy_from_slice(&address.to_le_bytes());
                    }
                    Datum::Zero(_) => bytes.fill(0),
                    Datum::Unset(_) => bytes.fill(UNSET_BYTE),
                }
                offset += datum.size();
            }
        }
        data
    }
}
