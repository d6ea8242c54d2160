//! The tables that the server's database starts with.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Empty in SQLite.
    pub schema: String,
    pub name: String,
    /// Known only in PostgreSQL.
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// Its value in the first row, as text.
    pub sample: Option<String>,
    /// Whether the database fills it in by itself.
    pub has_default: bool,
    /// Whether it is part of a unique index.
    pub is_unique: bool,
}

impl Table {
    /// Its name as a statement gives it.
    pub fn in_sql(&self) -> String {
        match self.schema.as_str() {
            "" | "public" => identifier(&self.name),
            schema => format!("{}.{}", identifier(schema), identifier(&self.name)),
        }
    }
}

/// Quoted only if it has to be, as people write it.
pub fn identifier(name: &str) -> String {
    const RESERVED: [&str; 8] = ["default", "desc", "end", "from", "group", "order", "table", "user"];
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED.contains(&name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
