//! Writes one function, a line at a time.

use std::fmt::{Arguments, Write};

use super::Program;
use super::calls::{Callee, Parameter, Passing};
use super::expressions::Number;
use super::places::{Place, Rights};
use super::types::Type;
use crate::dice::Dice;

pub(super) const ENTRY: &str = "entry";

pub(super) struct Writer<'w, 'a, 'data> {
    pub(super) dice: &'w mut Dice<'a, 'data>,
    pub(super) program: &'w mut Program,
    /// What is in scope. The objects are in order of age, and each counter is an index of an array.
    pub(super) objects: Vec<Place>,
    pub(super) numbers: Vec<Number>,
    pub(super) counters: Vec<Number>,
    /// The variable that the function returns. Statements only add to it, so that all of that is seen.
    pub(super) sum: Place,
    pub(super) allocas: String,
    body: String,
    /// The label of the current block.
    pub(super) block: String,
    names: usize,
    pub(super) lines: usize,
}

/// Adds a function of about `size` instructions to the program.
pub(super) fn define(dice: &mut Dice<'_, '_>, program: &mut Program, name: &str, size: usize) {
    let callee = Callee::draw(dice, &program.types, name, name != ENTRY);
    let word = Type::Int(program.types.word());
    let sum = Place::new("%sum".to_owned(), word, Rights::READ);
    let mut writer = Writer {
        objects: program.globals.clone(),
        allocas: format!("  %sum = alloca {word}, align {}\n", program.types.word()),
        dice,
        program,
        numbers: Vec::new(),
        counters: Vec::new(),
        sum: sum.clone(),
        body: String::new(),
        block: "start".to_owned(),
        names: 0,
        lines: 0,
    };
    writer.store(&sum, Number::small(0));
    writer.objects.insert(0, sum.clone());
    let params = Vec::from_iter(callee.params.iter().map(|&param| writer.receive(param)));
    while writer.lines < size {
        writer.statement(2);
    }
    if name == ENTRY {
        writer.make_missing_calls();
    }
    let result = writer.load(&sum).text;
    let ending =
        if callee.has_result() { format!("ret {word} {result}") } else { "ret void".to_owned() };

    let Writer { allocas, body, .. } = writer;
    let linkage = if name == ENTRY { "" } else { "internal " };
    let hint = dice.pick(&["", "", " noinline", " mustprogress"]);
    let (result, params) = (callee.result(word), params.join(", "));
    let _ = writeln!(
        program.text,
        "\ndefine {linkage}{result} @{name}({params}){hint} {{\nstart:\n{allocas}{body}  {ending}\n}}"
    );
    program.callees.push(callee);
}

impl Writer<'_, '_, '_> {
    /// Brings a parameter into scope, and returns its declaration.
    fn receive(&mut self, param: Parameter) -> String {
        let name = format!("%{}", self.name("p"));
        match param {
            Parameter::Number => self.numbers.push(Number { text: name.clone(), is_small: false }),
            Parameter::Pointer { ty, rights, passing } => {
                let place = Place::new(name.clone(), ty, rights);
                if passing == Passing::Result {
                    self.initialize(&place, 0);
                }
                self.objects.push(place);
            }
        }
        format!("{} {name}", self.program.stated(self.dice, param))
    }

    pub(super) fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub(super) fn line(&mut self, text: Arguments<'_>) {
        self.lines += 1;
        let _ = writeln!(self.body, "  {text}");
    }

    /// Writes an instruction, and returns the name of its result.
    pub(super) fn value(&mut self, text: Arguments<'_>) -> String {
        let name = format!("%{}", self.name("t"));
        self.line(format_args!("{name} = {text}"));
        name
    }

    pub(super) fn start_block(&mut self, label: &str) {
        let _ = writeln!(self.body, "{label}:");
        label.clone_into(&mut self.block);
    }
}
