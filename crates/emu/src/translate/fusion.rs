//! Joins nodes for which AVX-512 has a single instruction: any logic on three values, and a rotation.

use super::graph::{Binary, Graph, Id, Node, Unary};

/// The truth tables of the three operands of [`Node::Logic`] themselves.
pub(super) const OPERANDS: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// The truth table that results from giving a [`Node::Logic`] operands that have these.
pub(super) fn compose(table: u8, [a, b, c]: [u8; 3]) -> u8 {
    let bit = |table: u8, position: u8| table >> position & 1;
    (0..8).fold(0, |result, at| result | bit(table, bit(a, at) << 2 | bit(b, at) << 1 | bit(c, at)) << at)
}

/// Each node that the roots need keeps its value. One that has a single user may be taken into that.
pub(super) fn fuse(graph: &mut Graph, roots: impl IntoIterator<Item = Id>) {
    let mut uses = vec![0; graph.nodes.len()];
    roots.into_iter().for_each(|root| uses[root] += 1);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let is_needed = uses[id] > 0;
        node.inputs().for_each(|input| uses[input] += u32::from(is_needed));
    }
    for id in (0..uses.len()).filter(|&id| uses[id] > 0) {
        if let Some(node) = rotation(graph, id).or_else(|| logic(graph, id, &uses)) {
            graph.nodes[id] = node;
        }
    }
}

fn rotation(graph: &Graph, id: Id) -> Option<Node> {
    let Node::Binary(Binary::Or, a, b) = graph.nodes[id] else { return None };
    let (Node::Binary(Binary::ShiftRight, value, right), Node::Binary(Binary::ShiftLeft, same, left)) =
        (graph.nodes[a], graph.nodes[b])
    else {
        return None;
    };
    let (right, left) = (graph.as_constant(right)?, graph.as_constant(left)?);
    (value == same && 32u32.checked_sub(right) == Some(left)).then_some(Node::Unary(Unary::Rotate(right as u8), value))
}

/// Its truth table and operands, if it is bitwise.
fn as_logic(node: Node) -> Option<(u8, [Id; 3])> {
    let [first, second, _] = OPERANDS;
    match node {
        Node::Logic(table, operands) => Some((table, operands)),
        Node::Binary(Binary::And, a, b) => Some((first & second, [a, b, b])),
        Node::Binary(Binary::AndNot, a, b) => Some((!first & second, [a, b, b])),
        Node::Binary(Binary::Or, a, b) => Some((first | second, [a, b, b])),
        Node::Binary(Binary::Xor, a, b) => Some((first ^ second, [a, b, b])),
        _ => None,
    }
}

fn logic(graph: &Graph, id: Id, uses: &[u32]) -> Option<Node> {
    let (table, inputs) = as_logic(graph.nodes[id])?;
    let taking = |taken: &[Id]| {
        let parts = inputs.map(|input| match taken.contains(&input) {
            true => as_logic(graph.nodes[input]).filter(|_| uses[input] == 1),
            false => Some((OPERANDS[0], [input; 3])),
        });
        let parts = [parts[0]?, parts[1]?, parts[2]?];
        let mut leaves: Vec<_> = parts.iter().flat_map(|&(_, leaves)| leaves).collect();
        leaves.sort_unstable();
        leaves.dedup();
        let table_of = |leaf| OPERANDS[leaves.partition_point(|&other| other < leaf)];
        (leaves.len() <= 3).then(|| {
            let table = compose(table, parts.map(|(table, leaves)| compose(table, leaves.map(table_of))));
            Node::Logic(table, [0, 1, 2].map(|at| leaves[at.min(leaves.len() - 1)]))
        })
    };
    taking(&inputs).or_else(|| taking(&inputs[..1])).or_else(|| taking(&inputs[1..]))
}
