//! Links relocatable ELF objects into an [`Image`]. A symbol that none of them defines becomes an import.

mod image;
mod relocate;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

pub use image::Image;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, FileHeader, SectionHeader};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolKind,
    SymbolSection, elf,
};
use phizz_ir::Target;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use relocate::{Patcher, Site};
use rustc_hash::FxHashMap;

use crate::abi::Abi;
use crate::layout::{GUARD_BYTE, GUARD_BYTES, IMAGE, PAGE};
use crate::prints::PRINTERS;
use crate::process::Protection;
use crate::stub::{MOST_IMPORTS, Thunk};

type File<'a> = ElfFile64<'a, Endianness>;

/// Each message completes a sentence that starts with "what the back end writes".
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// No linker would take it.
    #[error("{0}")]
    Invalid(String),
    #[error("has {0}, which phizz cannot run")]
    Unsupported(String),
}

impl From<object::Error> for LinkError {
    fn from(error: object::Error) -> LinkError {
        LinkError::Invalid(format!("is not a valid 64-bit ELF object: {error}"))
    }
}

type Linked<T> = Result<T, LinkError>;

struct Linker<'a> {
    files: &'a [File<'a>],
    bytes: Vec<u8>,
    /// The addresses of each section that is loaded, by its file and its index.
    sections: FxHashMap<(usize, usize), Range<u64>>,
    globals: FxHashMap<&'a str, u64>,
    imports: Vec<String>,
}

impl Image {
    pub fn link(target: Target, objects: &[&[u8]]) -> Linked<Image> {
        let files: Vec<File<'_>> =
            objects.iter().map(|bytes| parse(target, bytes)).collect::<Linked<_>>()?;
        let (sections, globals) = Default::default();
        let imports = PRINTERS.map(str::to_owned).into();
        let mut linker = Linker { files: &files, bytes: Vec::new(), sections, globals, imports };
        let text = linker.segment(|flags| flags & elf::SHF_EXECINSTR != 0, 0)?;
        // Each symbol may need an entry in the global offset table, which starts the constants.
        let entries: usize = files.iter().map(|file| file.elf_symbol_table().len()).sum();
        let constants = linker.segment(
            |flags| flags & (elf::SHF_EXECINSTR | elf::SHF_WRITE) == 0,
            8 * entries as u64,
        )?;
        let data = linker
            .segment(|flags| flags & (elf::SHF_EXECINSTR | elf::SHF_WRITE) == elf::SHF_WRITE, 0)?;
        let symbols = linker.define_symbols()?;
        linker.fill_padding(&symbols, &data);
        linker.relocate(target, constants.start)?;

        let extensions = String::from_iter(files.iter().map(extensions));
        // These take the encodings of other instructions, so nothing would show that they are missing.
        if extensions.contains("_zcmp") || extensions.contains("_zcmt") {
            return Err(LinkError::Unsupported("the extension Zcmp or Zcmt".to_owned()));
        }
        let mut abi = Abi::of(target);
        if target == Target::Riscv64 {
            let float_abi =
                files[0].elf_header().e_flags(files[0].endian()) & elf::EF_RISCV_FLOAT_ABI;
            abi.float_bits =
                if float_abi == elf::EF_RISCV_FLOAT_ABI_SOFT { 0 } else { 16 << (float_abi >> 1) };
        }
        Ok(Image {
            abi,
            extensions,
            segments: [
                (text, Protection::Execute),
                (constants, Protection::Read),
                (data, Protection::Write),
            ],
            bytes: linker.bytes,
            symbols,
            imports: linker.imports,
        })
    }
}

fn parse(target: Target, bytes: &[u8]) -> Linked<File<'_>> {
    if !bytes.starts_with(&elf::ELFMAG) {
        let what = if bytes.is_empty() { "is empty" } else { "is not an ELF object" };
        return Err(LinkError::Invalid(what.to_owned()));
    }
    let file = File::parse(bytes)?;
    let (header, endian) = (file.elf_header(), file.endian());
    let own = Target::ALL.into_iter().find(|&it| Abi::of(it).machine == header.e_machine(endian));
    let wrong = match own.filter(|_| file.is_little_endian()) {
        None => format!("is not for {target}"),
        Some(own) if own != target => format!("is for {own}, and the target is {target}"),
        _ if header.e_type(endian) != elf::ET_REL => "has been linked already".to_owned(),
        _ => return Ok(file),
    };
    Err(LinkError::Invalid(wrong))
}

fn extensions<'a>(file: &File<'a>) -> Cow<'a, str> {
    let attributes = file.section_by_name(".riscv.attributes").and_then(|it| it.data().ok());
    String::from_utf8_lossy(attributes.unwrap_or_default())
}

fn flags_of(section: &ElfSection64<'_, '_, Endianness>) -> u32 {
    section.elf_section_header().sh_flags(section.elf_file().endian()) as u32
}

impl<'a> Linker<'a> {
    fn end(&self) -> u64 {
        IMAGE.start + self.bytes.len() as u64
    }

    /// Appends `size` bytes of `fill`, at a multiple of `alignment`.
    fn reserve(&mut self, size: u64, alignment: u64, fill: u8) -> Linked<Range<u64>> {
        let start = self.end().checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX);
        if start.saturating_add(size) > IMAGE.end {
            return Err(LinkError::Unsupported(format!(
                "over {} MiB of code and data",
                IMAGE.count() >> 20
            )));
        }
        self.bytes.resize((start - IMAGE.start) as usize, GUARD_BYTE);
        self.bytes.resize(self.bytes.len() + size as usize, fill);
        Ok(start..start + size)
    }

    /// Lays out the sections whose flags are wanted, after `room` bytes. Nothing unwinds, so the tables for that are left out.
    fn segment(&mut self, is_wanted: fn(u32) -> bool, room: u64) -> Linked<Range<u64>> {
        let start = self.reserve(room, PAGE, 0)?.start;
        for (number, file) in self.files.iter().enumerate() {
            for section in file.sections() {
                let flags = flags_of(&section);
                if flags & elf::SHF_ALLOC == 0
                    || !is_wanted(flags)
                    || section.name()? == ".eh_frame"
                {
                    continue;
                }
                self.reserve(GUARD_BYTES, 1, GUARD_BYTE)?;
                let (range, contents) =
                    (self.reserve(section.size(), section.align(), 0)?, section.data()?);
                self.bytes[(range.start - IMAGE.start) as usize..][..contents.len()]
                    .copy_from_slice(contents);
                self.sections.insert((number, section.index().0), range);
            }
        }
        self.reserve(GUARD_BYTES, 1, GUARD_BYTE)?;
        Ok(start..self.reserve(0, PAGE, 0)?.end)
    }

    /// The addresses of a symbol that lies in a loaded section.
    fn extent(&self, file: usize, symbol: &ElfSymbol64<'_, '_, Endianness>) -> Option<Range<u64>> {
        let section = self.sections.get(&(file, symbol.section_index()?.0))?;
        let start = section.start.saturating_add(symbol.address()).min(section.end);
        Some(start..start.saturating_add(symbol.size()).min(section.end))
    }

    fn define_symbols(&mut self) -> Linked<BTreeMap<String, Range<u64>>> {
        let mut symbols = BTreeMap::new();
        for (number, file) in self.files.iter().enumerate() {
            for symbol in file.symbols() {
                let Some(extent) = self.extent(number, &symbol) else { continue };
                if symbol.is_global() {
                    self.globals.insert(symbol.name()?, extent.start);
                }
                if symbol.is_global()
                    || matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)
                {
                    symbols.insert(symbol.name()?.to_owned(), extent);
                }
            }
        }
        Ok(symbols)
    }

    /// Turns the padding between variables into guard bytes, so that a stray zero shows too.
    fn fill_padding(&mut self, symbols: &BTreeMap<String, Range<u64>>, data: &Range<u64>) {
        let mut variables = Vec::from_iter(symbols.values().filter(|it| data.contains(&it.start)));
        variables.sort_by_key(|variable| (variable.start, variable.end));
        let mut covered = data.start;
        for variable in variables {
            if variable.start == covered.next_multiple_of(OBJECT_ALIGNMENT.into()) {
                self.bytes
                    [(covered - IMAGE.start) as usize..(variable.start - IMAGE.start) as usize]
                    .fill(GUARD_BYTE);
            }
            covered = covered.max(variable.end);
        }
    }

    fn address(&mut self, file: usize, target: RelocationTarget) -> Linked<u64> {
        let RelocationTarget::Symbol(index) = target else { return Ok(0) };
        let symbol = self.files[file].symbol_by_index(index)?;
        let name = symbol.name()?;
        match (self.extent(file, &symbol), symbol.section()) {
            (Some(extent), _) => Ok(extent.start),
            (_, SymbolSection::Absolute) => Ok(symbol.address()),
            (_, SymbolSection::Undefined) if let Some(&address) = self.globals.get(name) => {
                Ok(address)
            }
            (_, SymbolSection::Undefined) if self.imports.len() < MOST_IMPORTS => {
                let known = self.imports.iter().position(|import| import == name);
                self.imports.extend(known.is_none().then(|| name.to_owned()));
                Ok(Thunk::Import(known.unwrap_or(self.imports.len() - 1)).address())
            }
            _ => Err(LinkError::Unsupported(format!("a symbol such as `{name}`"))),
        }
    }

    fn relocate(&mut self, target: Target, offset_table: u64) -> Linked<()> {
        let mut sites = Vec::new();
        for (number, file) in self.files.iter().enumerate() {
            for section in file.sections() {
                let Some(range) = self.sections.get(&(number, section.index().0)).cloned() else {
                    continue;
                };
                for (offset, relocation) in section.relocations() {
                    let RelocationFlags::Elf { r_type: kind } = relocation.flags() else {
                        continue;
                    };
                    if offset > section.size() {
                        return Err(LinkError::Invalid(
                            "has a relocation outside its section".to_owned(),
                        ));
                    }
                    let symbol = self.address(number, relocation.target())?;
                    sites.push(Site {
                        kind,
                        place: range.start + offset,
                        symbol,
                        addend: relocation.addend(),
                    });
                }
            }
        }
        Patcher::new(&mut self.bytes, offset_table).apply(target, &sites)
    }
}
