//! Where commands come from: scripts and flags first, and then a terminal or a pipe.

use std::collections::VecDeque;
use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use wavesmith::inspect::{Code, printable};
use wavesmith_diagnostics::{Diagnostic, Source, Span, Style, read_file};

use super::Reply;
use super::commands::COMMANDS;
use super::info::TOPICS;
use super::screen::{FAINT, paint, say};
use crate::failure::{Failure, Outcome, tell};
use crate::output;

const PROMPT: &str = "(wavesmith) ";
const MAX_NESTING: usize = 16;
const MAX_HISTORY: usize = 1000;

#[derive(Default)]
struct Scripted {
    text: String,
    span: Option<Span>,
    /// How many scripts it is within.
    nesting: usize,
}

enum Afterwards {
    Terminal(Box<Editor<Vocabulary, FileHistory>>),
    Pipe,
    Nothing,
}

pub struct Prompt {
    scripted: VecDeque<Scripted>,
    /// The last line, if it was scripted.
    current: Scripted,
    afterwards: Afterwards,
    /// What an empty line at a terminal stands for.
    pub repeat: String,
}

fn history_file() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("wavesmith/history"))
}

/// A history that cannot be read or kept is no reason to stop.
fn open_terminal(code: &Code) -> rustyline::Result<Afterwards> {
    let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.max_history_size(MAX_HISTORY)?.build())?;
    let parameters = code.kernel.parameters().into_iter().flatten().filter_map(|it| it.name.map(printable));
    editor.set_helper(Some(Vocabulary(code.labels().iter().map(|(_, name)| name.clone()).chain(parameters).collect())));
    if let Some(path) = history_file() {
        _ = path.parent().map(std::fs::create_dir_all);
        _ = editor.load_history(&path);
    }
    Ok(Afterwards::Terminal(editor.into()))
}

impl Prompt {
    pub fn new(scripts: &[PathBuf], commands: &[String], is_batch: bool, code: &Code) -> Outcome<Self> {
        let afterwards = match () {
            () if is_batch => Afterwards::Nothing,
            () if io::stdin().is_terminal() => open_terminal(code).map_err(Failure::input)?,
            () => Afterwards::Pipe,
        };
        let scripted = commands.iter().map(|text| Scripted { text: text.clone(), ..Scripted::default() }).collect();
        let mut prompt = Self { scripted, current: Scripted::default(), afterwards, repeat: String::new() };
        scripts.iter().rev().try_for_each(|path| prompt.include(path)).map_err(Failure::input)?;
        Ok(prompt)
    }

    pub fn is_interactive(&self) -> bool {
        matches!(self.afterwards, Afterwards::Terminal(_))
    }

    /// Puts the lines of a file before any others.
    pub fn include(&mut self, path: &Path) -> Reply {
        let nesting = self.current.nesting + 1;
        if nesting > MAX_NESTING {
            return Err(format!("scripts can be nested at most {MAX_NESTING} deep"));
        }
        output::protect(path);
        let bytes = read_file(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let source = Source::from_bytes(path.display().to_string(), bytes);
        let mut start = source.text().len();
        for line in source.text().split_inclusive('\n').rev() {
            start -= line.len();
            let first = start + line.len() - line.trim_start().len();
            let span = Some(Span::new(&source, first..first + line.trim().len()));
            self.scripted.push_front(Scripted { text: line.into(), span, nesting });
        }
        Ok(())
    }

    /// The next line, without its comment. One that nobody has typed is shown as if they had.
    pub fn read(&mut self) -> Option<String> {
        let scripted = self.scripted.pop_front();
        let text = scripted.as_ref().map(|line| line.text.clone());
        self.current = scripted.unwrap_or_default();
        let text = match (text, &mut self.afterwards) {
            (Some(text), _) => text,
            (None, Afterwards::Nothing) => return None,
            (None, Afterwards::Pipe) => String::from_utf8_lossy(&io::stdin().lock().split(b'\n').next()?.ok()?).into(),
            (None, Afterwards::Terminal(editor)) => {
                let line = editor.readline(PROMPT);
                _ = history_file().map(|path| editor.append_history(&path));
                return match line {
                    Ok(line) if line.trim().is_empty() => Some(self.repeat.clone()),
                    Ok(line) => Some(without_comment(&line)),
                    Err(ReadlineError::Interrupted) => Some(String::new()),
                    Err(_) => None,
                };
            }
        };
        let line = without_comment(&text);
        if !line.is_empty() {
            say(paint(FAINT, PROMPT) + &printable(&line));
        }
        Some(line)
    }

    pub fn abandon_scripts(&mut self) {
        self.scripted.clear();
    }

    /// Reports that the last line was wrong, which ends any script. Says whether other lines may follow.
    pub fn complain(&mut self, why: String) -> bool {
        let mut diagnostic = Diagnostic::error(why);
        diagnostic.span = self.current.span.take();
        tell(diagnostic.render(Style::Colour));
        self.abandon_scripts();
        !matches!(self.afterwards, Afterwards::Nothing)
    }
}

fn without_comment(line: &str) -> String {
    line.split('#').next().unwrap_or_default().trim_start_matches('\u{feff}').trim().into()
}

/// The kernel's labels and parameters.
struct Vocabulary(Vec<String>);

impl Completer for Vocabulary {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..position].rfind([' ', '*', '(', '+']).map_or(0, |at| at + 1);
        let mut words: Vec<_> = match line[..start].trim() {
            "" | "h" | "help" => COMMANDS.iter().flat_map(|(_, group)| *group).map(|it| it.name()).collect(),
            "i" | "info" => TOPICS.iter().map(|(name, _)| *name).collect(),
            _ => self.0.iter().map(String::as_str).collect(),
        };
        words.retain(|word| word.starts_with(&line[start..position]));
        words.sort_unstable();
        words.dedup();
        Ok((start, words.into_iter().map(|word| format!("{word} ")).collect()))
    }
}

impl rustyline::hint::Hinter for Vocabulary {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Vocabulary {}
impl rustyline::validate::Validator for Vocabulary {}
impl rustyline::Helper for Vocabulary {}
