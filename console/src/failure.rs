//! Why a request got no answer.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use qkernel_charter::InvalidValue;
use qkernel_sql::SqlError;
use serde::Serialize;
use tokio_postgres::error::SqlState;
use utoipa::ToSchema;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// 400 for a bad parameter, 404 for what does not exist, and 503 while the mirror cannot answer.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Failure {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    /// `malformed`, `not_found` or `unavailable`.
    reason: &'static str,
    /// The cause, and what to do next.
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn bad_request(error: impl ToString) -> Self {
        Self { status: StatusCode::BAD_REQUEST, reason: "malformed", message: error.to_string() }
    }

    pub(crate) fn not_found(error: impl ToString) -> Self {
        Self { status: StatusCode::NOT_FOUND, reason: "not_found", message: error.to_string() }
    }

    pub(crate) fn unavailable(error: impl ToString) -> Self {
        Self {
            status: StatusCode::SERVICE_UNAVAILABLE,
            reason: "unavailable",
            message: error.to_string(),
        }
    }
}

/// As JSON. It also rides along whole, so that the pages can show it their own way.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        response.extensions_mut().insert(self);
        response
    }
}

impl From<InvalidValue> for Failure {
    fn from(error: InvalidValue) -> Self {
        Self::bad_request(error)
    }
}

/// The cause names the database's host and user, which are for the operator alone.
impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        tracing::warn!("the console cannot read the mirror: {error}");
        Self::unavailable(match error {
            SqlError::NotInstalled(_) => {
                "no mirror is installed in the database yet; `qk mirror run` installs one"
            }
            _ => "the mirror's database gave no answer; the console's log has the cause",
        })
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::QUERY_CANCELED) => {
                Self::unavailable("the database took too long; narrow the search, or try again")
            }
            _ => SqlError::from(error).into(),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        SqlError::Damaged(error.to_string()).into()
    }
}
