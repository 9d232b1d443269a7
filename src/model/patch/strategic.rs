//! Kubernetes' strategic merge patch, for pods.

use crate::model::Sort;
use crate::{Error, quoted};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

/// The part of a pod that is being merged, which decides how its lists merge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Pod,
    Metadata,
    Spec,
    Container,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Replaced,
    OfValues,
    Keyed(&'static str),
}

impl Part {
    fn child(self, field: &str) -> Self {
        match (self, field) {
            (Self::Pod, "metadata") => Self::Metadata,
            (Self::Pod, "spec") => Self::Spec,
            (Self::Spec, "containers" | "initContainers" | "ephemeralContainers") => Self::Container,
            _ => Self::Other,
        }
    }

    fn list(self, field: &str) -> List {
        List::Keyed(match (self, field) {
            (Self::Metadata, "finalizers") => return List::OfValues,
            (Self::Metadata, "ownerReferences") => "uid",
            (Self::Spec, "containers" | "initContainers" | "ephemeralContainers")
            | (Self::Spec, "volumes" | "imagePullSecrets" | "schedulingGates" | "resourceClaims")
            | (Self::Container, "env") => "name",
            (Self::Spec, "hostAliases") => "ip",
            (Self::Spec, "topologySpreadConstraints") => "topologyKey",
            (Self::Container, "ports") => "containerPort",
            (Self::Container, "volumeMounts") => "mountPath",
            (Self::Container, "volumeDevices") => "devicePath",
            _ => return List::Replaced,
        })
    }

    /// Objects that Kruise's patch finds in place even when the JSON leaves them out.
    fn always_has(self, field: &str) -> bool {
        matches!(
            (self, field),
            (Self::Pod, "metadata" | "spec") | (Self::Spec, "affinity") | (Self::Container, "resources")
        )
    }
}

/// On an error, whose path is within the patch, `pod` may be half merged and must be dropped.
pub fn merge_into_pod(pod: &mut Value, patch: &Value) -> Result<(), Error> {
    match (pod, patch) {
        (Value::Object(pod), Value::Object(patch)) => merge_object(pod, patch, Part::Pod),
        _ => Err(Error::new("expected an object")),
    }
}

fn as_list<'v>(value: &'v Value, field: &str) -> Result<&'v [Value], Error> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| Error::at(field, "expected a list"))
}

fn is_directive(key: &str) -> bool {
    key == DIRECTIVE || key == RETAIN_KEYS || key.starts_with(SET_ORDER) || key.starts_with(DELETE_FROM)
}

fn unknown_directive(word: &Value) -> Error {
    Error::at(DIRECTIVE, format!("{} is not `replace` or `delete`", quoted(word.as_str().unwrap_or_default())))
}

/// A part of the patch as plain data. With `drop_marked`, what carries `$patch` goes too: it has nothing to act on.
fn literal(value: &Value, drop_marked: bool) -> Value {
    let stays = |value: &Value| !(value.is_null() || (drop_marked && value.get(DIRECTIVE).is_some()));
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(key, value)| !is_directive(key) && stays(value));
            let mut plain = Map::new();
            plain.extend(fields.map(|(key, value)| (key.clone(), literal(value, drop_marked))));
            plain.into()
        }
        Value::Array(items) => {
            let is_marker = |item: &Value| item.get(DIRECTIVE).is_some();
            items.iter().filter(|item| stays(item) && !is_marker(item)).map(|item| literal(item, drop_marked)).collect()
        }
        scalar => scalar.clone(),
    }
}

fn merge_object(target: &mut Map<String, Value>, patch: &Map<String, Value>, part: Part) -> Result<(), Error> {
    if let Some(word) = patch.get(DIRECTIVE) {
        *target = match (word.as_str(), literal(&Value::Object(patch.clone()), false)) {
            (Some("replace"), Value::Object(fields)) => fields,
            (Some("delete"), _) => Map::new(),
            _ => return Err(unknown_directive(word)),
        };
        return Ok(());
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let retained = as_list(retained, RETAIN_KEYS)?;
        let is_retained = |key: &str| retained.iter().any(|name| name == key);
        if let Some((key, _)) =
            patch.iter().find(|(key, set)| !is_directive(key) && !set.is_null() && !is_retained(key))
        {
            return Err(Error::at(RETAIN_KEYS, format!("must list {}, which the patch sets", quoted(key))));
        }
        target.retain(|key, _| is_retained(key));
    }
    for (key, value) in patch {
        if let Some(field) = key.strip_prefix(SET_ORDER) {
            let additions = patch.get(field).map(|list| as_list(list, field)).transpose()?;
            merge_in_order(target, field, additions, as_list(value, key)?, part).map_err(|error| error.under(field))?;
        } else if !is_directive(key) && !patch.contains_key(&format!("{SET_ORDER}{key}")) {
            merge_field(target, key, value, part).map_err(|error| error.under(key))?;
        }
    }
    for (key, unwanted) in patch {
        if let Some(Value::Array(items)) = key.strip_prefix(DELETE_FROM).and_then(|field| target.get_mut(field)) {
            let unwanted = as_list(unwanted, key)?;
            items.retain(|item| !unwanted.contains(item));
        }
    }
    Ok(())
}

fn merge_field(target: &mut Map<String, Value>, field: &str, patch: &Value, part: Part) -> Result<(), Error> {
    match (target.get_mut(field), patch) {
        (Some(Value::Object(fields)), Value::Object(patch)) => merge_object(fields, patch, part.child(field))?,
        (Some(Value::Array(items)), Value::Array(patch)) => {
            merge_list(items, patch, part.list(field), part.child(field))?;
        }
        (None, Value::Object(patch)) if part.always_has(field) => {
            let mut fields = Map::new();
            merge_object(&mut fields, patch, part.child(field))?;
            target.insert(field.into(), fields.into());
        }
        _ if patch.is_null() || patch.get(DIRECTIVE).is_some() => drop(target.remove(field)),
        _ => drop(target.insert(field.into(), literal(patch, true))),
    }
    Ok(())
}

impl List {
    /// What tells an item from the others.
    fn identity(self, item: &Value) -> Result<String, Error> {
        let Self::Keyed(key) = self else { return Ok(item.to_string()) };
        let missing = || Error::new(format!("each item needs its merge key, `{key}`"));
        item.get(key).map(Value::to_string).ok_or_else(missing)
    }

    /// Where each identity first stands.
    fn positions<'v>(self, items: impl IntoIterator<Item = &'v Value>) -> Result<FxHashMap<String, usize>, Error> {
        let mut positions = FxHashMap::default();
        for (index, item) in items.into_iter().enumerate() {
            positions.entry(self.identity(item)?).or_insert(index);
        }
        Ok(positions)
    }

    /// Items that `wanted` names take its order. The others stay in front of the items that they were in front of.
    fn arrange(
        self,
        items: &mut Vec<Value>,
        wanted: &FxHashMap<String, usize>,
        before: &FxHashMap<String, usize>,
    ) -> Result<(), Error> {
        let mut ranked = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let identity = self.identity(item)?;
            ranked.push((wanted.get(&identity).copied(), before.get(&identity).copied(), index));
        }
        ranked.arrange();
        let (others, named) = ranked.split_at(ranked.partition_point(|(rank, ..)| rank.is_none()));
        let mut others = others.iter().peekable();
        let mut order = Vec::new();
        for (_, was, index) in named {
            while let Some((.., other)) = others.next_if(|(_, other, _)| other.is_some() && other < was) {
                order.push(*other);
            }
            order.push(*index);
        }
        order.extend(others.map(|(.., index)| *index));
        *items = order.into_iter().filter_map(|index| items.get_mut(index).map(Value::take)).collect();
        Ok(())
    }
}

/// Returns how many items the patch deleted.
fn merge_list(items: &mut Vec<Value>, patch: &[Value], list: List, part: Part) -> Result<usize, Error> {
    let plain = || patch.iter().filter(|item| item.get(DIRECTIVE).is_none());
    let count = items.len();
    let mut is_replaced = list == List::Replaced;
    for (index, item) in patch.iter().enumerate().filter(|_| list != List::Replaced) {
        let located = |error: Error| error.under(&format!("[{index}]"));
        match item.get(DIRECTIVE) {
            None => drop(list.identity(item).map_err(located)?),
            Some(word) if word == "replace" => is_replaced = true,
            Some(word) if word == "delete" => {
                let doomed = Some(list.identity(item).map_err(located)?);
                items.retain(|item| list.identity(item).ok() != doomed);
            }
            Some(word) => return Err(located(unknown_directive(word))),
        }
    }
    let deleted = count - items.len();
    if is_replaced {
        *items = plain().map(|item| literal(item, false)).collect();
        return Ok(deleted);
    }
    let before = list.positions(&*items)?;
    let mut known = before.clone();
    for (index, item) in patch.iter().enumerate().filter(|(_, item)| item.get(DIRECTIVE).is_none()) {
        let position = *known.entry(list.identity(item)?).or_insert(items.len());
        match (items.get_mut(position), item) {
            (Some(Value::Object(fields)), Value::Object(patch)) => {
                merge_object(fields, patch, part).map_err(|error| error.under(&format!("[{index}]")))?;
            }
            (Some(_), _) => {}
            (None, _) => items.push(literal(item, false)),
        }
    }
    list.arrange(items, &list.positions(plain())?, &before)?;
    Ok(deleted)
}

fn merge_in_order(
    target: &mut Map<String, Value>,
    field: &str,
    patch: Option<&[Value]>,
    order: &[Value],
    part: Part,
) -> Result<(), Error> {
    let list = part.list(field);
    let wanted = list.positions(order)?;
    let plain = || patch.into_iter().flatten().filter(|item| item.get(DIRECTIVE).is_none());
    let ranks = plain().map(|item| Ok(wanted.get(&list.identity(item)?))).collect::<Result<Vec<_>, Error>>()?;
    if !order.is_empty() && (ranks.contains(&None) || !ranks.is_sorted_by(|a, b| a < b)) {
        return Err(Error::new("its items must be among those of `$setElementOrder`, in that order"));
    }
    let Some(items) = target.get_mut(field).and_then(Value::as_array_mut) else {
        if patch.is_none() {
            return Ok(());
        }
        let mut items = plain().map(|item| literal(item, true)).collect();
        list.arrange(&mut items, &wanted, &FxHashMap::default())?;
        target.insert(field.into(), items.into());
        return Ok(());
    };
    let mut before = list.positions(&*items)?;
    let count = items.len();
    let deleted = patch.map_or(Ok(0), |patch| merge_list(items, patch, list, part.child(field)))?;
    // Kubernetes orders as many new items as were deleted as if they had been at the end of the original list.
    let identities = plain().map(|item| list.identity(item)).collect::<Result<Vec<_>, _>>()?;
    let newcomers: Vec<String> = identities.into_iter().filter(|identity| !before.contains_key(identity)).collect();
    before.extend(newcomers.into_iter().take(deleted).zip(count..));
    list.arrange(items, &wanted, &before)
}
