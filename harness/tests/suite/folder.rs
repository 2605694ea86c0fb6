//! A campaign's folder: resuming it, refusing it, damage to it, and what becomes of its findings.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::binary::{Ran, command, phizz, root};

pub(crate) const BUGS: &str = "--plant lost-copy,load-across-store,dead-division";

pub(crate) fn fuzz(flags: &str, out: &Path) -> Ran {
    phizz(&format!("fuzz --json {flags} --out {}", out.display()))
}

/// A verdict without its times, and with each finding's text in place of where it is.
pub(crate) fn essence(ran: Ran) -> Value {
    let mut json = ran.json();
    json.as_object_mut().unwrap().retain(|key, _| !key.ends_with("seconds"));
    for finding in json["findings"].as_array_mut().unwrap() {
        let path = PathBuf::from(finding["path"].as_str().unwrap());
        let folder = path.parent().unwrap();
        let command = finding["reproduce"].as_str().unwrap().to_owned();
        assert!(command.contains(path.to_str().unwrap()));
        finding["path"] = std::fs::read_to_string(&path).unwrap().into();
        finding["reproduce"] =
            command.replace(folder.parent().unwrap().to_str().unwrap(), "").into();
    }
    json
}

pub(crate) fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                contents(&path)
            } else {
                [(path.clone(), std::fs::read(path).unwrap())].into()
            }
        })
        .collect()
}

#[test]
fn a_campaign_goes_on_from_where_any_budget_ended_it() {
    let [whole, parts] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let expected = essence(fuzz(&format!("--seed 1 --cases 150 {BUGS}"), whole.path()).expect(1));
    fuzz(&format!("--seed 1 --max-findings 1 {BUGS}"), parts.path()).expect(1);
    let cut = fuzz(&format!("--cases 61 {BUGS}"), parts.path()).says("resuming");
    assert_eq!((&cut.json()["cases"], &cut.json()["seed"]), (&61.into(), &1.into()));
    for _ in 0..2 {
        assert_eq!(essence(fuzz(&format!("--cases 150 {BUGS}"), parts.path()).expect(1)), expected);
    }
    assert_eq!(
        essence(phizz(&format!("report --json {}", parts.path().display())).expect(1)),
        expected
    );
}

/// Each run is ended at a random moment. Says how many were still running then.
pub(crate) fn disturb(flags: &str, signals: &[Signal], longest: Duration) -> usize {
    let [calm, disturbed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (mut random, mut hits) = (fastrand::Rng::with_seed(1), 0);
    for &signal in signals {
        let mut child =
            command(&format!("fuzz {flags} --out {}", disturbed.path().display())).spawn().unwrap();
        std::thread::sleep(longest.mul_f64(f64::from(random.u8(..)) / 255.0));
        hits += usize::from(
            child.try_wait().unwrap().is_none()
                && kill_process(Pid::from_child(&child), signal).is_ok(),
        );
        let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(!said.contains("error") && !said.contains("warning"), "{said}");
        for (_, path) in said
            .lines()
            .filter(|line| line.starts_with("found "))
            .filter_map(|line| line.rsplit_once(": "))
        {
            assert!(
                phizz(&format!("report {}", disturbed.path().display()))
                    .expect(1)
                    .stdout
                    .contains(path)
            );
        }
    }
    assert_eq!(essence(fuzz(flags, disturbed.path())), essence(fuzz(flags, calm.path())));
    let names = |folder: &Path| {
        contents(folder)
            .into_keys()
            .map(|path| path.strip_prefix(folder).unwrap().to_owned())
            .filter(|name| name != "report.html")
            .collect::<Vec<_>>()
    };
    assert_eq!(names(disturbed.path()), names(calm.path()));
    hits
}

#[test]
fn signals_lose_nothing() {
    assert!(
        disturb(
            &format!("--seed 2 --cases 400 {BUGS}"),
            &[Signal::TERM, Signal::KILL].repeat(4),
            Duration::from_millis(500)
        ) > 0
    );
}

#[test]
#[ignore = "takes a minute"]
fn fifty_kills_lose_nothing() {
    assert_eq!(
        disturb(
            &format!("--seed 3 --cases 8000 {BUGS}"),
            &[Signal::KILL; 50],
            Duration::from_millis(600)
        ),
        50
    );
}

#[test]
fn a_second_process_is_refused_and_sigterm_ends_the_first_cleanly() {
    let out = tempfile::tempdir().unwrap();
    let mut first =
        command(&format!("fuzz --seed 1 --jobs 1 --json --out {}", out.path().display()))
            .spawn()
            .unwrap();
    assert!(
        BufReader::new(first.stderr.as_mut().unwrap())
            .lines()
            .map(Result::unwrap)
            .any(|line| line.contains("cases") && !line.contains(" 0 cases"))
    );
    fuzz("--cases 4", out.path()).expect(2).says("in use by another phizz");
    kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
    let output = first.wait_with_output().unwrap();
    let cases = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["cases"];
    assert_eq!(
        (output.status.code(), cases),
        (Some(0), &fuzz("--cases 0", out.path()).expect(0).json()["cases"])
    );
}

#[test]
fn a_folder_that_does_not_fit_is_refused_and_left_alone() {
    let out = tempfile::tempdir().unwrap();
    let refused = |arguments: &str, reason: &str| {
        let before = contents(out.path());
        phizz(&format!("{arguments} {}", out.path().display())).expect(2).says(reason);
        assert_eq!(contents(out.path()), before);
    };
    std::fs::write(out.path().join("thesis.tex"), "").unwrap();
    refused("fuzz --cases 4 --out", "is not a campaign, and is not empty");
    refused("report", "is not a campaign");
    std::fs::remove_file(out.path().join("thesis.tex")).unwrap();

    fuzz("--seed 1 --cases 4 --without memory", out.path()).expect(0);
    refused(
        "fuzz --cases 8 --seed 2 --without memory --out",
        "started with --seed 1, and this run with --seed 2",
    );
    refused(
        "fuzz --cases 8 --out",
        "started with --without memory, and this run with no --without",
    );
    refused("fuzz --cases 8 --without memory --shard 1/2 --out", "2 shards");
    refused("check --pass gvn --out", "`phizz check` --pass gvn");
    let record = out.path().join("campaign.json");
    std::fs::write(
        &record,
        std::fs::read_to_string(&record).unwrap().replacen("\"version\":1", "\"version\":2", 1),
    )
    .unwrap();
    for arguments in ["fuzz --cases 8 --without memory --out", "report", "recheck --close"] {
        refused(arguments, "from a newer phizz");
    }
}

#[test]
fn each_damaged_file_is_named_and_the_rest_loads() {
    let out = tempfile::tempdir().unwrap();
    let expected =
        fuzz("--seed 2 --cases 40 --guided --plant lost-copy", out.path()).expect(1).json();
    let is_read = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "json")
            || path.ends_with("reduced.ssa")
            || path.parent().unwrap().ends_with("corpus")
    };
    let files: Vec<_> =
        contents(out.path()).into_iter().filter(|(path, _)| is_read(path)).collect();
    assert!(files.len() >= 5);
    for (path, bytes) in files {
        std::fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
        let json = phizz(&format!("report --json {}", out.path().display()))
            .expect(1)
            .says(&format!("{} is damaged", path.display()))
            .json();
        assert_eq!(
            (&json["cases"], &json["findings"]),
            (&expected["cases"], &expected["findings"])
        );
        std::fs::write(&path, bytes).unwrap();
    }
    std::fs::write(out.path().join("campaign.json"), "").unwrap();
    assert_eq!(
        fuzz("--cases 44 --guided --plant lost-copy", out.path()).says("damaged").json()["cases"],
        44
    );
    assert!(!phizz(&format!("report {}", out.path().display())).stderr.contains("damaged"));
}

#[test]
fn after_a_fix_the_findings_that_are_gone_can_be_closed() {
    let out = tempfile::tempdir().unwrap();
    fuzz("--seed 1 --cases 100 --plant lost-copy,load-across-store", out.path()).expect(1);
    let recheck = |flags: &str| phizz(&format!("recheck {} --json {flags}", out.path().display()));
    let standing = recheck("--plant lost-copy --close").expect(1).json();
    assert_eq!(
        (&standing["gone"][0]["pass"], &standing["remaining"][0]["pass"]),
        (&"gvn".into(), &"deconstruct".into())
    );
    assert_eq!(recheck("").expect(0).json()["gone"].as_array().unwrap().len(), 1);
    recheck("--close").expect(0);
    phizz(&format!("report {}", out.path().display())).expect(0);
    assert!(Path::new(standing["gone"][0]["path"].as_str().unwrap()).exists());
    fuzz("--cases 140 --plant lost-copy,load-across-store", out.path()).expect(1);
}

#[test]
fn only_findings_that_are_not_accepted_fail_a_job() {
    let folder = tempfile::tempdir().unwrap();
    let [monday, tuesday, wednesday, known] =
        ["monday", "tuesday", "wednesday", "known.txt"].map(|name| folder.path().join(name));
    fuzz("--seed 1 --cases 60 --plant lost-copy", &monday).expect(1);
    phizz(&format!("accept {} nothing", monday.display())).expect(2).says("has no finding nothing");
    phizz(&format!("accept {}", monday.display())).expect(0);
    assert_eq!(
        fuzz("--cases 80 --plant lost-copy", &monday).expect(0).json()["accepted"][0]["pass"],
        "deconstruct"
    );

    phizz(&format!("accept {} --to {}", monday.display(), known.display())).expect(0);
    std::fs::write(&known, std::fs::read_to_string(&known).unwrap().replace("\n", "  # filed\n"))
        .unwrap();
    let [from, list] = [&monday, &known].map(|path| path.display());
    phizz(&format!("merge {from} --out {from}-merged")).expect(0);
    for overwriting in [
        format!("report {from} --accepted {list} --junit {list}"),
        format!("report {from} --page {from}/campaign.json"),
        format!("accept {from} --to {from}/campaign.copy.json"),
    ] {
        phizz(&overwriting).expect(2).says("never overwritten");
    }
    let flags = format!("--seed 3 --cases 200 --max-findings 1 --accepted {}", known.display());
    fuzz(&format!("{flags} --plant lost-copy"), &tuesday).expect(0);
    assert_eq!(
        fuzz(&format!("{flags} --plant lost-copy,load-across-store"), &wednesday).expect(1).json()
            ["findings"][0]["pass"],
        "gvn"
    );
}

#[test]
fn a_check_starts_again_and_has_a_report() {
    let out = tempfile::tempdir().unwrap();
    phizz(&format!(
        "check --pass gvn --seed 1 --max-findings 1 --plant load-across-store --out {}",
        out.path().display()
    ))
    .expect(1);
    phizz(&format!("check --pass gvn --seed 1 --cases 100 --out {}", out.path().display()))
        .expect(0);
    assert_eq!(
        phizz(&format!("report --json {}", out.path().display())).expect(0).json()["pass"],
        "gvn"
    );
}

/// Whatever changes, this has to go on passing, with the stored files as they are.
#[test]
fn a_stored_campaign_of_each_version_opens_whole() {
    for stored in std::fs::read_dir(root().join("harness/tests/stored"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let out = tempfile::tempdir().unwrap();
        for (path, bytes) in contents(&stored) {
            let copy = out.path().join(path.strip_prefix(&stored).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap())
                .and_then(|()| std::fs::write(copy, bytes))
                .unwrap();
        }
        let report = phizz(&format!("report --json {}", out.path().display())).expect(1);
        assert!(
            !report.stderr.contains("warning") && report.json()["corpus"].as_u64() > Some(0),
            "{}",
            report.stderr
        );
        phizz(&format!("recheck {} --plant lost-copy", out.path().display())).expect(1);
        assert_eq!(
            fuzz("--guided --size 10 --plant lost-copy --cases 100", out.path())
                .says("resuming")
                .json()["cases"],
            100
        );
    }
}
