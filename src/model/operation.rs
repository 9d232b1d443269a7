//! What a request does to a pod, in the words of `spec.protectOperations`.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Delete,
    Evict,
    Update,
    Resize,
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Delete, Self::Evict, Self::Update, Self::Resize];

    pub fn word(self) -> &'static str {
        match self {
            Self::Delete => "DELETE",
            Self::Evict => "EVICT",
            Self::Update => "UPDATE",
            Self::Resize => "RESIZE",
        }
    }

    pub fn participle(self) -> &'static str {
        match self {
            Self::Delete => "deleted",
            Self::Evict => "evicted",
            Self::Update => "updated",
            Self::Resize => "resized",
        }
    }

    pub fn removes_pod(self) -> bool {
        matches!(self, Self::Delete | Self::Evict)
    }
}
