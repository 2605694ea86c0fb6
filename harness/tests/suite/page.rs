//! A finding's page, in a real browser. `.ci/run` installs Chromium and runs this.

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

#[test]
#[ignore = "needs Chromium, as `chromium` or as $CHROMIUM"]
fn the_page_shows_the_fault_and_follows_values() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let mut reduce = command("reduce - --plant load-across-store --page");
    reduce.arg(&page).arg("-o").arg(folder.path().join(HOSTILE_NAME));
    finish(reduce, PROGRAM).expect(0);
    std::fs::write(&page, std::fs::read_to_string(&page).unwrap() + PROBE).unwrap();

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
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
        .output()
        .unwrap();
    let dump = String::from_utf8(output.stdout).unwrap();
    let seen: serde_json::Value =
        serde_json::from_str(&dump.split("SEEN").nth(1).unwrap().replace("&lt;", "<")).unwrap();

    let list = |name: &str| {
        seen[name].as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(
        [list("atFirst"), list("afterClick"), list("afterSecondClick")],
        [vec!["%new"], vec!["%new", "%old"], vec!["%new"]]
    );
    assert_eq!(
        (list("guilty"), list("folded")),
        (vec!["gvn (guilty)"], vec!["deconstruct (no change)"])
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
