//! What surrounds every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use qkernel_wording::Period;

use super::parts::sentence;
use crate::failure::Failure;
use crate::model::Status;
use crate::visit::Visit;

pub(super) type Page = Html<String>;

pub(super) fn framed(visit: &Visit, title: &str, main: &Markup) -> Page {
    Html(document(Some(&visit.status), visit.uri.path(), title, main))
}

/// Turns a failure's JSON into a page, which mends itself once the mirror answers.
pub(super) async fn show_failure(response: Response) -> Response {
    let Some(failure) = response.extensions().get::<Failure>() else { return response };
    let title = match failure.status.as_u16() {
        400 => "That cannot be read",
        404 => "Not found",
        _ => "No answer",
    };
    let main = html! { h1 { (title) } p { (sentence(&failure.message)) "." } p { a href="/" { "Go to the overview" } } };
    (failure.status, Html(document(None, "", title, &main))).into_response()
}

fn document(status: Option<&Status>, path: &str, title: &str, main: &Markup) -> String {
    let realm = status.map_or("qkernel", |status| status.realm.as_str());
    let is_here = |section: &str| path == section || (section != "/" && path.starts_with(section));
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · " (realm) }
                link rel="stylesheet" href="/console.css";
                link rel="icon" href="/icon.svg";
                link rel="alternate" type="application/atom+xml" title="Proposals and stops" href="/feed.atom";
                script type="module" src="/console.js" {}
            }
            body data-now=[status.map(|status| status.now.0)] {
                a.skip href="#main" { "Skip to the page" }
                header.top {
                    a.realm href="/" { img src="/icon.svg" alt="" width="22" height="22"; (realm) }
                    nav aria-label="Sections" {
                        @for (section, name) in SECTIONS {
                            a href=(section) aria-current=[is_here(section).then_some("page")] { (name) }
                        }
                    }
                    a.button.danger href="/break-glass" { "Break glass" }
                }
                div #alarms role="status" {
                    p #offline .alarm hidden { "The console does not answer, so this page is out of date. It keeps trying." }
                    @if let Some(alarm) = status.and_then(alarm) { p.alarm { (alarm) } }
                }
                main #main tabindex="-1" { (main) }
                footer {
                    span { "Read-only: this console holds no key." }
                    @if let Some(status) = status { span { "Final block " (status.block) } }
                    a href="/feed.atom" { "Atom feed" }
                    a href="/api/v1/openapi.json" { "JSON API" }
                }
            }
        }
    };
    document.into_string()
}

fn alarm(status: &Status) -> Option<String> {
    if status.genesis.is_none() {
        return Some(format!(
            "The mirror is at block {}, and has not reached the realm's genesis yet.",
            status.block
        ));
    }
    // To the minute, or a screen reader would say it again at every refresh.
    let lag = status.lag_seconds.unsigned_abs();
    let age =
        if lag < 60 { "less than a minute".to_owned() } else { Period(lag / 60 * 60).to_string() };
    status.is_stale.then(|| {
        format!("The mirror is stale: its final block is {age} old. Hosts that follow it deny every call, and newer entries are missing here.")
    })
}

const SECTIONS: [(&str, &str); 11] = [
    ("/", "Overview"),
    ("/proposals", "Proposals"),
    ("/agents", "Agents"),
    ("/check", "Check"),
    ("/timeline", "Timeline"),
    ("/council", "Council"),
    ("/reviews", "Reviews"),
    ("/grant", "Grant"),
    ("/principals", "Principals"),
    ("/hosts", "Hosts"),
    ("/rules", "Rules"),
];
