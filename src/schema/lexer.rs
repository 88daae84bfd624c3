//! Splits DDL into tokens, and walks them with brackets as single steps.

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// A keyword or an unquoted name, in upper case.
    Word(String),
    Quoted(String),
    Number(u32),
    /// A string literal. Its content never matters here.
    Text,
    Symbol(char),
}

/// Never fails: an unfinished string or comment runs to the end.
pub fn tokenize(mut sql: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_whitespace() || c == '\0');
        let Some(first) = sql.chars().next() else { return tokens };
        let until = |text, end| str::split_once(text, end).unwrap_or((text, ""));
        sql = if let Some(comment) = sql.strip_prefix("--") {
            until(comment, "\n").1
        } else if let Some(comment) = sql.strip_prefix("/*") {
            until(comment, "*/").1
        } else if let Some(name) = sql.strip_prefix('"') {
            let (name, rest) = until(name, "\"");
            tokens.push(Token::Quoted(name.into()));
            rest
        } else if let Some(text) = sql.strip_prefix('\'') {
            // A doubled quote reads as two strings in a row, which is as good.
            tokens.push(Token::Text);
            until(text, "'").1
        } else if first.is_ascii_digit() {
            let (digits, rest) = split_while(sql, |c| c.is_ascii_digit());
            tokens.push(Token::Number(digits.parse().unwrap_or(u32::MAX)));
            rest
        } else if first.is_alphabetic() {
            let (word, rest) = split_while(sql, |c| c.is_alphanumeric() || "_$#".contains(c));
            let word: String = word.chars().map(upper_case).collect();
            match rest.strip_prefix('\'') {
                Some(text) if word == "Q" || word == "NQ" => {
                    tokens.push(Token::Text);
                    after_q_string(text)
                }
                _ => {
                    tokens.push(Token::Word(word));
                    rest
                }
            }
        } else {
            tokens.push(Token::Symbol(first));
            &sql[first.len_utf8()..]
        };
    }
}

/// Oracle maps one character to one, so `ß` stays.
fn upper_case(letter: char) -> char {
    let mut upper = letter.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(letter) } else { letter }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn after_q_string(text: &str) -> &str {
    let mut chars = text.chars();
    let close = match chars.next() {
        Some('[') => ']',
        Some('(') => ')',
        Some('{') => '}',
        Some('<') => '>',
        Some(same) => same,
        None => return "",
    };
    chars.as_str().split_once(&format!("{close}'")).map_or("", |(_, rest)| rest)
}

#[derive(Debug, Clone, Copy)]
pub struct Tokens<'a>(pub &'a [Token]);

impl<'a> Tokens<'a> {
    pub fn is_empty(&self) -> bool {
        matches!(self.0, [] | [Token::Symbol(';'), ..])
    }

    /// Takes these keywords, if all of them come next.
    pub fn eat(&mut self, words: &str) -> bool {
        let mut rest = self.0;
        for expected in words.split(' ') {
            match rest {
                [Token::Word(word), tail @ ..] if word == expected => rest = tail,
                _ => return false,
            }
        }
        self.0 = rest;
        true
    }

    pub fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    pub fn at_any(&self, choices: &[&str]) -> bool {
        self.clone().eat_any(choices)
    }

    /// Whether these keywords come anywhere further on, outside brackets.
    pub fn contains(mut self, words: &str) -> bool {
        self.skip_past(words)
    }

    pub fn skip_past(&mut self, words: &str) -> bool {
        while !self.is_empty() {
            if self.eat(words) {
                return true;
            }
            self.skip();
        }
        false
    }

    pub fn symbol(&mut self, symbol: char) -> bool {
        self.take(|token| (*token == Token::Symbol(symbol)).then_some(())).is_some()
    }

    pub fn number(&mut self) -> Option<u32> {
        self.take(|token| if let Token::Number(number) = token { Some(*number) } else { None })
    }

    pub fn name(&mut self) -> Option<String> {
        self.take(|token| if let Token::Word(name) | Token::Quoted(name) = token { Some(name.clone()) } else { None })
    }

    /// `[owner.]name`
    pub fn qualified_name(&mut self) -> Option<(Option<String>, String)> {
        let first = self.name()?;
        Some(if self.symbol('.') { (Some(first), self.name()?) } else { (None, first) })
    }

    /// The inside of the brackets that come next.
    pub fn group(&mut self) -> Option<Self> {
        let inside = self.0.strip_prefix(&[Token::Symbol('(')])?;
        let mut depth = 1;
        let end = inside.iter().position(|token| {
            depth += i32::from(*token == Token::Symbol('(')) - i32::from(*token == Token::Symbol(')'));
            depth == 0
        });
        // Brackets that never close take the rest, so that skipping stays linear.
        self.0 = end.map_or(&[], |end| &inside[end + 1..]);
        Some(Self(&inside[..end?]))
    }

    /// A list of names in brackets. Anything else in it, such as an expression, gives `None`.
    pub fn names(&mut self) -> Option<Vec<String>> {
        let plain_name = |mut item: Tokens| {
            let name = item.name()?;
            item.eat("ASC");
            item.is_empty().then_some(name)
        };
        self.group().filter(|list| !list.is_empty())?.items().map(plain_name).collect()
    }

    /// Passes one token, or one pair of brackets with all they hold.
    pub fn skip(&mut self) {
        if self.0.first() == Some(&Token::Symbol('(')) {
            self.group();
        } else {
            self.take(|_| Some(()));
        }
    }

    /// The tokens up to the first place, outside brackets, where `stop` holds.
    pub fn take_until(&mut self, stop: impl Fn(&Self) -> bool) -> Self {
        let start = self.0;
        while !self.is_empty() && !stop(self) {
            self.skip();
        }
        Self(&start[..start.len() - self.0.len()])
    }

    /// The parts between commas.
    pub fn items(mut self) -> impl Iterator<Item = Tokens<'a>> {
        std::iter::from_fn(move || {
            let item = (!self.is_empty()).then(|| self.take_until(|rest| rest.clone().symbol(',')));
            self.symbol(',');
            item
        })
    }

    fn take<T>(&mut self, read: impl FnOnce(&Token) -> Option<T>) -> Option<T> {
        let (first, rest) = self.0.split_first()?;
        read(first).inspect(|_| self.0 = rest)
    }
}
