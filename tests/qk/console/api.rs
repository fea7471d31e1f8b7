//! The JSON API.

use qkernel_scenario::{AUDITOR, EXEC, OPS, TENANT, TestChain, mandate};
use qkernel_sql::PrivatePostgres;
use serde_json::{Value, json};

use super::rig::{Served, Site, connect, each};
use super::scene::Scene;
use crate::harness::Home;
use crate::surface::hold_to_listing;

#[tokio::test(flavor = "multi_thread")]
async fn it_says_what_the_cli_says_and_what_its_description_promises() {
    let (scene, pending) = Scene::busy().await;
    let Served { site, home, .. } = &Served::of(&scene.chain);
    assert_eq!(site.api("/status")["digest"], home.qk("status --json").exits(0).json()["digest"]);

    for id in [pending.open, pending.timelocked] {
        let detail = site
            .until(&format!("/api/v1/proposals/{id:.8}"), |it| it["outlook"]["impact"].is_object());
        let shown = home.qk(&format!("council show {id} --json")).exits(0).json();
        assert_eq!(detail["outlook"]["diff"], shown["diff"]);
        assert_eq!(detail["proposal"]["summary"], shown["summary"]);
        assert_eq!(detail["proposal"]["weight"], shown["tally"]["weight"]);

        let mut lines = Vec::new();
        for group in detail["outlook"]["impact"]["groups"].as_array().unwrap() {
            lines.push(group["agents"][0].as_str().unwrap());
            lines.extend(
                group["effects"].as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap()),
            );
        }
        let text = home.qk(&format!("council show {id}")).exits(0).stdout;
        let section = text.split("Live agents\n").nth(1).unwrap().split("\n\n").next().unwrap();
        assert_eq!(
            lines,
            Vec::from_iter(section.lines().map(|it| it.trim_start_matches([' ', '+', '-'])))
        );
    }

    for (agent, request, cost, reason) in [
        ("tenant-a/clerk", "fs.read:/data/ledger/q1", 0, "granted"),
        ("tenant-a/clerk", "fs.read:/data/ledger/.env", 0, "denied_by_filter"),
        ("tenant-a/clerk", "fs.read:/data/ledger/q1", 101, "cost_above_limit"),
        ("tenant-b/scout", "pay.send", 0, "outside_ceiling"),
        ("visitor-c/buyer", "mcp.call:catalogue", 0, "stopped"),
        ("NOBODY", "fs.read", 0, "no_mandate"),
    ] {
        let answer = site.api(&format!("/check?agent={agent}&request={request}&cost={cost}&host="));
        let asked = home.qk(&format!("check {agent} {request} --cost {cost} --json")).json();
        assert_eq!(answer["reason"], reason);
        assert_eq!(
            (&answer["decision"], &answer["explanation"]),
            (&asked["decision"], &asked["explanation"])
        );
    }

    assert_eq!(
        site.api("/agents/tenant-b/scout")["effective_grant"],
        json!(["fs.read:/data/papers"])
    );
    let spending = json!({"items": site.api("/agents/tenant-a/clerk")["spending"]});
    assert_eq!(each(&spending, "spent"), [200, 350, 600, 650, 1100, 1900, 2050, 2600, 3100]);

    let description = site.api("/openapi.json");
    let paths = description["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 15);
    for (path, item) in paths {
        let path = path
            .replace("{id}", &pending.open.to_string())
            .replace("{principal}/{name}", "tenant-a/clerk");
        let schema = &item["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        assert!(fits(&site.api(&path), schema, &description), "{path} does not fit {schema}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lists_page_without_gaps_and_filters_find_what_they_name() {
    let (scene, pending) = Scene::busy().await;
    let Served { site, postgres, .. } = &Served::of(&scene.chain);
    for list in ["proposals", "agents", "entries", "principals", "hosts", "rules"] {
        let whole = site.api(&format!("/{list}?limit=200"));
        assert!(whole["items"].as_array().unwrap().len() > 1);
        assert_eq!(
            json!(walk(site, &format!("/{list}?limit=1")).concat()),
            whole["items"],
            "{list}"
        );
    }
    for (query, field, found) in [
        ("/agents?prefix=Tenant-B/", "agent", json!(["tenant-b/scout"])),
        ("/agents?prefix=@tenant-b", "agent", json!(["tenant-b/scout"])),
        ("/agents?prefix=%25", "agent", json!([])),
        ("/proposals?stage=timelocked", "id", json!([pending.timelocked])),
        ("/proposals?type=rule_patch", "stage", json!(["staged", "failed", "effective"])),
        ("/proposals?unfinished=true", "stage", json!(["open", "timelocked", "staged"])),
        ("/hosts?late=true", "account", json!(["spare-host"])),
        ("/reviews?overdue=true", "target", json!(["agent:visitor-c/buyer"])),
        ("/entries?accepted=false", "type", json!(["commit"])),
        ("/entries?q=FORTY+order", "type", json!(["break_glass"])),
        ("/entries?q=';--%3F", "type", json!([])),
        ("/entries?subject=agent:tenant-a/clerk&anchors=false", "type", json!(["mandate"])),
        (&format!("/entries?q={}", pending.open), "id", json!([pending.open])),
    ] {
        assert_eq!(json!(each(&site.api(query), field)), found, "{query}");
    }

    // A search that has far to look goes on page by page, and misses nothing at their edges.
    let filler = "INSERT INTO qk.stored_entries (block, position, time, required_auths, required_posting_auths, json, id, signer, subjects, rejection)
        SELECT 0, n, 'epoch', '{}', '{}', CASE WHEN n > 4900 AND n % 2 = 0 AND n < 5100 OR n = 1 THEN 'needle' ELSE 'hay' END, '', '', '{}', 'malformed'
        FROM generate_series(1, 25000) n";
    connect(&postgres.url()).await.batch_execute(filler).await.unwrap();
    let pages = walk(site, "/entries?q=needle&limit=200");
    assert_eq!((pages.len(), pages.concat().len()), (2, 100));
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_input_is_named_and_nothing_can_be_written() {
    let chain = TestChain::founded().await;
    let Served { site, .. } = &Served::of(&chain);
    for (path, status, words) in [
        ("/api/v1/entries?limit=0", 400, "from 1 to 200"),
        ("/api/v1/entries?limit=many", 400, "many"),
        ("/api/v1/entries?after=99999999999999999999:1", 400, "earlier page"),
        ("/api/v1/entries?q=%00", 400, "NUL"),
        ("/api/v1/check?costs=5", 400, "costs"),
        ("/api/v1/agents/tenant-a/nobody", 404, "never had a mandate"),
        ("/api/v1/agents/a/%00", 400, "not an agent"),
        ("/api/v1/proposals/%00", 404, "no proposal"),
        ("/api/v2/status", 404, "openapi.json"),
        ("/proposals/%3Cscript%3E", 404, "&lt;script&gt;"),
        ("/break-glass?target=all", 200, "is not a"),
        ("/break-glass?target=tenant-a/typo", 200, "stops nothing today"),
        ("/break-glass?target=realm&reason=a%0Arm", 200, "on one line"),
        ("/nowhere", 404, "<h1>Not found"),
    ] {
        let reply = site.get(path);
        assert!(reply.status == status && reply.body.contains(words), "{path}: {reply:?}");
        assert!(reply.head.contains("content-security-policy: default-src 'none';"), "{path}");
        assert!(!reply.head.contains("unsafe"));
    }
    for path in ["/", "/break-glass", "/api/v1/proposals"] {
        assert_eq!(site.try_send("POST", path).unwrap().status, 405);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_shows_before_it_is_final_and_a_stale_or_lost_mirror_says_so() {
    let chain = TestChain::manual().await;
    chain.send(&[TENANT], mandate("tenant-a/clerk", "md-1", &["fs.read"])).await;
    let Served { site, postgres, .. } = &mut Served::of(&chain);
    let check = "/api/v1/check?agent=tenant-a/clerk&request=fs.read:/data";
    site.until(check, |answer| answer["decision"] == "allow");
    assert!(site.get("/").body.contains("<h1>Nothing needs attention"));

    chain.devnet.hold_finality().unwrap();
    chain
        .send(&[OPS, EXEC], json!({"type": "break_glass", "target": "realm", "reason": "drill"}))
        .await;
    site.until(check, |answer| answer["reason"] == "provisional_stop");
    assert!(site.get("/").body.contains("not final"));
    chain.wait(600);
    chain.send(&[AUDITOR], json!({"type": "unheard_of"})).await;
    site.until(check, |answer| answer["reason"] == "stale");
    assert!(site.get("/agents/tenant-a/clerk").body.contains("The mirror is stale"));

    postgres.stop();
    let lost = site.get("/");
    assert!(lost.status == 503 && !lost.body.contains("postgres://"), "{lost:?}");
    postgres.restart().unwrap();
    site.until("/api/v1/status", |status| status["is_stale"] == true);
}

#[test]
fn the_description_that_it_serves_is_the_listed_one() {
    let (home, postgres) = (Home::new(), PrivatePostgres::temporary().unwrap());
    let (_console, site) = Site::start(&home, &format!("console --database {}", postgres.url()));
    let mut description = site.api("/openapi.json");
    description.sort_all_objects();
    hold_to_listing("console.openapi.json", &format!("{description:#}\n"));
}

/// Every page of a list.
fn walk(site: &Site, query: &str) -> Vec<Vec<Value>> {
    let next = |page: &Value| Some(site.api(&format!("{query}&after={}", page["next"].as_str()?)));
    let pages = std::iter::successors(Some(site.api(query)), next);
    pages.map(|page| page["items"].as_array().unwrap().clone()).collect()
}

/// Whether `value` has just the fields and types that `schema` gives it.
fn fits(value: &Value, schema: &Value, description: &Value) -> bool {
    if let Some(reference) = schema["$ref"].as_str() {
        return fits(value, description.pointer(&reference[1..]).unwrap(), description);
    }
    if let Some(options) = schema["oneOf"].as_array() {
        return options.iter().any(|option| fits(value, option, description));
    }
    let is = |kind: &str| schema["type"].to_string().contains(kind);
    match value {
        Value::Null => is("null"),
        Value::Bool(_) => is("boolean"),
        Value::Number(_) => is("integer"),
        Value::String(_) => is("string"),
        Value::Array(items) => items.iter().all(|item| fits(item, &schema["items"], description)),
        Value::Object(fields) => {
            let named = |name: &str| {
                schema["properties"].get(name).unwrap_or(&schema["additionalProperties"])
            };
            is("object") && fields.iter().all(|(name, field)| fits(field, named(name), description))
        }
    }
}
