//! Reads rules, and infers which of their terms share a type.
//!
//! ```text
//! mul-by-power-of-two: (mul x C) if (eq (popcnt C) 1) => (shl x (ctz C))
//! ```

use phizz_ir::{Conversion, Op, Pattern, Shape, SourceError, Span, Type, did_you_mean};

use super::{Domain, Literal, Node, Operand, Rule, Term};

/// The most operations on the left side. Each one that commutes doubles the number of ways to match.
const MOST_MATCHED: usize = 8;
const MOST_OPERATIONS: usize = 200;
/// The most types that may vary in one rule, since every combination of widths has to be proved.
const MOST_TYPES: usize = 4;

type Parsed<T> = Result<T, SourceError>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    From,
    Guard,
    To,
}

struct Parser<'a> {
    text: &'a str,
    /// Where the last token is.
    last: Span,
    operands: Vec<Operand<'a>>,
    classes: Vec<Class>,
    operations: usize,
}

bitflags::bitflags! {
    /// What the places of a class's terms ask of its type.
    #[derive(Clone, Copy)]
    struct Needs: u8 {
        const FLOAT = 1;
        const NO_FLOAT = 1 << 1;
        const NO_POINTER = 1 << 2;
    }
}

#[derive(Clone)]
struct Class {
    /// The union-find parent, which is the class itself unless it has been merged into another.
    parent: usize,
    ty: Option<Type>,
    needs: Needs,
    is_matched: bool,
    origin: Span,
}

impl Class {
    fn domain(&self) -> Domain {
        let any = if self.needs.contains(Needs::FLOAT) { Domain::Floats } else { Domain::Integers };
        self.ty.map_or(any, Domain::Only)
    }
}

impl<'a> Rule<'a> {
    pub fn parse_all(text: &'a str) -> Result<Vec<Rule<'a>>, SourceError> {
        let mut parser =
            Parser { text, last: 0..0, operands: Vec::new(), classes: Vec::new(), operations: 0 };
        let mut rules: Vec<Rule<'a>> = Vec::new();
        while let name @ [_, ..] = parser.next().as_bytes() {
            if !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
                return parser
                    .fail("expected the name of a rule, as in `add-zero: (add x 0) => x`");
            } else if rules.iter().any(|rule| rule.name.as_bytes() == name) {
                return parser.fail("another rule has this name");
            }
            rules.push(parser.rule()?);
        }
        Ok(rules)
    }
}

fn is_supported(op: Op) -> bool {
    use Conversion::*;
    matches!(
        op,
        Op::Binary(_)
            | Op::Unary(_)
            | Op::Compare(_)
            | Op::Divide(_)
            | Op::Convert(Zext | Sext | Trunc)
            | Op::Select
            | Op::PtrAdd
            | Op::Float(_)
            | Op::FloatCompare(_)
            | Op::FloatConvert(_)
    ) && op.is_basic()
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end.
    fn next(&mut self) -> &'a str {
        let mut rest = self.text[self.last.end..].trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| c != '\n').trim_start();
        }
        let ends_word = |c: char| c.is_whitespace() || "():#=".contains(c);
        let length = if rest.starts_with("=>") {
            2
        } else {
            rest.find(ends_word).map_or(rest.len(), |end| end.max(1))
        };
        let start = self.text.len() - rest.len();
        self.last = start..start + length;
        &rest[..length]
    }

    fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(SourceError::new(&self.last, message))
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.next() == token { Ok(()) } else { self.fail(format!("expected `{token}`")) }
    }

    fn rule(&mut self) -> Parsed<Rule<'a>> {
        let name = self.last.clone();
        self.expect(":")?;
        self.operations = 0;
        let mut from = self.term(Side::From)?;
        if !matches!(from.node, Node::Apply(..)) {
            return self.fail("a rule starts with an operation, such as `(add x 0)`");
        }
        let mut guard = match self.next() {
            "=>" => None,
            "if" => {
                let (guard, truth) =
                    (self.term(Side::Guard)?, self.class(Some(Type::I1), Side::Guard));
                self.unify(guard.class, truth)?;
                self.expect("=>").map(|()| Some(guard))?
            }
            _ => return self.fail("expected `if` or `=>`"),
        };
        let mut to = self.term(Side::To)?;
        self.unify(from.class, to.class)?;

        // The classes that are left are numbered from 0.
        let roots: Vec<usize> =
            (0..self.classes.len()).filter(|&class| self.root(class) == class).collect();
        for class in roots.iter().map(|&root| &self.classes[root]) {
            if class.ty.is_none() && !class.is_matched {
                return Err(SourceError::new(
                    &class.origin,
                    "nothing on the left decides the type of this",
                ));
            } else if class.needs.contains(Needs::FLOAT)
                && (class.needs.contains(Needs::NO_FLOAT) || class.ty.is_some())
            {
                return Err(SourceError::new(
                    &class.origin,
                    "this has to be both a float and not one; a float is written with a point, as in `1.0`",
                ));
            } else if class.ty == Some(Type::Ptr) && class.needs.contains(Needs::NO_POINTER) {
                return Err(SourceError::new(
                    &class.origin,
                    "this has to be both a pointer and an integer",
                ));
            }
        }
        let number = |class: usize| roots.partition_point(|&root| root < self.root(class));
        [&mut from, &mut to].into_iter().chain(&mut guard).for_each(|term| renumber(term, &number));
        let operands = self
            .operands
            .iter()
            .map(|&operand| Operand { class: number(operand.class), ..operand })
            .collect();
        let domains = Vec::from_iter(roots.iter().map(|&root| self.classes[root].domain()));
        if domains.iter().filter(|domain| domain.only().is_none()).count() > MOST_TYPES {
            return Err(SourceError::new(
                &name,
                format!("a rule may have up to {MOST_TYPES} types that vary"),
            ));
        }
        (self.operands, self.classes) = Default::default();
        Ok(Rule { name: &self.text[name], from, guard, to, operands, domains })
    }

    fn term(&mut self, side: Side) -> Parsed<Term> {
        let token = self.next();
        let literal = match token {
            "(" => return self.operation(side),
            "MIN" => Literal::Min,
            "MAX" => Literal::Max,
            "WIDTH" => Literal::Width,
            _ if let Some(number) = number(token) => Literal::Number(number),
            _ if let (true, Ok(number)) = (token.contains('.'), token.parse()) => {
                Literal::Float(number)
            }
            _ if token.starts_with(|c: char| c.is_ascii_alphabetic())
                && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
            {
                return self.operand(token, side);
            }
            _ => return self.fail("expected a name, a number or `(`"),
        };
        let class = self.class(None, side);
        self.classes[class].needs = match literal {
            Literal::Float(_) => Needs::FLOAT,
            _ => Needs::NO_POINTER | Needs::NO_FLOAT,
        };
        Ok(Term { node: Node::Literal(literal), class })
    }

    fn operand(&mut self, name: &'a str, side: Side) -> Parsed<Term> {
        let is_constant = name.starts_with(|c: char| c.is_ascii_uppercase());
        let index = self
            .operands
            .iter()
            .position(|operand| operand.name == name)
            .unwrap_or(self.operands.len());
        if index == self.operands.len() {
            if side != Side::From {
                return self.fail(format!("`{name}` is not on the left of the rule"));
            }
            let class = self.class(None, side);
            self.classes[class].needs.set(Needs::NO_POINTER, is_constant);
            self.operands.push(Operand { name, class, is_constant });
        } else if side == Side::Guard && !is_constant {
            return self
                .fail("a condition can only test constants, whose names start with a capital");
        }
        Ok(Term { node: Node::Operand(index), class: self.operands[index].class })
    }

    fn operation(&mut self, side: Side) -> Parsed<Term> {
        let name = self.next();
        let shape = Op::from_name(name).filter(|&op| is_supported(op)).map(|op| (op, op.shape()));
        let Some((op, Shape::Fixed { operands, results })) = shape else {
            let known = Op::ALL.iter().filter(|&&op| is_supported(op)).map(|op| op.name());
            return self.fail(format!(
                "`{name}` is not an operation that a rule can have{}",
                did_you_mean(name, known)
            ));
        };
        self.operations += 1;
        let most = if side == Side::From { MOST_MATCHED } else { MOST_OPERATIONS };
        if self.operations > most {
            return self.fail(format!("there can be up to {most} operations here"));
        } else if side == Side::To && matches!(op, Op::Divide(_)) {
            return self.fail("a rule cannot make a division, which might trap");
        }
        let shared = self.class(None, side);
        let class_of = |parser: &mut Self, pattern: Pattern| {
            let class = match pattern {
                Pattern::Int | Pattern::Data | Pattern::Float | Pattern::Any => shared,
                Pattern::OtherInt | Pattern::OtherFloat | Pattern::OtherAny => {
                    parser.class(None, side)
                }
                Pattern::Is(ty) => parser.class(Some(ty), side),
            };
            let root = parser.root(class);
            parser.classes[root].needs |= match pattern {
                Pattern::Int | Pattern::OtherInt => Needs::NO_POINTER | Needs::NO_FLOAT,
                Pattern::Float | Pattern::OtherFloat => Needs::FLOAT,
                Pattern::Data | Pattern::Is(_) => Needs::NO_FLOAT,
                Pattern::Any | Pattern::OtherAny => Needs::empty(),
            };
            class
        };
        let (class, mut arguments) = (class_of(self, results[0]), Vec::new());
        if op == Op::PtrAdd {
            self.unify(shared, class)?;
        }
        for &pattern in operands {
            let (argument, expected) = (self.term(side)?, class_of(self, pattern));
            self.unify(argument.class, expected)?;
            arguments.push(argument);
        }
        if self.next() != ")" {
            return self.fail(format!("expected `)`: `{name}` takes {} operands", operands.len()));
        }
        Ok(Term { node: Node::Apply(op, arguments), class })
    }

    fn class(&mut self, ty: Option<Type>, side: Side) -> usize {
        let parent = self.classes.len();
        self.classes.push(Class {
            parent,
            ty,
            needs: Needs::empty(),
            is_matched: side == Side::From,
            origin: self.last.clone(),
        });
        parent
    }

    fn root(&self, mut class: usize) -> usize {
        while self.classes[class].parent != class {
            class = self.classes[class].parent;
        }
        class
    }

    fn unify(&mut self, a: usize, b: usize) -> Parsed<()> {
        let (kept, other) = (self.root(a), self.root(b));
        let Class { ty, needs, is_matched, .. } = self.classes[other];
        if let Some((own, ty)) = self.classes[kept].ty.zip(ty).filter(|(own, ty)| own != ty) {
            return self.fail(format!("what ends here has to be both {own} and {ty}"));
        }
        self.classes[other].parent = kept;
        let class = &mut self.classes[kept];
        (class.ty, class.needs, class.is_matched) =
            (class.ty.or(ty), class.needs | needs, class.is_matched | is_matched);
        Ok(())
    }
}

fn number(token: &str) -> Option<i128> {
    token.strip_prefix("0x").map_or_else(
        || token.parse().ok(),
        |digits| u128::from_str_radix(digits, 16).ok().map(|bits| bits as i128),
    )
}

fn renumber(term: &mut Term, number: &impl Fn(usize) -> usize) {
    term.class = number(term.class);
    if let Node::Apply(_, arguments) = &mut term.node {
        arguments.iter_mut().for_each(|argument| renumber(argument, number));
    }
}
