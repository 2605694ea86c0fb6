//! Spells types and numbers as LLVM does.

use phizz_ir::{Datum, Global, Type};
use phizz_llvm::spell_float;

use crate::llvm::FLOAT_TYPES;
use crate::names::commas;

/// How pointers are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// As `ptr`.
    Opaque,
    /// As `i8*`, with a cast wherever another type is needed, for LLVM before 15.
    Typed,
}

impl Pointers {
    pub(super) fn ty(self, ty: Type) -> String {
        match ty {
            Type::Ptr if self == Pointers::Typed => "i8*".to_owned(),
            Type::Float(kind) => FLOAT_TYPES[kind as usize].0.to_owned(),
            Type::Vector(_, count) => format!("<{count} x {}>", self.ty(ty.lane())),
            _ => ty.to_string(),
        }
    }

    pub(super) fn aggregate(self, types: &[Type]) -> String {
        match types {
            [] => "void".to_owned(),
            &[only] => self.ty(only),
            _ => format!("{{ {} }}", commas(types.iter().map(|&ty| self.ty(ty)))),
        }
    }

    pub(super) fn function_type(
        self,
        params: impl Iterator<Item = Type>,
        results: &[Type],
    ) -> String {
        format!("{} ({})", self.aggregate(results), commas(params.map(|ty| self.ty(ty))))
    }

    pub(super) fn datum_type(self, datum: Datum) -> String {
        match datum {
            Datum::Int(ty, _) if ty.fits_register() => self.ty(ty),
            Datum::Address(..) => self.ty(Type::Ptr),
            // LLVM would pad an integer of an odd width, so it is written as bytes.
            _ => format!("[{} x i8]", datum.size()),
        }
    }

    pub(super) fn contents_type(self, global: &Global) -> String {
        let types: Vec<String> = global.data.iter().map(|&datum| self.datum_type(datum)).collect();
        match &types[..] {
            [only] => only.clone(),
            [first, rest @ ..] if rest.iter().all(|ty| ty == first) => {
                format!("[{} x {first}]", types.len())
            }
            _ => format!("<{{ {} }}>", commas(types)),
        }
    }

    pub(super) fn number(self, ty: Type, bits: u128) -> String {
        match ty {
            Type::I1 => (bits == 1).to_string(),
            Type::Ptr if bits == 0 => "null".to_owned(),
            Type::Ptr => format!("inttoptr (i64 {} to {})", bits as i64, self.ty(ty)),
            Type::Float(kind) => spell_float(kind, bits),
            Type::Vector(..) if bits == 0 => "zeroinitializer".to_owned(),
            Type::Vector(..) => {
                format!(
                    "<{}>",
                    commas(ty.lanes().map(|lane| format!(
                        "{} {}",
                        self.ty(lane),
                        self.number(lane, bits)
                    )))
                )
            }
            _ => ty.to_number(bits).to_string(),
        }
    }
}

/// How `ty` appears in the name of an intrinsic.
pub(super) fn suffix(ty: Type) -> String {
    match ty {
        Type::Vector(_, count) => format!("v{count}{}", ty.lane()),
        _ => ty.to_string(),
    }
}
