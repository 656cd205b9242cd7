//! Turns text into sqlparser's syntax tree, for rules and for queries.

use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{BinaryOperator, Expr, Statement, VisitMut, visit_expressions_mut};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{Error, Result};
use crate::guard::guarded;

/// `a + b + …` is a tree as deep as it is long, and even dropping one recurses. These two go together.
const MOST_WORDS: usize = 100_000;
const STACK_BYTES: usize = 256 << 20;

/// polars recurses over an expression, on threads whose stacks are not ours to size.
pub const MOST_DEPTH: usize = 128;

const MOST_NESTING: usize = 200;
const DISTINCT: &str = "is_distinct_from";
const NOT_DISTINCT: &str = "is_not_distinct_from";

/// Runs `work` on a stack that holds the deepest tree that this file makes.
pub fn with_deep_stack<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    guarded(|| stacker::maybe_grow(STACK_BYTES, STACK_BYTES + (8 << 20), work))
}

/// Runs a program's work on a stack that holds the deepest SQL. Otherwise each condition maps a stack for itself.
pub fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES + (64 << 20), work)
}

pub fn expression(text: &str) -> Result<Expr> {
    parse(text, |parser| parser.parse_expr())
}

pub fn statement(text: &str) -> Result<Statement> {
    parse(text, |parser| {
        let statement = parser.parse_statement()?;
        while parser.consume_token(&Token::SemiColon) {}
        Ok(statement)
    })
}

fn parse<T: VisitMut>(text: &str, read: fn(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let mut tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location().map_err(Error::usage)?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let is_listed = |token: &Token| matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_));
    if tokens.iter().filter(|token| !is_listed(&token.token)).count() > MOST_WORDS {
        return Err(Error::usage("it is too long").with_hint("list values with IN (…), which has no limit"));
    }
    if nests_too_deeply(&tokens) {
        return Err(too_deep());
    }
    let mut parser = Parser::new(&GenericDialect)
        .with_options(ParserOptions::new().with_trailing_commas(true))
        .with_recursion_limit(MOST_NESTING)
        .with_tokens_with_locations(distinct_as_operator(&tokens));
    let mut tree = read(&mut parser).map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => Error::usage(message),
    })?;
    let rest = parser.peek_token();
    if rest.token != Token::EOF {
        return Err(Error::usage(format!("unexpected `{}`{}", rest.token, rest.span.start)));
    }
    let _ = visit_expressions_mut(&mut tree, |expression| {
        restore_distinct(expression);
        ControlFlow::<()>::Continue(())
    });
    Ok(tree)
}

/// The parser limits how deeply expressions nest, but not types such as `INT[][]` and `ARRAY<ARRAY<…>>`, nor intervals.
fn nests_too_deeply(tokens: &[TokenWithSpan]) -> bool {
    let (mut brackets, mut levels) = (0_usize, 0);
    tokens.iter().map(|token| &token.token).tuple_windows().any(|pair| {
        match pair {
            (Token::LParen, _) => brackets += 1,
            (Token::RParen, _) => brackets = brackets.saturating_sub(1),
            (Token::RBracket, Token::LBracket) => levels += 1,
            (Token::Word(word), Token::Lt) if [Keyword::ARRAY, Keyword::STRUCT].contains(&word.keyword) => levels += 1,
            (Token::Word(word), Token::Word(next)) if [word.keyword, next.keyword] == [Keyword::INTERVAL; 2] => {
                levels += 1
            }
            _ => {}
        }
        brackets > MOST_NESTING || levels > MOST_DEPTH
    })
}

pub fn too_deep() -> Error {
    Error::usage("it is nested too deeply").with_hint("write it in smaller parts")
}

/// sqlparser reads `a IS DISTINCT FROM b AND c` as `a IS DISTINCT FROM (b AND c)`. Written as `OPERATOR(name)`, the
/// same words bind as a comparison does.
fn distinct_as_operator(mut rest: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let keyword =
        |token: &TokenWithSpan| if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
    let mut tokens = Vec::new();
    while let Some(first) = rest.first() {
        let (name, length) = match rest.iter().take(4).map(keyword).collect::<Vec<_>>()[..] {
            [Keyword::IS, Keyword::DISTINCT, Keyword::FROM, ..] => (Some(DISTINCT), 3),
            [Keyword::IS, Keyword::NOT, Keyword::DISTINCT, Keyword::FROM] => (Some(NOT_DISTINCT), 4),
            _ => (None, 1),
        };
        match name {
            Some(name) => {
                let operator =
                    [Token::make_keyword("OPERATOR"), Token::LParen, Token::make_word(name, None), Token::RParen];
                tokens.extend(operator.map(|token| TokenWithSpan::new(token, first.span)));
            }
            None => tokens.push(first.clone()),
        }
        rest = &rest[length..];
    }
    tokens
}

fn restore_distinct(expression: &mut Expr) {
    let Expr::BinaryOp { left, op: BinaryOperator::PGCustomBinaryOperator(name), right } = expression else { return };
    let take = |side: &mut Expr| Box::new(std::mem::replace(side, Expr::Tuple(Vec::new())));
    let restored = match name.concat().as_str() {
        DISTINCT => Expr::IsDistinctFrom(take(left), take(right)),
        NOT_DISTINCT => Expr::IsNotDistinctFrom(take(left), take(right)),
        _ => return,
    };
    *expression = Expr::Nested(Box::new(restored));
}

/// True of `a < b` without brackets around it.
pub fn is_comparison(expression: &Expr) -> bool {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    matches!(expression, Expr::BinaryOp { op: Eq | NotEq | Lt | LtEq | Gt | GtEq, .. })
}

/// The operands of `a OR b OR …`, which the parser nests to the left.
pub fn chained<'a>(mut rest: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = rest
        && op == operator
    {
        operands.push(&**right);
        rest = left;
    }
    operands.push(rest);
    operands.reverse();
    operands
}

/// The parts of `a AND (b AND c)`.
pub fn conjuncts(clause: &mut Expr) -> Vec<&mut Expr> {
    let (mut pending, mut parts) = (vec![clause], Vec::new());
    while let Some(part) = pending.pop() {
        match part {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&mut **right, &mut **left]),
            _ => parts.push(part),
        }
    }
    parts
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

/// `a AND b AND …`, or nothing if there are no parts.
pub fn conjunction(parts: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    // Of what a condition can be, only these would take in a following `AND`.
    let is_loose = |part: &Expr| match part {
        Expr::BinaryOp { op, .. } => matches!(op, BinaryOperator::Or | BinaryOperator::Xor),
        other => matches!(other, Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..)),
    };
    let parts = parts.into_iter().map(|part| if is_loose(&part) { Expr::Nested(part.into()) } else { part });
    parts.reduce(|left, right| binary(left, BinaryOperator::And, right))
}
