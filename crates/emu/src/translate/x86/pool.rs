//! Which values are in the host's registers. When those run out, the value that is needed last gives way.

use super::encoding::Place;

pub(super) struct Pool {
    /// Each register, and the value that it holds.
    held: Vec<(u8, Option<usize>)>,
    /// For each value, when it is still to be used, from the last.
    uses: Vec<Vec<usize>>,
    /// Where each is in memory.
    pub homes: Vec<Option<Place>>,
}

impl Pool {
    /// `actions` has the values that each action uses, in order.
    pub fn new(
        registers: impl IntoIterator<Item = u8>,
        values: usize,
        actions: impl DoubleEndedIterator<Item = Vec<usize>>,
    ) -> Self {
        let mut uses = vec![Vec::new(); values];
        for (from_end, inputs) in actions.rev().enumerate() {
            inputs.into_iter().for_each(|input| uses[input].push(usize::MAX - 1 - from_end));
        }
        Self { held: registers.into_iter().map(|register| (register, None)).collect(), uses, homes: vec![None; values] }
    }

    pub fn holder(&self, value: usize) -> Option<u8> {
        self.held.iter().find(|&&(_, held)| held == Some(value)).map(|&(register, _)| register)
    }

    pub fn is_needed(&self, value: usize) -> bool {
        !self.uses[value].is_empty()
    }

    pub fn is_last_use(&self, value: usize) -> bool {
        self.uses[value].len() == 1
    }

    /// One of its uses is over.
    pub fn release(&mut self, value: usize) {
        self.uses[value].pop();
    }

    /// A register for a value, which is `preferred` if that is free. If the value that it held is still needed and has
    /// no home, that is given too. The operands of the current action are needed soonest, so they give way last.
    pub fn claim(&mut self, value: usize, preferred: Option<u8>) -> (u8, Option<usize>) {
        let next_use =
            |held: Option<usize>| held.and_then(|held| self.uses[held].last().copied()).unwrap_or(usize::MAX);
        let is_free = |&(_, held): &(u8, _)| next_use(held) == usize::MAX;
        let position = (self.held.iter().position(|it| Some(it.0) == preferred && is_free(it)))
            .or_else(|| self.held.iter().position(is_free))
            .or_else(|| (0..self.held.len()).max_by_key(|&position| next_use(self.held[position].1)));
        let (register, held) = &mut self.held[position.expect("there are registers")];
        (*register, held.replace(value).filter(|&old| !self.uses[old].is_empty() && self.homes[old].is_none()))
    }

    /// Empties all registers, and gives those whose values are still needed and have no home.
    pub fn vacate(&mut self) -> Vec<(u8, usize)> {
        let held = self.held.iter_mut().filter_map(|(register, held)| Some((*register, held.take()?)));
        held.filter(|&(_, value)| !self.uses[value].is_empty() && self.homes[value].is_none()).collect()
    }
}
