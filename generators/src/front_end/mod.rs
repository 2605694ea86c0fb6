//! Generates LLVM IR as a C compiler writes it, which phizz IR cannot say.
//!
//! A program has a struct, some globals, declared and internal functions, and one entry that takes pointers. Memory is
//! always accessed as what it is, and each function is written to keep the promises of its parameters. So the type tags
//! and the attributes are true, for any caller that keeps to those of the entry.

mod calls;
mod expressions;
mod function;
mod places;
mod statements;
mod types;

use std::collections::BTreeSet;
use std::fmt::Write;

use calls::Callee;
use places::{Place, Rights};
use types::Types;

use crate::dice::Dice;
use crate::{Feature, Features, Unit};

/// What the functions of one program share.
struct Program {
    features: Features,
    types: Types,
    globals: Vec<Place>,
    callees: Vec<Callee>,
    /// The percentage of the true attributes that are stated. The rest are for a pass to find.
    candour: usize,
    text: String,
    /// The declarations of the intrinsics that it calls.
    intrinsics: BTreeSet<&'static str>,
}

pub(crate) fn generate(dice: &mut Dice<'_, '_>, features: Features, size: usize) -> Unit {
    let types = Types::draw(dice);
    let (text, intrinsics) = (types.definitions(), BTreeSet::new());
    let candour = dice.pick(&[0, 40, 40, 90]);
    let (globals, callees) = Default::default();
    let mut program = Program { features, types, globals, callees, candour, text, intrinsics };
    for name in ["g", "h"].into_iter().take(features.weigh(Feature::Globals, dice.range(0..=2))) {
        program.add_global(dice, name);
    }
    for name in ["ask", "tell"].into_iter().take(dice.pick(&[0, 1, 1, 2])) {
        program.declare(dice, name);
    }
    let helpers = dice.pick(&[0, 1, 1, 2]);
    for name in ["inner", "outer"].into_iter().take(helpers) {
        function::define(dice, &mut program, name, size / 8);
    }
    function::define(dice, &mut program, function::ENTRY, size * (5 - helpers) / 8);
    program.text.extend(program.intrinsics.into_iter().flat_map(|line| [line, "\n"]));
    let module = phizz_llvm::parse(&program.text).expect("a generated program is well formed");
    Unit::cut(&module, &function::ENTRY.into())
}

impl Program {
    fn add_global(&mut self, dice: &mut Dice<'_, '_>, name: &str) {
        let ty = self.types.any(dice);
        let (kind, is_writable) = dice.pick(&[
            ("global", true),
            ("global", true),
            ("internal global", true),
            ("internal constant", false),
        ]);
        let (contents, align) = (self.types.constant(dice, ty), self.types.align(ty));
        let address = format!("@{name}");
        let _ = writeln!(self.text, "{address} = {kind} {contents}, align {align}");
        let rights =
            Rights { is_writable, is_volatile: is_writable && dice.chance(15), ..Rights::ALL };
        self.globals.push(Place::new(address, ty, rights));
    }
}
