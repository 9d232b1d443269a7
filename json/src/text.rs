//! Values that borrow from the input.

use crate::Inherit;
use crate::error::Error;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

/// A string that borrows from the input unless it holds escapes.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'a>(pub Cow<'a, str>);

impl Text<'_> {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Borrow;
        impl<'de> Visitor<'de> for Borrow {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Text<'de>, E> {
                Ok(text.into())
            }

            fn visit_str<E>(self, text: &str) -> Result<Text<'de>, E> {
                Ok(text.to_owned().into())
            }

            fn visit_string<E>(self, text: String) -> Result<Text<'de>, E> {
                Ok(text.into())
            }
        }
        deserializer.deserialize_str(Borrow)
    }
}

/// The name by which [`LazyText`] asks the reader to leave a string's escapes as they are.
pub(super) const LAZY: &str = "podballast::LazyText";

/// A string whose escapes are decoded only if it is looked at. Annotations hold whole documents that no rule reads.
#[derive(Debug)]
pub enum LazyText<'a> {
    Plain(&'a str),
    /// With its quotes.
    Escaped(&'a str, Box<OnceLock<String>>),
}

impl LazyText<'_> {
    /// One that holds half a surrogate pair stays as it is written.
    #[inline]
    pub fn as_str(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Escaped(json, text) => text.get_or_init(|| super::read(json).unwrap_or_else(|_| (*json).into())),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for LazyText<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = LazyText<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<LazyText<'de>, E> {
                Ok(LazyText::Plain(text))
            }

            fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<LazyText<'de>, D::Error> {
                Ok(LazyText::Escaped(<&str>::deserialize(json)?, Box::default()))
            }
        }
        deserializer.deserialize_newtype_struct(LAZY, Either)
    }
}

/// Compares as `str` does, but eight bytes at a time. In wasm the standard comparison goes byte by byte, which is slow
/// for pods' names with their long common prefixes.
#[inline(never)]
pub fn compare(a: &str, b: &str) -> std::cmp::Ordering {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let (Some((left, more_left)), Some((right, more_right))) = (a.split_first_chunk(), b.split_first_chunk()) {
        let order = u64::from_be_bytes(*left).cmp(&u64::from_be_bytes(*right));
        if order.is_ne() {
            return order;
        }
        (a, b) = (more_left, more_right);
    }
    a.iter().cmp(b)
}

/// The name by which [`Spanned`] asks the reader for a value's text.
pub(super) const SPANNED: &str = "podballast::Spanned";

/// A value together with its JSON text.
#[derive(Debug)]
pub struct Spanned<'a, T>(pub T, pub &'a str);

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Spanned<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Both<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Both<T> {
            type Value = (T, &'de str);

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("JSON text")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
                access.next_entry()?.ok_or_else(|| de::Error::custom("expected JSON text"))
            }
        }
        deserializer.deserialize_newtype_struct(SPANNED, Both(PhantomData)).map(|(value, text)| Self(value, text))
    }
}

/// Well-formed JSON that is read only if a rule turns out to need it. Empty when the field is absent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Raw<'a>(pub &'a str);

impl Inherit for Raw<'_> {}

impl<'a> Raw<'a> {
    pub fn is_absent(self) -> bool {
        self.0.is_empty()
    }

    /// Reads the value, which stands at `path`. An absent one gives the default.
    pub fn read<T: Deserialize<'a> + Default>(self, path: &str) -> Result<T, Error> {
        if self.is_absent() { Ok(T::default()) } else { super::read(self.0).map_err(|error| error.under(path)) }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::<IgnoredAny>::deserialize(deserializer).map(|spanned| Self(spanned.1))
    }
}
