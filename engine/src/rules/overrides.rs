//! The parameters through which a user can name a rule's tools and arguments, in place of its guesses.

use std::collections::BTreeMap;

use serde_json::Value;

use super::instance::Instance;
use super::parameters::{Parameter, sole_placeholder};
use super::rule::ONLY_TOOL;
use crate::base::json::last_key;

#[derive(Clone)]
pub struct Override {
    parameter: String,
    /// The rule's own names for the tool, and for the argument if the parameter names one.
    tool: String,
    argument: Option<String>,
}

/// The overrides that have no value yet. `draft` is the rule before its parameters are filled in.
pub fn unset(draft: &Value, parameters: &[Parameter]) -> Vec<Override> {
    fn members(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
        map.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }
    let naming_parameter = |conditions: &Value| {
        let names = &conditions["name"];
        let name = sole_placeholder(names.get(0).unwrap_or(names).as_str()?)?;
        parameters.iter().find(|parameter| parameter.name == name && parameter.value.is_empty())
    };
    let mut overrides = Vec::new();
    for (tool, selector) in members(&draft["tools"]).chain([(ONLY_TOOL, &draft["where"])]) {
        let arguments =
            members(&selector["takes"]).map(|(argument, conditions)| (Some(argument), conditions));
        for (argument, conditions) in [(None, selector)].into_iter().chain(arguments) {
            overrides.extend(naming_parameter(conditions).map(|parameter| Override {
                parameter: parameter.name.clone(),
                tool: tool.to_owned(),
                argument: argument.map(str::to_owned),
            }));
        }
    }
    overrides
}

impl Instance {
    /// The values of parameters that would choose just these tools and arguments.
    pub fn parameter_values(&self) -> BTreeMap<String, String> {
        let value = |Override { parameter, tool, argument }: &Override| {
            let binding = self.bindings.iter().find(|binding| binding.alias == *tool)?;
            let name = match argument {
                Some(argument) => last_key(&binding.takes.iter().find(|(alias, _)| alias == argument)?.1),
                None => &binding.tool,
            };
            Some((parameter.clone(), name.to_owned()))
        };
        self.rule.overrides.iter().filter_map(value).collect()
    }
}
