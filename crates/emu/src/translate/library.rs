//! The translations of a dispatch, which its threads share so that each is made once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use wavesmith_semantics::Mode;

use super::Routine;

/// Past this, threads keep their translations to themselves.
const MAX_BYTES: usize = 32 << 20;

type Start = (u64, Mode);

#[derive(Default)]
struct Shelf {
    latest: Option<Arc<Routine>>,
    /// How many there have been.
    edition: u32,
    is_claimed: bool,
}

#[derive(Default)]
struct Contents {
    shelves: HashMap<Start, Shelf>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Library(Mutex<Contents>);

pub(crate) enum Answer {
    Take(Arc<Routine>),
    /// Another thread is translating it.
    Later,
    /// The thread that asked must translate it, and then [`Library::give`] the outcome.
    Translate,
}

impl Library {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `edition` is the last that the thread has had, and is brought up to date.
    pub fn ask(&self, start: Start, edition: &mut u32) -> Answer {
        let mut contents = self.contents();
        if contents.bytes > MAX_BYTES {
            return Answer::Translate;
        }
        contents.bytes += if contents.shelves.contains_key(&start) { 0 } else { size_of::<(Start, Shelf)>() };
        let shelf = contents.shelves.entry(start).or_default();
        match (std::mem::replace(edition, shelf.edition) < shelf.edition, &shelf.latest) {
            (true, Some(routine)) => Answer::Take(routine.clone()),
            _ if std::mem::replace(&mut shelf.is_claimed, true) => Answer::Later,
            _ => Answer::Translate,
        }
    }

    pub fn give(&self, start: Start, routine: Option<Arc<Routine>>, edition: &mut u32) {
        let Contents { shelves, bytes } = &mut *self.contents();
        if let Some(shelf) = shelves.get_mut(&start).filter(|shelf| shelf.is_claimed) {
            let size = |routine: &Option<Arc<Routine>>| routine.as_deref().map_or(0, Routine::size);
            *bytes = *bytes + size(&routine) - size(&shelf.latest);
            *edition = shelf.edition.wrapping_add(1);
            *shelf = Shelf { latest: routine, edition: *edition, is_claimed: false };
        }
    }
}
