//! The symbol table, and the values of expressions that could not be folded when they were read.

use std::rc::Rc;

use foldhash::HashMap;
use wavesmith_object::{Binding, RelocationKind, SymbolKind, Visibility};

use super::Expr;
use super::expression::{Node, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location {
    pub section: usize,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SymbolState {
    Undefined,
    Label(Location),
    Variable(Expr),
    Common { alignment: u64 },
}

#[derive(Clone)]
pub(crate) struct Symbol {
    /// Empty once a later definition has taken the name, and for a label that never had one.
    pub name: Rc<str>,
    pub state: SymbolState,
    pub binding: Option<Binding>,
    pub kind: SymbolKind,
    pub visibility: Visibility,
    /// Some node refers to it, and so must keep seeing this definition.
    pub referenced: bool,
    /// The assembler made it, and the source has not defined it since.
    pub predefined: bool,
}

impl Symbol {
    /// Whether it stays out of the object's symbol table.
    pub fn is_temporary(&self) -> bool {
        self.predefined || self.name.is_empty() || self.name.starts_with(".L")
    }
}

/// `plus - minus + constant`, which is as much as a relocation can express.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value {
    pub plus: Option<(SymbolId, Option<RelocationKind>)>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
}

impl Value {
    fn of(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }
}

#[derive(Clone, Copy)]
enum Progress {
    NotStarted,
    Started,
    Done(Value),
}

#[derive(Default)]
pub(crate) struct Symbols {
    table: Vec<Symbol>,
    by_name: HashMap<Rc<str>, SymbolId>,
    /// For each number, its last definition and the next one if that has been referred to.
    numbered: HashMap<Box<str>, [Option<SymbolId>; 2]>,
    nodes: Vec<(Node, Progress)>,
    /// The value of `.`.
    pub here: Location,
    /// No more will be defined, so an undefined symbol is external.
    pub complete: bool,
}

impl std::ops::Index<SymbolId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.table[id.0]
    }
}

impl std::ops::IndexMut<SymbolId> for Symbols {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.table[id.0]
    }
}

impl Symbols {
    pub fn ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.table.len()).map(SymbolId)
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|&id| self[id].state != SymbolState::Undefined)
    }

    #[inline]
    pub fn constant(&self, name: &str) -> Option<i64> {
        let SymbolState::Variable(Expr::Constant(value)) = self[*self.by_name.get(name)?].state else { return None };
        Some(value)
    }

    /// Whether an expression is one symbol and nothing more.
    pub fn is_bare_symbol(&self, expr: Expr) -> bool {
        matches!(expr, Expr::Node(node) if matches!(self.nodes[node].0, Node::Symbol(..)))
    }

    pub fn intern(&mut self, name: &str) -> SymbolId {
        if let Some(&id) = self.by_name.get(name) {
            return id;
        }
        let id = self.add(name.into(), SymbolState::Undefined);
        self.by_name.insert(Rc::clone(&self[id].name), id);
        id
    }

    fn add(&mut self, name: Rc<str>, state: SymbolState) -> SymbolId {
        let (binding, kind, visibility) = Default::default();
        self.table.push(Symbol { name, state, binding, kind, visibility, referenced: false, predefined: false });
        SymbolId(self.table.len() - 1)
    }

    /// Defines a symbol. Only a variable can be defined again, and earlier uses keep its earlier value.
    pub fn define(&mut self, name: &str, state: SymbolState) -> Result<SymbolId, String> {
        let mut id = self.intern(name);
        match (self[id].state, state) {
            (SymbolState::Undefined, _) => {}
            (SymbolState::Variable(_), SymbolState::Variable(_)) if !self[id].referenced => {}
            (SymbolState::Variable(_), SymbolState::Variable(_)) => {
                let successor = Symbol { referenced: false, ..self[id].clone() };
                self[id].name = "".into();
                id = SymbolId(self.table.len());
                self.by_name.insert(Rc::clone(&successor.name), id);
                self.table.push(successor);
            }
            _ => return Err(format!("`{name}` is already defined")),
        }
        (self[id].state, self[id].predefined) = (state, false);
        Ok(id)
    }

    pub fn define_numbered(&mut self, number: &str) {
        let id = self.numbered_label(number, true).expect("a forward label always exists");
        self[id].state = SymbolState::Label(self.here);
        self.numbered.insert(number.into(), [Some(id), None]);
    }

    pub(super) fn numbered_label(&mut self, number: &str, forward: bool) -> Option<SymbolId> {
        let [last, next] = self.numbered.get(number).copied().unwrap_or_default();
        if !forward {
            return last;
        }
        let next = next.unwrap_or_else(|| self.add(format!(".L{number}f").into(), SymbolState::Undefined));
        self.numbered.insert(number.into(), [last, Some(next)]);
        Some(next)
    }

    pub(super) fn label_here(&mut self) -> SymbolId {
        self.add("".into(), SymbolState::Label(self.here))
    }

    pub(super) fn add_node(&mut self, node: Node) -> Expr {
        self.nodes.push((node, Progress::NotStarted));
        Expr::Node(self.nodes.len() - 1)
    }

    #[inline]
    pub fn reference(&mut self, name: &str, relocation: Option<RelocationKind>) -> Expr {
        let id = self.intern(name);
        match self[id].state {
            SymbolState::Variable(constant @ Expr::Constant(_)) => constant,
            _ => {
                self[id].referenced = true;
                self.add_node(Node::Symbol(id, relocation))
            }
        }
    }

    /// `name@relocation + addend`.
    pub fn offset_reference(&mut self, name: &str, relocation: RelocationKind, addend: i64) -> Expr {
        let symbol = self.reference(name, Some(relocation));
        self.add_node(Node::Binary(Operator::Add, symbol, Expr::Constant(addend)))
    }

    pub fn constant_now(&mut self, expr: Expr) -> Result<i64, String> {
        self.evaluate(expr)?.as_constant().ok_or_else(|| "this must be a number, not an address".into())
    }

    /// Keeps its own stack and remembers each result, so that long and branching chains of symbols are cheap.
    pub fn evaluate(&mut self, expr: Expr) -> Result<Value, String> {
        let root = match expr {
            Expr::Constant(value) => return Ok(Value::of(value)),
            Expr::Node(root) => root,
        };
        let mut pending = vec![root];
        while let Some(&top) = pending.last() {
            match self.try_node(top) {
                Ok(Ok(value)) => self.nodes[top].1 = Progress::Done(value),
                Ok(Err(needed)) => {
                    self.nodes[top].1 = Progress::Started;
                    pending.push(needed);
                    continue;
                }
                Err(message) => {
                    pending.iter().for_each(|&node| self.nodes[node].1 = Progress::NotStarted);
                    return Err(message);
                }
            }
            pending.pop();
        }
        Ok(self.known(expr)?.expect("the root is done"))
    }

    /// The value of an expression if it has been worked out, or else the node to work out.
    fn known(&self, expr: Expr) -> Result<Result<Value, usize>, String> {
        match expr {
            Expr::Constant(value) => Ok(Ok(Value::of(value))),
            Expr::Node(node) => match self.nodes[node].1 {
                Progress::Done(value) => Ok(Ok(value)),
                Progress::NotStarted => Ok(Err(node)),
                Progress::Started => Err("this depends on a symbol that is defined in terms of itself".into()),
            },
        }
    }

    fn try_node(&self, node: usize) -> Result<Result<Value, usize>, String> {
        match self.nodes[node].0 {
            Node::Symbol(id, relocation) => match self[id].state {
                SymbolState::Variable(expr) => Ok(self.known(expr)?.map(|value| Value {
                    plus: value.plus.map(|(symbol, inner)| (symbol, relocation.or(inner))),
                    ..value
                })),
                SymbolState::Undefined if !self.complete => Err(format!("`{}` is not defined yet", self[id].name)),
                _ => Ok(Ok(Value { plus: Some((id, relocation)), ..Value::default() })),
            },
            Node::Binary(operator, left, right) => match (self.known(left)?, self.known(right)?) {
                (Ok(left), Ok(right)) => self.combine_values(operator, left, right).map(Ok),
                (Err(needed), _) | (_, Err(needed)) => Ok(Err(needed)),
            },
        }
    }

    fn combine_values(&self, operator: Operator, left: Value, right: Value) -> Result<Value, String> {
        let constant = operator.apply(left.constant, right.constant);
        if left.as_constant().and(right.as_constant()).is_some() {
            return constant.map(Value::of).ok_or_else(|| "division by zero".into());
        }
        let impossible = || {
            let mut symbols = [left, right].into_iter().filter_map(|value| Some(&self[value.plus?.0]));
            match symbols.find(|symbol| symbol.state == SymbolState::Undefined) {
                Some(symbol) => format!("`{}` is not defined", symbol.name),
                None => "addresses can only be added to numbers, or subtracted within one section".into(),
            }
        };
        let (mut plus, mut minus) = match (operator, right.plus) {
            (Operator::Add, _) => ([left.plus, right.plus], [left.minus, right.minus]),
            (Operator::Subtract, None | Some((_, None))) => {
                ([left.plus, right.minus.map(|id| (id, None))], [left.minus, right.plus.map(|(id, _)| id)])
            }
            _ => return Err(impossible()),
        };
        let mut constant = constant.unwrap_or_default();
        for added in &mut plus {
            for taken in &mut minus {
                if let (Some((a, None)), Some(b)) = (*added, *taken)
                    && let (SymbolState::Label(a), SymbolState::Label(b)) = (self[a].state, self[b].state)
                    && a.section == b.section
                {
                    constant = constant.wrapping_add(a.offset.wrapping_sub(b.offset) as i64);
                    (*added, *taken) = (None, None);
                }
            }
        }
        if plus.iter().all(Option::is_some) || minus.iter().all(Option::is_some) {
            return Err(impossible());
        }
        Ok(Value { plus: plus[0].or(plus[1]), minus: minus[0].or(minus[1]), constant })
    }
}
