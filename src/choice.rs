//! Enums whose values have fixed names, in JSON and on the command line alike.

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

/// Declares a [`Choice`]. Each value's one line of documentation is its description.
macro_rules! choices {
    ($(#[$attribute:meta])* pub enum $name:ident { $(#[doc = $doc:literal] $(#[$marker:ident])? $value:ident = $text:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $doc] $(#[$marker])? #[serde(rename = $text)] $value,)*
        }

        impl $crate::choice::Choice for $name {
            const ALL: &'static [Self] = &[$(Self::$value,)*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $text,)*
                }
            }

            fn description(self) -> &'static str {
                match self {
                    $(Self::$value => $doc.trim().trim_end_matches('.'),)*
                }
            }
        }
    };
}
pub(crate) use choices;
