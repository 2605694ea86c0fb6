//! Nothing that a user's command starts outlives the command, or phizz.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};

use crate::scratch::Scratch;
use crate::slurm::wait_until;

/// Leaves its process group in two ways, and waits until each sleeper has added its number to `pids`.
const LEAVE_SLEEPERS: &str = r#"
for escape in 'timeout 600' setsid; do
  { $escape sh -c 'echo $$ >> pids; echo; exec sleep 600' & } | read -r _
done
"#;

const PROGRAM: &str = "export func @f(%x: i8) -> i8 {\n%y: i8 = mul %x, %x\nreturn %y\n}\n";

fn scratch(then: &str) -> Scratch {
    Scratch::with(&[("script", &format!("{LEAVE_SLEEPERS}{then}")), ("case.ssa", PROGRAM)])
}

fn survivors(scratch: &Scratch) -> usize {
    let pids = scratch.read("pids");
    assert!(pids.lines().count() >= 2);
    let pids = pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap());
    pids.filter(|&pid| test_kill_process(pid).is_ok()).count()
}

#[test]
fn what_a_command_leaves_goes_when_it_ends_or_times_out() {
    let ends = scratch("grep -q mul \"$1\"");
    ends.run("phizz reduce case.ssa --test 'sh script'").expect(0);
    assert_eq!(survivors(&ends), 0);

    let hangs = scratch("timeout 600 sh -c 'echo $$ >> pids; exec sleep 600'");
    hangs.run("phizz check --cmd 'sh script' --format ssa --timeout 3s").expect(2);
    assert_eq!(survivors(&hangs), 0);
}

#[test]
fn a_command_ends_with_phizz_however_that_is_killed() {
    for line in ["check --format ssa --timeout 10m --cmd", "reduce case.ssa --test"] {
        for kill in [kill_process, kill_process_group] {
            let scratch = scratch("echo $$ >> pids; touch ready; exec sleep 600");
            let mut command = scratch.command(&format!("exec phizz {line} 'sh script'"));
            let mut phizz = command.process_group(0).spawn().unwrap();
            wait_until("the command starts", || scratch.path("ready").exists());
            kill(Pid::from_child(&phizz), Signal::KILL).unwrap();
            phizz.wait().unwrap();
            wait_until("the command ends", || survivors(&scratch) == 0);
        }
    }
}

#[test]
fn a_command_has_the_signals_and_descriptors_that_phizz_was_given() {
    let script = "echo seen >&3; sh -c 'kill -TERM $$; exit 0' && exit 1; grep -q mul \"$1\"";
    let scratch = Scratch::with(&[("script", script), ("case.ssa", PROGRAM)]);
    scratch.run("phizz reduce case.ssa --test 'sh script' 3> log").expect(0);
    assert!(scratch.read("log").starts_with("seen"));
}
