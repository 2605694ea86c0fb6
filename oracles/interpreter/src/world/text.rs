//! Writes a world out for a person, with a line for each object and each answer.
//!
//! ```text
//! obj0 has 16 bytes: at 0 ptr obj1, at 8 i32 7
//! obj1 has 1 byte, read-only
//! call 1 of @next writes i32 2 at argument 1+8, and returns null
//! ```

use std::fmt::{self, Write};
use std::sync::Arc;

use phizz_ir::Type;

use super::{Answer, Argument, Cell, Exit, Occasion, Root, Route, When, World};

impl World {
    /// The name that messages give to an object.
    pub(crate) fn name_of(&self, object: usize) -> Arc<str> {
        match &self.objects[object].symbol {
            Some(name) => format!("@{name}").into(),
            None => format!("obj{object}").into(),
        }
    }

    pub fn show(&self, Cell { ty, value }: Cell) -> String {
        match value {
            Argument::Number(0) if ty == Type::Ptr => "null".to_owned(),
            Argument::Number(bits) => ty.format(bits),
            Argument::Poison => "poison".to_owned(),
            Argument::Undef => "undef".to_owned(),
            Argument::Address { object, offset: 0 } => self.name_of(object).to_string(),
            Argument::Address { object, offset } => format!("{}{offset:+}", self.name_of(object)),
        }
    }

    /// Describes the memory and the answers, with a line for each.
    pub fn lines(&self) -> Vec<String> {
        let objects = (0..self.objects.len()).filter_map(|object| self.describe_object(object));
        let peeks = self.peeks.iter().map(|(callee, route)| format!("{callee} reads {route}"));
        let answers = self.answers.iter().map(|answer| self.describe_answer(answer));
        let earlier = self.earlier_calls.iter().map(|call| {
            let arguments = Vec::from_iter(call.arguments.iter().map(|&cell| self.show(cell)));
            format!("an earlier call was @{}({})", call.function, arguments.join(", "))
        });
        let mut lines: Vec<String> = earlier.chain(objects).chain(peeks).chain(answers).collect();
        if lines.len() > self.earlier_calls.len() {
            lines.push(match self.filler {
                0 => "the world's other bytes and results are zero".to_owned(),
                seed => format!("the world's other bytes are junk from the seed {seed}"),
            });
        }
        lines
    }

    fn describe_object(&self, index: usize) -> Option<String> {
        let object = &self.objects[index];
        let mut line = self.name_of(index).to_string();
        if object.symbol.is_some() {
            (!object.cells.is_empty()).then_some(())?;
        } else {
            self.mentions(index).then_some(())?;
            let (start, size) = (object.extent.start, object.extent.end - object.extent.start);
            write!(line, " has {size} byte{}", if size == 1 { "" } else { "s" }).ok()?;
            if start != 0 {
                write!(line, " from offset {start}").ok()?;
            }
            line += if object.is_writable || object.is_private || size == 0 {
                ""
            } else {
                ", read-only"
            };
        }
        for (nth, (offset, &cell)) in object.cells.iter().enumerate() {
            let separator = if nth == 0 { ':' } else { ',' };
            write!(line, "{separator} at {offset} {} {}", cell.ty, self.show(cell)).ok()?;
        }
        Some(line)
    }

    fn mentions(&self, index: usize) -> bool {
        let in_objects = self.objects.iter().flat_map(|object| object.cells.values());
        let in_answers = self.answers.iter().flat_map(|answer| {
            answer.results.iter().chain(answer.writes.iter().map(|(_, cell)| cell))
        });
        let in_calls = self.earlier_calls.iter().flat_map(|call| &call.arguments);
        let values = in_objects.chain(in_answers).chain(in_calls).map(|cell| &cell.value);
        values
            .chain(&self.arguments)
            .any(|value| matches!(*value, Argument::Address { object, .. } if object == index))
    }

    fn describe_answer(&self, answer: &Answer) -> String {
        let write = |(route, cell): &(Route, Cell)| {
            format!("writes {} {} at {route}, ", cell.ty, self.show(*cell))
        };
        let writes: String = answer.writes.iter().map(write).collect();
        let results: Vec<String> = answer.results.iter().map(|&cell| self.show(cell)).collect();
        let exit = match (answer.exit, answer.passes_back) {
            (Exit::Unwinds, _) => "unwinds".to_owned(),
            (Exit::Holds, _) => "never returns".to_owned(),
            (Exit::Returns, Some(index)) => format!("returns argument {}", index + 1),
            (Exit::Returns, None) if results.is_empty() => "returns".to_owned(),
            (Exit::Returns, None) => format!("returns {}", results.join(", ")),
        };
        let and = if writes.is_empty() { "" } else { "and " };
        format!("{} {writes}{and}{exit}", answer.occasion)
    }
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.when {
            When::After(count) => write!(f, "call {} of {}", count + 1, self.callee),
            When::Given(values) => {
                let values: Vec<String> = values.iter().map(|value| format!("{value:#}")).collect();
                write!(f, "{}({})", self.callee, values.join(", "))
            }
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&"[".repeat(self.hops.len()))?;
        match &self.root {
            Root::Argument(index) => write!(f, "argument {}", index + 1)?,
            Root::Result(0) => f.write_str("the result")?,
            Root::Result(index) => write!(f, "result {}", index + 1)?,
            Root::Object(object) => write!(f, "obj{object}")?,
            Root::Global(name) => write!(f, "@{name}")?,
            Root::Kept { call, argument } => {
                write!(f, "call {}'s argument {}", call + 1, argument + 1)?
            }
        }
        self.hops.iter().try_for_each(|hop| write!(f, "{hop:+}]"))?;
        write!(f, "{:+}", self.offset)
    }
}
