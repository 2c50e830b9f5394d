//! Breakpoints, and what watchpoints share with them: numbers, conditions and counts.

use std::collections::BTreeMap;

use wavesmith::inspect::SourceLine;
use wavesmith_emu::{WaveId, WaveView};

use super::commands::{needed, split_word, whole_number};
use super::expression::{Expr, Viewpoint};
use super::motion::Halt;
use super::screen::{say, say_table};
use super::watch::Watch;
use super::{Debugger, Reply};
use crate::waves::{Waves, counted, lane_list, lanes_of};

const WORKGROUP_WORDS: [&str; 2] = ["workgroup", "group"];
const WAVE_WORDS: [&str; 2] = ["wave", "thread"];

pub enum Trigger {
    /// Its addresses are in order.
    Code {
        addresses: Vec<u64>,
        line: Option<SourceLine>,
        is_temporary: bool,
    },
    Watch(Watch),
}

/// Whom a point stops.
#[derive(Default)]
pub struct Filter {
    waves: Waves,
    condition: Option<(String, Expr)>,
}

pub struct Point {
    pub trigger: Trigger,
    /// What it is set on, in words.
    subject: String,
    filter: Filter,
    pub is_enabled: bool,
    hits: u64,
    ignored: u64,
}

impl Point {
    fn kind(&self) -> &'static str {
        match self.trigger {
            Trigger::Code { is_temporary: true, .. } => "Temporary breakpoint",
            Trigger::Code { .. } => "Breakpoint",
            Trigger::Watch(_) => "Watchpoint",
        }
    }
}

#[derive(Default)]
pub struct Points {
    pub all: BTreeMap<u64, Point>,
    last_number: u64,
}

impl Points {
    pub fn add(&mut self, trigger: Trigger, subject: String, filter: Filter) {
        let point = Point { trigger, subject, filter, is_enabled: true, hits: 0, ignored: 0 };
        let waves = Some(point.filter.waves).filter(|it| *it != Waves::default()).map(|it| format!(", for wave {it}"));
        self.last_number += 1;
        say(format!("{} {} at {}{}", point.kind(), self.last_number, point.subject, waves.unwrap_or_default()));
        self.all.insert(self.last_number, point);
    }

    fn find(&mut self, word: &str) -> Reply<(u64, &mut Point)> {
        let number = whole_number(word)?;
        let point = self.all.get_mut(&number);
        Ok((number, point.ok_or_else(|| format!("there is no breakpoint {number}; `info breakpoints` lists them"))?))
    }

    /// No words mean all.
    fn chosen(&mut self, words: &str) -> Reply<Vec<u64>> {
        match words {
            "" => Ok(self.all.keys().copied().collect()),
            _ => words.split_whitespace().map(|word| Ok(self.find(word)?.0)).collect(),
        }
    }

    pub fn delete(&mut self, words: &str) -> Reply {
        self.chosen(words).map(|chosen| self.all.retain(|number, _| !chosen.contains(number)))
    }

    pub fn enable(&mut self, words: &str, is_enabled: bool) -> Reply {
        for number in self.chosen(words)? {
            self.all.entry(number).and_modify(|point| point.is_enabled = is_enabled);
        }
        Ok(())
    }

    pub fn ignore(&mut self, words: &str) -> Reply {
        let (number, count) = split_word(words);
        let (number, point) = self.find(number)?;
        point.ignored = whole_number(count)?;
        say(format!("{} {number} will be passed {}.", point.kind(), counted(point.ignored, "time")));
        Ok(())
    }

    pub fn forget_hits(&mut self) {
        self.all.values_mut().for_each(|point| point.hits = 0);
    }

    pub fn show(&self) {
        if self.all.is_empty() {
            return say("There are no breakpoints or watchpoints.");
        }
        let row = |(number, point): (&u64, &Point)| {
            let condition = point.filter.condition.as_ref().map(|(text, _)| format!("if {text}"));
            let ignored = (point.ignored > 0).then(|| format!("ignoring {}", point.ignored));
            let notes = condition.into_iter().chain(ignored).chain((!point.is_enabled).then(|| "disabled".into()));
            let (kind, waves, notes) = (point.kind().to_lowercase(), point.filter.waves, Vec::from_iter(notes));
            [
                number.to_string(),
                kind,
                point.subject.clone(),
                waves.to_string(),
                point.hits.to_string(),
                notes.join(", "),
            ]
        };
        say_table(["number", "kind", "at", "waves", "hits", ""], self.all.iter().map(row));
    }
}

impl Debugger<'_, '_, '_> {
    /// Takes the words that choose waves, and any condition, from the end of a command.
    pub fn split_filter(&self, text: &str) -> Reply<(String, Filter)> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (words, condition) = words.split_at(words.iter().position(|&it| it == "if").unwrap_or(words.len()));
        let mut filter = Filter::default();
        if let ["if", condition @ ..] = condition {
            let text = condition.join(" ");
            filter.condition = Some((text.clone(), self.parse(&text)?));
        }
        let is_keyword = |word: &&str| WORKGROUP_WORDS.contains(word) || WAVE_WORDS.contains(word);
        let (subject, choices) = words.split_at(words.iter().position(is_keyword).unwrap_or(words.len()));
        for choice in choices.chunk_by(|_, next| !is_keyword(next)) {
            let text = choice[1..].concat();
            let text = needed(&text, &format!("a number after `{}`", choice[0]))?;
            filter.waves = match WAVE_WORDS.contains(&choice[0]) {
                true => self.parse_wave(text, filter.waves.workgroup)?,
                false => Waves { workgroup: text.parse::<Waves>()?.workgroup, ..filter.waves },
            };
        }
        filter.waves.check(self.grid(), self.lanes() as u32)?;
        Ok((subject.join(" "), filter))
    }

    /// A lone number is a wave of `workgroup`, or else of the workgroup in focus.
    pub fn parse_wave(&self, text: &str, workgroup: Option<[u32; 3]>) -> Reply<Waves> {
        let Ok(wave) = text.parse() else { return text.parse() };
        let workgroup = workgroup.unwrap_or(self.grid().group_id(self.focus.map_or(0, |id| id.group)));
        Ok(Waves { workgroup: Some(workgroup), wave: Some(wave) })
    }

    pub fn add_breakpoint(&mut self, rest: &str, is_temporary: bool) -> Reply {
        let (location, filter) = self.split_filter(rest)?;
        let (addresses, line) = self.locate(&location)?;
        let shown = line.clone().or_else(|| self.code.line(addresses[0])).map(|line| format!(", {line}"));
        let others = (addresses.len() > 1).then(|| format!(" ({} places)", addresses.len()));
        let subject = self.code.position(addresses[0]) + &shown.unwrap_or_default() + &others.unwrap_or_default();
        self.desk.points.add(Trigger::Code { addresses, line, is_temporary }, subject, filter);
        Ok(())
    }

    pub fn set_condition(&mut self, rest: &str) -> Reply {
        let (number, text) = split_word(rest);
        let condition = (!text.is_empty()).then(|| self.parse(text)).transpose()?;
        self.desk.points.find(number)?.1.filter.condition = condition.map(|expr| (text.into(), expr));
        Ok(())
    }

    /// If the condition holds, what there is to say of that.
    fn test(&self, condition: &Expr, wave: WaveView) -> Reply<Option<String>> {
        let holds = |lane| self.evaluate(condition, Viewpoint { wave: Some(wave), lane }).map(|it| it.to_f64() != 0.0);
        if !condition.has_lanes() {
            return Ok(holds(0)?.then(String::new));
        }
        let mask =
            lanes_of(wave.exec()).try_fold(0, |mask, lane| holds(lane).map(|it| mask | u64::from(it) << lane))?;
        Ok((mask != 0).then(|| format!(" (true in {})", lane_list(mask))))
    }

    /// A wave has set off a point. If it is to stop, this gives the point's name.
    pub fn hit(&mut self, number: u64, id: WaveId) -> Option<String> {
        let (Filter { waves, condition }, (_, wave)) = (&self.desk.points.all[&number].filter, self.session.wave(id)?);
        if !waves.has(id, self.grid()) {
            return None;
        }
        let remark = match condition.as_ref().map(|(_, condition)| self.test(condition, wave)) {
            Some(Ok(remark)) => remark?,
            Some(Err(why)) => format!(" (its condition failed: {why})"),
            None => String::new(),
        };
        let point = self.desk.points.all.get_mut(&number)?;
        point.hits += 1;
        if point.ignored > 0 {
            point.ignored -= 1;
            return None;
        }
        Some(format!("{} {number}{remark}", point.kind()))
    }

    /// A wave is about to run an instruction. A bystander is one that runs only to let another be stepped.
    pub fn check_breakpoints(&mut self, id: WaveId, address: u64, is_bystander: bool) -> Option<Halt> {
        let is_here = |point: &Point| match &point.trigger {
            Trigger::Code { addresses, .. } => point.is_enabled && addresses.binary_search(&address).is_ok(),
            Trigger::Watch(_) => false,
        };
        if !self.desk.points.all.values().any(is_here) {
            return None;
        }
        if self.stopped_at.get(&id) == Some(&self.session.wave(id)?.1.executed()) {
            return None;
        }
        let applies = |point: &Point| is_here(point) && !(is_bystander && point.filter.waves == Waves::default());
        let numbers: Vec<_> = self.desk.points.all.iter().filter(|(_, it)| applies(it)).map(|(n, _)| *n).collect();
        let mut halt = None;
        for number in numbers {
            let Some(name) = self.hit(number, id) else { continue };
            let Trigger::Code { line, is_temporary, .. } = &self.desk.points.all[&number].trigger else { continue };
            let depth = self.code.frames(address).iter().position(|frame| Some(&frame.line) == line.as_ref());
            halt.get_or_insert(Halt::Breakpoint { wave: id, name, depth });
            if *is_temporary {
                self.desk.points.all.remove(&number);
            }
        }
        halt
    }
}
