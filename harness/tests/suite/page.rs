//! A finding's page and a campaign's, in a real browser. `.ci/run` installs Chromium and runs this.

use std::path::Path;
use std::process::Command;

use crate::binary::{command, finish};

/// It goes wrong with `load-across-store` planted.
const PROGRAM: &str = "; phizz: passes=dce,gvn
export global @g = i8 1
export func @main() -> i8 {
  %old: i8 = load @g
  store @g, i8 7
  %new: i8 = load @g
  print %old
  return %new
}";

const HOSTILE_NAME: &str = "<img src=x onerror=document.title='markup'>&amp;.ssa";

/// Uses the page, and leaves what it saw where the dump of the document will show it.
const PROBE: &str = r#"<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const followed = () => [...new Set(texts("[data-colour]"))].sort();
const seen = { atFirst: followed() };
document.querySelector('#stages [data-name="%old"]').click();
seen.afterClick = followed();
seen.inGraphs = texts('#graphs [data-colour]').includes("%old");
document.querySelector('#stages [data-name="%old"]').click();
Object.assign(seen, {
  afterSecondClick: followed(),
  title: document.title,
  images: document.images.length,
  reproduce: texts('#reproduce')[0],
  guilty: texts(".guilty summary"),
  removed: texts(".guilty del").some((line) => line.includes("%new: i8")),
  folded: texts("details:not([open]) summary"),
  wrongEngines: texts('#engines .wrong th'),
  graphs: [...document.querySelectorAll('#graphs svg')].filter((svg) => svg.getBBox().width > 100).length,
  returns: texts('#disassembly')[0].includes("ret"),
  fits: document.documentElement.scrollWidth <= innerWidth,
});
document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
</script>"#;

/// What `probe` sees in the page.
fn browse(page: &Path, probe: &str) -> serde_json::Value {
    std::fs::write(page, std::fs::read_to_string(page).unwrap() + probe).unwrap();

    let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--dump-dom",
    ]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output = browser
        .arg(format!("--user-data-dir={}", page.with_file_name("profile").display()))
        .arg(page)
        .output()
        .unwrap();
    let dump = String::from_utf8(output.stdout).unwrap();

    serde_json::from_str(&dump.split("SEEN").nth(1).unwrap().replace("&lt;", "<")).unwrap()
}

#[test]
#[ignore = "needs Chromium, as `chromium` or as $CHROMIUM"]
fn the_page_shows_the_fault_and_follows_values() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let mut reduce = command("reduce - --plant load-across-store --page");
    reduce.arg(&page).arg("-o").arg(folder.path().join(HOSTILE_NAME));
    finish(reduce, PROGRAM).expect(0);
    let seen = browse(&page, PROBE);
    let list = |name: &str| {
        seen[name].as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        [list("atFirst"), list("afterClick"), list("afterSecondClick")],
        [vec!["%new"], vec!["%new", "%old"], vec!["%new"]]
    );
    assert_eq!(
        (list("guilty"), list("folded")),
        (vec!["gvn (guilty)"], vec!["lower (no change)", "deconstruct (no change)"])
    );
    assert_eq!(list("wrongEngines"), ["Interpreter, after the passes", "Native code"]);
    assert!(
        ["inGraphs", "removed", "returns", "fits"].iter().all(|name| seen[name] == true),
        "{seen}"
    );
    assert_eq!((&seen["graphs"], &seen["images"]), (&2.into(), &0.into()));
    assert_eq!(seen["title"], "wrong-result in gvn (repeated load or check)");
    assert!(
        seen["reproduce"].as_str().unwrap().contains("<img src=x onerror=document.title="),
        "{seen}"
    );
}

const CAMPAIGN_PROBE: &str = r#"<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const seen = {
  verdict: texts('#verdict')[0],
  findings: texts(".finding pre").length,
  reproduce: texts(".finding code")[0],
  link: decodeURIComponent(new URL(document.querySelector(".finding a").href).pathname),
  lines: [...document.querySelectorAll("polyline")].filter((line) => line.getBBox().width > 300).length,
  never: texts('#never dd'),
  rows: ["passes", "rules", "proofs", "features"].map((id) => document.getElementById(id).rows.length),
  loads: document.images.length + performance.getEntriesByType("resource").length,
  fits: document.documentElement.scrollWidth <= innerWidth,
};
document.body.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
</script>"#;

#[test]
#[ignore = "needs Chromium, as `chromium` or as $CHROMIUM"]
fn the_campaigns_page_shows_what_was_found_and_what_was_missed() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join(HOSTILE_NAME);
    for arguments in [
        "fuzz --seed 1 --cases 200 --plant lost-copy --without switches,structured --out",
        "report",
    ] {
        let mut command = command(arguments);
        command.arg(&out);
        finish(command, "").expect(1);
    }
    let seen = browse(&out.join("report.html"), CAMPAIGN_PROBE);
    assert_eq!(
        [&seen["verdict"], &seen["findings"], &seen["lines"], &seen["loads"], &seen["fits"]]
            .map(ToString::to_string),
        ["\"1 finding\"", "1", "5", "0", "true"]
    );
    assert!(seen["reproduce"].as_str().unwrap().contains("<img src=x"));
    assert!(
        Path::new(&seen["link"].as_str().unwrap().replace("&gt;", ">").replace("&amp;", "&"))
            .exists(),
        "{seen}"
    );
    assert!(
        seen["never"][1].as_str().unwrap().contains("jump table")
            && seen["never"][4].as_str().unwrap().contains("switches"),
        "{seen}"
    );
    assert!(seen["rows"].as_array().unwrap().iter().all(|rows| rows.as_u64() > Some(2)));
}
