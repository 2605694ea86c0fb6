//! Reads a module's data layout.

use std::collections::BTreeMap;

use phizz_llvm::Module;

use super::site::Site;
use crate::Parsed;

/// The layout that is assumed for each processor, if a module has a triple and no `datalayout`.
const USUAL_LAYOUTS: [(&[&str], &str); 2] = [
    (&["x86_64", "aarch64", "arm64", "riscv64", "powerpc64le"], "e-i64:64-i128:128"),
    (&["aarch64_be", "powerpc64"], "E-i64:64-i128:128"),
];

/// The ABI alignment and the preferred alignment, in bytes.
pub(super) type Alignments = [u64; 2];

#[derive(Clone, Copy)]
pub(super) struct PointerLayout {
    pub(super) width: u32,
    /// The width in which offsets are computed.
    pub(super) index_width: u32,
    pub(super) alignments: Alignments,
}

pub(super) struct Layout {
    pub(super) is_big_endian: bool,
    pub(super) structs: Alignments,
    /// Each entry applies to integers of up to its width.
    ints: BTreeMap<u32, Alignments>,
    floats: BTreeMap<u32, Alignments>,
    vectors: BTreeMap<u32, Alignments>,
    /// By address space.
    pointers: BTreeMap<u32, PointerLayout>,
}

/// LLVM's default layout.
impl Default for Layout {
    fn default() -> Layout {
        let pointer = PointerLayout { width: 64, index_width: 64, alignments: [8; 2] };
        Layout {
            is_big_endian: false,
            structs: [1, 8],
            ints: BTreeMap::from([(8, [1; 2]), (16, [2; 2]), (32, [4; 2]), (64, [4, 8])]),
            floats: BTreeMap::new(),
            vectors: BTreeMap::new(),
            pointers: BTreeMap::from([(0, pointer)]),
        }
    }
}

impl Layout {
    /// Only an exact reading supports a layout that is not [native](Layout::is_native).
    pub(super) fn of(module: &Module, text: &str, is_exact: bool) -> Parsed<Layout> {
        let [layout, triple] = [&module.data_layout, &module.triple].map(|stated| {
            let (value, place) = stated.as_ref().filter(|(value, _)| !value.is_empty())?;
            Some((value.as_str(), Site { text, place: *place }))
        });
        let (entries, at) = match (layout, triple) {
            (Some(stated), _) => stated,
            (None, Some((triple, at))) => {
                let processor = triple.split('-').next().unwrap_or_default();
                let usual = USUAL_LAYOUTS.iter().find(|(all, _)| all.contains(&processor));
                let usual = usual.filter(|_| !triple.ends_with("32"));
                (usual.ok_or_else(|| at.unsupported("this target, with no `datalayout`,"))?.1, at)
            }
            (None, None) => return Ok(Layout::default()),
        };
        let mut layout = Layout::default();
        let mut is_supported =
            |entry: &str| layout.apply(entry) && (is_exact || layout.is_native());
        match entries.split('-').find(|entry| !is_supported(entry)) {
            Some("E") => Err(at.unsupported("a big-endian layout")),
            Some(entry) => Err(at.unsupported(format_args!("a layout with `{entry}`"))),
            None => Ok(layout),
        }
    }

    /// Applies one entry, and returns whether it is supported.
    fn apply(&mut self, entry: &str) -> bool {
        let (key, fields) = entry.split_once(':').unwrap_or((entry, ""));
        let bits: Vec<u32> = fields.split(':').map_while(|field| field.parse().ok()).collect();
        let alignments = |bits: &[u32]| {
            let both = [bits.first()?, bits.get(1).or(bits.first())?];
            Some(both.map(|bits| u64::from(bits / 8).max(1).next_power_of_two()))
        };
        let (letters, number) = key.split_at(key.find(char::is_numeric).unwrap_or(key.len()));
        let number: u32 = number.parse().unwrap_or(0);
        match (letters, alignments(&bits), &bits[..]) {
            ("i", Some(found), _) => _ = self.ints.insert(number, found),
            ("f", Some(found), _) => _ = self.floats.insert(number, found),
            ("v", Some(found), _) => _ = self.vectors.insert(number, found),
            ("a", Some(found), _) => self.structs = found,
            ("p" | "pu" | "pe", _, &[width, ref rest @ ..])
                if let Some(alignments) = alignments(rest) =>
            {
                let index_width = rest.get(2).copied().unwrap_or(width);
                self.pointers.insert(number, PointerLayout { width, index_width, alignments });
                return number != 0 || letters == "p" && (8..=64).contains(&index_width);
            }
            ("e" | "E", ..) => self.is_big_endian = letters == "E",
            ("" | "A" | "P" | "G", ..) => return number == 0,
            // These entries matter only to a back end, or to other address spaces.
            _ => return key.starts_with(['n', 'm', 's', 'S', 'F']),
        }
        true
    }

    /// Whether addresses are computed as in phizz IR.
    pub(super) fn has_full_pointers(&self) -> bool {
        matches!(self.pointer(0), PointerLayout { width: 64, index_width: 64, .. })
    }

    /// Whether a pointer has the same bytes in memory as in phizz IR.
    pub(super) fn is_native(&self) -> bool {
        self.has_full_pointers() && !self.is_big_endian
    }

    pub(super) fn pointer(&self, space: u32) -> PointerLayout {
        *self.pointers.get(&space).unwrap_or(&self.pointers[&0])
    }

    pub(super) fn int(&self, width: u32) -> Alignments {
        let fitting = self.ints.range(width..).next().or(self.ints.last_key_value());
        fitting.map_or([1; 2], |(_, &alignments)| alignments)
    }

    pub(super) fn float(&self, width: u32) -> Alignments {
        stated_or_natural(&self.floats, width)
    }

    pub(super) fn vector(&self, width: u32) -> Alignments {
        stated_or_natural(&self.vectors, width)
    }
}

fn stated_or_natural(stated: &BTreeMap<u32, Alignments>, width: u32) -> Alignments {
    stated.get(&width).copied().unwrap_or([u64::from(width.div_ceil(8)).next_power_of_two(); 2])
}
