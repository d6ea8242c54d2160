//! A server on `rmcp` whose tool always says "ok". It is built from `../rust_server`.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServiceExt, tool, tool_router};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(rename = "text")]
    _text: String,
}

struct Constant;

#[tool_router(server_handler)]
impl Constant {
    #[tool]
    fn tool_0(&self, _: Parameters<Arguments>) -> String {
        "ok".into()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Constant.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
