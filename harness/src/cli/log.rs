//! Filters the log by stage. An event belongs to the stage that is running, so a pass only has to call
//! `tracing::debug!`.

use anyhow::{anyhow, ensure};
use clap::Args;
use phizz_subjects::pipeline::is_stage_name;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Filter, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

#[derive(Args)]
pub(super) struct LogFlag {
    /// Log to standard error: `info` names the functions that each stage changes, `debug` each rewrite, and
    /// `trace` gives the code. A class is a stage, as in `info,sccp=debug`
    #[arg(long, global = true, env = "PHIZZ_LOG", value_name = "[CLASS=]LEVEL,...", value_parser = parse, display_order = 900)]
    log: Option<Classes>,
}

impl LogFlag {
    pub(super) fn start(self) -> anyhow::Result<()> {
        let Some(classes) = self.log else { return Ok(()) };
        let lines = tracing_subscriber::fmt::layer()
            .without_time()
            .with_target(false)
            .with_writer(|| phizz_process::Diagnostics);
        Ok(tracing::subscriber::set_global_default(
            Registry::default().with(lines.with_filter(classes)),
        )?)
    }
}

#[derive(Clone, Default)]
struct Classes {
    named: Vec<(String, LevelFilter)>,
    others: Option<LevelFilter>,
}

fn parse(text: &str) -> anyhow::Result<Classes> {
    let level = |name: &str| {
        name.parse().map_err(|_| anyhow!("`{name}` is not a level: off, info, debug or trace"))
    };
    let mut classes = Classes::default();
    for setting in text.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        match setting.split_once('=') {
            Some((class, name)) => {
                ensure!(
                    is_stage_name(class),
                    "there is no stage `{class}`; see `phizz list passes`"
                );
                classes.named.push((class.to_owned(), level(name)?));
            }
            None => classes.others = Some(level(setting)?),
        }
    }
    Ok(classes)
}

/// Each stage's span keeps its level.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Filter<S> for Classes {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut class = String::new();
        attributes
            .record(&mut |_: &Field, value: &dyn std::fmt::Debug| class = format!("{value:?}"));
        if let Some((span, &(_, level))) =
            context.span(id).zip(self.named.iter().rfind(|(name, _)| *name == class))
        {
            span.extensions_mut().insert(level);
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, context: &Context<'_, S>) -> bool {
        let level = context
            .lookup_current()
            .and_then(|span| span.extensions().get::<LevelFilter>().copied());
        metadata.is_span() || level.or(self.others).is_some_and(|level| *metadata.level() <= level)
    }
}
