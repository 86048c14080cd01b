//! A description's fields, as files and overrides give them.

use toml::{Table, Value};

/// The newest version of the description format.
pub const DESCRIPTION_FORMAT: i64 = 1;

/// Why a description, a preset's name or an override was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DescriptionError {
    #[error(
        "unknown machine `{0}`; the presets are ddmp, gpu, meshN and meshWxH, such as mesh64 or mesh32x17"
    )]
    UnknownPreset(String),
    #[error("line {line} is not TOML: {cause}")]
    Syntax { line: usize, cause: String },
    #[error("the description has no `{key}`; add the line `{key} = {example}`")]
    Missing { key: &'static str, example: &'static str },
    #[error("the description has format {0}, but this mmap reads up to format {DESCRIPTION_FORMAT}")]
    NewerFormat(i64),
    #[error("unknown field `{key}`{advice}")]
    UnknownField { key: String, advice: String },
    #[error("`{key}` must be {expected}, not {found}")]
    BadValue { key: String, expected: String, found: String },
    #[error("`{0}` is not of the form KEY=VALUE")]
    NotAnAssignment(String),
}

/// The family that a description file names, and its other fields.
pub fn fields_of(text: &str) -> Result<(Value, Vec<(String, Value)>), DescriptionError> {
    let mut table: Table = text.parse().map_err(|error| syntax_error(text, &error))?;
    match table.remove("format") {
        Some(Value::Integer(DESCRIPTION_FORMAT)) => {}
        Some(Value::Integer(newer)) if newer > DESCRIPTION_FORMAT => {
            return Err(DescriptionError::NewerFormat(newer));
        }
        Some(other) => return Err(bad_value("format", DESCRIPTION_FORMAT, &other)),
        None => return Err(DescriptionError::Missing { key: "format", example: "1" }),
    }
    let family =
        table.remove("family").ok_or(DescriptionError::Missing { key: "family", example: "\"mesh\"" })?;
    Ok((family, flatten(table)))
}

/// The dotted key and the value of a `KEY=VALUE` override.
pub fn split_assignment(assignment: &str) -> Result<(&str, Value), DescriptionError> {
    let (key, value) =
        assignment.split_once('=').ok_or_else(|| DescriptionError::NotAnAssignment(assignment.into()))?;
    Ok((key.trim(), value_of(value.trim())))
}

/// A TOML value, except that text needs no quotes.
pub fn value_of(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

pub fn unknown_key(key: &str, advice: &str) -> DescriptionError {
    DescriptionError::UnknownField { key: key.into(), advice: format!("; {advice}") }
}

pub fn bad_value(key: &str, expected: impl ToString, found: &Value) -> DescriptionError {
    DescriptionError::BadValue { key: key.into(), expected: expected.to_string(), found: found.to_string() }
}

/// The fields of a description, under dotted keys.
pub fn flatten(table: Table) -> Vec<(String, Value)> {
    let mut fields = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(group) => {
                fields.extend(group.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
            }
            value => fields.push((key, value)),
        }
    }
    fields
}

/// The parser's own message would quote the whole line, however long.
fn syntax_error(text: &str, error: &toml::de::Error) -> DescriptionError {
    let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
    let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    // Text from a web page may hold spaces that cannot be told from TOML's own by eye.
    let is_odd_space =
        |letter: &char| !letter.is_ascii() && (letter.is_whitespace() || *letter == '\u{200b}');
    let odd_space = text.lines().nth(line - 1).and_then(|line| line.chars().find(is_odd_space));
    let advice =
        odd_space.map(|space| format!("; it holds U+{:04X}, which is no plain space", u32::from(space)));
    DescriptionError::Syntax { line, cause: error.message().to_owned() + &advice.unwrap_or_default() }
}
