//! Fits the header of a Cranelift test to the command that it failed under.

/// `test` with the settings that `command` gives to `--set`. Unless it `runs`, it is only compiled.
pub(super) fn fitted(test: &str, command: &str, runs: bool) -> String {
    let words = Vec::from_iter(command.split(|c: char| c.is_whitespace() || "'\"".contains(c)));
    let lists = words.windows(2).filter_map(|pair| match pair[0] {
        "--set" => Some(pair[1]),
        _ => pair[1].strip_prefix("--set="),
    });
    // The others are extensions, or the names of processors.
    let is_shared = |setting: &&str| {
        let name = setting.split('=').next().unwrap_or_default();
        cranelift_codegen::settings::builder().iter().any(|shared| shared.name == name)
    };
    let (shared, own): (Vec<&str>, Vec<&str>) =
        lists.flat_map(|list| list.split(',')).partition(is_shared);
    let fit = |line: &str| match line {
        "test interpret" if !runs => String::new(),
        "test run" if !runs => "test compile\n".to_owned(),
        _ if line.starts_with("target ") => {
            let settings = String::from_iter(shared.iter().map(|it| format!("set {it}\n")));
            format!("{settings}{}\n", [&[line], &own[..]].concat().join(" "))
        }
        _ => format!("{line}\n"),
    };
    test.lines().map(fit).collect()
}
