//! A server on `rmcp` with one planted bug. See "Compiled servers" in `docs/coverage.md`.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServiceExt, tool, tool_router};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Conversion {
    colour: String,
    notation: String,
}

struct Colours;

#[tool_router(server_handler)]
impl Colours {
    /// Gives the red part of a colour, from 0 to 255.
    #[tool(annotations(read_only_hint = true))]
    fn get_red(&self, Parameters(Conversion { colour, notation }): Parameters<Conversion>) -> Result<String, String> {
        if notation != "css-hex" {
            return Err("unknown notation".into());
        }
        let digits = colour.strip_prefix("rgb#").ok_or("unknown kind of colour")?;
        // Bug (crash): there may be fewer than two bytes, or a character may span the cut.
        let red = u8::from_str_radix(&digits[..2], 16).map_err(|error| error.to_string())?;
        Ok(red.to_string())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Colours.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
