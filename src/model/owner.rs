//! A workload of any kind, as far as its scale goes.

use super::{IntOrPercent, LabelSelector, Object, OwnerReference, Sort, StringMap, WorkloadKind};
use crate::json::{Inherit, Raw};
use crate::{Error, quoted};
use serde::Deserialize;

/// Far more ordinals than any StatefulSet reserves; a range past it would only exhaust memory.
const MAX_RESERVED_ORDINALS: usize = 1_000_000;

pub type Owner<'a> = Object<'a, OwnerSpec<'a>, OwnerStatus<'a>>;

/// Custom kinds give these names other shapes, so all but the scale is read on demand.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerSpec<'a> {
    pub replicas: Option<i32>,
    #[serde(borrow)]
    pub selector: Raw<'a>,
    pub template: Raw<'a>,
    pub strategy: Raw<'a>,
    pub reserve_ordinals: Raw<'a>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerStatus<'a> {
    #[serde(borrow)]
    pub selector: Raw<'a>,
    pub desired_number_scheduled: Option<i32>,
}

impl Inherit for OwnerStatus<'_> {}

impl<'a> Owner<'a> {
    pub fn workload_kind(&self) -> WorkloadKind {
        WorkloadKind::of(&self.api_version, &self.kind)
    }

    /// The reference to this workload that its pods have.
    pub fn as_controller(&self) -> OwnerReference<'a> {
        let (name, uid) = (self.metadata.name.clone(), self.metadata.uid.clone());
        OwnerReference { api_version: self.api_version.clone(), kind: self.kind.clone(), name, uid, controller: true }
    }

    /// How many pods the workload asks for, if that is known.
    pub fn scale(&self) -> Result<Option<i64>, Error> {
        let (scale, path) = match self.workload_kind() {
            WorkloadKind::DaemonSet => (self.status.desired_number_scheduled, "status.desiredNumberScheduled"),
            kind => (self.spec.replicas.or(kind.has_replicas().then_some(1)), "spec.replicas"),
        };
        match scale {
            Some(..0) => Err(self.locate(Error::at(path, "must not be negative"))),
            _ => Ok(scale.map(i64::from)),
        }
    }

    pub fn selector(&self) -> Result<Option<LabelSelector>, Error> {
        let is_text = |raw: Raw<'_>| raw.0.starts_with('"') && raw.0 != "\"\"";
        let (raw, path) = if self.workload_kind() == WorkloadKind::Custom && is_text(self.status.selector) {
            (self.status.selector, "status.selector")
        } else {
            (self.spec.selector, "spec.selector")
        };
        let read = || {
            let selector = if is_text(raw) {
                LabelSelector::parse(&raw.read::<String>(path)?).map_err(|error| error.under(path))?
            } else if self.workload_kind() == WorkloadKind::ReplicationController {
                LabelSelector { match_labels: raw.read(path)?, ..LabelSelector::default() }
            } else {
                // Some custom kinds keep a plain map here, as a ReplicationController does.
                let selector: LabelSelector = raw.read(path)?;
                let plain = || LabelSelector { match_labels: raw.read(path).unwrap_or_default(), ..selector.clone() };
                if selector.is_empty() { plain() } else { selector }
            };
            selector.check(path)?;
            Ok(Some(selector).filter(|selector| !selector.is_empty()))
        };
        read().map_err(|error| self.locate(error))
    }

    pub fn template_labels(&self) -> Result<StringMap<'a>, Error> {
        let template: Object<'a> = self.spec.template.read("spec.template").map_err(|error| self.locate(error))?;
        Ok(StringMap::clone(&template.metadata.labels))
    }

    /// Whether this is a Deployment that stops all its pods before it starts new ones.
    pub fn recreates(&self) -> Result<bool, Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Strategy {
            r#type: String,
        }
        if self.workload_kind() != WorkloadKind::Deployment {
            return Ok(false);
        }
        let strategy: Strategy = self.spec.strategy.read("spec.strategy").map_err(|error| self.locate(error))?;
        Ok(strategy.r#type == "Recreate")
    }

    /// The ordinals that an Advanced StatefulSet skips, in order.
    pub fn reserved_ordinals(&self) -> Result<Vec<i32>, Error> {
        const PATH: &str = "spec.reserveOrdinals";
        let mut ordinals = Vec::new();
        if self.workload_kind() != WorkloadKind::AdvancedStatefulSet {
            return Ok(ordinals);
        }
        let entries: Vec<IntOrPercent> = self.spec.reserve_ordinals.read(PATH).map_err(|error| self.locate(error))?;
        for (index, entry) in entries.iter().enumerate() {
            let error = |message: String| self.locate(Error::at(format!("{PATH}[{index}]"), message));
            let range = match entry {
                IntOrPercent::Count(ordinal) => *ordinal..=*ordinal,
                IntOrPercent::Text(text) => text
                    .split_once('-')
                    .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?))
                    .filter(|range| !range.is_empty())
                    .ok_or_else(|| error(format!("{} is not a range such as `3-5`", quoted(text))))?,
            };
            ordinals.extend(range.take(MAX_RESERVED_ORDINALS + 1));
            if ordinals.len() > MAX_RESERVED_ORDINALS {
                return Err(error(format!("more than {MAX_RESERVED_ORDINALS} ordinals are reserved")));
            }
        }
        ordinals.arrange();
        ordinals.dedup();
        Ok(ordinals)
    }
}
