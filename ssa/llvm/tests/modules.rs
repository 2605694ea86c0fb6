//! Parsing, printing and editing modules.

use phizz_llvm::{Module, Name, Operand, Part, PartMut, Type, Value, Walk, parse};

const RECENT: &str = include_str!("modules/recent.ll");
const TYPED_POINTERS: &str = include_str!("modules/typed-pointers.ll");

fn parsed(text: &str) -> Module {
    parse(text).unwrap_or_else(|error| panic!("{}", error.with_line(text)))
}

fn reprinted(text: &str) -> String {
    parsed(text).to_string()
}

#[test]
fn every_construct_prints_back() {
    for text in [RECENT, TYPED_POINTERS] {
        assert_eq!(reprinted(text), text);
    }
}

#[test]
fn layout_does_not_matter() {
    assert_eq!(reprinted(&format!("\u{feff}{}", RECENT.replace('\n', " ; note\r\n"))), RECENT);
    assert_eq!(reprinted(&RECENT.replace('\n', " /* note */ ")), RECENT);
    assert_eq!(reprinted(&TYPED_POINTERS.replace(' ', "\n")), TYPED_POINTERS);
    assert_eq!(reprinted("@g=global[1x i8][i8-1]"), "@g = global [1 x i8] [i8 -1]\n");
}

#[test]
fn words_of_a_later_llvm_are_kept() {
    let text = "define shiny i8 @f(i8 level(1, deep: (2, 3)) %x) quick {\n  \
                %y = add gentle i8 %x, 1, !new !DINew(how: NEW_A | NEW_B)\n  ret i8 %y\n}\n";
    assert_eq!(reprinted(text), text);
}

#[test]
fn unnamed_things_get_their_numbers() {
    let text = r#"define i8 @"\66"(i8, i8 %"x") { add i8 %0, u0x10 br label %3 %7 = freeze i8 %2 ret i8 %7 }"#;
    let expected = "define i8 @f(i8 %0, i8 %x) {\n  %2 = add i8 %0, 16\n  br label %3\n\n\
                    3:\n  %4 = freeze i8 %2\n  ret i8 %4\n}\n";
    assert_eq!(reprinted(text), expected);
}

#[test]
fn deleting_renumbers_every_use() {
    let mut module = parsed(
        "@0 = global i8 0 @1 = global ptr blockaddress(@2, %2)
         define ptr @2() { %1 = alloca i8 br label %2 2: %3 = phi ptr [@1, %0] ret ptr %1 }",
    );
    module.globals.remove(0);
    module.functions[0].blocks[0].instructions.remove(0);
    let expected = "@0 = global ptr blockaddress(@1, %1)\n\ndefine ptr @1() {\n  br label %1\n\n\
                    1:\n  %2 = phi ptr [ @0, %0 ]\n  ret ptr %deleted.1\n}\n";
    assert_eq!(module.to_string(), expected);
}

#[test]
fn a_fresh_name_is_not_that_of_a_deleted_value() {
    let mut module = parsed("define i8 @f(i8) { %2 = add i8 %0, 1 ret i8 %2 }");
    module.functions[0].blocks[0].retain(|instruction| instruction.result.is_none());
    assert_eq!(module.functions[0].fresh_names().next(), Some(Name::Numbered(3)));
}

#[test]
fn a_walk_reaches_constants_attributes_and_metadata() {
    let mut module = parsed(RECENT);
    module.walk_mut(&mut |part| match part {
        PartMut::Operand(Operand { value: Value::Global(name), .. }) => *name = "used".into(),
        PartMut::Type(ty @ Type::Named(_)) => *ty = Type::Int(77),
        _ => {}
    });
    let text = module.to_string();
    for expected in
        ["ptrtoint (ptr @used", "personality ptr @used", "null, ptr @used", "byval(i77)"]
    {
        assert!(text.contains(expected), "{expected}");
    }
    let mut labels: Vec<String> = Vec::new();
    module.function(&Name::from("jumps")).unwrap().walk(&mut |part| {
        if let Part::Label(name) = part {
            labels.push(name.to_string());
        }
    });
    assert_eq!(labels.join(" "), r#"2 "3" 1 2 2 "3" end "3""#);
}

#[test]
fn each_result_has_the_type_that_its_uses_state() {
    for module in [RECENT, TYPED_POINTERS].map(parsed) {
        for function in &module.functions {
            for definition in function.instructions() {
                let ty = module.result_type(&definition.op);
                assert_eq!(ty.is_some(), definition.result.is_some(), "{definition}");
                let name = definition.result.clone().map(Value::Local);
                for user in function.instructions() {
                    let operands = user.op.operands().into_iter().skip(user.op.call().iter().len());
                    for operand in operands.filter(|operand| Some(&operand.value) == name.as_ref())
                    {
                        assert_eq!(Some(&operand.ty), ty.as_ref(), "{definition}");
                    }
                }
            }
        }
    }
}

#[test]
fn errors_name_the_cause_and_the_line() {
    for (body, expected) in [
        ("%y = ad i8 %x, 1", "line 2: expected an instruction, found `ad`"),
        ("%y = add int %x, 1", "line 2: expected a type, found `int`"),
        ("%y = add i8 %x, 1", "line 3: expected a terminator such as `br` or `ret`, found `}`"),
        ("%y = store i8 0, ptr null", "line 2: this instruction has no result to name"),
        ("%0 = add i8 %x, 1", "line 2: numbers must rise, so this must be 1 or more"),
        ("ret [1 x i8] c\"a", "line 2: this string has no end"),
    ] {
        let text = format!("define void @f(i8 %x) {{\n{body}\n}}");
        assert_eq!(parse(&text).unwrap_err().with_line(&text), expected);
    }
}

#[test]
fn a_file_that_is_cut_short_is_read_or_refused() {
    let refused = (0..RECENT.len()).step_by(7).filter_map(|end| parse(&RECENT[..end]).err());
    assert!(refused.inspect(|error| assert!(error.span.end <= RECENT.len())).count() > 500);
}

#[test]
fn deep_nesting_is_refused() {
    for (start, level) in [
        ("@g = global ", "[1 x "),
        ("@g = global i8", "*"),
        ("@g = global ", "void ("),
        ("@g = global i8 ", "add (i8 "),
        ("@g = global ptr ", "getelementptr (i8, ptr "),
        ("@g = global i8 ", "{ i8 "),
        ("!0 = ", "!{"),
        ("!0 = ", "!DINode(operands: {"),
        ("!0 = ", "metadata "),
        ("declare void @f(i8 ", "prefix i8 asm "),
    ] {
        let error = parse(&format!("{start}{}", level.repeat(10_000))).unwrap_err();
        assert_eq!(error.message, "nesting over 100 deep is unsupported", "{level}");
    }
}
