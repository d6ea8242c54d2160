//! The layout of each result, notification and request that a server sends.

use super::layout::Layout::{self, *};
use crate::model::revision::{LOG_LEVELS, Revision};

const OBJECT: Layout = Record(&[]);
const ROLE: Layout = OneOf(&["user", "assistant"]);
const ANNOTATIONS: Layout = Record(&[("audience?", List(&ROLE)), ("priority?", Number)]);
const OBJECT_SCHEMA: Layout =
    Record(&[("type", OneOf(&["object"])), ("properties?", OBJECT), ("required?", List(&Text))]);
pub const TASK: Layout = Record(&[
    ("taskId", Text),
    ("status", OneOf(&["working", "input_required", "completed", "failed", "cancelled"])),
]);

pub const ERROR: Layout = Record(&[("code", Integer), ("message", Text)]);
pub const TEXT_CONTENTS: Layout = Record(&[("uri", Text), ("text", Text), ("mimeType?", Text)]);
pub const BLOB_CONTENTS: Layout = Record(&[("uri", Text), ("blob", Base64), ("mimeType?", Text)]);
pub const CACHE_HINTS: Layout = Record(&[("ttlMs", Integer), ("cacheScope", OneOf(&["public", "private"]))]);
pub const TASK_TIMES: Layout = Record(&[("createdAt", Text), ("lastUpdatedAt", Text)]);
pub const CREATED_TASK: Layout = Record(&[("task", TASK)]);

/// These two hold for the revisions that brought structured output, and were relaxed afterwards.
pub const STRUCTURED_RESULT: Layout = Record(&[("structuredContent?", OBJECT)]);
pub const STRUCTURED_TOOL: Layout = Record(&[("outputSchema?", OBJECT_SCHEMA)]);

pub const TOOL: Layout = Record(&[
    ("name", Text),
    ("title?", Text),
    ("description?", Text),
    ("inputSchema", OBJECT_SCHEMA),
    (
        "annotations?",
        Record(&[
            ("readOnlyHint?", Boolean),
            ("destructiveHint?", Boolean),
            ("idempotentHint?", Boolean),
            ("openWorldHint?", Boolean),
        ]),
    ),
]);

const RESOURCE: Layout = Record(&[
    ("uri", Text),
    ("name", Text),
    ("description?", Text),
    ("mimeType?", Text),
    ("size?", Number),
    ("annotations?", ANNOTATIONS),
]);
const TEMPLATE: Layout =
    Record(&[("uriTemplate", Text), ("name", Text), ("description?", Text), ("mimeType?", Text)]);
const PROMPT: Layout = Record(&[
    ("name", Text),
    ("description?", Text),
    ("arguments?", List(&Record(&[("name", Text), ("description?", Text), ("required?", Boolean)]))),
]);
const CAPABILITIES: Layout = Record(&[
    ("tools?", OBJECT),
    ("resources?", OBJECT),
    ("prompts?", OBJECT),
    ("logging?", OBJECT),
    ("completions?", OBJECT),
]);

pub fn result(method: &str) -> Option<&'static Layout> {
    Some(match method {
        "tools/call" => &Record(&[("content", List(&Content)), ("isError?", Boolean)]),
        "initialize" => &Record(&[
            ("protocolVersion", Text),
            ("capabilities", CAPABILITIES),
            ("serverInfo", Record(&[("name", Text), ("version", Text)])),
            ("instructions?", Text),
        ]),
        "server/discover" => &Record(&[("supportedVersions", List(&Text)), ("capabilities", CAPABILITIES)]),
        // Each tool is judged on its own, so that the finding can name it.
        "tools/list" => &Record(&[("tools", List(&Anything)), ("nextCursor?", Text)]),
        "resources/list" => &Record(&[("resources", List(&RESOURCE)), ("nextCursor?", Text)]),
        "resources/templates/list" => {
            &Record(&[("resourceTemplates", List(&TEMPLATE)), ("nextCursor?", Text)])
        }
        "prompts/list" => &Record(&[("prompts", List(&PROMPT)), ("nextCursor?", Text)]),
        "resources/read" => &Record(&[("contents", List(&Contents))]),
        "prompts/get" => &Record(&[
            ("description?", Text),
            ("messages", List(&Record(&[("role", ROLE), ("content", Content)]))),
        ]),
        "completion/complete" => &Record(&[(
            "completion",
            Record(&[("values", List(&Text)), ("total?", Integer), ("hasMore?", Boolean)]),
        )]),
        "tasks/get" => &TASK,
        "tasks/list" => &Record(&[("tasks", List(&TASK)), ("nextCursor?", Text)]),
        _ => return None,
    })
}

/// The params of a notification, or of a request to the client.
pub fn params(method: &str) -> Option<&'static Layout> {
    Some(match method {
        "notifications/message" => {
            &Record(&[("level", OneOf(&LOG_LEVELS)), ("data", Anything), ("logger?", Text)])
        }
        "notifications/progress" => &Record(&[
            ("progressToken", Anything),
            ("progress", Number),
            ("total?", Number),
            ("message?", Text),
        ]),
        "notifications/resources/updated" => &Record(&[("uri", Text)]),
        "notifications/tasks/status" => &TASK,
        "notifications/elicitation/complete" => &Record(&[("elicitationId", Text)]),
        "notifications/subscriptions/acknowledged" => &Record(&[("notifications", OBJECT)]),
        "sampling/createMessage" => &Record(&[
            ("messages", List(&Record(&[("role", ROLE), ("content", Anything)]))),
            ("maxTokens", Number),
            ("tools?", List(&TOOL)),
            ("toolChoice?", Record(&[("mode?", OneOf(&["auto", "none", "required"]))])),
        ]),
        "elicitation/create" => &Record(&[("message", Text), ("requestedSchema?", OBJECT_SCHEMA)]),
        _ => return None,
    })
}

/// A type of content block, with the revision that brought it.
pub fn content(type_name: &str) -> Option<(Revision, &'static Layout)> {
    const MEDIA: Layout = Record(&[("data", Base64), ("mimeType", Text), ("annotations?", ANNOTATIONS)]);
    Some(match type_name {
        "text" => (Revision::V2024_11_05, &Record(&[("text", Text), ("annotations?", ANNOTATIONS)])),
        "image" => (Revision::V2024_11_05, &MEDIA),
        "resource" => (Revision::V2024_11_05, &Record(&[("resource", Contents)])),
        "audio" => (Revision::V2025_03_26, &MEDIA),
        "resource_link" => (Revision::V2025_06_18, &RESOURCE),
        _ => return None,
    })
}
