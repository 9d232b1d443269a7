//! Label selectors, as objects and in their string form.

use super::{StringMap, label_key_error, label_value_error};
use crate::{Error, quoted};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all have these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Requirement {
    /// The label, or the field, to look at.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`; for nodes also `Gt` or `Lt`.
    pub operator: String,
    /// What to compare it with. `Exists` and `DoesNotExist` take none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl Requirement {
    /// Whether a label with this value, or none, passes. One that is malformed rules nothing out.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|allowed| allowed == value));
        match self.operator.as_str() {
            "In" => listed() || self.values.is_empty(),
            "NotIn" => !listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => true,
        }
    }

    pub fn error(&self) -> Option<Error> {
        let error = match (self.operator.as_str(), self.values.is_empty()) {
            ("In" | "NotIn", true) => Error::at("values", "`In` and `NotIn` need at least one value"),
            ("Exists" | "DoesNotExist", false) => Error::at("values", "`Exists` and `DoesNotExist` take no values"),
            ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {
                let key = label_key_error(&self.key).map(|error| Error::at("key", error));
                let value = || self.values.iter().find_map(|value| label_value_error(value));
                return key.or_else(|| value().map(|error| Error::at("values", error)));
            }
            (other, _) => Error::at("operator", format!("{} is not In, NotIn, Exists or DoesNotExist", quoted(other))),
        };
        Some(error)
    }
}

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &StringMap<'_>) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// Checks the selector, which stands at `path`.
    pub fn check(&self, path: &str) -> Result<(), Error> {
        for (key, value) in &self.match_labels {
            if let Some(error) = label_key_error(key).or_else(|| label_value_error(value)) {
                return Err(Error::at("matchLabels", error).under(path));
            }
        }
        for (index, requirement) in self.match_expressions.iter().enumerate() {
            if let Some(error) = requirement.error() {
                return Err(error.under(&format!("{path}.matchExpressions[{index}]")));
            }
        }
        Ok(())
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|requirement| &requirement.key))
    }

    pub fn has_same_keys(&self, other: &Self) -> bool {
        let within = |a: &Self, b: &Self| a.keys().all(|key| b.keys().any(|known| known == key));
        within(self, other) && within(other, self)
    }

    /// Whether some set of labels satisfies both selectors.
    pub fn intersects(&self, other: &Self) -> bool {
        self.keys().chain(other.keys()).all(|key| {
            let fixed = || [self, other].into_iter().filter_map(|selector| selector.match_labels.get(key));
            let rules = || self.match_expressions.iter().chain(&other.match_expressions).filter(|r| r.key == *key);
            let passes = |value: Option<&str>| {
                fixed().all(|wanted| Some(wanted.as_str()) == value) && rules().all(|rule| rule.admits(value))
            };
            // No valid selector names "?", so it stands for every value that none names.
            let named = fixed().chain(rules().flat_map(|rule| &rule.values)).map(String::as_str);
            passes(None) || named.chain(["?"]).any(|value| passes(Some(value)))
        })
    }

    /// Reads the form that `/scale` and `kubectl -l` use, such as `app=web,tier in (a,b),!canary`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut selector = Self::default();
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        });
        for term in terms.map(str::trim).filter(|_| !text.trim().is_empty()) {
            let (key, operator, values) = split_term(term);
            let values: Vec<String> = values.into_iter().map(|value| value.trim().into()).collect();
            let requirement = Requirement { key: key.trim().into(), operator: operator.replace('=', "In"), values };
            if requirement.error().is_some() {
                return Err(Error::new(format!("{} is not a label selector", quoted(text))));
            }
            match requirement.values.first() {
                Some(value) if operator == "=" && !selector.match_labels.contains_key(&requirement.key) => {
                    selector.match_labels.insert(requirement.key, value.clone());
                }
                _ => selector.match_expressions.push(requirement),
            }
        }
        Ok(selector)
    }
}

fn split_term(term: &str) -> (&str, &str, Vec<&str>) {
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (key, word) = head.trim_end().rsplit_once(' ').unwrap_or_default();
        let operator = match word {
            "in" => "In",
            "notin" => "NotIn",
            _ => "",
        };
        (key, operator, list.split(',').collect())
    } else if let Some((key, value)) = term.split_once('=') {
        match key.strip_suffix('!') {
            Some(key) => (key, "NotIn", vec![value]),
            None => (key, "=", vec![value.strip_prefix('=').unwrap_or(value)]),
        }
    } else if let Some(key) = term.strip_prefix('!') {
        (key, "DoesNotExist", Vec::new())
    } else {
        (term, "Exists", Vec::new())
    }
}

impl std::fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions =
            self.match_expressions.iter().map(|Requirement { key, operator, values }| match operator.as_str() {
                "Exists" => key.clone(),
                "DoesNotExist" => format!("!{key}"),
                _ => format!("{key} {} ({})", operator.to_ascii_lowercase(), values.join(",")),
            });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}
