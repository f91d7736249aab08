//! What travels with a plan: what its pruning relied on, and what came of that.
//!
//! The notes are a `DefElem` among the plan's dependencies, and so are copied and freed with it. Each is a
//! list: first come its numbers, of which the first says what kind of note it is, and then its nodes.

use core::ffi::{CStr, c_int};
use core::marker::PhantomData;
use core::ptr::null_mut;

use pg::list::{List, tag};
use pg::sys::{self, DefElem, Node};

use super::condition::{Column, Condition};
use super::expression::{Constant, Expression};
use crate::prune_early::reason::{Means, Reason};
use pg::set::Set;

const NAME: &CStr = c"pg_amapi.prune_early";

pub enum Note<'a> {
    /// The planner's cursor options, and the owner of the locks that it takes.
    Leave(c_int, Owner),
    /// The planner has locked this partition, though the plan lacks it.
    Locked { relation: sys::Oid, mode: sys::LOCKMODE },
    /// So many partitions were pruned.
    Pruned { means: Means, count: u32 },
    /// Something that might have pruned more was not used.
    Refused(Refusal<'a>),
    /// Pruning relied on this result, which may change.
    Value { expression: Expression<'a>, result: Constant<'a> },
    /// It relied on this [time zone](super::zone).
    Zone(usize),
    /// It relied on these key ranges.
    Ranges(Reliance<'a>),
    /// Each run of a generic plan may prune the table at this position by key ranges.
    Condition(sys::Index, Condition<'a>),
}

#[derive(Clone, Copy)]
pub struct Refusal<'a> {
    pub reason: Reason,
    /// The expression that it is about.
    pub culprit: Option<Expression<'a>>,
}

impl From<Reason> for Refusal<'_> {
    fn from(reason: Reason) -> Self {
        Self { reason, culprit: None }
    }
}

/// The partitions that were pruned because the keys of a column could not compare so with a constant.
pub struct Reliance<'a> {
    pub column: Column,
    /// That of the summary in which they have these positions.
    pub generation: u32,
    pub strategy: u32,
    pub constant: Constant<'a>,
    pub pruned: Set,
}

/// The resource owner that was current while a plan was made.
#[derive(Clone, Copy)]
pub struct Owner(pub(super) sys::ResourceOwner);

impl Owner {
    pub fn current() -> Self {
        // SAFETY: One thread.
        Self(unsafe { sys::CurrentResourceOwner })
    }
}

const LEAVE: u32 = 0;
const PRUNED: u32 = 1;
const REFUSED: u32 = 2;
const VALUE: u32 = 3;
const RANGES: u32 = 4;
const CONDITION: u32 = 5;
const ZONE: u32 = 7;
const LOCKED: u32 = 8;

/// A plan's notes.
///
/// # Invariants
///
/// `arg` is a list of notes as [`add`](Self::add) writes them. All that lasts for `'a`, and so does the
/// current memory context.
#[derive(Clone, Copy)]
pub struct Notes<'a>(*mut DefElem, PhantomData<core::cell::Cell<&'a ()>>);

impl<'a> Notes<'a> {
    /// Those of no plan yet.
    pub fn new() -> Self {
        // SAFETY: The name is static, and is never written to.
        Self(unsafe { sys::makeDefElem(NAME.as_ptr().cast_mut(), null_mut(), -1) }, PhantomData)
    }

    /// # Safety
    ///
    /// `dependencies` is a plan's list of those, and the invariant holds for any notes in it.
    #[inline]
    pub unsafe fn among(dependencies: *mut sys::List) -> Option<Self> {
        // SAFETY: The caller's promise.
        unsafe {
            let is_ours = |&it: &*mut DefElem| {
                tag(it) == sys::T_DefElem && libc::strcmp((*it).defname, NAME.as_ptr()) == 0
            };
            List::from_raw(dependencies).items().find(is_ours).map(|it| Self(it, PhantomData))
        }
    }

    /// Those of the plan that is being made, which is given some if it has none.
    ///
    /// # Safety
    ///
    /// The planner is at work on `glob` for `'a`.
    pub unsafe fn begin(glob: *mut sys::PlannerGlobal) -> Self {
        // SAFETY: The caller's promise.
        unsafe {
            Self::among((*glob).invalItems).unwrap_or_else(|| {
                let notes = Self::new();
                (*glob).invalItems = notes.added_to((*glob).invalItems);
                notes
            })
        }
    }

    /// # Safety
    ///
    /// `dependencies` is a list of pointers.
    pub(super) unsafe fn added_to(self, dependencies: *mut sys::List) -> *mut sys::List {
        // SAFETY: The caller's promise.
        unsafe { sys::lappend(dependencies, self.0.cast()) }
    }

    #[inline]
    pub fn len(self) -> usize {
        // SAFETY: The invariant, as in all that follow.
        unsafe { List::from_raw((*self.0).arg.cast()).cells().len() }
    }

    /// The numbers and the other parts of the note at `index`, which is looked up anew as the list may move.
    #[inline]
    fn parts(self, index: usize) -> (&'a [sys::ListCell], &'a [sys::ListCell]) {
        // SAFETY: The invariant.
        unsafe {
            let note = List::from_raw((*self.0).arg.cast()).cells()[index].ptr_value;
            let parts = List::from_raw(note.cast()).cells();
            (List::from_raw(parts[0].ptr_value.cast()).cells(), &parts[1..])
        }
    }

    /// The positions of the notes of this kind.
    #[inline]
    fn of_kind(self, kind: u32) -> impl Iterator<Item = usize> + use<'a> {
        // SAFETY: The invariant.
        (0..self.len()).filter(move |&index| unsafe { self.parts(index).0[0].oid_value } == kind)
    }

    #[inline]
    pub fn have_pruned(self) -> bool {
        self.of_kind(PRUNED).next().is_some()
    }

    /// Whether there is a note of anything that pruning relied on.
    #[inline]
    pub fn have_relied(self) -> bool {
        [RANGES, VALUE, ZONE].into_iter().any(|kind| self.of_kind(kind).next().is_some())
    }

    /// The first that is noted.
    pub fn refusal(self) -> Option<Refusal<'a>> {
        match self.get(self.of_kind(REFUSED).next()?) {
            Note::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Note<'a>> + use<'a> {
        self.after(0)
    }

    /// All but the first so many.
    pub fn after(self, count: usize) -> impl Iterator<Item = Note<'a>> + use<'a> {
        (count..self.len()).map(move |index| self.get(index))
    }

    fn get(self, index: usize) -> Note<'a> {
        let (numbers, parts) = self.parts(index);
        // SAFETY: The invariant. Each kind is read as it is written.
        unsafe {
            let number = |at: usize| numbers[at].oid_value;
            let node = |at: usize| parts[at].ptr_value.cast::<Node>();
            let column = || Column { table: number(1), number: number(2) as i32, type_: number(3) };
            let address = || (number(1) as usize) << 32 | number(2) as usize;
            match number(0) {
                LEAVE => Note::Leave(number(3) as c_int, Owner(address() as sys::ResourceOwner)),
                LOCKED => Note::Locked { relation: number(1), mode: number(2) as sys::LOCKMODE },
                PRUNED => {
                    Note::Pruned { means: Means::ALL[number(1) as usize].0, count: number(2) }
                }
                REFUSED => Note::Refused(Refusal {
                    reason: Reason::numbered(number(1) as usize),
                    culprit: (!node(0).is_null()).then(|| Expression::from_raw(node(0))),
                }),
                VALUE => Note::Value {
                    expression: Expression::from_raw(node(0)),
                    result: Constant::from_raw(node(1).cast()),
                },
                ZONE => Note::Zone(address()),
                RANGES => Note::Ranges(Reliance {
                    column: column(),
                    strategy: number(4),
                    generation: number(5),
                    constant: Constant::from_raw(node(0).cast()),
                    pruned: Set::copy_of(node(1).cast()),
                }),
                _ => {
                    let value = Expression::from_raw(node(0));
                    Note::Condition(
                        number(5),
                        Condition { column: column(), strategy: number(4), value },
                    )
                }
            }
        }
    }

    pub fn add(self, note: Note<'a>) {
        match note {
            Note::Leave(options, Owner(owner)) => {
                let owner = owner as usize;
                self.write(&[LEAVE, (owner >> 32) as u32, owner as u32, options as u32], &[])
            }
            Note::Locked { relation, mode } => self.write(&[LOCKED, relation, mode as u32], &[]),
            Note::Zone(zone) => self.write(&[ZONE, (zone >> 32) as u32, zone as u32], &[]),
            Note::Pruned { means, count } => self.write(&[PRUNED, means as u32, count], &[]),
            Note::Refused(Refusal { reason, culprit }) => {
                self.write(&[REFUSED, reason as u32], &[culprit.map_or(null_mut(), |it| it.0)])
            }
            Note::Value { expression, result } => {
                self.write(&[VALUE], &[expression.0, result.as_node()])
            }
            Note::Ranges(Reliance { column, generation, strategy, constant, pruned }) => self
                .write(
                    &[
                        RANGES,
                        column.table,
                        column.number as u32,
                        column.type_,
                        strategy,
                        generation,
                    ],
                    &[constant.as_node(), pruned.into_raw().cast()],
                ),
            Note::Condition(position, Condition { column, strategy, value }) => self.write(
                &[CONDITION, column.table, column.number as u32, column.type_, strategy, position],
                &[value.0],
            ),
        }
    }

    fn write(self, numbers: &[u32], nodes: &[*mut Node]) {
        // SAFETY: The invariant. Each list gets one kind of element.
        unsafe {
            let numbers = numbers.iter().fold(null_mut(), |list, &it| sys::lappend_oid(list, it));
            let first = sys::lappend(null_mut(), numbers.cast());
            let note = nodes.iter().fold(first, |list, &it| sys::lappend(list, it.cast()));
            (*self.0).arg = sys::lappend((*self.0).arg.cast(), note.cast()).cast();
        }
    }
}
