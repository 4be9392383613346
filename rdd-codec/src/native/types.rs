//! Recognises a few types in generic code. It goes by `TypeId`, so a crate may rename or move them.
//!
//! Safety: `typeid::of` compares types without their lifetimes, and the types here have none. So a
//! type with the id of one of them is that type, and one with the id of a reference to it is such a
//! reference, of a lifetime that outlasts the borrow of it. A `Reverse` is `repr(transparent)`, so it
//! can be read as what it holds.
#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::cmp::Reverse;
use std::ptr;

use chrono::{DateTime, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Utc};
use serde::Serialize;
use serde::de::Visitor;

use super::probes::{OnDisplay, visitor_of};

/// How a type holds the one that was recognised in it.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Itself,
    Reversed,
    ByReference,
}

/// Whether `T` is, or refers to, a `Reverse`, which serde does not show. A generic type has no id, so
/// this goes by its name. Were it renamed, its values would only take a slower way, on which a sort by
/// reversed dates takes 2.6 times as long.
#[inline(always)]
pub fn is_reversed<T: ?Sized>() -> bool {
    let name = type_name::<T>();
    name.starts_with("core::cmp::Reverse<") || name.starts_with("&core::cmp::Reverse<")
}

/// Makes three enums: of the types, of references to them, and of places to put one.
macro_rules! types {
    ($(#[$doc:meta])* $visible:vis $Type:ident, $Ref:ident, $Slot:ident {
        $($name:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visible enum $Type {
            $(#[doc = concat!("`", stringify!($type), "`")] $name,)*
        }

        #[derive(Clone, Copy)]
        pub(crate) enum $Ref<'a> {
            $($name(&'a $type),)*
        }

        pub(crate) enum $Slot<'a> {
            $($name(&'a mut Option<$type>),)*
        }

        impl $Type {
            /// The type that `T` is or refers to, also within a `Reverse`. Optimised builds reduce
            /// this to a constant.
            #[inline]
            pub fn of<T: ?Sized>() -> Option<Self> {
                Self::find::<T>().map(|(found, _)| found)
            }

            /// The type that `V` makes, if `V` is that type's own visitor. Any other visitor may
            /// have a format of its own.
            #[inline]
            pub fn visited_by<'de, V: Visitor<'de>>() -> Option<Self> {
                Self::of::<V::Value>().filter(|found| found.has_visitor(typeid::of::<V>()))
            }

            #[inline]
            fn has_visitor(self, id: TypeId) -> bool {
                match self {
                    $(Self::$name => visitor_of::<$type>() == Some(id),)*
                }
            }

            #[inline]
            fn find<T: ?Sized>() -> Option<(Self, Held)> {
                let id = typeid::of::<T>();
                if is_reversed::<T>() { Self::reversed_with_id(id) } else { Self::with_id(id) }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn with_id(id: TypeId) -> Option<(Self, Held)> {
                $(if id == const { TypeId::of::<$type>() } {
                    return Some((Self::$name, Held::Itself));
                } else if id == const { TypeId::of::<&$type>() } {
                    return Some((Self::$name, Held::ByReference));
                })*
                None
            }

            #[inline]
            fn reversed_with_id(id: TypeId) -> Option<(Self, Held)> {
                $(if id == const { TypeId::of::<Reverse<$type>>() } {
                    return Some((Self::$name, Held::Reversed));
                } else if id == const { TypeId::of::<&Reverse<$type>>() } {
                    return Some((Self::$name, Held::ByReference));
                })*
                None
            }
        }

        impl<'a> $Ref<'a> {
            #[inline]
            pub fn of<T: ?Sized>(value: &'a T) -> Option<Self> {
                let (found, held) = $Type::find::<T>()?;
                // SAFETY: see the module.
                Some(unsafe { Self::at(found, held, ptr::from_ref(value).cast()) })
            }

            /// `value` must point to such a value, or to a reference to one, that lives for `'a`.
            #[inline]
            unsafe fn at(found: $Type, held: Held, value: *const ()) -> Self {
                // SAFETY: as the caller promises.
                unsafe {
                    let value = if held == Held::ByReference { *value.cast() } else { value };
                    match found {
                        $($Type::$name => Self::$name(&*value.cast()),)*
                    }
                }
            }
        }

        impl<'a> $Slot<'a> {
            #[inline]
            pub fn of<T>(slot: &'a mut Option<T>) -> Option<Self> {
                let (found, Held::Itself) = $Type::find::<T>()? else { return None };
                // SAFETY: see the module.
                Some(unsafe { Self::at(found, ptr::from_mut(slot).cast()) })
            }

            /// `slot` must point to an `Option` of that type, which is borrowed for `'a`.
            #[inline]
            unsafe fn at(found: $Type, slot: *mut ()) -> Self {
                match found {
                    // SAFETY: as the caller promises.
                    $($Type::$name => Self::$name(unsafe { &mut *slot.cast() }),)*
                }
            }
        }
    };
}

types! {
    /// A type of another crate that the engine converts by itself.
    pub NativeType, NativeRef, NativeSlot {
        ChronoDate: NaiveDate,
        ChronoTime: NaiveTime,
        ChronoLocal: NaiveDateTime,
        ChronoUtc: DateTime<Utc>,
        ChronoFixed: DateTime<FixedOffset>,
        ChronoSystem: DateTime<Local>,
        JiffDate: jiff::civil::Date,
        JiffTime: jiff::civil::Time,
        JiffLocal: jiff::civil::DateTime,
        JiffTimestamp: jiff::Timestamp,
        JiffZoned: jiff::ZonedDateTime,
        TimeDate: time::Date,
        TimeTime: time::Time,
        TimeLocal: time::PrimitiveDateTime,
        TimeOffset: time::OffsetDateTime,
        TimeUtc: time::UtcDateTime,
        Decimal: rust_decimal::Decimal,
        BigDecimal: bigdecimal::BigDecimal,
        Uuid: uuid::Uuid,
        Json: serde_json::Value,
    }
}

types! {
    /// A vector of numbers, which serde would hand over one by one. That costs a shuffle of
    /// embeddings 20% more CPU time.
    pub(crate) ListType, ListRef, ListSlot {
        U8: Vec<u8>,
        U32: Vec<u32>,
        U64: Vec<u64>,
        I32: Vec<i32>,
        I64: Vec<i64>,
        F32: Vec<f32>,
        F64: Vec<f64>,
    }
}

impl<'a> NativeRef<'a> {
    /// The value behind the argument of `collect_str`. A `Box`, a `transparent` struct or an
    /// `untagged` variant shows a serializer nothing else of what it holds.
    #[inline]
    pub fn displayed<T: ?Sized>(shown: &'a T) -> Option<Self> {
        // SAFETY: the id is that of the value, which is borrowed for `'a`.
        Self::of(shown)
            .or_else(|| unsafe { unwrap(typeid::of::<T>(), ptr::from_ref(shown).cast()) })
    }
}

/// chrono displays a `DateTime` through a private struct that holds only a reference to it.
///
/// `shown` must point to a value of the type `id`, which lives for `'a`.
unsafe fn unwrap<'a>(id: TypeId, shown: *const ()) -> Option<NativeRef<'a>> {
    let offset = FixedOffset::east_opt(0)?;
    // SAFETY: only chrono can make that struct, and `wrapper` has seen what it puts there.
    unsafe {
        if wrapper::<Utc>(Utc) == Some(id) {
            Some(NativeRef::ChronoUtc(*shown.cast()))
        } else if wrapper::<FixedOffset>(offset) == Some(id) {
            Some(NativeRef::ChronoFixed(*shown.cast()))
        } else if wrapper::<Local>(offset) == Some(id) {
            Some(NativeRef::ChronoSystem(*shown.cast()))
        } else {
            None
        }
    }
}

/// The type through which a `DateTime<Z>` is displayed, if it is no more than a reference to that.
#[inline]
fn wrapper<Z: TimeZone>(offset: Z::Offset) -> Option<TypeId> {
    let sample = DateTime::<Z>::from_naive_utc_and_offset(NaiveDateTime::default(), offset);
    let inspect = |id, layout, shown: *const ()| {
        // SAFETY: a struct of a pointer's size and alignment has no padding.
        let held = (layout == std::alloc::Layout::new::<&()>()).then(|| unsafe { *shown.cast() });
        (held == Some(ptr::from_ref(&sample))).then_some(id)
    };
    sample.serialize(OnDisplay(inspect)).ok()?
}
