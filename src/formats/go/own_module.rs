//! Which of the modules in a Go program's stacks is the program's own.
//!
//! A file in the module cache or under `vendor` is a dependency's, and that is usually enough. It is not
//! when the program was built without modules, when it was installed at a version itself, or when its
//! `main` does nothing but call the module that has all the code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::formats::names;
use crate::model::{Frame, FrameRole, StackId, Symbols};

/// A `main` package that shows in no more stacks than this only starts the program.
const MAX_LAUNCHER_STACKS: usize = 2;

/// What the stacks show of the user's code.
#[derive(Default)]
struct Survey {
    /// The packages of each module that has a host in its path.
    modules: BTreeMap<String, BTreeSet<String>>,
    has_dependencies: bool,
    has_own_library: bool,
    main_stacks: usize,
    main_files: BTreeSet<Arc<str>>,
    /// The module that `main` calls, if any.
    launched: Option<String>,
}

/// The prefixes of the program's own functions. Empty if the paths of the files already tell.
pub fn prefixes(symbols: &Symbols) -> Vec<String> {
    let survey = Survey::of(symbols);
    let is_settled = survey.has_dependencies && survey.has_own_library;
    let Some(module) = survey.own_module().filter(|_| !is_settled) else { return Vec::new() };
    vec!["main.".into(), format!("{module}."), format!("{module}/")]
}

impl Survey {
    fn of(symbols: &Symbols) -> Self {
        let (mut survey, mut seen) = (Self::default(), rustc_hash::FxHashSet::default());
        let is_main = |frame: &Frame| symbols.text(frame.function).starts_with("main.");
        for frames in (0..symbols.stack_count()).map(|stack| symbols.frames(StackId(stack))) {
            let user_code = || frames.iter().filter(|frame| frame.role.is_user_code());
            for frame in user_code().filter(|frame| seen.insert(frame.function)) {
                survey.add_function(symbols, frame, is_main(frame));
            }
            if user_code().next_back().is_some_and(is_main) {
                survey.main_stacks += 1;
                let called =
                    user_code().rfind(|frame| !is_main(frame)).map(|frame| symbols.text(frame.function));
                let module = called.as_deref().and_then(names::go_module).map(String::from);
                survey.launched = survey.launched.max(module);
            }
        }
        survey
    }

    fn add_function(&mut self, symbols: &Symbols, frame: &Frame, is_main: bool) {
        let function = symbols.text(frame.function);
        if is_main {
            self.main_files.insert(symbols.text(frame.file));
            return;
        }
        self.has_dependencies |=
            frame.role == FrameRole::Dependency && symbols.text(frame.file).contains('/');
        self.has_own_library |= frame.role == FrameRole::Own;
        if let Some(module) = names::go_module(&function) {
            self.modules.entry(module.into()).or_default().insert(names::package(&function).into());
        }
    }

    fn own_module(&self) -> Option<&String> {
        let holds_main = |module: &&String| {
            let folders = [format!("{module}/"), format!("{module}@")];
            self.main_files.iter().any(|file| folders.iter().any(|folder| file.contains(folder)))
        };
        let largest =
            || self.modules.iter().max_by_key(|(_, packages)| packages.len()).map(|(module, _)| module);
        self.modules.keys().find(holds_main).or_else(|| match self.main_stacks {
            ..=MAX_LAUNCHER_STACKS if self.has_dependencies => self.launched.as_ref().or_else(largest),
            _ if self.has_dependencies => None,
            _ => largest(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::standard_library::frame_role;
    use super::*;

    fn own_module(stacks: &[&[(&str, &str)]]) -> Option<String> {
        let symbols = Symbols::default();
        let frame = |&(function, file): &(&str, &str)| Frame {
            function: symbols.label(function),
            file: symbols.label(file),
            line: 1,
            role: frame_role(function, file),
        };
        for stack in stacks {
            symbols.stack(&stack.iter().map(frame).collect::<Vec<_>>());
        }
        prefixes(&symbols).pop()
    }

    const ZAP: (&str, &str) = ("go.uber.org/zap.(*Logger).Info", "go.uber.org/zap@v1.27.0/logger.go");

    #[test]
    fn a_main_that_only_calls_a_versioned_module_makes_that_the_programs_own() {
        let run = ("github.com/a/shop/v2/cmd.Run", "github.com/a/shop/v2@v2.1.0/cmd/run.go");
        assert_eq!(own_module(&[&[ZAP, run, ("main.main", "build/main.go")]]).unwrap(), "github.com/a/shop/");
    }

    #[test]
    fn a_program_that_is_all_in_main_keeps_its_dependencies() {
        let stacks =
            ["main.main", "main.serve", "main.flush"].map(|function| [ZAP, (function, "shop/main.go")]);
        assert_eq!(own_module(&[&stacks[0], &stacks[1], &stacks[2]]), None);
    }

    #[test]
    fn without_versions_the_path_of_main_tells() {
        let zap = ("go.uber.org/zap.New", "/src/go.uber.org/zap/logger.go");
        let store = ("github.com/a/shop/store.Put", "/src/github.com/a/shop/store/put.go");
        let main = ("main.main", "/src/github.com/a/shop/cmd/main.go");
        assert_eq!(own_module(&[&[store, zap, main]]).unwrap(), "github.com/a/shop/");
    }
}
