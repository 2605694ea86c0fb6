//! Provides the functions that print a `bool` and a `char`, which no instruction of ours does.
//!
//! The reader adds one to a module when it is first needed, and the writer turns its calls back into `print`.

use phizz_ir::{FuncId, Module, Type};

/// No Bril name starts with a dot, so these cannot clash.
const BOOL: &str = ".print_bool";
const CHAR: &str = ".print_char";

const BOOL_BODY: &str = "
  branch %it, yes, no
yes:
  putchar 116\n  putchar 114\n  putchar 117\n  putchar 101\n  return
no:
  putchar 102\n  putchar 97\n  putchar 108\n  putchar 115\n  putchar 101\n  return
";

/// Writes UTF-8. `%rest` counts the bits that are left for the bytes after the first, which take six each.
const CHAR_BODY: &str = "
  %point: i64 = zext %it
  %rest: i64 = copy 0
  %mark: i64 = copy 0
  %is_short: i1 = ult %point, 0x80
  branch %is_short, byte, long
long:
  %has_3: i1 = uge %point, 0x800
  %has_4: i1 = uge %point, 0x10000
  %rest = select %has_3, 12, 6
  %rest = select %has_4, 18, %rest
  %mark = select %has_3, 0xE0, 0xC0
  %mark = select %has_4, 0xF0, %mark
  jump byte
byte:
  %top: i64 = lshr %point, %rest
  %marked: i64 = or %top, %mark
  %byte: i8 = trunc %marked
  putchar %byte
  %is_last: i1 = eq %rest, 0
  branch %is_last, done, next
next:
  %printed: i64 = shl %top, %rest
  %point = sub %point, %printed
  %rest = sub %rest, 6
  %mark = copy 0x80
  jump byte
done:
  return
";

pub(super) fn is_printer(name: &str) -> bool {
    matches!(name, BOOL | CHAR)
}

/// The function that prints a `ty`, which is that of a `bool` or a `char`.
pub(super) fn printer(module: &mut Module, ty: Type) -> FuncId {
    let (name, body) = if ty == Type::I1 { (BOOL, BOOL_BODY) } else { (CHAR, CHAR_BODY) };
    if module.function_named(name).is_none() {
        let source = format!("func @{name}(%it: {ty}) {{{body}}}");
        module.append(&phizz_ir::text::parse(&source).expect("it is well formed"), "");
    }
    module.function_named(name).expect("it was added")
}
