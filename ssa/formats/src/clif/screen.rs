//! Rejects text that Cranelift's parser would panic on, or would use too much memory for.

use cranelift_codegen::ir::Signature;
use phizz_ir::{SourceError, Type};

use super::types::VECTOR_BITS;
use crate::{Parsed, span_of};

/// Limits entity numbers, because the parser allocates room for every number below the highest.
const MAX_NUMBER_DIGITS: usize = 6;
const NUMBERED: [&str; 11] =
    ["v", "block", "ss", "fn", "sig", "const", "dt", "userextname", "mt", "extable", "region"];

/// Checks all of `text` but its comments.
pub(super) fn screen_code(text: &str) -> Parsed<()> {
    let is_huge = |word: &&str| {
        let kind = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() - kind.len() > MAX_NUMBER_DIGITS
            && !word.starts_with('%')
            && NUMBERED.iter().any(|prefix| kind.ends_with(prefix))
    };
    let code = text.lines().filter_map(|line| line.split(';').next());
    let words = code
        .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '%' && c != '_'));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    if let Some(word) = words.iter().copied().find(is_huge) {
        return Err(SourceError::unsupported(&span_of(text, word), "a number this high"));
    }
    for window in words.windows(4) {
        let (literal, bits) = match *window {
            ["vconst", ty, literal, _] | [_, "vconst", ty, literal] => {
                (literal, Type::from_name(ty).map_or(u32::MAX, Type::total_width))
            }
            ["shuffle", _, _, literal] => (literal, VECTOR_BITS),
            _ => continue,
        };
        if is_longer(literal, bits) {
            return Err(SourceError::new(&span_of(text, literal), too_long(bits)));
        }
    }
    Ok(())
}

/// Checks a comment that may be a `run` or `print` line, for a function with this signature.
pub(super) fn screen_run(comment: &str, signature: &Signature) -> Result<(), String> {
    let command = comment.trim_start_matches([' ', ';']);
    let call = command.strip_prefix("run").or(command.strip_prefix("print"));
    let Some((arguments, results)) = call.and_then(|call| call.split_once('(')?.1.split_once(')'))
    else {
        return Ok(());
    };
    let arguments = arguments.split(',').zip(&signature.params);
    for (literal, param) in arguments.chain(results.split(',').zip(&signature.returns)) {
        let literal = literal.trim_matches(|c: char| c.is_whitespace() || "=![]".contains(c));
        if param.value_type.is_vector() && is_longer(literal, param.value_type.bits()) {
            return Err(too_long(param.value_type.bits()));
        }
    }
    Ok(())
}

/// Whether `literal` starts with a hexadecimal number whose digits stand for more than `bits`.
fn is_longer(literal: &str, bits: u32) -> bool {
    let digits = literal.strip_prefix("0x").unwrap_or_default().chars().filter(|&c| c != '_');
    digits.take_while(char::is_ascii_hexdigit).count() > bits as usize / 4
}

fn too_long(bits: u32) -> String {
    format!("this constant has too many digits for {bits} bits")
}
