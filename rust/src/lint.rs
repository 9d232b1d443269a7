//! Finding what is not as protected as it looks.

use crate::object::Reference;
use crate::settings::Settings;

operation!("lint": Lint => Report);

records! {
    /// Checks the budgets, spreads and protection labels in the context.
    #[derive(Default)]
    pub struct Lint {
        /// The host's settings.
        #[serde(default)]
        pub settings: Settings,
    }

    /// What was found.
    pub struct Report {
        /// The most severe first.
        pub findings: Vec<Finding>,
        /// How many more the annotation `podballast.dev/ignore` hid.
        pub suppressed: usize,
    }

    /// One problem, and its fix.
    pub struct Finding {
        /// A stable code, such as `budget-never-allows`.
        pub code: String,
        /// How much it matters.
        pub severity: Severity,
        /// The object that has the problem.
        pub object: Subject,
        /// The field that it concerns, such as `spec.minAvailable`.
        pub field: String,
        /// What is wrong.
        pub message: String,
        /// What to do.
        pub fix: String,
        /// YAML to apply, where the fix is a new object.
        pub manifest: Option<String>,
    }

    /// The object of a finding.
    pub struct Subject {
        /// Which object it is.
        #[serde(flatten)]
        pub reference: Reference,
        /// Empty for an object that has no namespace.
        pub namespace: String,
    }
}

words! {
    /// How much a finding matters. The most severe sorts first.
    #[serde(rename_all = "camelCase")]
    pub enum Severity {
        /// Something does not do what it seems to.
        Error,
        /// Something is likely to cause trouble.
        Warning,
        /// Something is worth knowing.
        Note,
    }
}
