//! Enums whose values have fixed names, in JSON and on the command line alike.

use strum::{EnumMessage, VariantArray};

/// One of a fixed set of named values.
pub trait Choice: Copy + Send + Sync + 'static {
    /// Every value, in the order that help lists them.
    const ALL: &'static [Self];

    /// Its name in JSON and on the command line.
    fn name(self) -> &'static str;

    /// What it means, in one line.
    fn description(self) -> &'static str;

    /// The value with this name.
    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.name() == name)
    }
}

/// An enum becomes one by deriving these from `strum`. A value's one line of documentation is its description.
impl<T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync> Choice for T {
    const ALL: &'static [Self] = T::VARIANTS;

    fn name(self) -> &'static str {
        self.into()
    }

    fn description(self) -> &'static str {
        self.get_documentation().unwrap_or_default().trim_end_matches('.')
    }
}
