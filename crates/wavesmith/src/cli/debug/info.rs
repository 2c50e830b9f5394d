//! `info`.

use wavesmith::inspect::printable;
use wavesmith_emu::WaveState;
use wavesmith_isa::{File, Reg};

use super::commands::{Action, choose, nothing, split_word};
use super::expression::Expr;
use super::format::Format;
use super::screen::{say, say_table};
use super::{Debugger, Reply};
use crate::waves::{counted, lane_list, thousands};

pub static TOPICS: [(&str, Action); 8] = [
    ("args", |it, rest| nothing(rest).and_then(|()| it.show_arguments())),
    ("breakpoints", |it, rest| nothing(rest).map(|()| it.desk.points.show())),
    ("loads", |it, rest| nothing(rest).and_then(|()| it.show_loads())),
    ("memory", |it, rest| nothing(rest).map(|()| it.show_memory())),
    ("registers", |it, rest| it.show_scalars(rest)),
    ("threads", |it, rest| nothing(rest).map(|()| it.show_waves())),
    ("vectors", |it, rest| nothing(rest).and_then(|()| it.show_files(&[File::Vgpr, File::Agpr]))),
    ("waves", |it, rest| nothing(rest).map(|()| it.show_waves())),
];

impl Debugger<'_, '_, '_> {
    pub fn info(&mut self, rest: &str) -> Reply {
        let (topic, rest) = split_word(rest);
        if topic.is_empty() {
            return Err(format!("expected one of {}", TOPICS.map(|(name, _)| name).join(", ")));
        }
        choose(if topic == "watchpoints" { "breakpoints" } else { topic }, "topic", TOPICS.into_iter())?(self, rest)
    }

    fn show_arguments(&self) -> Reply {
        if self.arguments.is_empty() {
            say("The kernel has no arguments that are known.");
        }
        let mut arguments = self.arguments.iter();
        arguments
            .try_for_each(|it| self.print_value(&it.name, &Expr::Argument(it.bytes.clone(), it.ty), Format::default()))
    }

    fn show_memory(&self) {
        let rows = self.session.memory().contents().into_iter();
        let rows = rows.map(|(name, it)| [format!("{:#x}", it.start), thousands(it.end - it.start), printable(&name)]);
        say_table(["address", "bytes", "what"], rows);
    }

    fn show_scalars(&self, names: &str) -> Reply {
        if !names.is_empty() {
            return names.split_whitespace().try_for_each(|name| self.print(name));
        }
        ["$pc", "$exec", "$vcc", "$scc", "$m0"]
            .into_iter()
            .try_for_each(|name| self.print_value(&name[1..], &self.parse(name)?, Format::default()))?;
        self.show_files(&[File::Sgpr])
    }

    /// Each up to its last register that is not zero.
    fn show_files(&self, files: &[File]) -> Reply {
        let wave = self.wave()?;
        for &file in files {
            let is_set = |&index: &u16| wave.words(Reg::new(file, index, 1)).iter().any(|&word| word != 0);
            let last = (0..file.size(self.code.target)).rfind(is_set).or((file != File::Agpr).then_some(0));
            let mut indices = last.into_iter().flat_map(|last| 0..=last);
            indices.try_for_each(|index| self.print_registers(Reg::new(file, index, 1), Format::default()))?;
        }
        Ok(())
    }

    fn show_loads(&self) -> Reply {
        let operations = self.trails.of(self.wave()?.id()).into_iter().flat_map(|trail| trail.in_flight());
        let rows = operations.map(|(it, count)| {
            let wait = format!("{}({count})", it.issue.queue.counter(self.code.target));
            [wait, self.place_of(it.address, self.code.line(it.address)), self.code.text(it.address, &it.inst)]
        });
        match Vec::from_iter(rows) {
            rows if rows.is_empty() => say("Nothing is in flight."),
            rows => say_table(["done by", "issued at", "instruction"], rows),
        }
        Ok(())
    }

    fn show_waves(&self) {
        let mut waves: Vec<_> = self.session.waves().collect();
        waves.sort_by_key(|(_, wave)| wave.id());
        let rows = waves.iter().map(|&(state, wave)| {
            let name = format!("{} {}", if Some(wave.id()) == self.focus { '*' } else { ' ' }, self.name_of(wave.id()));
            let place = self.place_of(wave.address(), self.code.line(wave.address()));
            let (state, lanes, place) = match state {
                WaveState::Ready => ("ready", lane_list(wave.exec()), place),
                WaveState::AtBarrier => ("at barrier", lane_list(wave.exec()), place),
                WaveState::Ended => ("ended", String::new(), String::new()),
            };
            [name, state.into(), thousands(wave.executed()), lanes, place]
        });
        if !waves.is_empty() {
            say_table(["  wave", "state", "steps", "active", "next"], rows);
        }
        let (started, resident) = (self.session.started(), waves.chunk_by(|a, b| a.1.id().group == b.1.id().group));
        let all = self.grid().groups().map(u64::from).into_iter().product();
        let (finished, waiting) = (thousands(started - resident.count() as u64), thousands(all - started));
        say(format!("{}: {finished} finished, {waiting} not started.", counted(all, "workgroup")));
    }
}
