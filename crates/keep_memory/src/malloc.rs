//! Whether this process's malloc is one that a pin works with, and that nobody else has tuned.

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::ptr::null_mut;

use pg::error::c_str;

/// The most that glibc's thread cache holds by default, and before 2.42 at all.
const USUALLY_CACHED: usize = 1032;

macro_rules! theirs {
    ($($variable:literal $tunable:literal,)*) => {
        [$([
            (c_str(concat!($variable, "\0")), theirs!($variable, " in the server's environment")),
            (c_str(concat!($tunable, "=\0")), theirs!($tunable, " in GLIBC_TUNABLES")),
        ]),*]
    };
    ($name:literal, $place:literal) => {
        c_str(concat!($name, $place, " already sets how much malloc keeps\0"))
    };
}

/// The variables and the tunables that overrule us, each with the reason to give.
static THEIRS: [[(&CStr, &CStr); 2]; 4] = theirs! {
    "MALLOC_TOP_PAD_" "glibc.malloc.top_pad",
    "MALLOC_TRIM_THRESHOLD_" "glibc.malloc.trim_threshold",
    "MALLOC_MMAP_THRESHOLD_" "glibc.malloc.mmap_threshold",
    "MALLOC_MMAP_MAX_" "glibc.malloc.mmap_max",
};

/// Why a pin cannot or should not be used in this process.
pub fn obstacle() -> Option<&'static CStr> {
    if library_of(c"malloc") != library_of(c"gnu_get_libc_version") {
        return Some(c"malloc is not glibc's");
    }
    let overruled = THEIRS.iter().find_map(|&[(variable, by_variable), (name, by_tunable)]| {
        getenv(variable).map(|_| by_variable).or_else(|| tunable(name).map(|_| by_tunable))
    });
    let cached = c"glibc.malloc.tcache_max in GLIBC_TUNABLES has malloc hold on to large blocks";
    overruled.or_else(|| caches_large_blocks().then_some(cached))
}

/// The thread cache does not merge what is freed, so the heap would not fall when the pin goes.
fn caches_large_blocks() -> bool {
    // SAFETY: A value ends at a colon or at the variable's NUL. glibc reads it by the same rules.
    let number = |value: &str| unsafe { libc::strtoul(value.as_ptr().cast(), null_mut(), 0) };
    // 2.42, which lifted the limit, was also the first to define this.
    let is_unlimited = library_of(c"pthread_gettid_np").is_some();
    is_unlimited
        && tunable(c"glibc.malloc.tcache_max=")
            .is_some_and(|it| number(it) as usize > USUALLY_CACHED)
}

/// The last value that `GLIBC_TUNABLES` has for `name`, which ends in `=`.
fn tunable(name: &CStr) -> Option<&'static str> {
    let (all, name) = (getenv(c"GLIBC_TUNABLES")?.to_str().ok()?, name.to_str().ok()?);
    all.rsplit(':').find_map(|item| item.strip_prefix(name))
}

/// The address of the shared object that defines a symbol.
fn library_of(symbol: &CStr) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: The name ends in NUL, and dladdr fills the struct in if it succeeds.
    unsafe {
        let found =
            libc::dladdr(libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()), info.as_mut_ptr());
        (found != 0).then(|| info.assume_init().dli_fbase.addr())
    }
}

fn getenv(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: glibc never frees a value, and the server does not change these variables.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))
    }
}
