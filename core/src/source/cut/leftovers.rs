//! Removes what Arrow's filter leaves of the dropped rows: their values in dictionaries, and in the buffers of views.

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array, make_array};
use arrow::compute::{cast, filter, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use foldhash::HashSet;
use itertools::Itertools;

use crate::error::Result;

/// What a column's dictionary holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Categories {
    /// A scale, such as easy, medium and hard. It is part of its column's type, and stays whole.
    Ordered,
    Unordered,
}

impl Categories {
    fn of(field: &Field) -> Option<Self> {
        field.dict_is_ordered().map(|is_ordered| if is_ordered { Self::Ordered } else { Self::Unordered })
    }
}

/// The dictionary of each leaf that has one.
pub fn dictionaries(schema: &Schema) -> Vec<Option<Categories>> {
    let mut leaves = Vec::new();
    schema.fields().filter_leaves(|_, leaf| {
        leaves.push(Categories::of(leaf));
        false
    });
    leaves
}

#[derive(Default)]
pub struct Leftovers {
    /// The values that kept rows have in any dictionary, as they are printed.
    spared: HashSet<String>,
    /// Of the latest batch and the one before. Most batches have the dictionaries of the last.
    renumberings: [Vec<Renumbering>; 2],
}

/// A dictionary without its leftovers.
struct Renumbering {
    old: ArrayData,
    new: ArrayData,
    /// By the old key.
    keys: UInt64Array,
}

impl Leftovers {
    /// Notes what some kept rows use.
    pub fn spare(&mut self, rows: &RecordBatch) -> Result<()> {
        rows.columns().iter().try_for_each(|column| self.spare_in(column.to_data()))
    }

    fn spare_in(&mut self, data: ArrayData) -> Result<()> {
        match data.data_type() {
            DataType::Dictionary(..) => self.spared.extend(printed(&make_array(data))?),
            DataType::ListView(item) | DataType::LargeListView(item) => {
                self.spare_in(cast(&make_array(data.clone()), &DataType::LargeList(item.clone()))?.to_data())?;
            }
            _ => data.child_data().iter().try_for_each(|child| self.spare_in(child.clone()))?,
        }
        Ok(())
    }

    pub fn removed_from(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        self.renumberings = [Vec::new(), std::mem::take(&mut self.renumberings[0])];
        let columns = rows.schema_ref().fields().iter().zip(rows.columns());
        let columns = columns.map(|(field, column)| self.cleared(field, column.clone())).try_collect()?;
        Ok(RecordBatch::try_new(rows.schema(), columns)?)
    }

    fn cleared(&mut self, field: &Field, array: ArrayRef) -> Result<ArrayRef> {
        let members: Vec<&FieldRef> = match array.data_type() {
            DataType::Utf8View => return Ok(make_array(array.as_string_view().gc().into())),
            DataType::BinaryView => return Ok(make_array(array.as_binary_view().gc().into())),
            DataType::Dictionary(..) if Categories::of(field) == Some(Categories::Unordered) => {
                return self.renumbered(field, &array);
            }
            DataType::ListView(item) | DataType::LargeListView(item) => {
                let list = self.cleared(field, cast(&array, &DataType::LargeList(item.clone()))?)?;
                return Ok(cast(&list, array.data_type())?);
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => vec![item],
            DataType::Map(entry, _) => vec![entry],
            DataType::Struct(members) => members.iter().collect(),
            DataType::Union(members, _) => members.iter().map(|(_, member)| member).collect(),
            DataType::RunEndEncoded(ends, values) => vec![ends, values],
            _ => return Ok(array),
        };
        let data = array.to_data();
        let cleared = |(member, child): (&FieldRef, &ArrayData)| self.cleared(member, make_array(child.clone()));
        let children = members.into_iter().zip(data.child_data()).map(cleared).map_ok(|child| child.to_data());
        let children = children.try_collect()?;
        Ok(make_array(data.into_builder().child_data(children).build()?))
    }

    fn renumbered(&mut self, field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
        let (old_keys, old) = (array.as_any_dictionary().keys(), array.as_any_dictionary().values());
        let renumbering = match self.renumberings[1].iter().position(|known| known.old.ptr_eq(&old.to_data())) {
            Some(place) => self.renumberings[1].swap_remove(place),
            None => {
                let stays = printed(old)?.iter().map(|value| self.spared.contains(value)).collect_vec();
                let keys = stays.iter().scan(0, |next, stays| Some(std::mem::replace(next, *next + u64::from(*stays))));
                let keys = UInt64Array::from_iter_values(keys);
                let new = self.cleared(field, filter(old, &BooleanArray::from(stays))?)?;
                Renumbering { old: old.to_data(), new: new.to_data(), keys }
            }
        };
        let keys = cast(&take(&renumbering.keys, old_keys, None)?, old_keys.data_type())?.to_data().into_builder();
        let data = keys.data_type(array.data_type().clone()).child_data(vec![renumbering.new.clone()]).build()?;
        self.renumberings[0].push(renumbering);
        Ok(make_array(data))
    }
}

fn printed(array: &ArrayRef) -> Result<Vec<String>> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    Ok((0..array.len()).map(|row| formatter.value(row).try_to_string()).try_collect()?)
}
