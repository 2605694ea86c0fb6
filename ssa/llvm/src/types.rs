//! Types, as they are written. [`Module::resolve`](crate::Module::resolve) looks through a name.

use crate::{Name, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(u32),
    Float(FloatKind),
    /// `ptr`, or `T*` if it has a pointee.
    Pointer {
        pointee: Option<Box<Type>>,
        space: AddressSpace,
    },
    Array(u64, Box<Type>),
    Vector {
        length: u64,
        element: Box<Type>,
        is_scalable: bool,
    },
    Struct {
        fields: Vec<Type>,
        is_packed: bool,
    },
    Named(Name),
    Function(Box<FunctionType>),
    Label,
    Metadata,
    Token,
    X86Mmx,
    X86Amx,
    /// `target("name", types…, numbers…)`
    Target {
        name: Text,
        types: Box<[Type]>,
        numbers: Box<[u64]>,
    },
}

keywords! {
    FloatKind {
        Half "half", BFloat "bfloat", Float "float", Double "double", X86Fp80 "x86_fp80",
        Fp128 "fp128", PpcFp128 "ppc_fp128",
    }
}

impl FloatKind {
    /// The same format in phizz IR, which has no pair of doubles.
    pub fn format(self) -> Option<phizz_ir::FloatKind> {
        use phizz_ir::FloatKind::*;
        Some(match self {
            FloatKind::Half => F16,
            FloatKind::BFloat => Bf16,
            FloatKind::Float => F32,
            FloatKind::Double => F64,
            FloatKind::X86Fp80 => F80,
            FloatKind::Fp128 => F128,
            FloatKind::PpcFp128 => return None,
        })
    }

    pub fn width(self) -> u32 {
        match self {
            FloatKind::Half | FloatKind::BFloat => 16,
            FloatKind::Float => 32,
            FloatKind::Double => 64,
            FloatKind::X86Fp80 => 80,
            FloatKind::Fp128 | FloatKind::PpcFp128 => 128,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Number(u32),
    /// A name that the data layout gives a number, such as `"A"`.
    Symbolic(Text),
}

impl AddressSpace {
    pub const DEFAULT: AddressSpace = AddressSpace::Number(0);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub is_variadic: bool,
}

impl Type {
    pub const BOOL: Type = Type::Int(1);
    pub const PTR: Type = Type::Pointer { pointee: None, space: AddressSpace::DEFAULT };

    pub fn vector(length: u64, element: Type) -> Type {
        Type::Vector { length, element: element.into(), is_scalable: false }
    }

    /// A vector of `lane` that is as long as this one, or `lane` itself if this is no vector.
    pub fn with_lane(&self, lane: Type) -> Type {
        match *self {
            Type::Vector { length, is_scalable, .. } => {
                Type::Vector { length, element: lane.into(), is_scalable }
            }
            _ => lane,
        }
    }

    /// The type that is written as the one word `word`.
    pub(crate) fn from_keyword(word: &str) -> Option<Type> {
        Some(match word {
            "ptr" => Type::PTR,
            "void" => Type::Void,
            "label" => Type::Label,
            "metadata" => Type::Metadata,
            "token" => Type::Token,
            "x86_mmx" => Type::X86Mmx,
            "x86_amx" => Type::X86Amx,
            _ if let Some(width) = word.strip_prefix('i') => {
                Type::Int(width.parse().ok().filter(|&width| width > 0)?)
            }
            _ => Type::Float(FloatKind::from_keyword(word)?),
        })
    }

    /// The type of a field or an element.
    pub fn member(&self, index: u64) -> Option<&Type> {
        match self {
            Type::Array(_, element) | Type::Vector { element, .. } => Some(element),
            Type::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?),
            _ => None,
        }
    }

    /// How deeply types nest in this one.
    pub(crate) fn depth(&self) -> u32 {
        let deepest = |types: &[Type]| types.iter().map(Type::depth).max().unwrap_or(0);
        1 + match self {
            Type::Pointer { pointee: Some(inner), .. }
            | Type::Array(_, inner)
            | Type::Vector { element: inner, .. } => inner.depth(),
            Type::Struct { fields, .. } => deepest(fields),
            Type::Target { types, .. } => deepest(types),
            Type::Function(function) => function.result.depth().max(deepest(&function.parameters)),
            _ => 0,
        }
    }
}
