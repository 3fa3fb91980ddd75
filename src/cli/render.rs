//! `tracedive render`: the viewer's settled screen, as text.

use std::io::Write;
use std::process::ExitCode;

use super::context::Context;
use super::error::UsageError;
use super::view::OpenArguments;
use crate::tui::canvas::Size;
use crate::tui::run::replay_keys;
use crate::tui::{keys, screen};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    opening: OpenArguments,
    /// Columns
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = clap::value_parser!(u16).range(1..=1000))]
    width: u16,
    /// Rows
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..=1000))]
    height: u16,
    /// Keys to press first, as in 'ww<Down><Enter>'
    #[arg(
        long,
        value_name = "KEYS",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    keys: String,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let keys = keys::parse(&arguments.keys).map_err(|cause| UsageError(format!("--keys: {cause}")))?;
    let size = Size { width: arguments.width.into(), height: arguments.height.into() };
    let app = replay_keys(arguments.opening.launch(context)?, size, &keys)
        .map_err(|failure| arguments.opening.explain(failure))?;
    let mut output = context.output();
    output.write_all(screen::as_text(&app.render(), context.look).as_bytes())?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}
