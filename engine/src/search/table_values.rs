//! Arguments that fit the server's database: its names, its rows, and SQL that reads them.

use arbitrary::Unstructured;
use serde_json::{Map, Value};

use crate::base::text::{has_word, name_words};
use crate::lexicon::role::is_among;
use crate::schema::dice::Dice;
use crate::schema::{Kind, Role, Slot};
use crate::target::Target;
use crate::target::table::{Column, identifier};

/// `None` for an argument that has nothing to do with the database, and now and then for one that has.
pub fn suggest(slot: &Slot, target: &Target, u: &mut Unstructured) -> Option<Value> {
    if target.tables.is_empty() || slot.closed {
        return None;
    }
    // Any other value would keep the call from the database.
    if let Some(name) = target.database.as_ref().filter(|_| is_a_connection_string(slot) && !u.one_in(16)) {
        return Some(format!("postgresql://wallfacer@localhost/{name}").into());
    }
    if u.one_in(3) {
        return None;
    }
    // The arguments of one call are drawn apart, so they agree only if one table is favoured.
    let table = if u.one_in(3) { u.pick(&target.tables)? } else { &target.tables[0] };
    let mut words = name_words(&slot.name);
    let is_a_name = words.len() > 1 && words.pop_if(|last| is_among(last, "name")).is_some();
    let is = |nouns: &str| words.last().is_some_and(|last| is_among(last, nouns));
    let column = u.pick(&table.columns);
    let text = match slot.kind {
        Kind::Object if is("where filter condition match") => {
            return Some(Value::from_iter([(column?.name.clone(), column?.sample.clone()?)]));
        }
        Kind::Object if is("data row record value update set") => {
            let given = table.columns.iter().filter(|column| !column.has_default);
            let row: Map<_, _> = given.map(|it| (it.name.clone(), new_value(it, u).into())).collect();
            return (!row.is_empty()).then(|| row.into());
        }
        Kind::String | Kind::Any if slot.role == Role::Sql => format!("SELECT * FROM {}", table.in_sql()),
        Kind::String | Kind::Any if is("table tablename relation") || (is_a_name && is("object")) => {
            table.name.clone()
        }
        Kind::String | Kind::Any if is("column col field returning") => column?.name.clone(),
        Kind::String if is("schema") && !table.schema.is_empty() => table.schema.clone(),
        Kind::String if is("type datatype") && is_about_columns(slot) => u.among(["text", "integer"]).into(),
        Kind::String if is("database db dbname") => target.database.clone()?,
        Kind::String if is("where condition clause predicate") => {
            format!("{} IS NOT NULL", identifier(&column?.name))
        }
        Kind::String if is("query statement") && !u.one_in(3) => format!("SELECT * FROM {}", table.in_sql()),
        _ => return value_in_a_column(slot, target, u),
    };
    Some(text.into())
}

/// The column's sample, with digits before it where it may not be repeated.
fn new_value(column: &Column, u: &mut Unstructured) -> Option<String> {
    let sample = column.sample.as_ref()?;
    Some(if column.is_unique { format!("{}{sample}", 1 + u.below(999)) } else { sample.clone() })
}

fn is_a_connection_string(slot: &Slot) -> bool {
    let name = name_words(&slot.name).concat();
    let endings = [
        "connectionstring",
        "connectionurl",
        "connectionuri",
        "connstr",
        "conninfo",
        "dsn",
        "databaseurl",
        "dburl",
    ];
    endings.iter().any(|ending| name.ends_with(ending))
}

fn is_about_columns(slot: &Slot) -> bool {
    [&slot.pointer, &slot.description]
        .iter()
        .any(|text| has_word(text, &["column", "columns", "data", "return"]))
}

/// What a column of the argument's name holds. `order_id` is also the `id` of `orders`.
fn value_in_a_column(slot: &Slot, target: &Target, u: &mut Unstructured) -> Option<Value> {
    let wanted = name_words(&slot.name).concat();
    let columns = target.tables.iter().flat_map(|table| table.columns.iter().map(move |it| (table, it)));
    let samples: Vec<&String> = columns
        .filter(|(table, column)| {
            wanted
                .strip_suffix(&name_words(&column.name).concat())
                .is_some_and(|owner| owner.is_empty() || is_among(&name_words(&table.name).concat(), owner))
        })
        .filter_map(|(_, column)| column.sample.as_ref())
        .collect();
    let sample = *u.pick(&samples).filter(|_| !u.one_in(2))?;
    match slot.kind {
        Kind::String | Kind::Any => Some(sample.as_str().into()),
        Kind::Integer | Kind::Number => sample.parse().ok().map(Value::Number),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::target::table::Table;

    #[test]
    fn names_and_rows_reach_the_arguments_that_want_them() {
        let column = |name: &str, sample: &str| Column {
            name: name.into(),
            sample: Some(sample.into()),
            has_default: name == "id",
            is_unique: name == "note",
        };
        let columns = vec![column("id", "7"), column("note", "gift")];
        let tables = vec![Table { schema: "sales".into(), name: "orders".into(), columns }];
        let target = Target { tables, ..Target::default() };
        for (name, kind, expected) in [
            ("tableName", Kind::String, Some(json!("orders"))),
            ("schema", Kind::String, Some(json!("sales"))),
            ("columns", Kind::String, Some(json!("id"))),
            ("sql", Kind::String, Some(json!("SELECT * FROM sales.orders"))),
            ("data", Kind::Object, Some(json!({"note": "1gift"}))),
            ("order_id", Kind::Integer, Some(json!(7))),
            ("user_id", Kind::Integer, None),
        ] {
            let slot =
                Slot { name: name.into(), kind, role: Role::guess(name, kind, "", ""), ..Slot::default() };
            assert_eq!(suggest(&slot, &target, &mut Unstructured::new(&[])), expected, "{name}");
        }
    }
}
