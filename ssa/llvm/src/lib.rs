//! An LLVM module as a tree that can be parsed, edited and printed, for the text of LLVM 14 to 22.
//!
//! Nothing is lost but comments and layout. The tree gives no meaning to anything: attributes, flags and
//! the fields of debug information are kept as words, so those of a later LLVM are kept too. The parser
//! checks syntax only, and leaves types and dominance to whoever uses the module.
//!
//! ```
//! let text = "define i8 @f(i8) {\n  %2 = add i8 %0, 1\n  %3 = mul nsw i8 %0, 3\n  ret i8 %3\n}\n";
//! let mut module = phizz_llvm::parse(text).unwrap();
//! module.functions[0].blocks[0].instructions.remove(0);
//! assert_eq!(module.to_string(), "define i8 @f(i8 %0) {\n  %2 = mul nsw i8 %0, 3\n  ret i8 %2\n}\n");
//! ```

#![forbid(unsafe_code)]

#[macro_use]
mod text;

mod attribute;
mod debug;
mod floats;
mod flow;
mod instruction;
pub mod intrinsics;
mod link;
mod metadata;
mod module;
mod numbering;
mod parse;
mod print;
mod reach;
pub mod rules;
mod tidy;
mod types;
mod typing;
mod value;
mod walk;

pub use attribute::{Argument, Attribute};
pub use floats::{read_float, spell_float};
pub use flow::Flow;
pub use instruction::{
    Access, BinaryOp, Bundle, Call, CallArgument, CastOp, Clause, Instruction, Op, Predicate,
};
pub use link::Linker;
pub use metadata::{Attachment, DebugRecord, Field, Metadata, MetadataDefinition};
pub use module::{Block, Function, Global, GlobalKind, Linkage, Module, Parameter, UseOrder};
pub use parse::parse;
pub use text::{Name, Place, Text};
pub use types::{AddressSpace, FloatKind, FunctionType, Type};
pub use value::{Brackets, Expression, InlineAsm, Operand, Value};
pub use walk::{Part, PartMut, Walk};
