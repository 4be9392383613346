//! Objects that cannot travel, and are built where they are used.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::resume_unwind;

use crate::base::catch;
use crate::ship::capture::IsHandle;
use crate::ship::{Closure, Handle, Role, Value, ValueOps, downcast};
use crate::{Broadcast, CallSite, Data, Driver, Error, Result, TaskContext};

/// An object of which each process builds its own, such as a regex, a model or a connection pool.
///
/// Closures may capture it, wherever they run. Clones share the object, which is dropped on each
/// executor when the driver drops its last handle. Make one with [`Driver::per_executor`].
pub struct PerExecutor<T>(LazyObject, PhantomData<fn(T) -> T>);

#[derive(Clone)]
struct LazyObject {
    /// Holds the object, or the [`Failed`] in its place.
    built: Handle,
    build: Closure<(), Result<Value>>,
}

struct Failed(Error);

impl Driver {
    /// A handle to an object that each process builds from `seed`, once, when it first uses it.
    ///
    /// An `Err` or a panic in `build` fails every task of that process that uses the object, and
    /// `build` is not called again. So if it can fail by chance, let it try again itself.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// use std::net::Ipv4Addr;
    ///
    /// let gateway = ctx.per_executor("10.0.0.1".to_owned(), |text| text.parse::<Ipv4Addr>());
    /// let hosts = ctx.range(1..3, 2).map(move |n| (gateway.to_bits() + n as u32) & 0xff);
    /// assert_eq!(hosts.collect()?, [2, 3]);
    /// # Ok::<(), rdd::Error>(())
    /// ```
    #[track_caller]
    pub fn per_executor<S: Data, T: Send + Sync + 'static, E: Display>(
        &self,
        seed: S,
        build: impl Fn(&S) -> Result<T, E> + Clone + Send + Sync + 'static,
    ) -> PerExecutor<T> {
        let site = CallSite::here("per_executor");
        let place = Broadcast::in_role(Broadcast::new(site.clone()), Role::Incidental);
        let state = (Broadcast::new(seed), place, build);
        let build = Closure::bind(state, |state, ()| {
            let (seed, site, build) = &**state;
            // Outside `keep_failure`: a seed that could not be fetched is tried again.
            let seed = &**seed;
            Ok(keep_failure(site, &|| Ok(Box::new(build(seed).map_err(Error::from_closure)?))))
        });
        let object =
            LazyObject { built: Handle::empty(ValueOps::Stays), build: build.made_at(site) };
        PerExecutor(object, PhantomData)
    }
}

fn keep_failure(site: &CallSite, build: &dyn Fn() -> Result<Value>) -> Value {
    catch(build).unwrap_or_else(|error| Box::new(Failed(error.within(site))))
}

impl LazyObject {
    #[cold]
    fn built(&self) -> Result<&dyn std::any::Any> {
        let built = self.built.get_or_make(&|| self.build.call(&()))?;
        built.downcast_ref().map_or(Ok(built), |Failed(error)| Err(error.clone()))
    }
}

impl<T: 'static> PerExecutor<T> {
    /// This process's object, or why it could not be built. On the driver, this checks a seed
    /// before any job runs.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let port = ctx.per_executor("http".to_owned(), |text| text.parse::<u16>());
    /// let error = rdd::PerExecutor::try_get(&port).unwrap_err();
    /// assert!(error.to_string().starts_with("invalid digit"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    // Not a method, which would hide one of the object's own.
    #[inline]
    pub fn try_get(this: &Self) -> Result<&T> {
        match this.0.built.value().and_then(|built| built.downcast_ref()) {
            Some(object) => Ok(object),
            None => downcast(this.0.built()?),
        }
    }
}

/// If the object cannot be built, this fails the task. Outside a task it panics.
impl<T: 'static> Deref for PerExecutor<T> {
    type Target = T;

    #[inline]
    #[track_caller]
    fn deref(&self) -> &T {
        match Self::try_get(self) {
            Ok(object) => object,
            Err(error) => fail(error),
        }
    }
}

#[cold]
#[track_caller]
fn fail(error: Error) -> ! {
    match TaskContext::get() {
        Some(_) => resume_unwind(Box::new(error)),
        None => panic!("{error}"),
    }
}

impl<T> IsHandle for PerExecutor<T> {}

impl<T> Clone for PerExecutor<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> fmt::Debug for PerExecutor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PerExecutor({})", self.0.built.id())
    }
}
