//! Names the machines that other people's back ends compile for, and how a program asks for values to be passed.

use std::fmt;

use crate::Type;

/// An architecture, with the calling convention that Linux has on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    #[default]
    X86_64,
    Aarch64,
    Riscv64,
}

/// How a narrow integer is widened when it is passed or returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Sign,
    Zero,
}

/// What a program that is written for a back end says about its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convention {
    pub target: Target,
    /// It is the same for every function, so that a call through a pointer agrees with any callee.
    pub extension: Option<Extension>,
}

impl Target {
    pub const ALL: [Target; 3] = [Target::X86_64, Target::Aarch64, Target::Riscv64];

    pub fn name(self) -> &'static str {
        ["x86_64", "aarch64", "riscv64"][self as usize]
    }

    pub fn host() -> Option<Target> {
        Target::ALL.into_iter().find(|target| target.name() == std::env::consts::ARCH)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Convention {
    /// How a parameter or a result of this type is widened. Only the types that C has are, and `bool` has no sign.
    pub fn extension_of(self, ty: Type) -> Option<Extension> {
        match ty {
            Type::I1 => self.extension.map(|_| Extension::Zero),
            Type::I8 | Type::I16 | Type::I32 => self.extension,
            _ => None,
        }
    }
}
