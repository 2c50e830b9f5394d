//! The recent instructions that can still form a hazard with a later one.

use wavesmith_isa::hazards::{Gap, InstInfo, LONGEST_GAP, Remedy, Rule, RuleSet, Rulebook, Span, Summary, Use};

/// Time, in each of the ways that rules measure it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Clocks {
    states: i64,
    valus: i64,
    transcendentals: i64,
    /// How often the counter `va_vdst` has been incremented.
    va_vdst: i64,
}

impl Clocks {
    fn since(self, earlier: Self) -> Self {
        Self {
            states: self.states - earlier.states,
            valus: self.valus - earlier.valus,
            transcendentals: self.transcendentals - earlier.transcendentals,
            va_vdst: self.va_vdst - earlier.va_vdst,
        }
    }
}

/// An operand of an earlier instruction that can still be the first side of a hazard.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Open {
    pub span: Span,
    pub is_write: bool,
    /// For [`Gap::Straddle`], what was written on the other side of the middle instruction.
    partner: Option<Span>,
    pub info: InstInfo,
    pub origin: u64,
    rules: RuleSet,
    /// Those of the rules that still wait for the instruction in the middle.
    dormant: RuleSet,
    /// The time just after the instruction.
    time: Clocks,
    /// The wait state from which this entry can be reused.
    expiry: i64,
}

/// Two instructions that are too close.
#[derive(Clone, Copy)]
pub(crate) struct Hazard {
    pub rule: &'static Rule,
    pub first: Open,
    pub operand: Use,
    /// How many wait states there are, and how many there must be.
    pub states: Option<(u8, u8)>,
    /// How many more VALU instructions there must be, if those are what the remedy adds.
    missing_valus: u8,
    pub remedy: Remedy,
}

impl Hazard {
    pub fn missing(&self) -> u8 {
        self.states.map_or(self.missing_valus.max(1), |(present, needed)| needed - present)
    }

    /// Picks which of two hazards to fix first, with a remedy that serves both if there is one.
    fn or(self, other: Option<Self>) -> Self {
        let Some(other) = other else { return self };
        match self.remedy.merged(other.remedy) {
            Some(remedy) => Self { remedy, ..if self.missing() > other.missing() { self } else { other } },
            None => std::cmp::min_by_key(self, other, |it| it.remedy),
        }
    }
}

/// For [`Gap::Straddle`], the most VALU instructions from the first write to the second, and from that to the read.
const STRADDLE_WIDTH: i64 = 3;
const STRADDLE_REACH: i64 = 4;

/// The list is pruned once it has grown by this many entries since it was last pruned.
const SLACK: usize = 12;

/// The hazards that are open at one point in a wave's code.
#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    open: Vec<Open>,
    /// A superset of the rules that are open.
    live: RuleSet,
    now: Clocks,
    /// The SGPRs that are tracked, as [`Rulebook::track_sgprs`] defines it.
    tracked: u128,
    /// The wait state at which the matrix unit can start another product.
    matrix_free: i64,
    /// The rules whose mode the code has turned on.
    enabled: RuleSet,
    /// How many entries were left after the last pruning.
    kept: usize,
}

impl Window {
    /// The window after unknown code, which may have left any SGPR tracked.
    pub fn after_unknown_code(book: &Rulebook) -> Self {
        Self { tracked: book.tracked_by_others(), ..Self::default() }
    }

    /// Closes every rule, and keeps the tracked SGPRs.
    pub fn close(&mut self) {
        self.open.clear();
        self.live = 0;
        self.matrix_free = 0;
    }

    pub fn clear(&mut self) {
        self.close();
        self.tracked = 0;
        self.enabled = 0;
    }

    /// Drops the hazards that enough time has passed to make safe.
    pub fn prune(&mut self, book: &Rulebook) {
        let now = self.now;
        let mut live = 0;
        self.open.retain_mut(|open| {
            let age = now.since(open.time);
            open.rules &= book.outlasting(age.states as u64);
            for (bit, rule) in book.rules(open.rules & book.outlasting(LONGEST_GAP.into())) {
                let is_over = match rule.gap {
                    Gap::Valus { any, transcendental } => {
                        age.valus >= any.into() || age.transcendentals >= transcendental.into()
                    }
                    Gap::Straddle => age.valus > STRADDLE_REACH,
                    _ => false,
                };
                if is_over {
                    open.rules ^= bit;
                }
            }
            live |= open.rules;
            open.rules != 0
        });
        self.live = live;
        self.kept = self.open.len();
    }

    #[inline]
    pub fn hazard(&mut self, summary: &Summary, book: &Rulebook) -> Option<Hazard> {
        if summary.as_second & self.live == 0 { None } else { self.search(summary, book) }
    }

    fn search(&mut self, summary: &Summary, book: &Rulebook) -> Option<Hazard> {
        self.prune(book);
        let mut found = None;
        for &operand in &summary.uses {
            let matched = summary.as_second & self.live & book.as_second(operand);
            if matched == 0 {
                continue;
            }
            for first in self.open.iter().filter(|open| open.span.overlaps(operand.span())) {
                let is_read_too = |span: Span| {
                    let mut sources = summary.uses.iter().filter(|it| it.is_vector_source()).map(|it| it.span());
                    sources.any(|source| source != operand.span() && source.overlaps(span))
                };
                for (_, rule) in book.rules(matched & first.rules & !first.dormant) {
                    if matches!(rule.gap, Gap::Straddle) && !first.partner.is_some_and(is_read_too) {
                        continue;
                    }
                    let needed = book.states(rule, (first.info, first.span), (summary.info, operand.span()));
                    let states = needed.map(|needed| (self.now.since(first.time).states as u8, needed));
                    if states.is_none_or(|(present, needed)| present < needed) {
                        found = Some(self.hazard_of(rule, first, operand, states).or(found));
                    }
                }
            }
        }
        found
    }

    fn hazard_of(&self, rule: &'static Rule, first: &Open, operand: Use, states: Option<(u8, u8)>) -> Hazard {
        let missing_valus = match (rule.gap, rule.remedy) {
            (Gap::Valus { any, .. }, Remedy::VectorNop) => any - self.now.since(first.time).valus as u8,
            _ => 0,
        };
        Hazard { rule, first: *first, operand, states, missing_valus, remedy: rule.remedy }
    }

    /// A hazard that unknown code could meet if it came after a jump, which is one more wait state.
    pub fn hazard_with_anything(&mut self, book: &Rulebook) -> Option<Hazard> {
        self.prune(book);
        let mut found = None;
        for first in &self.open {
            for (_, rule) in book.rules(first.rules) {
                let needed = book.states(rule, (first.info, first.span), (first.info, Span::WAVE));
                let states = needed.map(|needed| (self.now.since(first.time).states as u8 + 1, needed));
                if states.map_or(rule.remedy != Remedy::Nops, |(present, needed)| present < needed) {
                    let operand = Use::ITSELF;
                    found = Some(self.hazard_of(rule, first, operand, states).or(found));
                }
            }
        }
        found
    }

    /// Steps over an instruction, and returns the wait states that it took.
    #[inline]
    pub fn advance(&mut self, summary: &Summary, origin: u64, book: &Rulebook) -> i64 {
        let start = self.now.states;
        if summary.passes > 0 {
            self.now.states = self.now.states.max(self.matrix_free);
            self.matrix_free = self.now.states + i64::from(summary.passes);
        }
        self.now.states += i64::from(summary.states);
        self.now.valus += i64::from(summary.info.is_valu());
        self.now.transcendentals += i64::from(summary.info.is_transcendental());
        self.now.va_vdst += i64::from(summary.va_vdst_increments);
        if (summary.ends | summary.activates) & self.live != 0 {
            self.open.retain_mut(|open| {
                open.rules &= !summary.ends | open.dormant & book.ending_late;
                open.dormant &= !summary.activates;
                open.rules != 0
            });
            self.live &= !summary.ends | book.ending_late;
        }
        if summary.supersedes & self.live != 0 {
            for written in summary.uses.iter().filter(|operand| operand.is_write()) {
                self.supersede(summary.supersedes, written.span());
            }
        }
        if let Some(unfinished) = summary.unfinished_valus {
            let last_finished = self.now.va_vdst - i64::from(unfinished);
            self.end(book.counting_valus, |open| open.time.va_vdst <= last_finished);
        }
        let [on, off] = summary.switches;
        if on | off != 0 {
            self.enabled = self.enabled & !off | on;
            self.end(off, |_| true);
        }
        let [tracked, afterwards] = book.track_sgprs(self.tracked, summary);
        self.tracked = afterwards;
        let as_first = summary.as_first & (self.enabled | !book.modal);
        if as_first != 0 {
            self.add(summary, as_first, origin, tracked, book);
        }
        self.now.states - start
    }

    fn end(&mut self, rules: RuleSet, is_over: impl Fn(&Open) -> bool) {
        for open in self.open.iter_mut().filter(|open| is_over(open)) {
            open.rules &= !rules;
        }
    }

    /// Ends rules for the storage that has been written again. They stay open for the rest of each operand.
    fn supersede(&mut self, rules: RuleSet, written: Span) {
        for at in 0..self.open.len() {
            let open = &mut self.open[at];
            let ended = open.rules & rules;
            if ended != 0 && open.span.overlaps(written) {
                open.rules ^= ended;
                let whole = Open { rules: ended, ..*open };
                self.open.extend(whole.span.without(written).map(|span| Open { span, ..whole }));
            }
        }
    }

    fn add(&mut self, summary: &Summary, as_first: RuleSet, origin: u64, tracked: u128, book: &Rulebook) {
        if self.open.len() > self.kept + SLACK {
            self.prune(book);
        }
        for &operand in &summary.uses {
            let span = operand.span();
            let mut rules = as_first & book.as_first(operand);
            if rules & book.tracked_only != 0 && span.scalar_bits() & tracked == 0 {
                rules &= !book.tracked_only;
            }
            if rules == 0 {
                continue;
            }
            // These rules do not expire with wait states, so a loop would pile up entries for them.
            let endless = rules & self.live & book.outlasting(LONGEST_GAP.into());
            if endless != 0 {
                for open in self.open.iter_mut().filter(|open| open.span == span) {
                    open.rules &= !endless;
                }
            }
            let is_write = operand.is_write();
            let info = summary.info;
            let dormant = rules & book.dormant;
            let time = self.now;
            let expiry = summary.lifetime.map_or(i64::MAX, |states| time.states + i64::from(states));
            let open = Open { span, is_write, partner: None, info, origin, rules, dormant, time, expiry };
            if rules & book.straddling != 0 {
                self.pair(open, book.straddling);
            }
            match self.open.iter_mut().find(|old| old.expiry <= time.states) {
                Some(old) => *old = open,
                None => self.open.push(open),
            }
            self.live |= rules;
        }
    }

    /// Pairs a write with earlier ones, for [`Gap::Straddle`]. This is done as the second is written, since two writes
    /// that meet later may have come by different paths.
    fn pair(&mut self, later: Open, rules: RuleSet) {
        for at in 0..self.open.len() {
            let earlier = &mut self.open[at];
            if earlier.span.overlaps(later.span) || earlier.partner.is_some_and(|it| it.overlaps(later.span)) {
                earlier.rules &= !rules;
            }
            let is_near = later.time.since(earlier.time).valus <= STRADDLE_WIDTH;
            if earlier.rules & !earlier.dormant & rules != 0 && earlier.partner.is_none() && is_near {
                let partner = Some(earlier.span);
                self.open.push(Open { partner, rules, dormant: 0, ..later });
            }
        }
    }

    /// For how many wait states a product would be held up.
    fn matrix_delay(&self) -> i64 {
        (self.matrix_free - self.now.states).max(0)
    }

    /// Roughly how many bytes it takes.
    pub fn size(&self) -> usize {
        size_of_val(&self.open[..])
    }

    /// Adds what is open on another path, and returns whether that changed anything. Both must have been pruned.
    pub fn join(&mut self, other: &Self, book: &Rulebook) -> bool {
        let mut changed = other.tracked & !self.tracked != 0 || other.enabled & !self.enabled != 0;
        self.tracked |= other.tracked;
        self.enabled |= other.enabled;
        if other.matrix_delay() < self.matrix_delay() {
            self.matrix_free = self.now.states + other.matrix_delay();
            changed = true;
        }
        for theirs in &other.open {
            let expiry = theirs.expiry.saturating_add(self.now.states - other.now.states);
            let theirs = Open { time: self.now.since(other.now.since(theirs.time)), expiry, ..*theirs };
            let covered = self.open.iter().fold(0, |covered, ours| covered | ours.covers(&theirs, book));
            if theirs.rules & !covered != 0 {
                self.open.push(Open { rules: theirs.rules & !covered, ..theirs });
                self.live |= theirs.rules;
                changed = true;
            }
        }
        changed
    }
}

impl Open {
    /// The rules under which any hazard with `other` is also a hazard with this entry.
    fn covers(&self, other: &Self, book: &Rulebook) -> RuleSet {
        if (self.span, self.partner) != (other.span, other.partner) || !self.info.is_like(other.info) {
            return 0;
        }
        let lead = self.time.since(other.time);
        let is_as_recent = |rule: &Rule| match rule.gap {
            Gap::States(_) | Gap::Varying(_) => lead.states >= 0,
            Gap::Valus { .. } => lead.valus >= 0 && lead.transcendentals >= 0 && lead.va_vdst >= 0,
            Gap::Straddle => lead.valus >= 0,
            Gap::Endless => true,
        };
        let shared = book.rules(self.rules & other.rules & (other.dormant | !self.dormant));
        shared.filter(|(_, rule)| is_as_recent(rule)).fold(0, |covered, (bit, _)| covered | bit)
    }
}
