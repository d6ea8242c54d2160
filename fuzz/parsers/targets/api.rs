//! A text as a HAR file, as an OpenAPI file, and as what a server says of the mock API's replies.

#![no_main]

use wallfacer_engine::api::{Learner, Responder};
use wallfacer_engine::model::api::ApiRequest;
use wallfacer_engine::model::trace::Exchange;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut responder = Responder::default();
    // Most texts are neither.
    let _ = responder.documented.add_har(text);
    let _ = serde_json::from_str(text).map(|document| responder.documented.add_openapi(document));
    let mut learner = Learner::default();
    for complaint in text.split('\0').cycle().take(4) {
        let Some(replies) = learner.next_replies() else { break };
        responder.begin_step("get_pet", &serde_json::Value::Null, replies, true);
        responder.answer(ApiRequest {
            method: "GET".into(),
            path: "/pets/7".into(),
            ..ApiRequest::default()
        });
        learner.observe(&Exchange { api: responder.take_calls(), ..Exchange::default() }, Some(complaint));
    }
});
