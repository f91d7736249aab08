//! Nodes of our own, which the server can copy, print and read as part of a plan.

use core::ffi::CStr;
use core::marker::PhantomData;
use core::ptr::{self, null_mut};

use crate::memory::Context;
use crate::node;
use crate::sys::{self, ExtensibleNode, Node};

/// The fields of one kind of `ExtensibleNode`. They are copied as bytes, so they own no memory.
///
/// # Safety
///
/// The type has no padding, since the server prints each of its bytes.
pub unsafe trait Fields: Copy {
    /// The node's `extnodename`, which no other type has.
    const NAME: &CStr;
}

/// An `ExtensibleNode` with the fields `T`, and with `N` children that are nodes, lists or null.
#[repr(C)]
pub struct Extensible<T, const N: usize> {
    header: ExtensibleNode,
    /// What is not a node.
    pub fields: T,
    /// These are copied with it.
    pub children: [*mut Node; N],
}

struct Methods<T, const N: usize>(PhantomData<T>);

impl<T: Fields, const N: usize> Methods<T, N> {
    const TABLE: &'static sys::ExtensibleNodeMethods = &sys::ExtensibleNodeMethods {
        extnodename: T::NAME.as_ptr(),
        node_size: size_of::<Extensible<T, N>>(),
        nodeCopy: Some(Self::copy),
        nodeEqual: Some(Self::equal),
        nodeOut: Some(Self::out),
        nodeRead: Some(Self::read),
    };

    /// # Safety
    ///
    /// Both are nodes of this type, and only the header of `to` is filled in.
    unsafe extern "C" fn copy(to: *mut ExtensibleNode, from: *const ExtensibleNode) {
        // SAFETY: The server picks these methods by the name, and has allocated `node_size` bytes.
        unsafe {
            let (to, from) = (to.cast::<Extensible<T, N>>(), &*from.cast::<Extensible<T, N>>());
            (&raw mut (*to).fields).write(from.fields);
            (*to).children = from.children.map(|child| sys::copyObjectImpl(child.cast()).cast());
        }
    }

    /// The server never compares plans.
    extern "C" fn equal(a: *const ExtensibleNode, b: *const ExtensibleNode) -> bool {
        ptr::eq(a, b)
    }

    /// # Safety
    ///
    /// `node` is of this type, and `text` is a `StringInfo`.
    unsafe extern "C" fn out(text: *mut sys::StringInfoData, node: *const ExtensibleNode) {
        // SAFETY: The server picks these methods by the name. The fields are printed as a datum of their size.
        unsafe {
            let node = &*node.cast::<Extensible<T, N>>();
            sys::appendStringInfoString(text, c" ".as_ptr());
            sys::outDatum(
                text,
                (&raw const node.fields) as sys::Datum,
                size_of::<T>() as i32,
                false,
            );
            for child in node.children {
                sys::appendStringInfoString(text, c" ".as_ptr());
                sys::outNode(text, child.cast());
            }
        }
    }

    /// # Safety
    ///
    /// `node` has room for this type, and the server is reading what `out` has printed in this process.
    unsafe extern "C" fn read(node: *mut ExtensibleNode) {
        // SAFETY: The datum has the bytes of a `T`, and each child follows it.
        unsafe {
            let node = node.cast::<Extensible<T, N>>();
            (&raw mut (*node).fields).write((sys::readDatum(false) as *const T).read());
            (*node).children = [(); N].map(|()| sys::nodeRead(null_mut(), 0).cast());
        }
    }
}

impl<T: Fields, const N: usize> Extensible<T, N> {
    /// Tells the server of this type. Call it once, while libraries are preloaded.
    pub fn register() {
        // SAFETY: The methods are static, and fit the nodes that `new` gives this name.
        unsafe { sys::RegisterExtensibleNodeMethods(Methods::<T, N>::TABLE) }
    }

    /// A new node.
    pub fn new<'m>(context: Context<'m>, fields: T, children: [*mut Node; N]) -> &'m mut Self {
        let header = ExtensibleNode { type_: sys::T_ExtensibleNode, extnodename: T::NAME.as_ptr() };
        context.alloc(Self { header, fields, children })
    }

    /// Whether `node` is of this type.
    ///
    /// # Safety
    ///
    /// It is a node.
    pub unsafe fn is(node: *const Node) -> bool {
        // SAFETY: An `ExtensibleNode` has a name.
        unsafe {
            node::cast::<ExtensibleNode>(node)
                .is_some_and(|it| libc::strcmp(it.extnodename, T::NAME.as_ptr()) == 0)
        }
    }
}
