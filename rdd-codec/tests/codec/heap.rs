//! `heap_bytes` against what the allocator really hands out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CString;

use compact_str::CompactString;
use rdd_codec::heap_bytes;
use serde::{Serialize, Serializer};

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

/// Counts each thread's allocations, with glibc's overhead.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(sign: isize, layout: Layout) {
    LIVE.set(LIVE.get() + sign * (layout.size() + 8).next_multiple_of(16).max(32) as isize);
    PEAK.set(PEAK.get().max(LIVE.get()));
}

#[allow(unsafe_code)]
// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-1, layout);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn peak_allocation(run: impl FnOnce()) -> usize {
    let before = LIVE.get();
    PEAK.set(before);
    run();
    (PEAK.get() - before) as usize
}

#[track_caller]
fn within<T: Serialize + Clone>(factor: f64, value: T) {
    let before = LIVE.get();
    let copy = value.clone();
    let (real, estimate) = ((LIVE.get() - before) as f64, heap_bytes(&copy) as f64);
    assert!(estimate <= real * factor && real <= estimate * factor, "{estimate} for {real}");
}

#[derive(Clone, Serialize)]
struct Person {
    name: String,
    age: u8,
    home: Option<Box<(f64, f64, String)>>,
}

fn person(n: usize) -> Person {
    let home = n.is_multiple_of(2).then(|| Box::new((0.0, 0.0, "Oslo".into())));
    Person { name: "x".repeat(n % 50), age: 1, home }
}

#[test]
fn strings_vectors_and_structs() {
    within(1.0, (1_u8, [0.5; 10], String::new(), CompactString::from("inline")));
    within(1.0, (String::from("a"), CompactString::from("x".repeat(100))));
    within(1.01, (vec![0_u8; 1 << 20], CString::new("x".repeat(1000)).unwrap()));
    within(1.0, vec![vec![(1_u64, 2_u64); 10]; 10]);
    within(1.0, person(2));
    within(1.2, (0..10_000).map(person).collect::<Vec<_>>());
    within(1.2, (0..10_000).map(|n| "x".repeat(n / 10)).collect::<Vec<_>>());
    let link = |next| serde_json::Value::Array(vec![next]);
    within(1.6, (0..300).fold(serde_json::Value::Null, |next, _| link(next)));
}

#[test]
fn maps_and_sets() {
    for len in [10, 1000, 50_000] {
        within(1.5, (0..len).map(|n| (n, n.to_string())).collect::<HashMap<u64, _>>());
        within(1.5, (0..len).map(|n| (n, n)).collect::<BTreeMap<u64, _>>());
        within(1.5, (0..len).collect::<HashSet<u64>>());
    }
}

#[test]
fn small_maps_have_room_to_spare() {
    for len in 1..4 {
        within(1.5, (0..len).map(|n| (n, n.to_string())).collect::<HashMap<u64, _>>());
        within(1.5, (0..len).map(|n| (n, n)).collect::<BTreeMap<u64, _>>());
    }
    within(1.5, serde_json::json!({"person": 7, "action": {"type": "buy", "amount": "1.50"}}));
}

#[test]
fn long_collections_are_sampled() {
    struct Counted<'a>(&'a Cell<usize>);
    impl Serialize for Counted<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.update(|visits| visits + 1);
            serializer.serialize_u64(0)
        }
    }
    let visits = Cell::new(0);
    let entries = || (0..10_000_u64).map(|key| (key, Counted(&visits)));
    let both = (entries().collect::<Vec<_>>(), entries().collect::<BTreeMap<_, _>>());
    assert!(heap_bytes(&both) >= 2 * 160_000);
    assert!(visits.get() < 100, "{}", visits.get());
}
