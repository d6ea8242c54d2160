use serde_json::json;

use super::*;

#[test]
fn names_are_judged_by_their_words() {
    for name in ["GITHUB_TOKEN", "db_password", "apiKey", "X-Api-Key", "--auth", "Authorization"] {
        assert!(is_sensitive_name(name), "{name}");
    }
    for name in ["PGPASSWORD", "MYSQL_PWD", "DB_PASS", "FACEBOOK_PAGE_ACCESS_TOKEN"] {
        assert!(is_sensitive_name(name), "{name}");
    }
    for name in ["max_tokens", "author", "key", "next_page_token", "PATH", "PWD", "first_pass_rate"] {
        assert!(!is_sensitive_name(name), "{name}");
    }
}

#[test]
fn secrets_go_by_origin_under_any_name() {
    let mut redactor = Redactor::default();
    redactor.add("Bearer open-sesame");
    redactor.add_setting("DSN", "postgres://app:hunter22@db.invalid/app");
    redactor.add_command(&["serve", "--token", "swordfish", "--name", "shelves"].map(String::from));
    assert_eq!(
        redactor.text("open-sesame hunter22 swordfish shelves"),
        "<redacted> <redacted> <redacted> shelves"
    );
}

#[test]
fn text_loses_what_follows_a_sensitive_key() {
    let text = Redactor::default().text(r#"db_password=abcd1 {"token": "efgh2"} Bearer ijkl3 count=5555"#);
    assert_eq!(text, r#"db_password=<redacted> {"token": "<redacted>"} Bearer <redacted> count=5555"#);
}

#[test]
fn a_reply_s_secret_goes_and_an_echo_stays() {
    let mut redactor = Redactor::default();
    let reply = json!({"content": [{"text": r#"{"session_token": "minted", "password": "echoed"}"#}]});
    redactor.add_reply(&reply, &json!({"password": "echoed"}));
    assert_eq!(redactor.text("minted echoed"), "<redacted> echoed");
}

#[test]
fn a_generated_password_replays_and_the_user_s_is_restored() {
    let mut redactor = Redactor::default();
    redactor.add("the-real-one");
    let original = json!({"password": "generated", "login": {"api-key": "the-real-one"}});
    let mut value = original.clone();
    redactor.value(&mut value);
    assert_eq!(value, json!({"password": "generated", "login": {"api-key": PLACEHOLDER}}));
    restore(&mut value, &mut |key| (key == "API-KEY").then(|| "the-real-one".into()));
    assert_eq!(value, original);
}

#[test]
fn a_secret_is_found_wherever_a_command_line_has_it() {
    let table: [(&[&str], &str); 8] = [
        (&["--password", "tea=4two"], "tea=4two"),
        (&["--password", "-dashing"], "-dashing"),
        (&["--password", ".dotted"], ".dotted"),
        (&["--secret", "/QxTfBwK7MdENGbPxRfiCYzz"], "/QxTfBwK7MdENGbPxRfiCYzz"),
        (&["c2Vjb25kIGJyZWFrZmFzdA=="], "c2Vjb25kIGJyZWFrZmFzdA=="),
        (&["-c", "serve --token 'swordfish'"], "swordfish"),
        (&["https://a.invalid/k3y0f1234567890abcdefgh/mcp"], "k3y0f1234567890abcdefgh"),
        (&["https://a.invalid/mcp?token=swordfish&page=1"], "swordfish"),
    ];
    for (arguments, secret) in table {
        let mut redactor = Redactor::default();
        let command = ["run", "--token-file", "./token.txt"].iter().chain(arguments);
        redactor.add_command(&command.map(|word| word.to_string()).collect::<Vec<_>>());
        assert_eq!(redactor.text(&format!("./token.txt {secret}")), "./token.txt <redacted>");
    }
}

#[test]
fn a_secret_goes_however_it_is_spelled_or_cut() {
    let table = [
        ("open\"sesame", r#"open\"sesame"#),
        ("open\"sesame", r#"open\\\"sesame"#),
        ("open/se+same", "open%2Fse%2Bsame"),
        ("open-Sesame", "OPEN-SESAME"),
        ("open%40sesame", "open@sesame"),
        ("theme=dark; session=swordfish", "swordfish"),
        ("Basic YWRhOnN3b3JkZmlzaA==", "swordfish"),
    ];
    for (secret, shown) in table {
        let mut redactor = Redactor::default();
        redactor.add(secret);
        assert_eq!(redactor.text(shown), PLACEHOLDER, "{secret}");
    }
    let mut redactor = Redactor::default();
    redactor.add("open-sesame");
    redactor.add("sesame-seeds");
    assert_eq!(redactor.text("open-sesame-seeds, é open-sesam… ope…"), "<redacted>, é <redacted>… ope…");
}

#[test]
fn a_labelled_value_goes_whole() {
    for (text, redacted) in [
        (r#"{"password": "my horse is correct"}"#, r#"{"password": "<redacted>"}"#),
        ("Authorization: Token abcd1", "Authorization: Token <redacted>"),
        ("Cookie: theme=dark; id=abcd1\nnext", "Cookie: <redacted>\nnext"),
        ("db://app:p@ss@db.invalid/a@b", "db://app:<redacted>@db.invalid/a@b"),
    ] {
        assert_eq!(Redactor::default().text(text), redacted);
        assert_eq!(Redactor::default().text(redacted), redacted);
    }
}

fn knowing(secret: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add(secret);
    redactor
}

#[test]
fn a_secret_goes_in_base64_at_any_alignment() {
    use base64::prelude::BASE64_URL_SAFE;
    let redactor = knowing("sw>rd?f~sh>>");
    for before in ["", "a", "ab", "ada:"] {
        for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
            let hidden = redactor.text(&alphabet.encode(format!("{before}sw>rd?f~sh>>!")));
            assert!(hidden.contains(PLACEHOLDER) && hidden.len() <= PLACEHOLDER.len() + 10, "{hidden}");
            assert!(!redactor.holds_secret(&alphabet.encode(format!("{before}another thing"))));
        }
    }
}

#[test]
fn a_random_secret_goes_in_pieces_too() {
    let redactor = knowing("q7Lm2Xw9Rt4Zk8Vb3Nc6Hd5Jf1");
    assert_eq!(redactor.text("q7Lm2Xw9Rt4Zk\n8VB3NC6HD5JF1 q7Lm"), "<redacted>\n<redacted> q7Lm");
    assert_eq!(knowing("my-development-pass").text("development-"), "development-");
}

#[test]
fn a_short_secret_goes_where_it_stands_alone() {
    assert_eq!(knowing("x9!k").text("with x9!k, not ax9!kb"), "with <redacted>, not ax9!kb");
    assert_eq!(knowing("root").text("/root/a"), "/root/a");
}

#[test]
fn a_key_of_unknown_origin_goes_by_its_mark() {
    let text = format!("using ghp_{} for task-runner", "q7Lm2Xw9Rt".repeat(3));
    assert_eq!(Redactor::default().text(&text), "using <redacted> for task-runner");
}

#[test]
fn a_reference_to_a_secret_stays() {
    for text in ["--header 'Authorization: Bearer ${TOKEN}'", r#"{"password": "{{wf.env.PASS}}"}"#] {
        assert_eq!(Redactor::default().text(text), text);
    }
}
