//! Draws signatures, states their attributes, and makes calls that keep those true.

use std::fmt::Write;

use super::Program;
use super::expressions::Number;
use super::function::Writer;
use super::places::{Place, Rights};
use super::types::{Type, Types};
use crate::dice::Dice;

#[derive(Clone)]
pub(super) struct Callee {
    name: String,
    pub(super) params: Vec<Parameter>,
    is_called: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Number,
    Pointer { ty: Type, rights: Rights, passing: Passing },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passing {
    Shared,
    /// No other pointer leads to the object.
    Unshared,
    /// The callee returns its result there, and so writes all of it first.
    Result,
}

impl Callee {
    /// Only an internal function returns a struct.
    pub(super) fn draw(
        dice: &mut Dice<'_, '_>,
        types: &Types,
        name: &str,
        is_internal: bool,
    ) -> Callee {
        let returned = Parameter::Pointer {
            ty: Type::Struct,
            rights: Rights::WRITE,
            passing: Passing::Result,
        };
        let mut params = Vec::from_iter((is_internal && dice.chance(25)).then_some(returned));
        for _ in 0..dice.range(1..=3) {
            let ty = types.any(dice);
            let rights =
                dice.pick(&[Rights::READ, Rights::READ, Rights::WRITE, Rights::WRITE, Rights::ALL]);
            params.push(match dice.below(10) {
                ..3 => Parameter::Number,
                3 | 4 if !rights.may_escape => {
                    Parameter::Pointer { ty, rights, passing: Passing::Unshared }
                }
                _ => Parameter::Pointer { ty, rights, passing: Passing::Shared },
            });
        }
        Callee { name: name.to_owned(), params, is_called: false }
    }

    pub(super) fn has_result(&self) -> bool {
        !matches!(self.params[0], Parameter::Pointer { passing: Passing::Result, .. })
    }

    pub(super) fn result(&self, word: Type) -> String {
        if self.has_result() { word.to_string() } else { "void".to_owned() }
    }
}

impl Program {
    pub(super) fn declare(&mut self, dice: &mut Dice<'_, '_>, name: &str) {
        let callee = Callee::draw(dice, &self.types, name, false);
        // Nothing but its attributes holds a declared function to the rights that it is given.
        let candour = std::mem::replace(&mut self.candour, 100);
        let params = Vec::from_iter(callee.params.iter().map(|&param| self.stated(dice, param)));
        self.candour = candour;
        let memory = dice.pick(&[
            "",
            "",
            " memory(read)",
            " memory(argmem: readwrite)",
            " memory(argmem: read)",
        ]);
        let conduct = dice.pick(&[
            "",
            " nounwind",
            " nounwind willreturn",
            " nounwind willreturn nofree nosync",
        ]);
        let (word, params) = (Type::Int(self.types.word()), params.join(", "));
        let _ = writeln!(self.text, "declare {word} @{name}({params}){memory}{conduct}");
        self.callees.push(callee);
    }

    /// The type of a parameter, and the attributes that caller and callee both have to state.
    fn passed(&self, param: Parameter) -> String {
        match param {
            Parameter::Number => Type::Int(self.types.word()).to_string(),
            Parameter::Pointer { ty, passing: Passing::Result, .. } => {
                format!("ptr sret({ty}) align {}", self.types.align(ty))
            }
            Parameter::Pointer { .. } => "ptr".to_owned(),
        }
    }

    /// The same, and some of the other attributes that are true of it.
    pub(super) fn stated(&self, dice: &mut Dice<'_, '_>, param: Parameter) -> String {
        let mut truths = Vec::new();
        if let Parameter::Pointer { ty, rights, passing } = param {
            let (size, align) = (self.types.size(ty), self.types.align(ty));
            let is_plain = passing != Passing::Result;
            truths
                .extend(is_plain.then(|| format!("noundef align {align} dereferenceable({size})")));
            let words = [
                (is_plain, "nonnull"),
                (matches!(passing, Passing::Unshared | Passing::Result), "noalias"),
                (!rights.may_escape, "nocapture"),
                (!rights.is_writable, "readonly"),
            ];
            truths.extend(words.into_iter().filter(|word| word.0).map(|word| word.1.to_owned()));
        }
        truths.retain(|_| dice.chance(self.candour));
        truths.into_iter().fold(self.passed(param), |text, word| text + " " + &word)
    }
}

impl Writer<'_, '_, '_> {
    /// Says whether there was a function to call.
    pub(super) fn call_something(&mut self) -> bool {
        let index = self.dice.among(0..self.program.callees.len());
        index.map(|index| self.call(index, None)).is_some()
    }

    pub(super) fn make_missing_calls(&mut self) {
        for index in 0..self.program.callees.len() {
            if !self.program.callees[index].is_called {
                self.call(index, None);
            }
        }
    }

    /// Has a function return its struct in `place`, which must be new. Says whether there is such a function.
    pub(super) fn call_for_result(&mut self, place: &Place) -> bool {
        let index = self.program.callees.iter().position(|callee| !callee.has_result());
        index.map(|index| self.call(index, Some(place.clone()))).is_some()
    }

    fn call(&mut self, index: usize, mut destination: Option<Place>) {
        self.program.callees[index].is_called = true;
        let (callee, mut temporaries) = (self.program.callees[index].clone(), Vec::new());
        let mut argument = |param: Parameter| {
            let Parameter::Pointer { ty, rights, passing } = param else {
                return format!("{} {}", self.program.passed(param), self.expression(0).text);
            };
            let known = match passing {
                Passing::Shared if self.dice.chance(75) => self.place_of(ty, rights),
                Passing::Result => destination.take(),
                _ => None,
            };
            let place = known.unwrap_or_else(|| {
                let local = self.begin_local(ty);
                if passing != Passing::Result {
                    self.initialize(&local, 0);
                }
                temporaries.push(local.clone());
                local
            });
            format!("{} {}", self.program.passed(param), place.address)
        };
        let arguments =
            Vec::from_iter(callee.params.iter().map(|&param| argument(param))).join(", ");
        let call = format!("call {} @{}({arguments})", callee.result(self.word()), callee.name);
        if callee.has_result() {
            let text = self.value(format_args!("{call}"));
            if self.dice.chance(85) {
                self.add_to_sum(Number { text, is_small: false });
            }
        } else {
            self.line(format_args!("{call}"));
        }
        temporaries.into_iter().rev().for_each(|local| self.end_local(&local));
    }
}
