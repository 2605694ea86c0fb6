//! Lowers `printf`, `puts` and `putchar` to output instructions.

use phizz_ir::{Cond, Constant, Datum, Format, Op, Type, Value};
use smallvec::smallvec;

use super::super::body::{Body, Values};
use super::super::flow::{Inexact, Tolerance};
use crate::Parsed;

/// A part of a format, with the argument that it takes.
enum Piece<'f> {
    Text(&'f [u8]),
    String(Value),
    Byte(Value),
    /// `%d` with no width, and whether a newline follows it.
    Decimal(Value, Type, bool),
    Number {
        argument: Value,
        ty: Type,
        conversion: u8,
        width: u16,
        pads_with_zeros: bool,
    },
}

impl<'a> Body<'a, '_> {
    pub(super) fn putchar(&mut self, name: &'a str, character: Value) -> Values {
        let byte = self.put_byte(character);
        let result = self.code.resize(byte, Type::I32, false);
        self.guess(name, result)
    }

    pub(super) fn puts(&mut self, name: &'a str, text: Value) -> Values {
        self.call_runtime("put_string", &[text]);
        self.put_text(b"\n");
        self.some_count(name)
    }

    pub(super) fn printf(
        &mut self,
        name: &'a str,
        format: Value,
        arguments: &[Value],
    ) -> Parsed<Values> {
        let format = self
            .fixed_string(format)
            .ok_or_else(|| self.at.unsupported("a format that is not a constant"))?;
        let pieces = self.pieces(&format, arguments).ok_or_else(|| {
            self.at.unsupported(format_args!(
                "the format \"{}\", with these arguments,",
                format.escape_ascii()
            ))
        })?;
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.put_text(text),
                Piece::String(text) => _ = self.call_runtime("put_string", &[text]),
                Piece::Byte(byte) => _ = self.put_byte(byte),
                Piece::Decimal(argument, ty, ends_line) => {
                    let number = self.code.resize(argument, ty, true);
                    let format = if ends_line { Format::Line } else { Format::Decimal };
                    self.code.effect(Op::Output(format), &[number]);
                }
                Piece::Number { argument, ty, conversion, width, pads_with_zeros } => {
                    let number = self.code.resize(argument, ty, false);
                    self.put_number(number, conversion, width, pads_with_zeros);
                }
            }
        }
        Ok(self.some_count(name))
    }

    /// The result of `printf` or `puts`. Bytes written are not counted, so this is an arbitrary number.
    fn some_count(&mut self, name: &'a str) -> Values {
        let unset = self.code.function.constant(Type::I32, Constant::Unset);
        let count = self.code.value(Op::Freeze, Type::I32, &[unset]);
        self.guess(name, count)
    }

    /// Marks `value` as inexact, because it would differ if output failed.
    fn guess(&mut self, name: &'a str, value: Value) -> Values {
        self.by_products.push(value);
        self.inexact.push(Inexact { value, tolerance: Tolerance::None, name, at: self.at });
        smallvec![value]
    }

    /// The C string at `address`, if that is a global that never changes.
    fn fixed_string(&self, address: Value) -> Option<Vec<u8>> {
        let id = self.code.function.as_global(address)?;
        let byte = |datum: &Datum| {
            if let &Datum::Int(Type::I8, byte @ 1..) = datum { Some(byte as u8) } else { None }
        };
        let data = &self.module.globals[id].data;
        let text: Vec<u8> = data.iter().map_while(byte).collect();
        let is_ended =
            matches!(data.get(text.len()), Some(Datum::Int(Type::I8, 0) | Datum::Zero(_)));
        (is_ended && self.scope.read_only.contains(id)).then_some(text)
    }

    fn put_byte(&mut self, value: Value) -> Value {
        let byte = self.code.resize(value, Type::I8, false);
        self.code.effect(Op::Output(Format::Byte), &[byte]);
        byte
    }

    fn put_text(&mut self, text: &[u8]) {
        for &byte in text {
            let byte = self.code.int(Type::I8, byte.into());
            self.put_byte(byte);
        }
    }

    fn pieces<'f>(&self, mut format: &'f [u8], arguments: &[Value]) -> Option<Vec<Piece<'f>>> {
        let (mut arguments, mut pieces) = (arguments.iter().copied(), Vec::new());
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            pieces.push(Piece::Text(&format[..start]));
            let directive = &format[start + 1..];
            let (width, rest) = directive
                .split_at(directive.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let (length, rest) =
                rest.split_at(rest.iter().take_while(|byte| b"hlzjt".contains(byte)).count());
            let (&conversion, rest) = rest.split_first()?;
            format = rest;
            if conversion == b'%' {
                pieces.push(Piece::Text(b"%"));
                continue;
            }
            let argument = arguments.next()?;
            let ty = match length {
                b"hh" => Type::I8,
                b"h" => Type::I16,
                b"" => Type::I32,
                _ => Type::I64,
            };
            pieces.push(match (conversion, self.code.ty(argument), width) {
                (b's' | b'c', ..) if !length.is_empty() => return None,
                (b's', Type::Ptr, []) => Piece::String(argument),
                (_, Type::Ptr, _) => return None,
                (_, given, _) if given.width() < ty.width() => return None,
                (b'c', _, []) => Piece::Byte(argument),
                (b'd' | b'i', _, []) => {
                    let ends_line = format.starts_with(b"\n");
                    format = &format[usize::from(ends_line)..];
                    Piece::Decimal(argument, ty, ends_line)
                }
                (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', ..) => {
                    let pads_with_zeros = width.starts_with(b"0");
                    let width = format!("0{}", width.escape_ascii()).parse().ok()?;
                    Piece::Number { argument, ty, conversion, width, pads_with_zeros }
                }
                _ => return None,
            });
        }
        pieces.push(Piece::Text(format));
        Some(pieces)
    }

    fn put_number(&mut self, number: Value, conversion: u8, width: u16, pads_with_zeros: bool) {
        let base = match conversion {
            b'x' | b'X' => 16,
            b'o' => 8,
            _ => 10,
        };
        let (code, is_signed) = (&mut self.code, matches!(conversion, b'd' | b'i'));
        let wide = code.resize(number, Type::I64, is_signed);
        let is_negative =
            if is_signed { code.compare_with(Cond::Slt, wide, 0) } else { code.int(Type::I1, 0) };
        let ten = if conversion == b'X' { b'A' } else { b'a' };
        let settings = [
            (Type::I64, base),
            (Type::I8, ten.into()),
            (Type::I64, width.into()),
            (Type::I1, pads_with_zeros.into()),
        ];
        let settings = settings.map(|(ty, number)| code.int(ty, number));
        self.call_runtime("put_number", &[&[wide, is_negative], &settings[..]].concat());
    }
}
