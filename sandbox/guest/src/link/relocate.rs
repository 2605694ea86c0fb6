//! Applies the relocations that each target's psABI defines for static code and data. None is relaxed.

use object::elf::*;
use phizz_ir::Target;
use rustc_hash::FxHashMap;

use super::{LinkError, Linked};
use crate::layout::IMAGE;

/// The `object` crate has no names for these yet.
const R_X86_64_CODE_4_GOTPCRELX: u32 = 43;
const R_AARCH64_PLT32: u32 = 314;

pub(super) struct Site {
    pub(super) kind: u32,
    pub(super) place: u64,
    pub(super) symbol: u64,
    pub(super) addend: i64,
}

/// Each part takes `count` bits of a value from bit `from`, and puts them at bit `to` of what is patched.
type Field = &'static [(u32, u32, u32)];

const WORD: Field = &[(0, 32, 0)];
const LONG: Field = &[(0, 64, 0)];

struct Patch {
    value: i64,
    field: Field,
    /// The bits, with the sign, that the value must fit in.
    reach: u32,
    /// How many of its low bits must be zero.
    zeros: u32,
}

/// A value that is cut down to its field.
fn part(value: i64, field: Field) -> Patch {
    Patch { value, field, reach: 64, zeros: 0 }
}

/// A signed value that must be wholly in its field.
fn whole(value: i64, field: Field) -> Patch {
    let reach = field.iter().map(|&(from, count, _)| from + count).max().unwrap_or(64);
    let zeros = field.iter().map(|&(from, ..)| from).min().unwrap_or(0);
    Patch { value, field, reach, zeros }
}

pub(super) struct Patcher<'a> {
    bytes: &'a mut [u8],
    /// The global offset table's address, and that of its entry for each address.
    table: u64,
    entries: FxHashMap<u64, u64>,
}

impl<'a> Patcher<'a> {
    pub(super) fn new(bytes: &'a mut [u8], table: u64) -> Patcher<'a> {
        Patcher { bytes, table, entries: FxHashMap::default() }
    }

    pub(super) fn apply(mut self, target: Target, sites: &[Site]) -> Linked<()> {
        let is_high = |site: &&Site| matches!(site.kind, R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20);
        let highs =
            FxHashMap::from_iter(sites.iter().filter(is_high).map(|site| (site.place, site)));
        for site in sites {
            let patch = match target {
                Target::X86_64 => self.x86_64(site),
                Target::Aarch64 => self.aarch64(site),
                Target::Riscv64 => self.riscv64(site, &highs),
            };
            let kind = site.kind;
            let Patch { value, field, reach, zeros } = patch
                .ok_or_else(|| LinkError::Unsupported(format!("a relocation of type {kind}")))?;
            if value.trailing_zeros() < zeros || !matches!(value >> (reach - 1), 0 | -1) {
                return Err(LinkError::Invalid(format!(
                    "has a relocation of type {kind} that is misaligned or out of range"
                )));
            }
            let bits = field.iter().fold(self.get(site.place), |bits, &(from, count, to)| {
                let mask = u64::MAX >> (64 - count);
                bits & !(mask << to) | ((value >> from) as u64 & mask) << to
            });
            self.set(site.place, bits);
        }
        Ok(())
    }

    /// Eight bytes can always be read, since guard bytes follow every section.
    fn cell(&mut self, address: u64) -> &mut [u8; 8] {
        self.bytes[(address - IMAGE.start) as usize..]
            .first_chunk_mut()
            .expect("there are guard bytes")
    }

    fn get(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(*self.cell(address))
    }

    fn set(&mut self, address: u64, bits: u64) {
        *self.cell(address) = bits.to_le_bytes();
    }

    /// The address of the symbol's entry in the global offset table, plus the addend.
    fn entry(&mut self, site: &Site) -> i64 {
        let next = self.table + 8 * self.entries.len() as u64;
        let address = *self.entries.entry(site.symbol).or_insert(next);
        self.set(address, site.symbol);
        site.addend.wrapping_add_unsigned(address)
    }

    fn x86_64(&mut self, site: &Site) -> Option<Patch> {
        let (value, place, table) = (site.value(), site.place as i64, self.table as i64);
        let from = |start: i64, value: i64| value.wrapping_sub(start);
        Some(match site.kind {
            R_X86_64_64 => part(value, LONG),
            R_X86_64_32 | R_X86_64_32S => whole(value, WORD),
            R_X86_64_PC32 | R_X86_64_PLT32 => whole(from(place, value), WORD),
            R_X86_64_PC64 => part(from(place, value), LONG),
            R_X86_64_GOTPCREL
            | R_X86_64_GOTPCRELX
            | R_X86_64_REX_GOTPCRELX
            | R_X86_64_CODE_4_GOTPCRELX => whole(from(place, self.entry(site)), WORD),
            R_X86_64_GOT64 => part(from(table, self.entry(site)), LONG),
            R_X86_64_GOTOFF64 | R_X86_64_PLTOFF64 => part(from(table, value), LONG),
            R_X86_64_GOTPC32 => whole(from(place, table.wrapping_add(site.addend)), WORD),
            R_X86_64_GOTPC64 => part(from(place, table.wrapping_add(site.addend)), LONG),
            _ => return None,
        })
    }

    fn aarch64(&mut self, site: &Site) -> Option<Patch> {
        const LITERAL: Field = &[(2, 19, 5)];
        const SCALED: [Field; 5] =
            [&[(0, 12, 10)], &[(1, 11, 10)], &[(2, 10, 10)], &[(3, 9, 10)], &[(4, 8, 10)]];
        let (value, place) = (site.value(), site.place as i64);
        let relative = |value: i64, field: Field| whole(value.wrapping_sub(place), field);
        let page = |value: i64| {
            whole((value & !0xFFF).wrapping_sub(place & !0xFFF), &[(12, 2, 29), (14, 19, 5)])
        };
        let in_page = |value: i64, scale: usize| whole(value << 52 >> 52, SCALED[scale]);
        Some(match site.kind {
            R_AARCH64_ABS64 => part(value, LONG),
            R_AARCH64_ABS32 => whole(value, WORD),
            R_AARCH64_PREL64 => relative(value, LONG),
            R_AARCH64_PREL32 | R_AARCH64_PLT32 => relative(value, WORD),
            R_AARCH64_MOVW_UABS_G0_NC => part(value, &[(0, 16, 5)]),
            R_AARCH64_MOVW_UABS_G1_NC => part(value, &[(16, 16, 5)]),
            R_AARCH64_MOVW_UABS_G2_NC => part(value, &[(32, 16, 5)]),
            R_AARCH64_MOVW_UABS_G3 => part(value, &[(48, 16, 5)]),
            R_AARCH64_CALL26 | R_AARCH64_JUMP26 => relative(value, &[(2, 26, 0)]),
            R_AARCH64_CONDBR19 | R_AARCH64_LD_PREL_LO19 => relative(value, LITERAL),
            R_AARCH64_TSTBR14 => relative(value, &[(2, 14, 5)]),
            R_AARCH64_ADR_PREL_LO21 => relative(value, &[(0, 2, 29), (2, 19, 5)]),
            R_AARCH64_ADR_PREL_PG_HI21 | R_AARCH64_ADR_PREL_PG_HI21_NC => page(value),
            R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => in_page(value, 0),
            R_AARCH64_LDST16_ABS_LO12_NC => in_page(value, 1),
            R_AARCH64_LDST32_ABS_LO12_NC => in_page(value, 2),
            R_AARCH64_LDST64_ABS_LO12_NC => in_page(value, 3),
            R_AARCH64_LDST128_ABS_LO12_NC => in_page(value, 4),
            R_AARCH64_ADR_GOT_PAGE => page(self.entry(site)),
            R_AARCH64_LD64_GOT_LO12_NC => in_page(self.entry(site), 3),
            R_AARCH64_GOT_LD_PREL19 => relative(self.entry(site), LITERAL),
            _ => return None,
        })
    }

    /// `highs` has the relocation of each `auipc`, by its address. The one for the low bits names that, and not the symbol.
    fn riscv64(&mut self, site: &Site, highs: &FxHashMap<u64, &Site>) -> Option<Patch> {
        const LOAD: Field = &[(0, 12, 20)];
        const STORE: Field = &[(0, 5, 7), (5, 7, 25)];
        const SIZES: [Field; 4] = [&[(0, 8, 0)], &[(0, 16, 0)], WORD, LONG];
        // The low bits are added as a signed number, so the high ones are rounded.
        let rounded = |value: i64| value.wrapping_add(0x800) & !0xFFF;
        let high = |value: i64| whole(rounded(value), &[(12, 20, 12)]);
        let (value, distance, old) =
            (site.value(), self.distance(site), self.get(site.place) as i64);
        Some(match site.kind {
            R_RISCV_32 => whole(value, WORD),
            R_RISCV_64 => part(value, LONG),
            R_RISCV_32_PCREL | R_RISCV_PLT32 => whole(distance, WORD),
            R_RISCV_BRANCH => whole(distance, &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)]),
            R_RISCV_JAL => whole(distance, &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)]),
            R_RISCV_RVC_BRANCH => {
                whole(distance, &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)])
            }
            R_RISCV_RVC_JUMP => whole(
                distance,
                &[
                    (5, 1, 2),
                    (1, 3, 3),
                    (7, 1, 6),
                    (6, 1, 7),
                    (10, 1, 8),
                    (8, 2, 9),
                    (4, 1, 11),
                    (11, 1, 12),
                ],
            ),
            R_RISCV_CALL | R_RISCV_CALL_PLT => {
                whole(rounded(distance) | distance & 0xFFF, &[(12, 20, 12), (0, 12, 52)])
            }
            R_RISCV_HI20 => high(value),
            R_RISCV_LO12_I => part(value, LOAD),
            R_RISCV_LO12_S => part(value, STORE),
            R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20 => high(distance),
            R_RISCV_PCREL_LO12_I => part(self.distance(highs.get(&site.symbol)?), LOAD),
            R_RISCV_PCREL_LO12_S => part(self.distance(highs.get(&site.symbol)?), STORE),
            kind @ R_RISCV_ADD8..=R_RISCV_ADD64 => {
                part(old.wrapping_add(value), SIZES[(kind - R_RISCV_ADD8) as usize])
            }
            kind @ R_RISCV_SUB8..=R_RISCV_SUB64 => {
                part(old.wrapping_sub(value), SIZES[(kind - R_RISCV_SUB8) as usize])
            }
            R_RISCV_RELAX | R_RISCV_ALIGN => part(0, &[]),
            _ => return None,
        })
    }

    /// How far a RISC-V relocation reaches.
    fn distance(&mut self, site: &Site) -> i64 {
        let end = if site.kind == R_RISCV_GOT_HI20 { self.entry(site) } else { site.value() };
        end.wrapping_sub_unsigned(site.place)
    }
}

impl Site {
    fn value(&self) -> i64 {
        self.addend.wrapping_add_unsigned(self.symbol)
    }
}
