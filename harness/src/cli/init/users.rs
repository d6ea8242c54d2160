//! Proposes `[users.NAME]` for a server that has a login tool.

use std::path::Path;

use wallfacer_engine::base::text::{has_word, is_http_token};
use wallfacer_engine::lexicon::purpose::Verb;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::schema::Role;

use crate::config::{FeedbackChoice, Settings};
use crate::executor::Executor;

const START_TIMEOUT_MS: u64 = 3000;

/// Lines for the config, as comments. `None` if there is no login tool, or no safe and quick way to tell.
pub fn proposal(config: &str) -> Option<String> {
    let mut settings = Settings::parse(config, &|name| std::env::var(name).ok()).ok()?;
    let target = &mut settings.config.target;
    // A launcher would download its package, and a URL may be a live service.
    let is_local = target.command_line().iter().skip(1).any(|word| Path::new(word).is_file());
    if !is_local || target.url.is_some() || matches!(target.command.as_deref(), Some("npx" | "uv" | "uvx")) {
        return None;
    }
    (target.start_timeout_ms, settings.feedback) = (START_TIMEOUT_MS, FeedbackChoice::Response);
    let mut executor = Executor::new(&settings).ok().filter(|executor| executor.server().confined)?;
    executor.survey().ok()?;
    let mut tools = executor.catalog().tools.iter();
    section(tools.find(|tool| tool.verb() == Some(Verb::Login))?)
}

fn section(login: &Tool) -> Option<String> {
    let slots =
        login.input().slots().iter().filter(|slot| slot.required && slot.pointer.rfind('/') == Some(0));
    let slots: Vec<_> = slots.collect();
    // The names are the server's, and go into a file of the user's.
    let is_plain = |name: &str| is_http_token(name) && !name.contains(|it| "$'#.!%&*+^`|~".contains(it));
    if !slots.iter().all(|slot| is_plain(&slot.name)) || !is_plain(&login.name.replace('.', "")) {
        return None;
    }
    let mut text = "\n# The server has a login. Give it two test accounts, to get past it and to check access between them:\n".to_owned();
    for user in ["alice", "bob"] {
        let arguments = slots.iter().map(|slot| {
            let names_the_user =
                slot.role != Role::Secret && has_word(&slot.name, &["user", "username", "name", "login"]);
            let variable = format!("${{{user}_{}}}", slot.name.replace('-', "_")).to_uppercase();
            format!("{} = \"{}\"", slot.name, if names_the_user { user } else { &variable })
        });
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        text += &format!(
            "# [users.{user}]\n# login = {{ tool = \"{}\", arguments = {{ {arguments} }} }}\n",
            login.name
        );
    }
    Some(text)
}
