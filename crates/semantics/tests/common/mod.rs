use wavesmith_isa::{Builder, Form, Inst, Op, Processor, Target};
use wavesmith_semantics::{LaneFn, Mode, Value, Visitor, Width, ops};

pub fn instruction(target: &str, op: Op) -> Inst {
    let target = Target::new(Processor::named(target).unwrap());
    let form = Form::all(target.processor).find(|form| form.op() == op).unwrap();
    *Builder::new(form, target).draft()
}

/// Calls a lane function once.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub &'a [u64]);

impl Visitor for Call<'_> {
    /// The value, and the flag.
    type Output = (u64, bool);

    fn visit<S, F: LaneFn<S>>(self, function: F) -> Self::Output {
        let [[low, high], [flag, _], _] =
            function.call(std::array::from_fn(|index| self.0.get(index).unwrap_or(&0).to_words()));
        (u64::from_words(low, if F::RESULTS[0] == Width::Double { high } else { 0 }), flag != 0)
    }
}

pub fn call(inst: &Inst, mode: Mode, sources: &[u64]) -> (u64, bool) {
    ops::vector(inst, mode, Call(sources)).or_else(|| ops::scalar(inst, Call(sources))).unwrap()
}
