//! Closures packed and unpacked within this process, with no engine around them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rdd_sync::Mutex;

use super::{Broadcast, Closure, DriverValues, ExecutorValues, Packed, Refusal};
use crate::{CallSite, ValueId, capture};

struct Link {
    driver: Arc<DriverValues>,
    executor: Arc<ExecutorValues>,
    fetches: Arc<AtomicUsize>,
    released: Arc<Mutex<Vec<ValueId>>>,
}

impl Link {
    fn new() -> Self {
        let (fetches, released) = <(Arc<AtomicUsize>, Arc<Mutex<Vec<_>>>)>::default();
        let (counter, log) = (fetches.clone(), released.clone());
        let driver = DriverValues::new(move |id| log.lock().push(id));
        let server = driver.clone();
        let executor = ExecutorValues::new(move |id, part| {
            counter.fetch_add(1, Ordering::SeqCst);
            server.encode(id, part)
        });
        Self { driver, executor, fetches, released }
    }

    #[allow(unsafe_code)]
    fn send<R: 'static>(&self, closure: &Closure<(), R>) -> Closure<(), R> {
        let bytes = rdd_codec::to_vec(&closure.pack(&self.driver).unwrap()).unwrap();
        let packed: Packed = rdd_codec::from_slice(&bytes).unwrap();
        // SAFETY: it was packed just now, by this process.
        unsafe { Closure::unpack(&packed, &self.executor) }.unwrap()
    }

    fn fetches(&self) -> usize {
        self.fetches.load(Ordering::SeqCst)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.executor.clear();
    }
}

fn erase<R: 'static>(f: impl Fn() -> R + Clone + Send + Sync + 'static) -> Closure<(), R> {
    Closure::bind(f, |f, ()| f())
}

/// What the closure returns at the other end.
fn travelled<R: 'static>(f: impl Fn() -> R + Clone + Send + Sync + 'static) -> R {
    let (link, closure) = (Link::new(), erase(f));
    link.send(&closure).call(&())
}

#[track_caller]
fn assert_refused<R: 'static>(bytes: usize, f: impl Fn() -> R + Clone + Send + Sync + 'static) {
    let (closure, mut refusal) = (erase(f), Refusal::default());
    assert!(closure.pack(&Link::new().driver).is_err());
    refusal.check(&CallSite::here("map"), &closure).unwrap();
    let message = refusal.into_result().unwrap_err().to_string();
    assert!(message.contains(&format!("captures {bytes} byte")), "{message}");
}

const WORD: usize = size_of::<usize>();

/// Bytes that do not compress, and are too many to go along with a closure.
fn large() -> Vec<u64> {
    (0..10_000_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}

#[test]
fn handles_keep_their_places() {
    let (a, b, c) = (Broadcast::new(1_u8), Broadcast::new("two".to_owned()), Broadcast::new(3_u8));
    let (pair, again, inner) = ([a.clone(), c], a.clone(), erase(move || *a + 10));
    let got = travelled(move || (*pair[1], *pair[0], String::clone(&b), *again, inner.call(&())));
    assert_eq!(got, (3, 1, "two".to_owned(), 1, 11));
}

#[test]
fn a_handle_beside_anything_else_is_refused() {
    let handle = || Broadcast::new(1_usize);
    let (shared, plain) = (handle(), 2_usize);
    assert_refused(WORD, move || *shared + plain);
    // The padding counts too.
    let (shared, flag) = (handle(), true);
    assert_refused(WORD, move || flag && *shared > 0);
    let flag = true;
    assert_refused(1, move || flag);
    let boxed = Box::new(handle());
    assert_refused(WORD, move || **boxed);
    let counted = Arc::new(handle());
    assert_refused(WORD, move || **counted);
    let (text, inner) = (String::new(), erase(move || plain));
    assert_refused(4 * WORD, move || text.len() + inner.call(&()));
}

#[test]
#[allow(unsafe_code)]
fn a_number_that_looks_like_a_handle_is_refused() {
    let handle = Broadcast::new(1_usize);
    // SAFETY: a handle is one initialised word.
    let bits: usize = unsafe { std::mem::transmute_copy(&handle) };
    assert_refused(WORD, move || *handle + bits);
}

#[test]
fn an_optional_handle_travels_only_if_it_is_there() {
    let some = Some(Broadcast::new(7));
    assert_eq!(travelled(move || some.as_deref().copied()), Some(7));
    let none = None::<Broadcast<i32>>;
    assert_refused(WORD, move || none.as_deref().copied());
    let tagged = Ok::<_, Broadcast<i32>>(Broadcast::new(7));
    assert_refused(WORD, move || tagged.is_ok());
}

#[test]
fn values_without_size_travel() {
    #[derive(Clone)]
    #[repr(align(64))]
    struct Aligned;
    impl Aligned {
        fn is_aligned(&self) -> bool {
            std::ptr::from_ref(std::hint::black_box(self)).is_aligned()
        }
    }

    assert_eq!(travelled(|| 1), 1);
    let (aligned, double, none) = (Aligned, |n: i32| 2 * n, [0_u8; 0]);
    assert_eq!(travelled(move || (aligned.is_aligned(), double(2), none.len())), (true, 4, 0));
    let (handle, unit) = (Broadcast::new(4), Broadcast::new(()));
    assert_eq!(travelled(move || (double(*handle), *unit)), (8, ()));
    // Beside a handle, its alignment makes padding.
    let (aligned, handle) = (Aligned, Broadcast::new(1));
    assert_refused(64 - WORD, move || aligned.is_aligned() && *handle > 0);
}

#[test]
fn named_values_of_every_size_and_alignment_travel() {
    let (byte, wide, odd, unit) = (1_u8, u128::MAX - 1, [2_u8; 11], ());
    let (text, nothing, handle) = ("text".to_owned(), None::<char>, Broadcast::new(0.5));
    let got = travelled(capture!(
        [byte, wide, text, odd, unit, nothing, handle] || {
            (byte, wide, text.clone(), odd, unit, nothing, **handle)
        }
    ));
    assert_eq!(got, (byte, wide, text, odd, unit, nothing, 0.5));
}

#[test]
fn a_small_value_is_never_fetched_and_a_large_one_once() {
    let link = Link::new();
    let (small, shared) = (vec![1, 2], Broadcast::new(3));
    let closure = erase(capture!([small, shared] || small[1] + **shared));
    assert_eq!((link.send(&closure).call(&()), link.fetches()), (5, 0));

    let (named, shared) = (large(), Broadcast::new(large()));
    let closure = erase(capture!([named, shared] || *named == **shared));
    assert!(link.send(&closure).call(&()) && link.send(&closure).call(&()));
    assert_eq!(link.fetches(), 2);
}

#[test]
fn a_value_is_released_once_with_its_last_handle() {
    let (link, handle) = (Link::new(), Broadcast::new(1));
    let closure = erase(capture!([handle] || **handle));
    drop((link.send(&closure), link.send(&closure), closure));
    assert_eq!(link.released.lock().len(), 0);
    drop(handle);
    assert_eq!(link.released.lock().len(), 1);
}

#[test]
fn a_state_outlives_its_closure_and_is_dropped_once() {
    let counted = Arc::new(5);
    let state = Closure::bind(counted.clone(), |state, ()| state.clone()).call(&());
    assert_eq!((**state, Arc::strong_count(&counted)), (5, 2));
    drop(state);
    assert_eq!(Arc::strong_count(&counted), 1);
}

#[test]
fn a_view_of_a_value_of_another_type_is_refused() {
    let (link, number) = (Link::new(), 7_u64);
    let closure = erase(capture!([number] || number));
    let packed = closure.pack(&link.driver).unwrap();
    let Packed::Code(_, pieces) = &packed else { panic!("it is no closure") };
    let Packed::Value(id, _) = pieces[0].0 else { panic!("it captures no value") };
    link.executor.handle(id, None).set(Box::new(7_u8));
    #[allow(unsafe_code)]
    // SAFETY: it was packed just now, by this process.
    let error = unsafe { Closure::<(), u64>::unpack(&packed, &link.executor) }.err().unwrap();
    assert!(error.to_string().contains("another type"), "{error}");
}
