//! Every pass accepts what only unreachable code may do.

use phizz_ir::text::parse;
use phizz_ir::verify;
use phizz_passes::analysis::ModuleAnalyses;
use phizz_passes::optimize::PASSES;

#[test]
fn unused_loads_may_follow_each_other_in_a_cycle() {
    let text = "
func @f(%p: ptr, %m0: mem) {
entry:
  return %m0
first:
  %x: i8, %m1: mem = load %p, %m2
  jump second
second:
  %y: i8, %m2: mem = load %p, %m1
  jump first
}";
    for pass in PASSES {
        let mut module = parse(text).unwrap();
        pass.apply(&mut module, &mut ModuleAnalyses::new());
        verify(&module).unwrap();
    }
}
