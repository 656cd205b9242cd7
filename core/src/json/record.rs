//! Takes the fields that a reader wants from an object, in one pass.

use super::{Cursor, Json, Scan};

/// Declares a struct with one [`Json`] field per key.
///
/// The fields under `nested` are an [`Object`] or a [`List`] of further records. They are filled in the same pass,
/// where asking for them later would cross their text again.
#[macro_export]
macro_rules! json_record {
    (
        $(#[$doc:meta])* $visibility:vis $name:ident { $($field:ident $(= $key:literal)?),* $(,)? }
        $(nested { $($inner:ident: $shape:ident<$record:ident>),* $(,)? })?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        $visibility struct $name<'a> {
            $(pub $field: $crate::json::Json<'a>,)*
            $($(pub $inner: $crate::json::$shape<'a, $record<'a>>,)*)?
        }

        impl<'a> $crate::json::Fields<'a> for $name<'a> {
            #[inline]
            fn take(&mut self, key: &str, cursor: &mut $crate::json::Cursor<'a>) -> $crate::json::Scan<()> {
                $($(if key == stringify!($inner) {
                    return self.$inner.read(cursor);
                })*)?
                let value = cursor.value()?;
                $(if key == [$($key,)? stringify!($field)][0] {
                    self.$field = value;
                    return Ok(());
                })*
                Ok(())
            }
        }

        impl<'a> From<$crate::json::Json<'a>> for $name<'a> {
            fn from(object: $crate::json::Json<'a>) -> Self {
                $crate::json::Fields::of(object)
            }
        }
    };
}

/// What [`json_record`] declares.
pub trait Fields<'a>: Default {
    /// Moves over the value of `key`, and keeps it if it is a field.
    fn take(&mut self, key: &str, cursor: &mut Cursor<'a>) -> Scan<()>;

    /// Checks an object and takes its fields.
    fn parse(text: &'a str, max_depth: usize) -> Scan<Self> {
        let (mut cursor, mut fields) = (Cursor::new(text, max_depth), Self::default());
        cursor.object(|cursor, key| fields.take(key, cursor))?;
        cursor.end().map(|()| fields)
    }

    /// A value that is no object has none of them.
    fn of(value: Json<'a>) -> Self {
        let mut fields = Self::default();
        let _ = fields.fill(&mut Cursor::within(value));
        fields
    }

    /// Moves over any value.
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        match cursor.peek() {
            b'{' => cursor.object(|cursor, key| self.take(key, cursor)),
            _ => cursor.value().map(drop),
        }
    }
}

/// A value, with its fields if it is an object.
#[derive(Clone, Default)]
pub struct Object<'a, F> {
    pub json: Json<'a>,
    pub fields: F,
}

impl<'a, F: Fields<'a>> Object<'a, F> {
    pub fn read(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        // Of two members with one key, the last counts.
        if self.json.raw().is_some() {
            self.fields = F::default();
        }
        self.json = cursor.spanning(|cursor| self.fields.fill(cursor))?;
        Ok(())
    }
}

/// A value, with the fields of each item if it is an array.
#[derive(Clone, Default)]
pub struct List<'a, F> {
    pub json: Json<'a>,
    pub items: Vec<F>,
}

impl<'a, F: Fields<'a>> List<'a, F> {
    pub fn read(&mut self, cursor: &mut Cursor<'a>) -> Scan<()> {
        self.items.clear();
        self.json = match cursor.peek() {
            b'[' => cursor.spanning(|cursor| cursor.array(|cursor| self.items.push_mut(F::default()).fill(cursor)))?,
            _ => cursor.value()?,
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    json_record!(Leaf { id, name });
    json_record!(Tree { kind = "type" } nested { head: Object<Leaf>, leaves: List<Leaf> });

    #[test]
    fn nested_fields_are_what_asking_for_them_gives() {
        for text in [
            r#"{"type":"a","head":{"id":1,"other":{"id":2}},"leaves":[{"name":"x"},7,{"id":[3]}]}"#,
            r#"{"head":{"id":1},"leaves":[{"id":1}],"head":{"name":"last"},"leaves":"no list"}"#,
            r#"{"head":null,"leaves":[]}"#,
        ] {
            let (json, tree) = (Json::embedded(text), Tree::parse(text, 8).unwrap());
            let pairs = |leaves: &[Leaf<'static>]| leaves.iter().map(|leaf| [leaf.id, leaf.name]).collect::<Vec<_>>();
            let asked: Vec<_> = json.get("leaves").items().iter().map(|leaf| leaf.pick(["id", "name"])).collect();
            assert_eq!([tree.kind, tree.head.json, tree.leaves.json], json.pick(["type", "head", "leaves"]));
            assert_eq!(pairs(&[tree.head.fields]), [json.get("head").pick(["id", "name"])]);
            assert_eq!(pairs(&tree.leaves.items), asked);
        }
        assert!(Tree::parse(r#"{"leaves":[{"id":[1]}]}"#, 3).is_err(), "nested records count towards the depth");
    }
}
