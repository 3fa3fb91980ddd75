//! `tracedive man`: one page with every command, so that there is one file to install.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, Command};
use clap_mangen::Man;

use super::context::Context;

pub fn run(program: Command, context: &Context) -> anyhow::Result<ExitCode> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let page = Man::new(program.clone());
    let mut output = context.output();
    page.render_title(&mut output)?;
    page.render_name_section(&mut output)?;
    page.render_synopsis_section(&mut output)?;
    page.render_description_section(&mut output)?;
    page.render_options_section(&mut output)?;
    writeln!(output, ".SH COMMANDS")?;
    for command in program.get_subcommands() {
        writeln!(output, ".SS {}", command.get_name())?;
        write_command(command, &mut output)?;
    }
    page.render_extra_section(&mut output)?;
    page.render_version_section(&mut output)?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// A command's own sections, as paragraphs.
fn write_command(command: &Command, output: &mut dyn Write) -> io::Result<()> {
    let is_shared = |argument: &Arg| argument.is_global_set() || argument.get_id() == "help";
    let page = Man::new(
        command
            .clone()
            .mut_args(|argument| if is_shared(&argument) { argument.hide(true) } else { argument }),
    );
    let mut roff = Vec::new();
    page.render_synopsis_section(&mut roff)?;
    page.render_description_section(&mut roff)?;
    page.render_options_section(&mut roff)?;
    let roff = String::from_utf8_lossy(&roff);
    roff.lines()
        .try_for_each(|line| writeln!(output, "{}", if line.starts_with(".SH") { ".PP" } else { line }))
}
