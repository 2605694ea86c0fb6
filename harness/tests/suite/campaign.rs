//! `phizz fuzz`

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::binary::{command, phizz};

#[test]
fn a_campaign_is_clean_and_means_something() {
    let json = phizz("fuzz --seed 1 --cases 2002 --json").expect(0).json();
    let count = |name: &str| json[name].as_u64().unwrap();
    assert_eq!(
        (json["verdict"].as_str(), count("seed"), count("cases"), count("programs")),
        (Some("clean"), 1, 2002, 501)
    );
    assert_eq!(json["findings"], serde_json::json!([]));
    assert!(count("discarded") * 100 < count("inputs"));
    assert!(count("instructions") >= 150 * count("cases"));
    assert!(count("executed_instructions") * 10 >= count("instructions") * 7);
    assert!(count("looping_cases") * 2 > count("cases"));
    let passes = json["passes"].as_object().unwrap();
    assert!(
        passes.values().map(|pass| pass["ran"].as_u64().unwrap()).sum::<u64>()
            >= 8 * count("cases")
    );
    assert!(passes.values().all(|pass| pass["changed"].as_u64() > Some(0)));
}

#[test]
fn the_number_of_jobs_changes_only_the_time() {
    let [one, three] = [1, 3].map(|jobs| {
        let mut json =
            phizz(&format!("fuzz --seed 2 --cases 200 --json --jobs {jobs}")).expect(0).json();
        json.as_object_mut().unwrap().retain(|key, _| !key.ends_with("seconds"));
        json
    });
    assert_eq!(one, three);
}

#[test]
fn flags_narrow_a_campaign() {
    let json = phizz("fuzz --seed 3 --cases 40 --json --passes gvn,dce --without memory,ssa")
        .expect(0)
        .json();
    assert_eq!(json["passes"].as_object().unwrap().keys().collect::<Vec<_>>(), ["dce", "gvn"]);
    assert!(
        json["features"]["loops"].is_number()
            && json["features"]["memory"].is_null()
            && json["features"]["ssa"].is_null()
    );
}

#[test]
fn a_time_budget_ends_a_campaign() {
    assert!(
        phizz("fuzz --seed 4 --prove off --time 2s")
            .expect(0)
            .stdout
            .ends_with("clean: no findings\n")
    );
}

#[test]
fn a_campaign_that_compared_nothing_is_inconclusive() {
    assert_eq!(phizz("fuzz --cases 0 --json").expect(3).json()["verdict"], "inconclusive");
}

/// A campaign in a process group of its own, once it has reported some progress.
fn running_campaign() -> (Child, Pid) {
    let mut child = command("fuzz --seed 6 --jobs 2 --json").process_group(0).spawn().unwrap();
    let lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(
        lines.map(Result::unwrap).any(|line| line.contains("cases") && !line.contains(" 0 cases"))
    );
    let group = Pid::from_child(&child);
    assert!(living_members(group) > 2);
    (child, group)
}

fn living_members(group: Pid) -> usize {
    let stats = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read_to_string(entry.ok()?.path().join("stat")).ok());
    let is_member = |stat: &String| {
        let fields: Vec<&str> =
            stat.rsplit_once(") ").map_or("", |(_, rest)| rest).split(' ').collect();
        fields.len() > 2 && fields[0] != "Z" && fields[2] == group.as_raw_pid().to_string()
    };
    stats.filter(is_member).count()
}

fn assert_all_gone(group: Pid) {
    let mut looks = (0..600).map(|_| std::thread::sleep(Duration::from_millis(50)));
    assert!(looks.any(|()| living_members(group) == 0), "a child outlived phizz");
}

#[test]
fn ctrl_c_ends_a_campaign_cleanly() {
    let (child, group) = running_campaign();
    kill_process_group(group, Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), json["verdict"].as_str()), (Some(0), Some("clean")));
    assert_eq!(json["unexplained_deaths"], 0);
    assert_all_gone(group);
}

#[test]
fn no_child_outlives_a_killed_campaign() {
    let (mut child, group) = running_campaign();
    kill_process(group, Signal::KILL).unwrap();
    child.wait().unwrap();
    assert_all_gone(group);
}
