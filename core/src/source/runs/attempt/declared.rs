//! Holds calls to the tools that were declared to the model.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::json::Json;
use crate::model::{Tool, identity};
use crate::source::briefings::{tools_in, without_nulls};
use crate::source::runs::dialects::Request;
use crate::source::signature::without_variable_parts;

/// By name, each with its schema once a call has needed it.
pub struct DeclaredTools(HashMap<String, (Tool, OnceCell<Option<Validator>>)>);

impl DeclaredTools {
    /// Nothing if `list` declares none.
    pub fn of(list: Json) -> Option<Rc<Self>> {
        thread_local! {
            /// The attempts of a run mostly have the same tools, and compiling a schema takes long.
            static LATEST: RefCell<Option<(i64, Rc<DeclaredTools>)>> = const { RefCell::new(None) };
        }
        let key = identity(&[list.raw()?]);
        LATEST.with_borrow_mut(|latest| {
            latest.take_if(|(known, _)| *known != key);
            let by_name = || tools_in(list).into_iter().map(|tool| (tool.name.clone(), (tool, OnceCell::new())));
            let (_, tools) = latest.get_or_insert_with(|| (key, Rc::new(Self(by_name().collect()))));
            (!tools.0.is_empty()).then(|| tools.clone())
        })
    }

    /// Why a call does not fit them, if it does not. Arguments that were written as tags have no types to check.
    pub fn misfit(&self, request: &Request, has_types: bool) -> Option<String> {
        let Some((tool, validator)) = self.0.get(&*request.tool) else {
            // The provider's own tools, which nothing answers, are not declared by name.
            return (!request.needs_no_result)
                .then(|| without_variable_parts(&format!("no tool `{}` is declared", request.tool)));
        };
        // A schema that is itself wrong says nothing of the call.
        let validator = validator.get_or_init(|| jsonschema::validator_for(tool.parameters.as_ref()?).ok()).as_ref()?;
        let arguments = match request.arguments.trim() {
            "" => Value::Object(Default::default()),
            written => without_nulls(Json::embedded(written).to_value()),
        };
        let error = validator.iter_errors(&arguments).find(|error| match error.kind() {
            // A null that the model wrote cannot be told from one that Parquet added, so it fits either way.
            ValidationErrorKind::Required { property } => {
                Json::embedded(&request.arguments).get(property.as_str().unwrap_or_default()).raw() != Some("null")
            }
            _ => has_types,
        });
        error.map(|error| without_variable_parts(&format!("{}: {error}", request.tool)))
    }
}
