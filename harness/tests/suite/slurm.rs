//! The Slurm scripts: on mocks, and on a real Slurm of two nodes, which `.ci/run` installs.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::binary::{phizz, root};
use crate::folder::{BUGS, essence, fuzz};
use crate::scratch::Scratch;

struct Cluster(TempDir);

impl Cluster {
    fn start() -> Cluster {
        let is_free =
            |port: &u16| (0..3).all(|next| TcpListener::bind(("127.0.0.1", port + next)).is_ok());
        let (cluster, port) =
            (Cluster(tempfile::tempdir().unwrap()), (26_817..).step_by(3).find(is_free).unwrap());
        cluster.run(&format!("slurm/test-cluster start {} {port}", cluster.0.path().display()));
        cluster
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("env");
        command.args(line.split(' ')).current_dir(root());
        command
            .env("SLURM_CONF", self.0.path().join("slurm.conf"))
            .env("PHIZZ", env!("CARGO_BIN_EXE_phizz"));
        command
    }

    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ =
            self.command(&format!("slurm/test-cluster stop {}", self.0.path().display())).status();
    }
}

pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    assert!(
        (0..6000).map(|_| std::thread::sleep(Duration::from_millis(50))).any(|()| holds()),
        "never: {what}"
    );
}

/// The process that writes to `shard`, once it has saved some work. Its workers have the same command line.
fn process_of(shard: &Path) -> Pid {
    let has_saved = || {
        std::fs::read_to_string(shard.join("campaign.json"))
            .is_ok_and(|record| !record.contains("\"next_case\":0"))
    };
    wait_until("the shard saves", has_saved);
    let holds_lock = |pid: &i32| {
        let mut descriptors =
            std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        descriptors.any(|entry| {
            std::fs::read_link(entry.path()).is_ok_and(|file| file == shard.join("lock"))
        })
    };
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Pid::from_raw(pids.filter(holds_lock).min().expect("the shard is still running")).unwrap()
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_array_whose_tasks_are_killed_and_requeued_gives_what_one_process_does() {
    let (cluster, flags) = (Cluster::start(), format!("--seed 1 --cases 4000 {BUGS}"));
    let folder = cluster.0.path().join("campaign");
    let jobs = cluster.run(&format!("slurm/submit 4 {} -- {flags}", folder.display()));
    let (array, merge) = jobs.trim().split_once(' ').unwrap();

    kill_process(process_of(&folder.join("shard-0")), Signal::KILL).unwrap();
    // As preemption does, and as the end of a task's time does.
    process_of(&folder.join("shard-2"));
    cluster.run(&format!("scontrol requeue {array}_2"));
    process_of(&folder.join("shard-3"));
    cluster.run(&format!("scancel --batch --signal=USR1 {array}_3"));
    wait_until("the jobs end", || cluster.run("squeue --noheader").is_empty());

    for shard in [0, 2, 3] {
        let log = std::fs::read_to_string(folder.join(format!("logs/shard-{shard}.log"))).unwrap();
        assert!(log.contains("resuming"), "{log}");
    }
    assert!(cluster.run(&format!("scontrol show job {merge}")).contains("ExitCode=1:0"));
    let merged = phizz(&format!("report --json {}", folder.join("merged").display())).expect(1);
    assert_eq!(essence(merged), essence(fuzz(&flags, &cluster.0.path().join("whole"))));
}

/// A folder in which `sbatch` and `scontrol` only note their arguments, a line for each call.
fn with_mock_slurm() -> Scratch {
    let mock = "#!/bin/sh\necho \"$SBATCH_ARRAY_INX\" \"$@\" >> calls; echo 7\n";
    let scratch = Scratch::with(&[("mock", mock), ("calls", "")]);
    scratch.run("chmod +x mock; mkdir bin; cp mock bin/sbatch; cp mock bin/scontrol").expect(0);
    scratch
}

#[test]
fn there_is_one_merge_and_it_alone_writes_the_verdict() {
    for array in ["--array=0-3%2", "--array 0-3%2", "-a 0-3%2", "-a0-3%2"] {
        let (scratch, submit) = (with_mock_slurm(), root().join("slurm/submit"));
        let flags = format!("{array} --time=9 -- --seed 1 --junit j.xml --accepted known");
        scratch.run(&format!("SBATCH_ARRAY_INX=0-3 {} 4 out {flags}", submit.display())).expect(0);
        let calls = scratch.read("calls");
        let (shards, merge) = calls.trim_end().split_once('\n').unwrap();
        assert!(shards.contains("--array=0-3%2") && shards.ends_with("--seed 1 --accepted known"));
        assert!(!merge.contains("0-3") && merge.contains("--time=9"), "{merge}");
        assert!(merge.ends_with("--junit j.xml --accepted known"), "{merge}");
    }
}

#[test]
fn a_task_can_be_a_shard_of_a_check() {
    let (scratch, slurm) = (with_mock_slurm(), root().join("slurm").display().to_string());
    for task in 0..2 {
        let variables = format!("SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID={task}");
        let flags = "check --cmd 'sed s/ashr/lshr/' --format llvm --seed 1 --cases 128";
        scratch.run(&format!("{variables} bash {slurm}/shard.sbatch 2 out {flags}")).expect(0);
    }
    let merged = scratch.run(&format!("bash {slurm}/merge.sbatch out --json")).expect(1).json();
    assert_eq!((&merged["cases"], &merged["pass"]), (&128.into(), &"sed".into()));
}

#[test]
fn a_task_that_runs_out_of_time_again_and_again_still_ends() {
    let scratch = with_mock_slurm();
    let task = |job: u32, restarts: u32, flags: &str| {
        let script = root().join("slurm/shard.sbatch");
        let variables = format!(
            "SLURM_ARRAY_JOB_ID={job} SLURM_ARRAY_TASK_ID=0 SLURM_RESTART_COUNT={restarts}"
        );
        format!("exec env {variables} bash {} 1 out --seed 1 --size 10 {flags}", script.display())
    };
    let run_out_of_time = |line: &str| {
        let mut child = scratch.command(line).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        // The first line of progress comes after two seconds.
        assert!(said.any(|line| line.contains("/s  ")));
        kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
        child.wait().unwrap();
    };
    let cases = || scratch.run("phizz report out/shard-0 --json").json()["cases"].as_u64().unwrap();

    run_out_of_time(&task(7, 0, "--time 1h"));
    assert_eq!(scratch.read("calls").trim(), "requeue 7_0");
    let before = cases();
    scratch.run(&task(7, 1, "--time 1s")).expect(0);
    assert_eq!(cases(), before);

    // Another submission has its own time, and no task restarts without end.
    run_out_of_time(&task(8, 100, "--time 1h"));
    assert!(cases() > before);
    assert_eq!(scratch.read("calls").trim(), "requeue 7_0");
}
