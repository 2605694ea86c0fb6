//! Parses and prints Bril's JSON notation.
//!
//! Each function and instruction is parsed from its own slice of the source, so that an error can point
//! at its line.

use phizz_ir::SourceError;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::syntax::{Func, Instr};
use crate::{Parsed, span_of};

#[derive(Deserialize)]
struct Program<'a> {
    #[serde(borrow)]
    functions: Vec<&'a RawValue>,
    imports: Option<&'a RawValue>,
}

pub(super) fn parse(source: &str) -> Parsed<Vec<Func>> {
    let program: Program<'_> = parse_part(source, source)?;
    if let Some(imports) = program.imports.filter(|imports| imports.get().contains('{')) {
        return Err(SourceError::unsupported(&span_of(source, imports.get()), "importing"));
    }
    let instr = |raw: &&RawValue| {
        Ok(Instr { span: span_of(source, raw.get()), ..parse_part(source, raw.get())? })
    };
    let function = |raw: &&RawValue| {
        let Func::<&RawValue> { name, args, ty, instrs, .. } = parse_part(source, raw.get())?;
        let instrs = instrs.iter().map(instr).collect::<Parsed<_>>()?;
        Ok(Func { name, args, ty, instrs, span: span_of(source, &raw.get()[..1]) })
    };
    program.functions.iter().map(function).collect()
}

fn parse_part<'a, T: Deserialize<'a>>(source: &str, part: &'a str) -> Parsed<T> {
    serde_json::from_str(part).map_err(|error| {
        let line_start: usize =
            part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let start = span_of(source, part).start
            + part.floor_char_boundary(line_start + error.column().saturating_sub(1));
        let message = error.to_string();
        SourceError::new(
            &(start..start),
            format!(
                "this is not Bril JSON: {}",
                message.split(" at line ").next().unwrap_or_default()
            ),
        )
    })
}

pub(super) fn print(functions: &[Func]) -> String {
    let functions =
        serde_json::to_string(functions).expect("phizz writes only literals that JSON has");
    // Put each instruction on its own line, so that a message can point at it.
    format!(
        "{{\"functions\":{}}}\n",
        functions.replace("{\"op\":", "\n  {\"op\":").replace("{\"label\":", "\n {\"label\":")
    )
}
