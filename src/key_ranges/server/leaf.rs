//! Reading a btree's leaves from one end inwards, with no lock or pin held between two of them.
//!
//! A page that is deleted meanwhile keeps its links, and is not used again while the reader has a snapshot.

use core::ffi::c_int;
use core::ptr::null_mut;

use pg::sys::{self, BlockNumber, Buffer};

use super::index::{RangedIndex, key_of};

/// An end of an index, as its pages lie.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Left,
    Right,
}

/// What a leaf had when it was read.
///
/// # Invariants
///
/// `left` and `right` are its links, which are blocks of `index` or `P_NONE`.
pub struct Leaf<'a> {
    index: RangedIndex<'a>,
    end: End,
    block: BlockNumber,
    left: BlockNumber,
    right: BlockNumber,
    is_deleted: bool,
    key: Option<u64>,
}

impl<'a> Leaf<'a> {
    /// A leaf beyond which there are only nulls, unless the index has no leaf yet.
    pub fn at(index: RangedIndex<'a>, end: End) -> Option<Self> {
        let has_nulls_first = index.options() & sys::INDOPTION_NULLS_FIRST != 0;
        // SAFETY: The index is an open btree. Both functions return a locked leaf, or `InvalidBuffer`.
        unsafe {
            let buffer = match has_nulls_first == (end == End::Left) {
                true => where_nulls_begin(index, end),
                false => sys::_bt_get_endpoint(index.as_ptr(), 0, end == End::Right),
            };
            (buffer != 0).then(|| Self::read(index, end, buffer))
        }
    }

    /// The key that is nearest to the end, of those that are not null.
    pub fn outermost_key(&self) -> Option<u64> {
        self.key
    }

    /// The leaf that was its neighbour, away from the end.
    pub fn read_next(&self) -> Option<Self> {
        let block = if self.end == End::Left { self.right } else { self.left };
        // SAFETY: A leaf's link is a block of its index.
        (block != sys::P_NONE).then(|| unsafe {
            let index = self.index.as_ptr();
            Self::read(self.index, self.end, sys::_bt_getbuf(index, block, READ))
        })
    }

    /// Whether no page was between the two when this one was read.
    pub fn is_just_left_of(&self, other: &Self) -> bool {
        !self.is_deleted && self.right == other.block
    }

    /// Reads the page, and releases it.
    ///
    /// # Safety
    ///
    /// `buffer` is a page of `index` other than its first, and is pinned and locked.
    unsafe fn read(index: RangedIndex<'a>, end: End, buffer: Buffer) -> Self {
        let relation = index.as_ptr();
        // SAFETY: The page is pinned and locked. A live leaf has entries at these offsets, after any high key.
        unsafe {
            let page = *sys::amapi_shim_btree_opaque(buffer);
            let flags = u32::from(page.btpo_flags);
            let is_live =
                flags & (sys::BTP_LEAF | sys::BTP_DELETED | sys::BTP_HALF_DEAD) == sys::BTP_LEAF;
            let first = if page.btpo_next == sys::P_NONE { 1 } else { 2 };
            let last = if is_live { sys::amapi_shim_last_offset(buffer) } else { 0 };
            let mut keys = (first..=last).filter_map(|offset| {
                let mut is_null = false;
                let value = sys::amapi_shim_first_key(relation, buffer, offset, &mut is_null);
                if is_null { None } else { key_of(index.key_type(), value) }
            });
            let leaf = Self {
                index,
                end,
                block: sys::BufferGetBlockNumber(buffer),
                left: page.btpo_prev,
                right: page.btpo_next,
                is_deleted: flags & sys::BTP_DELETED != 0,
                key: if end == End::Left { keys.next() } else { keys.next_back() },
            };
            sys::_bt_relbuf(relation, buffer);
            leaf
        }
    }
}

const READ: c_int = sys::BT_READ as c_int;

/// Descends to the border between the keys and the nulls, which are at this end and may fill many pages.
fn where_nulls_begin(index: RangedIndex, end: End) -> Buffer {
    let (relation, mut buffer) = (index.as_ptr(), 0);
    // SAFETY: The index is an open btree. Zeros are valid, and no function is called to compare with a null.
    unsafe {
        let mut key: sys::BTScanInsertData = core::mem::zeroed();
        sys::_bt_metaversion(relation, &mut key.heapkeyspace, &mut key.allequalimage);
        (key.nextkey, key.backward, key.keysz) = (end == End::Left, end == End::Right, 1);
        key.scankeys[0].sk_attno = 1;
        key.scankeys[0].sk_flags =
            (sys::SK_ISNULL | index.options() << sys::SK_BT_INDOPTION_SHIFT) as c_int;
        sys::_bt_freestack(sys::_bt_search(relation, null_mut(), &mut key, &mut buffer, READ));
    }
    buffer
}
