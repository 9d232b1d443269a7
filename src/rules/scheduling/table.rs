//! Lists whose items refer to one another by typed positions.

use std::marker::PhantomData;

pub trait Id: Copy {
    fn at(position: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $visibility:vis $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);

        impl Id for $name {
            fn at(position: usize) -> Self {
                Self(position as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    pub NodeId;
    pub PodId;
    /// A pod to place. Pods that are alike to the scheduler share one.
    pub TemplateId;
    pub(super) NodeSetId;
    pub(super) TopologyId;
    pub(super) DomainId;
    pub(super) LabelsId;
    pub(super) SelectionId;
    pub(super) EligibleId;
    pub(super) CounterId;
    pub(super) SubsetId;
}

pub(super) struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, item: T) -> I {
        self.0.push(item);
        I::at(self.0.len() - 1)
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.index())
    }

    pub fn get_mut(&mut self, id: I) -> Option<&mut T> {
        self.0.get_mut(id.index())
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.0.iter().enumerate().map(|(position, item)| (I::at(position), item))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}
