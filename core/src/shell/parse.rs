//! Cuts a shell command line into its simple commands.

use std::iter::Peekable;
use std::str::Chars;

/// What comes after a command.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Then {
    /// `;`, a new line, or the end.
    #[default]
    Next,
    And,
    Or,
    Pipe,
    Background,
}

#[derive(Debug, Default, Clone)]
pub struct Command {
    /// Without quotes, redirections, and the variables and keywords in front.
    pub words: Vec<String>,
    pub then: Then,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// One of those redirections adds to its file, which so may have been there.
    pub appends: bool,
    /// The file that its input is redirected from.
    pub input_file: Option<String>,
    /// The text of its here-document or here-string.
    pub document: Option<String>,
    /// The parentheses around it, each by a number of its own. A `cd` lasts until its parenthesis closes.
    pub subshells: Vec<usize>,
}

impl Command {
    /// The program, without its folder or a Windows extension.
    pub fn program(&self) -> &str {
        program_in(self.words.first().map_or("", String::as_str))
    }

    pub fn starts_with(&self, words: &str) -> bool {
        let own = std::iter::once(self.program()).chain(self.words.iter().skip(1).map(String::as_str));
        own.take(words.split(' ').count()).eq(words.split(' '))
    }
}

pub fn program_in(word: &str) -> &str {
    let name = crate::paths::last_part(word);
    [".exe", ".cmd", ".bat"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

pub fn commands(line: &str) -> Vec<Command> {
    let mut parser = Parser {
        rest: line.chars().peekable(),
        done: Vec::new(),
        current: Command::default(),
        subshells: Vec::new(),
        opened: 0,
        has_closed_group: false,
        documents: Vec::new(),
    };
    while parser.step().is_some() {}
    parser.end_command(Then::Next);
    // `bash -c '…'` on its own is the line inside it.
    match parser.done.as_slice() {
        [only]
            if matches!(only.program(), "bash" | "sh" | "zsh")
                && only.words.len() == 3
                && only.words[1].ends_with('c') =>
        {
            commands(&only.words[2])
        }
        _ => parser.done,
    }
}

struct Parser<'a> {
    rest: Peekable<Chars<'a>>,
    done: Vec<Command>,
    current: Command,
    subshells: Vec<usize>,
    opened: usize,
    /// The current command is only the end of a group or a loop, and any redirections of that.
    has_closed_group: bool,
    /// The here-documents that start on the next line: the number of each one's command, and its end marker.
    documents: Vec<(usize, String)>,
}

impl Parser<'_> {
    fn step(&mut self) -> Option<()> {
        let next = *self.rest.peek()?;
        if !ends_word(next) && next != '#' {
            let word = self.word();
            self.push(word);
            return Some(());
        }
        self.rest.next();
        match next {
            '#' => while self.rest.next_if(|c| *c != '\n').is_some() {},
            '\n' => {
                self.end_command(Then::Next);
                self.read_documents();
            }
            ';' => self.end_command(Then::Next),
            '&' if self.takes('&') => self.end_command(Then::And),
            '&' if self.takes('>') => self.redirection('>'),
            '&' => self.end_command(Then::Background),
            '|' if self.takes('|') => self.end_command(Then::Or),
            '|' => {
                self.takes('&');
                self.end_command(Then::Pipe);
            }
            '<' | '>' => self.redirection(next),
            '(' => {
                self.opened += 1;
                self.subshells.push(self.opened);
            }
            ')' => drop(self.subshells.pop()),
            _ => {}
        }
        Some(())
    }

    fn takes(&mut self, wanted: char) -> bool {
        self.rest.next_if_eq(&wanted).is_some()
    }

    fn push(&mut self, word: String) {
        const KEYWORDS: [&str; 11] = ["if", "then", "else", "elif", "fi", "do", "done", "while", "until", "{", "}"];
        let is_descriptor = matches!(word.as_str(), "0" | "1" | "2") && matches!(self.rest.peek(), Some('<' | '>'));
        let is_lead_in = self.current.words.is_empty() && (is_assignment(&word) || KEYWORDS.contains(&word.as_str()));
        self.has_closed_group |= is_lead_in && matches!(word.as_str(), "}" | "done" | "fi");
        if !word.is_empty() && !is_descriptor && !is_lead_in {
            if self.current.words.is_empty() {
                self.current.subshells = self.open_subshells();
            }
            self.current.words.push(word);
        }
    }

    fn open_subshells(&self) -> Vec<usize> {
        self.subshells.iter().take(16).copied().collect()
    }

    fn end_command(&mut self, then: Then) {
        let mut command = Command { then, ..std::mem::take(&mut self.current) };
        let has_closed_group = std::mem::take(&mut self.has_closed_group);
        if command.words.is_empty() && !command.outputs.is_empty() {
            match self.done.last_mut().filter(|_| has_closed_group) {
                Some(last) => last.outputs.append(&mut command.outputs),
                // A redirection that stands alone still empties its file.
                None => (command.words, command.subshells) = (vec![":".into()], self.open_subshells()),
            }
        }
        match self.done.last_mut() {
            _ if !command.words.is_empty() => self.done.push(command),
            // As in `{ a; } | b`.
            Some(last) if last.then == Then::Next && then != Then::And => last.then = then,
            _ => {}
        }
    }

    fn redirection(&mut self, direction: char) {
        let is_doubled = self.takes(direction);
        let is_document = direction == '<' && is_doubled && !self.takes('<');
        let is_to_descriptor = self.takes('&');
        self.takes('|');
        while self.rest.next_if(|c| matches!(c, ' ' | '\t') || is_document && *c == '-').is_some() {}
        let target = self.word();
        match direction {
            _ if is_document => self.documents.push((self.done.len(), target)),
            _ if is_to_descriptor || target.is_empty() || target.starts_with("/dev/") => {}
            '>' => {
                self.current.outputs.push(target);
                self.current.appends |= is_doubled;
            }
            _ if is_doubled => self.current.document = Some(target),
            _ => self.current.input_file = Some(target),
        }
    }

    fn read_documents(&mut self) {
        for (number, marker) in std::mem::take(&mut self.documents) {
            let mut text = String::new();
            while self.rest.peek().is_some() {
                let start = text.len();
                text.extend(self.rest.by_ref().take_while(|c| *c != '\n'));
                if text[start..].trim() == marker {
                    text.truncate(start);
                    break;
                }
                text.push('\n');
            }
            if let Some(command) = self.done.get_mut(number) {
                command.document = Some(text);
            }
        }
    }

    fn word(&mut self) -> String {
        let mut word = String::new();
        while let Some(next) = self.rest.next_if(|c| !ends_word(*c)) {
            match next {
                '\\' => word.extend(self.rest.next().filter(|c| *c != '\n')),
                '\'' | '`' => word.extend(self.rest.by_ref().take_while(|c| *c != next)),
                '"' => self.double_quoted(&mut word),
                '$' if self.takes('(') => self.substitution(&mut word),
                _ => word.push(next),
            }
        }
        word
    }

    fn double_quoted(&mut self, word: &mut String) {
        while let Some(next) = self.rest.next().filter(|c| *c != '"') {
            match next {
                '\\' => word.push(self.rest.next_if(|c| matches!(c, '"' | '\\' | '$' | '`')).unwrap_or('\\')),
                '$' if self.takes('(') => self.substitution(word),
                _ => word.push(next),
            }
        }
    }

    /// What runs inside `$(…)` is part of a word, and no command of the line.
    fn substitution(&mut self, word: &mut String) {
        word.push_str("$(");
        let mut depth = 1;
        while depth > 0
            && let Some(next) = self.rest.next()
        {
            depth += i32::from(next == '(') - i32::from(next == ')');
            word.push(next);
        }
    }
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || matches!(c, ';' | '&' | '|' | '<' | '>' | '(' | ')')
}
