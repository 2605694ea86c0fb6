//! `--shard` and `phizz merge`

use std::path::Path;

use crate::binary::{Ran, phizz};
use crate::folder::{BUGS, contents, essence, fuzz};

fn merge(folder: &Path, sources: &[&str], out: &str) -> Ran {
    let sources: Vec<String> =
        sources.iter().map(|name| folder.join(name).display().to_string()).collect();
    phizz(&format!("merge --json {} --out {}", sources.join(" "), folder.join(out).display()))
}

#[test]
fn merged_shards_are_one_process_however_they_are_merged() {
    let temporary = tempfile::tempdir().unwrap();
    let (folder, flags) = (temporary.path(), format!("--seed 1 --cases 203 {BUGS}"));
    let expected = essence(fuzz(&flags, &folder.join("whole")).expect(1));
    (0..4).for_each(|shard| {
        drop(fuzz(&format!("{flags} --shard {shard}/4"), &folder.join(shard.to_string())))
    });

    assert_eq!(essence(merge(folder, &["0", "1", "2", "3"], "all").expect(1)), expected);
    let before = contents(&folder.join("all"));
    assert_eq!(essence(merge(folder, &["3", "all", "1", "1"], "all")), expected);
    assert!(contents(&folder.join("all")) == before);

    assert_eq!(
        merge(folder, &["3", "2"], "steps").says("shards 0, 1 are missing").json()["missing_shards"],
        serde_json::json!([0, 1])
    );
    assert_eq!(essence(merge(folder, &["1", "0"], "steps")), expected);
    assert_eq!(contents(&folder.join("steps")).len(), before.len());
    fuzz(&flags, &folder.join("all")).expect(2).says("was merged from shards");
}

#[test]
fn a_merge_that_lacks_work_is_inconclusive_and_one_of_strangers_is_refused() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    for (name, flags) in [
        ("a", "1 --cases 16 --shard 0/2"),
        ("b", "1 --cases 1000000 --time 100ms --shard 1/2"),
        ("other", "2 --cases 16 --shard 1/2"),
    ] {
        fuzz(&format!("--seed {flags}"), &folder.join(name));
    }
    assert_eq!(merge(folder, &["a"], "out").expect(3).json()["reason"], "shard 1 is missing");
    assert_eq!(
        merge(folder, &["b"], "out").expect(3).json()["reason"],
        "shards 0, 1 are unfinished"
    );
    std::fs::create_dir(folder.join("unstarted")).unwrap();
    merge(folder, &["a", "unstarted"], "early").expect(3).says("shard 1 is missing");
    merge(folder, &["a", "other"], "new").expect(2).says("different campaigns").says("--seed 2");
    assert!(!folder.join("new").exists());
    merge(folder, &["other"], "out").expect(2).says("--seed 2");
    merge(folder, &["a", "b"], "a").expect(2).says("another folder");
    fuzz("--seed 1 --cases 16 --shard 1/2", &folder.join("a")).expect(2).says("is shard 0/2");

    for name in ["campaign.json", "campaign.copy.json"] {
        std::fs::write(folder.join("b").join(name), "{").unwrap();
    }
    merge(folder, &["a", "b"], "new")
        .expect(3)
        .says("campaign.json is damaged")
        .says("shard 1 is missing");
    phizz("fuzz --shard 0/2").expect(2).says("give --seed");
    phizz("fuzz --seed 1 --shard 2/2").expect(2).says("the last is 1/2");
}
