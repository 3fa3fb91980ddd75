//! `tracedive info`: what the scan alone can tell, or what the file is made of.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::context::Context;
use super::error::UsageError;
use crate::report::contents::{self, Contents};
use crate::report::{Output, info};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take several files as one trace, and tell how each is placed
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    listing: Listing,
    /// Print JSON: one line, or one for each string or stack
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
struct Listing {
    /// Instead, give the count and the bytes of each type of event
    #[arg(long)]
    breakdown: bool,
    /// Instead, list the strings
    #[arg(long)]
    strings: bool,
    /// Instead, list the stacks
    #[arg(long)]
    stacks: bool,
}

pub fn run(
    Arguments { files, merge, listing, json }: &Arguments,
    context: &Context,
) -> anyhow::Result<ExitCode> {
    if files.len() > 1 && !merge {
        return Err(UsageError("info takes one file, or several with --merge".into()).into());
    }
    let (inputs, file) = (context.scan(files)?, &super::files::label(files));
    let range = context.range(file, &inputs)?;
    let mut output = context.output();
    if listing.breakdown || listing.strings || listing.stacks {
        list(listing, &Contents { path: file, inputs: &inputs, range, json: *json }, context, &mut output)?;
    } else if *json {
        info::write_json(file, &inputs, range, &mut output)?;
    } else {
        info::write_text(file, &inputs, range, &mut output)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn list(
    listing: &Listing,
    contents: &Contents,
    context: &Context,
    output: &mut Output,
) -> anyhow::Result<()> {
    let Contents { path, inputs, range, .. } = *contents;
    if !listing.breakdown && inputs.generations().is_none() {
        // A format without tables of its own has the strings and stacks that a replay finds.
        context.job(path, "indexing", |progress| inputs.replay(progress))?;
    }
    let (what, count) = if listing.breakdown {
        let sizes =
            context.job(path, "counting", |progress| Ok(contents::breakdown(inputs, range, progress)))?;
        contents.write_breakdown(&sizes, output)?;
        ("events", sizes.len())
    } else if listing.strings {
        ("strings", contents.write_strings(output)?)
    } else {
        ("stacks", contents.write_stacks(output)?)
    };
    if count == 0 {
        context.note(path, &format!("there are no {what} to list"));
    }
    context.warn(path, &inputs.meta.warnings);
    Ok(())
}
