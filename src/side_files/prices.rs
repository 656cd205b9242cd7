//! A user's own prices: a small table, LiteLLM's, or a newer one of `genai-prices`.

use std::path::Path;
use std::sync::LazyLock;

use genai_prices::Calculator;
use regex::Regex;
use serde_json::Value;

use super::cells::{self, Numbers};
use super::shapes::KEY;
use super::table::{self, Row};
use crate::analysis::behaviour::prices::{ModelRates, Prices};
use crate::error::{Error, Result};
use crate::wording::listed;

const MODEL: [&str; 6] = ["model", "model_name", "model_id", KEY, "name", "id"];
const FORMAT: &str = "prices have the columns model, input and output, and can have cache_read, cache_write and \
                      cache_write_1h, all in US dollars for a million tokens";

pub fn read_prices(path: &Path) -> Result<Prices> {
    let rows = table::read_rows(path, &MODEL)?;
    if !rows.is_empty() && rows.iter().all(|row| row.get(&["models"]).is_some_and(Value::is_array)) {
        let providers: Value = rows.into_iter().map(|row| Value::Object(row.cells.into_iter().collect())).collect();
        let table = Calculator::from_json(providers.to_string())
            .map_err(|error| Error::input(format!("{}: {error}", path.display())).with_source(error))?;
        return Ok(Prices { table: Some(table), ..Prices::default() });
    }
    // LiteLLM's table also lists models that are not priced by the token, and has many other keys.
    let is_litellm = rows.iter().any(|row| row.get(&["input_cost_per_token"]).is_some());
    let style = Numbers::of_column(rows.iter().flat_map(|row| &row.cells).map(|(_, value)| value));
    let mut prices = Prices::default();
    let mut places = foldhash::HashMap::default();
    for row in &rows {
        let (model, rates) = match (row.get(&MODEL).map(cells::key), rates_in(row, &style, is_litellm)?) {
            (Some(model), rates) if rates.usual[..2].iter().all(Option::is_some) => (model.to_lowercase(), rates),
            (_, rates) if is_litellm || rates == ModelRates::default() => continue,
            _ => {
                let names: Vec<_> =
                    row.cells.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name).collect();
                let message = format!(
                    "{} lacks a model, an input price or an output price; it has {}",
                    row.place,
                    listed(&names, 8)
                );
                return Err(Error::input(message).with_hint(FORMAT));
            }
        };
        let first = *places.entry(model.clone()).or_insert(&row.place);
        if *prices.models.entry(model.clone()).or_insert(rates.clone()) != rates && !is_litellm {
            return Err(Error::input(format!("{first} and {} give different prices for {model}", row.place))
                .with_hint("remove one"));
        }
    }
    if prices.models.is_empty() {
        return Err(Error::input(format!("{} holds no prices", path.display())).with_hint(FORMAT));
    }
    Ok(prices)
}

fn rates_in(row: &Row, style: &Numbers, is_litellm: bool) -> Result<ModelRates> {
    let mut rates = ModelRates::default();
    for (name, value) in row.cells.iter().filter(|(name, value)| !MODEL.contains(&name.as_str()) && !value.is_null()) {
        let Some(column) = PriceColumn::named(name) else {
            let looks_like_price =
                ["input", "output", "cache"].iter().any(|word| name.contains(word)) && !name.starts_with("max");
            if looks_like_price && !is_litellm {
                return Err(
                    Error::input(format!("{}: `{name}` is no price that sessift knows", row.place)).with_hint(FORMAT)
                );
            }
            continue;
        };
        let number = match value.as_str() {
            Some(text) if cells::is_missing(text) => continue,
            Some(text) => style.read(text, row)?.and_then(|number| number.as_f64()),
            None => value.as_f64(),
        };
        let Some(dollars) = number.filter(|dollars| *dollars >= 0.0) else {
            return Err(
                Error::input(format!("{}: `{name}` is {value}, which is no price", row.place)).with_hint(FORMAT)
            );
        };
        let of_variant = match column.above {
            Some(limit) => &mut rates.long.get_or_insert((limit, [None; 5])).1,
            None if column.is_fast => &mut rates.fast,
            None => &mut rates.usual,
        };
        of_variant[column.kind] = Some(dollars / column.tokens);
    }
    Ok(rates)
}

struct PriceColumn {
    /// Its place in [`ModelRates::usual`].
    kind: usize,
    /// How many tokens the price is for.
    tokens: f64,
    above: Option<f64>,
    is_fast: bool,
}

impl PriceColumn {
    fn named(name: &str) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let kinds = "(input|prompt)|(output|completion)|(cache_read|cached)|(cache_write|cache_creation)";
            let unit = "(?:_(?:input|price|cost|usd|per|tokens?|mtok|million|1?m|1k|5m))*";
            let variants = r"(_1h|_above_1hr)?(?:_mtok)?(?:_above_(\d+)k(?:_tokens)?|(_priority|_fast))?";
            Regex::new(&format!("^(?:{kinds})({unit}){variants}$")).expect("valid")
        });
        let parts = NAME.captures(name)?;
        let kind = (0..4).find(|kind| parts.get(kind + 1).is_some())?;
        let tokens = match &parts[5] {
            unit if unit.contains("per_token") || unit.ends_with("token_cost") => 1.0,
            unit if unit.contains("1k") => 1e3,
            _ => 1e6,
        };
        Some(Self {
            kind: if parts.get(6).is_some() { 4 } else { kind },
            tokens,
            above: parts
                .get(7)
                .and_then(|thousands| thousands.as_str().parse().ok())
                .map(|thousands: f64| thousands * 1e3),
            is_fast: parts.get(8).is_some(),
        })
    }
}
