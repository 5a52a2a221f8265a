//! Holds JSON to docs/output.schema.json. It is stricter than a validator: a field must be in the schema.

use std::sync::LazyLock;

use serde_json::Value;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../docs/output.schema.json")).unwrap());

/// The name of the schema's definition for a command line.
pub fn definition_for(arguments: &str) -> String {
    let is_defined = |name: &String| SCHEMA["$defs"].get(name).is_some();
    let words: Vec<&str> = arguments.split(' ').collect();
    let prefix = if words.contains(&"store") { "store-" } else { "" };
    let names = words.iter().map(|word| format!("{prefix}{word}")).chain(words.iter().map(ToString::to_string));
    let name = names.into_iter().find(is_defined).unwrap_or_else(|| panic!("no command in {arguments}"));
    if words.contains(&"--symbol") { format!("{name}-symbol") } else { name }
}

/// The first place where `value` departs from a definition.
pub fn departure(definition: &str, value: &Value) -> Option<String> {
    check(&SCHEMA["$defs"][definition], value, definition).err()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn check(schema: &Value, value: &Value, place: &str) -> Result<(), String> {
    let require = |holds: bool| if holds { Ok(()) } else { Err(format!("{place} is {value}, and not {schema}")) };
    for (keyword, wanted) in schema.as_object().ok_or(format!("{place} is not in the schema"))? {
        match (keyword.as_str(), wanted) {
            ("$ref", Value::String(pointer)) => check(SCHEMA.pointer(&pointer[1..]).unwrap(), value, place)?,
            // It is only used for what may be null, which comes second.
            ("anyOf", Value::Array(choices)) => check(&choices[usize::from(value.is_null())], value, place)?,
            ("enum", Value::Array(choices)) => require(choices.contains(value))?,
            ("type", Value::Array(types)) => require(types.contains(&type_of(value).into()))?,
            ("type", _) => require(wanted == type_of(value))?,
            ("pattern", Value::String(pattern)) => {
                static HEX: LazyLock<regex::Regex> =
                    LazyLock::new(|| regex::Regex::new(SCHEMA["$defs"]["Hex"]["pattern"].as_str().unwrap()).unwrap());
                require(pattern == HEX.as_str() && value.as_str().is_some_and(|text| HEX.is_match(text)))?;
            }
            ("required", Value::Array(names)) => {
                require(names.iter().all(|name| value.get(name.as_str().unwrap()).is_some()))?;
            }
            ("items", _) => {
                for item in value.as_array().into_iter().flatten() {
                    check(wanted, item, &format!("{place}[]"))?;
                }
            }
            ("properties" | "additionalProperties", _) => {
                for (name, field) in value.as_object().into_iter().flatten() {
                    let of_field = if keyword == "properties" { &wanted[name] } else { wanted };
                    check(of_field, field, &format!("{place}.{name}"))?;
                }
            }
            ("description", _) => {}
            _ => panic!("the tests do not know the keyword {keyword}"),
        }
    }
    Ok(())
}
