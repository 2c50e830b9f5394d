//! Expressions, names and strings as LLVM prints them.

use std::borrow::Cow;

use super::expression::{Node, Operator};
use super::{Expr, Symbols, is_plain_name};
use crate::syntax::put;

/// A symbol's name, in quotes if it needs them.
pub(crate) fn quoted_name(name: &str) -> Cow<'_, str> {
    if is_plain_name(name) && !name.contains('?') { name.into() } else { format!("\"{name}\"").into() }
}

pub(crate) fn quoted_bytes(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => put!(text, "{}", byte.escape_ascii()),
            8 => text += "\\b",
            12 => text += "\\f",
            b' '..=b'~' => text.push(byte.into()),
            _ => put!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}

enum Piece {
    Text(&'static str),
    Expr(Expr),
}

impl Symbols {
    /// Keeps its own stack, since a long sum is as deep as it is long.
    pub fn show(&self, expr: Expr) -> String {
        let (mut text, mut pending) = (String::new(), vec![Piece::Expr(expr)]);
        while let Some(piece) = pending.pop() {
            match piece {
                Piece::Text(part) => text += part,
                Piece::Expr(Expr::Constant(value)) => put!(text, "{value}"),
                Piece::Expr(Expr::Node(node)) => match self.nodes[node].0 {
                    Node::Symbol(id, relocation) => {
                        text += &quoted_name(&self[id].name);
                        text.extend(relocation.and_then(|kind| kind.specifier()).into_iter().flat_map(|it| ["@", it]));
                    }
                    node => pending.extend(self.pieces(node).into_iter().rev()),
                },
            }
        }
        text
    }

    /// Every operation within another has parentheses, except along a run of additions and subtractions.
    fn pieces(&self, node: Node) -> Vec<Piece> {
        let is_sum = |operator| matches!(operator, Operator::Add | Operator::Subtract);
        let operand = |expr, continues_sum: bool| match expr {
            Expr::Node(node) if matches!(self.nodes[node].0, Node::Binary(inner, ..) if !(continues_sum && is_sum(inner))) =>
            {
                vec![Piece::Text("("), Piece::Expr(expr), Piece::Text(")")]
            }
            _ => vec![Piece::Expr(expr)],
        };
        let parts = match node {
            Node::Symbol(..) => unreachable!("a symbol has no parts"),
            Node::Unary(sign, inner) => [Vec::new(), vec![Piece::Text(sign.text())], operand(inner, false)],
            Node::Binary(Operator::Add, left, right @ Expr::Constant(..0)) => {
                [operand(left, true), Vec::new(), operand(right, false)]
            }
            Node::Binary(operator, left, right) => {
                [operand(left, is_sum(operator)), vec![Piece::Text(operator.text())], operand(right, false)]
            }
            Node::Call(function, first, end) => {
                let listed = self.arguments[first..end].iter().flat_map(|&it| [Piece::Text(", "), Piece::Expr(it)]);
                [vec![Piece::Text(function.name()), Piece::Text("(")], listed.skip(1).collect(), vec![Piece::Text(")")]]
            }
        };
        parts.into_iter().flatten().collect()
    }
}
