//! Lists whose items repeat one another, as a workload's pods do. Text that was read before is only compared.

use serde::de::{Deserialize, Deserializer, Visitor};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// The names by which these types ask the reader for its memory.
pub(super) const ALIKE: &str = "podballast::Alike";
pub(super) const SHARED: &str = "podballast::Shared";

/// A value that may hold [`Shared`] fields.
pub trait Inherit {
    /// Must pass on to each of those fields.
    fn inherit(&mut self, _previous: &Self) {}
}

/// A list in which an item takes a [`Shared`] field from the item before it, if their text is the same.
#[derive(Debug, Default)]
pub struct Alike<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de> + Inherit> Deserialize<'de> for Alike<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, items: D) -> Result<Vec<T>, D::Error> {
                Vec::deserialize(items)
            }
        }
        let mut items: Vec<T> = deserializer.deserialize_newtype_struct(ALIKE, List(PhantomData))?;
        items.iter_mut().reduce(|previous, item| {
            item.inherit(previous);
            item
        });
        Ok(Self(items))
    }
}

/// A field that is cheaper to clone than to read. Within one item, each must have a key of its own.
#[derive(Debug, Clone, Default)]
pub struct Shared<T> {
    value: T,
    is_repeated: bool,
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self { value, is_repeated: false }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: Clone> Inherit for Shared<T> {
    fn inherit(&mut self, previous: &Self) {
        if self.is_repeated {
            *self = previous.value.clone().into();
        }
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Field<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for Field<T> {
            type Value = Shared<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value")
            }

            fn visit_unit<E>(self) -> Result<Shared<T>, E> {
                Ok(Shared { value: T::default(), is_repeated: true })
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Shared<T>, D::Error> {
                T::deserialize(value).map(Shared::from)
            }
        }
        deserializer.deserialize_newtype_struct(SHARED, Field(PhantomData))
    }
}
