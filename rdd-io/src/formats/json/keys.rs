//! Which field each key serves. Lines have much the same keys in the same order, so that is
//! remembered, and most keys then cost one comparison. Without that, reading JSON takes 1.8 to 3.6
//! times the CPU time.

use crate::rows::matching::are_alike;

/// Keys that are data, such as ids, must not fill the memory.
const MAX_KEYS: usize = 256;
const MAX_KEY_BYTES: usize = 256;

pub(super) type Names = &'static [&'static str];

/// What a key is to a struct, with the number of the field.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Exact(usize),
    Alike(usize),
    Other,
}

#[derive(Default)]
pub(super) struct Keys {
    seen: Vec<Seen>,
    next: usize,
}

struct Seen {
    fields: Names,
    key: Box<str>,
    role: Role,
}

impl Seen {
    #[inline]
    fn is(&self, fields: Names, key: &str) -> bool {
        std::ptr::eq(self.fields, fields) && *self.key == *key
    }
}

impl Keys {
    pub fn start_line(&mut self) {
        self.next = 0;
    }

    #[inline]
    pub fn role(&mut self, fields: Names, key: &str) -> Role {
        match self.seen.get(self.next) {
            Some(seen) if seen.is(fields, key) => {
                self.next += 1;
                seen.role
            }
            _ => self.unexpected(fields, key),
        }
    }

    #[cold]
    fn unexpected(&mut self, fields: Names, key: &str) -> Role {
        if let Some(at) = self.seen.iter().position(|seen| seen.is(fields, key)) {
            self.next = at + 1;
            return self.seen[at].role;
        }
        let exact = fields.iter().position(|field| *field == key).map(Role::Exact);
        let alike = || fields.iter().position(|field| are_alike(field, key)).map(Role::Alike);
        let role = exact.or_else(alike).unwrap_or(Role::Other);
        if self.seen.len() < MAX_KEYS && key.len() <= MAX_KEY_BYTES {
            self.seen.insert(self.next, Seen { fields, key: key.into(), role });
            self.next += 1;
        }
        role
    }
}
