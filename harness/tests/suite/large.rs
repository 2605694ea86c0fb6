//! Writes programs of any size as text, for the tests of scale and the benchmark of growth. Each
//! has exactly one `mul`, which a test script can look for and an edit can replace.

/// The multiplication in each program, and an equivalent of it.
pub(crate) const EDIT: [&str; 2] = ["mul %x, 2", "shl %x, 1"];

fn repeat(numbers: impl Iterator<Item = usize>, text: impl Fn(usize, usize) -> String) -> String {
    numbers.map(|this| text(this, this + 1)).collect()
}

/// An exported function whose body starts with `%v0` computed.
fn function(body: &str) -> String {
    format!("export func @f(%x: i32) -> i32 {{\nentry:\n%v0: i32 = {}\n{body}\n}}\n", EDIT[0])
}

pub(crate) fn line(size: usize) -> String {
    let body = repeat(0..size, |i, j| format!("%v{j}: i32 = add %v{i}, {i}\n"));
    function(&format!("{body}return %v{size}"))
}

/// Functions that each call the one before, with the `mul` in the middle one.
pub(crate) fn functions(size: usize) -> String {
    let callers = repeat(0..size, |i, j| {
        let (linkage, operation) = (
            if j == size { "export" } else { "" },
            if j == size / 2 { EDIT[0] } else { "add %x, 1" },
        );
        format!(
            "{linkage} func @f{j}(%a: i32) -> i32 {{\n%x: i32 = call @f{i}(%a)\n%v: i32 = {operation}\nreturn %v\n}}\n"
        )
    });
    format!("func @f0(%x: i32) -> i32 {{\nreturn %x\n}}\n{callers}")
}

pub(crate) fn accesses(size: usize) -> String {
    let body = repeat(0..size / 2, |i, j| format!("store @g, %v{i}\n%v{j}: i32 = load @g\n"));
    format!("export global @g = i32 0\n{}", function(&format!("{body}return %v{}", size / 2)))
}

/// Blocks that form one diamond after another.
pub(crate) fn diamonds(size: usize) -> String {
    let body = repeat(0..size / 3, |i, j| {
        format!(
            "%c{i}: i1 = slt %v{i}, {i}\nbranch %c{i}, then{i}, else{i}
            then{i}:\n%a{i}: i32 = add %v{i}, 1\njump join{i}
            else{i}:\n%b{i}: i32 = xor %v{i}, 5\njump join{i}
            join{i}:\n%v{j}: i32 = phi [then{i}: %a{i}], [else{i}: %b{i}]\n"
        )
    });
    function(&format!("{body}return %v{}", size / 3))
}

pub(crate) fn switch(size: usize) -> String {
    let cases = repeat(0..size, |i, _| format!(", [{i}: arm{i}]"));
    let arms = repeat(0..size, |i, j| format!("arm{i}:\n%v{j}: i32 = add %v0, {i}\njump join\n"));
    let inputs = repeat(0..size, |i, j| format!(", [arm{i}: %v{j}]"));
    function(&format!(
        "switch %x, join{cases}\n{arms}join:\n%r: i32 = phi [entry: 0]{inputs}\nreturn %r"
    ))
}

/// Nested loops, each of which makes one trip if `%x` is 1.
pub(crate) fn nest(size: usize) -> String {
    let headers = repeat(0..size, |i, j| {
        format!("head{j}:\n%i{j}: i32 = phi [head{i}: 0], [latch{j}: %n{j}]\njump head{}\n", j + 1)
    });
    let latches = repeat((0..size).rev(), |i, j| {
        format!(
            "latch{j}:\n%n{j}: i32 = add %i{j}, %v0\n%c{j}: i1 = slt %n{j}, %x\nbranch %c{j}, head{j}, latch{i}\n"
        )
    });
    function(&format!(
        "jump head0\nhead0:\njump head1\n{headers}head{}:\njump latch{size}\n{latches}latch0:\nreturn %n1",
        size + 1
    ))
}
