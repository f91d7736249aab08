//! Nodes, lists and range tables, which the server offers only through macros.

use core::ffi::{c_int, c_void};
use core::marker::PhantomData;

use crate::sys::{self, NodeTag, Oid, RangeTblEntry};

/// `nodeTag`.
///
/// # Safety
///
/// `node` is a node.
pub unsafe fn tag<T>(node: *const T) -> NodeTag {
    // SAFETY: Every node begins with its tag.
    unsafe { (*node.cast::<sys::Node>()).type_ }
}

/// A node's struct.
///
/// # Safety
///
/// Every node that has the tag `TAG` is such a struct, and zero is a value of each of its fields.
pub unsafe trait Tagged {
    /// Its `T_*`.
    const TAG: NodeTag;
}

macro_rules! tagged {
    ($($struct:ident $tag:ident),*) => {
        // SAFETY: `makeNode` gives each struct the tag of its name.
        $(unsafe impl Tagged for sys::$struct {
            const TAG: NodeTag = sys::$tag;
        })*
    };
}
tagged! {
    AppendRelInfo T_AppendRelInfo, BitmapIndexScan T_BitmapIndexScan, BoolExpr T_BoolExpr,
    CoerceToDomain T_CoerceToDomain, Const T_Const, CustomPath T_CustomPath,
    CustomScan T_CustomScan, CustomScanState T_CustomScanState, ExtensibleNode T_ExtensibleNode,
    FuncExpr T_FuncExpr, IndexPath T_IndexPath, NullTest T_NullTest, OpExpr T_OpExpr, Param T_Param,
    PartitionPruneStepOp T_PartitionPruneStepOp, Path T_Path, PlaceHolderVar T_PlaceHolderVar,
    PlanInvalItem T_PlanInvalItem, PlannerGlobal T_PlannerGlobal, PlannerInfo T_PlannerInfo,
    Query T_Query, RangeTblEntry T_RangeTblEntry,
    RelabelType T_RelabelType, RelOptInfo T_RelOptInfo, Result T_Result, ScalarArrayOpExpr T_ScalarArrayOpExpr,
    SQLValueFunction T_SQLValueFunction, TidScanState T_TidScanState, Var T_Var
}

/// What `makeNode` would allocate: a node that has its tag, and is otherwise zero.
pub fn blank<T: Tagged>() -> T {
    let mut node = core::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: A node begins with its tag, and zero is a value of each of its other fields.
    unsafe {
        node.as_mut_ptr().cast::<NodeTag>().write(T::TAG);
        node.assume_init()
    }
}

/// `IsA` and `castNode` in one.
///
/// # Safety
///
/// `node` is null, or a node that nobody changes during `'a`.
pub unsafe fn cast<'a, T: Tagged>(node: *const impl Sized) -> Option<&'a T> {
    // SAFETY: The tag says that the node is a `T`.
    unsafe { (!node.is_null() && tag(node) == T::TAG).then(|| &*node.cast()) }
}

/// A `List` of any kind that nobody changes during `'a`, or `NIL`.
#[derive(Clone, Copy)]
pub struct List<'a>(*mut sys::List, PhantomData<&'a ()>);

impl<'a> List<'a> {
    /// The empty list.
    pub const NIL: Self = Self(core::ptr::null_mut(), PhantomData);

    /// Wraps a list.
    ///
    /// # Safety
    ///
    /// It is `NIL`, or a list that nobody changes during `'a`.
    pub unsafe fn from_raw(list: *mut sys::List) -> Self {
        Self(list, PhantomData)
    }

    /// For C.
    pub fn as_ptr(self) -> *mut sys::List {
        self.0
    }

    /// Whether it is `NIL`.
    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    /// `list_length`.
    pub fn len(self) -> usize {
        self.cells().len()
    }

    fn cells(self) -> &'a [sys::ListCell] {
        // SAFETY: A list that is not `NIL` has `length` cells, and stays as it is during `'a`.
        unsafe {
            self.0
                .as_ref()
                .map_or(&[], |it| core::slice::from_raw_parts(it.elements, it.length as _))
        }
    }

    /// `list_nth`. The result is a raw pointer, so it is for the caller to know what it points to.
    pub fn nth<T>(self, n: usize) -> *mut T {
        // SAFETY: Any bits are a raw pointer.
        unsafe { self.cells()[n].ptr_value.cast() }
    }

    /// The elements of a list of pointers.
    pub fn items<T>(self) -> impl ExactSizeIterator<Item = *mut T> + use<'a, T> {
        // SAFETY: Any bits are a raw pointer.
        self.cells().iter().map(|cell| unsafe { cell.ptr_value.cast() })
    }

    /// The elements of a list of structs.
    ///
    /// # Safety
    ///
    /// Each is a `T` that nobody changes during `'a`.
    pub unsafe fn structs<T: 'a>(self) -> impl ExactSizeIterator<Item = &'a T> + use<'a, T> {
        // SAFETY: Each points to a `T` that stays as it is.
        self.items::<T>().map(|item| unsafe { &*item })
    }

    /// The elements of a list of OIDs.
    pub fn oids(self) -> impl ExactSizeIterator<Item = Oid> + use<'a> {
        // SAFETY: Every kind of cell has its first four bytes written.
        self.cells().iter().map(|cell| unsafe { cell.oid_value })
    }

    /// The elements of a list of integers.
    pub fn ints(self) -> impl ExactSizeIterator<Item = c_int> + use<'a> {
        self.oids().map(|bits| bits as c_int)
    }
}

/// A new list of these pointers, in the current memory context.
pub fn list_of<T>(items: impl IntoIterator<Item = *mut T>) -> *mut sys::List {
    // SAFETY: The list is `NIL` at first, and then one of pointers.
    items
        .into_iter()
        .fold(core::ptr::null_mut(), |list, it| unsafe { sys::lappend(list, it.cast()) })
}

/// `list_concat`, with a list of these cells that has this tag.
///
/// # Safety
///
/// `list` is `NIL` or has that tag, and each cell has the member that the tag stands for.
pub unsafe fn append_cells(
    list: *mut sys::List,
    tag: NodeTag,
    cells: &[sys::ListCell],
) -> *mut sys::List {
    if cells.is_empty() {
        return list;
    }
    let (length, elements) = (cells.len() as c_int, cells.as_ptr().cast_mut());
    let initial_elements = sys::__IncompleteArrayField::new();
    let other = sys::List { type_: tag, length, max_length: length, elements, initial_elements };
    // SAFETY: The second list is only read.
    unsafe { sys::list_concat(list, &other) }
}

/// A range table that nobody changes during `'a`.
#[derive(Clone, Copy)]
pub struct RangeTable<'a>(List<'a>);

impl<'a> RangeTable<'a> {
    /// Wraps a range table.
    ///
    /// # Safety
    ///
    /// It is a list of `RangeTblEntry`s that nobody changes during `'a`.
    pub unsafe fn from_raw(entries: *mut sys::List) -> Self {
        Self(List(entries, PhantomData))
    }

    /// `rt_fetch`.
    #[inline]
    pub fn fetch(self, rt_index: sys::Index) -> &'a RangeTblEntry {
        // SAFETY: Every element is an entry that stays as it is.
        unsafe { &*self.0.nth(rt_index as usize - 1) }
    }

    /// Its entries, in order.
    pub fn entries(self) -> impl ExactSizeIterator<Item = &'a RangeTblEntry> + use<'a> {
        // SAFETY: Every element is an entry that stays as it is.
        unsafe { self.0.structs() }
    }
}

/// `expression_tree_walker`: whether `visit` returns true for any node directly below `node`.
///
/// # Safety
///
/// `node` is null, or an expression or a list of them. `visit` is given only such nodes, and never null.
#[inline]
pub unsafe fn walk<F: FnMut(*mut sys::Node) -> bool>(node: *mut sys::Node, mut visit: F) -> bool {
    /// # Safety
    ///
    /// `visit` points to an `F` that is not otherwise in use.
    unsafe extern "C" fn call<F: FnMut(*mut sys::Node) -> bool>(
        node: *mut sys::Node,
        visit: *mut c_void,
    ) -> bool {
        // SAFETY: The walker passes on the pointer that `walk` gave it, and calls us for one child at a time.
        !node.is_null() && unsafe { (*visit.cast::<F>())(node) }
    }
    // SAFETY: The walker takes any expression, and `visit` outlasts the walk.
    unsafe { sys::amapi_shim_walk(node, Some(call::<F>), (&raw mut visit).cast()) }
}
