//! The columns of a file, as far as it takes to tell whether another file may stand beside it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::rows::matching::are_alike;

pub(crate) type Columns = Vec<Column>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub holds: Holds,
    /// Whether a reader that knows the column cannot do without it.
    pub is_required: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Holds {
    /// The format does not tell, or only nulls were seen.
    Anything,
    /// Single values of a family, such as integers. A narrower type fits into a wider one.
    Values {
        family: String,
        width: u16,
        name: String,
    },
    List(Box<Holds>),
    Fields(Columns),
}

impl Holds {
    pub(crate) const TEXT: &str = "text";
    pub(crate) const TIMESTAMPS: &str = "timestamps";

    pub(crate) fn values(family: &str) -> Self {
        Self::Values { family: family.to_owned(), width: 0, name: family.to_owned() }
    }
}

impl fmt::Display for Holds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anything => f.write_str("anything"),
            Self::Values { name, .. } => f.write_str(name),
            Self::List(item) => write!(f, "lists of {item}"),
            Self::Fields(_) => f.write_str("structs"),
        }
    }
}

/// Why files with the columns `new` do not fit a table that has files with each of `old`. Names are
/// given after `prefix`.
pub(super) fn misfit(old: &[&Columns], new: &Columns, prefix: &str) -> Option<String> {
    let find = |columns: &'_ Columns, name: &str| {
        let exact = columns.iter().position(|column| column.name == name);
        exact.or_else(|| columns.iter().position(|column| are_alike(&column.name, name)))
    };
    let first = old.first().filter(|first| !first.is_empty() && !new.is_empty())?;
    let mut shares_any = false;
    for Column { name, holds, is_required } in new {
        let found = old.iter().filter_map(|columns| Some(&columns[find(columns, name)?].holds));
        let found = Vec::from_iter(found);
        shares_any |= !found.is_empty();
        if found.is_empty() && *is_required {
            let names = Vec::from_iter(first.iter().map(|column| &*column.name)).join(", ");
            return Some(format!(
                "`{prefix}{name}` is not among the table's columns ({names}), and is no `Option`"
            ));
        } else if let Some(misfit) = type_misfit(&found, holds, &format!("{prefix}{name}")) {
            return Some(misfit);
        }
    }
    let is_required = |name: &str| {
        old.iter().all(|columns| find(columns, name).is_some_and(|at| columns[at].is_required))
    };
    let is_lacking = |column: &&Column| {
        find(new, &column.name).is_none() && (!shares_any || is_required(&column.name))
    };
    let lacking = first.iter().find(is_lacking)?;
    Some(format!("the records lack the table's column `{prefix}{}`", lacking.name))
}

/// A table that is already mixed takes what fits any of its files.
fn type_misfit(old: &[&Holds], new: &Holds, name: &str) -> Option<String> {
    let old = Vec::from_iter(old.iter().copied().filter(|old| **old != Holds::Anything));
    let structs = old.iter().filter_map(|old| match old {
        Holds::Fields(columns) => Some(columns),
        _ => None,
    });
    let lists = old.iter().filter_map(|old| match old {
        Holds::List(item) => Some(&**item),
        _ => None,
    });
    let (structs, lists) = (Vec::from_iter(structs), Vec::from_iter(lists));
    let fits = match new {
        Holds::Anything => true,
        Holds::Fields(new) if !structs.is_empty() => {
            return misfit(&structs, new, &format!("{name}."));
        }
        Holds::List(new) if !lists.is_empty() => return type_misfit(&lists, new, name),
        // Earlier releases saved an array as a struct, and a timestamp as text.
        Holds::List(_) => structs.iter().any(|old| old.first().is_some_and(|it| it.name == "_1")),
        Holds::Values { family, width, .. } => old.iter().any(|old| {
            matches!(old, Holds::Values { family: theirs, width: room, .. }
                if (theirs == family && room >= width)
                    || (theirs == Holds::TEXT && family == Holds::TIMESTAMPS))
        }),
        Holds::Fields(_) => false,
    };
    let old = old.first().filter(|_| !fits)?;
    Some(format!("`{name}` holds {new}, but in the table it holds {old}"))
}
