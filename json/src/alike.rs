//! Lists whose items repeat one another, as a workload's pods do. Text that was read before is only compared.

use serde::de::{Deserialize, Deserializer, Visitor};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// The names by which these types ask the reader for its memory.
pub(super) const ALIKE: &str = "podballast::Alike";
pub(super) const GROUP_KEY: &str = "podballast::GroupKey";
pub(super) const SHARED: &str = "podballast::Shared";

/// A value that may hold [`Shared`] fields.
pub trait Inherit {
    /// Must pass on to each of those fields. `earlier` gives the same value in the item at a position.
    fn inherit<'e>(&mut self, _earlier: impl Fn(usize) -> Option<&'e Self>)
    where
        Self: 'e,
    {
    }
}

/// Fills in the repeated fields of a list's items.
pub(super) fn inherit_all<T: Inherit>(items: &mut [T]) {
    for index in 1..items.len() {
        if let Some((earlier, [item, ..])) = items.split_at_mut_checked(index) {
            item.inherit(|index| earlier.get(index));
        }
    }
}

/// Text that alike items have in common, such as pods' `generateName`. It finds them in a list that is in no order.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(rename = "podballast::GroupKey")]
pub struct GroupKey<T>(pub T);

impl<T> Deref for GroupKey<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A list in which an item takes a [`Shared`] field from the item before it, or from the last with its [`GroupKey`], if
/// their text is the same.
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
        inherit_all(&mut items);
        Ok(Self(items))
    }
}

/// A field that is cheaper to clone than to read. Within one item, each must have a key of its own.
#[derive(Debug, Clone, Default)]
pub struct Shared<T> {
    value: T,
    /// The earlier item whose value it is to get.
    repeats: Option<u32>,
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self { value, repeats: None }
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
    fn inherit<'e>(&mut self, earlier: impl Fn(usize) -> Option<&'e Self>)
    where
        Self: 'e,
    {
        if let Some(earlier) = self.repeats.take().and_then(|item| earlier(item as usize)) {
            self.value = earlier.value.clone();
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

            fn visit_u64<E>(self, item: u64) -> Result<Shared<T>, E> {
                Ok(Shared { value: T::default(), repeats: Some(item as u32) })
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<Shared<T>, D::Error> {
                T::deserialize(value).map(Shared::from)
            }
        }
        deserializer.deserialize_newtype_struct(SHARED, Field(PhantomData))
    }
}
