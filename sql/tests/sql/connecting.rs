//! URLs, logins and TLS.

use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use qkernel_sql::{Database, PrivatePostgres, Schema, SqlError};

/// Whether a connection to `url` is encrypted.
async fn is_encrypted(url: &str) -> Result<bool, SqlError> {
    let client = Database::new(url, Schema::default())?.connect().await?;
    let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    Ok(client.query_one(query, &[]).await?.get(0))
}

/// Restarts the server with a certificate for 127.0.0.1 from `ours.crt`. `theirs.crt` is another authority.
async fn turn_on_tls(postgres: &mut PrivatePostgres) {
    let data = postgres.folder().join("data");
    let server = "-CA ours.crt -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, options) in [("ours", ""), ("theirs", ""), ("server", server)] {
        let line = format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
        );
        let made =
            Command::new("openssl").args(line.split_whitespace()).current_dir(&data).output();
        assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    }
    chown(data.join("server.key"), Some(data.metadata().unwrap().uid()), None).unwrap();
    let client = Database::new(&postgres.url(), Schema::default()).unwrap().connect().await;
    client.unwrap().batch_execute("ALTER SYSTEM SET ssl = on").await.unwrap();
    postgres.restart().unwrap();
}

#[tokio::test]
async fn tls_is_used_when_offered_demanded_when_asked_for_and_checked_against_the_named_authority()
{
    let mut postgres = PrivatePostgres::temporary().unwrap();
    let (url, data) = (postgres.url(), postgres.folder().join("data"));
    assert_eq!(is_encrypted(&url).await, Ok(false));
    let refusal = is_encrypted(&format!("{url}?sslmode=require")).await;
    assert!(matches!(refusal, Err(SqlError::Tls { .. })), "{refusal:?}");

    turn_on_tls(&mut postgres).await;
    let by = |authority: &str| format!("sslrootcert={}/{authority}.crt", data.display());
    for (query, expected) in [
        (String::new(), true),
        ("sslmode=disable".to_owned(), false),
        ("sslmode=require".to_owned(), true),
        (format!("sslmode=verify-full&{}", by("ours")), true),
    ] {
        assert_eq!(is_encrypted(&format!("{url}?{query}")).await, Ok(expected), "{query}");
    }
    for url in [
        format!("{url}?sslmode=verify-full&{}", by("theirs")),
        format!("{url}?{}", by("theirs")),
        format!(
            "{}?sslmode=verify-full&hostaddr=127.0.0.1&{}",
            url.replace("127.0.0.1", "localhost"),
            by("ours")
        ),
    ] {
        let refusal = is_encrypted(&url).await;
        assert!(matches!(refusal, Err(SqlError::Tls { .. })), "{refusal:?}");
    }
}

#[tokio::test]
async fn each_way_of_failing_to_connect_is_named_and_none_shows_the_password() {
    let mut postgres = PrivatePostgres::temporary().unwrap();
    let place = format!("127.0.0.1:{}", postgres.port());
    let fails = async |url: String, words: &str| {
        let error = is_encrypted(&url).await.unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    };
    fails(format!("postgres://postgres:hunter2@{place}/postgres"), "refused the login").await;
    fails(format!("postgres://postgres@{place}/postgres"), "refused the login").await;
    fails(format!("{}x", postgres.url()), "a database that does not exist").await;
    fails(format!("postgres://postgres:a@hunter2@{place}/postgres"), "as %40").await;
    fails(format!("postgres:hunter2@{place}"), "does not start with postgres://").await;
    fails(format!("postgres://a:hunter2@{place}/a?sslmode=yes"), "sslmode is one of").await;
    fails(format!("postgres://a:hunter2@{place}/a?sslrootcert=/no/such.crt"), "/no/such.crt").await;
    postgres.stop();
    fails(format!("postgres://postgres:hunter2@{place}/postgres"), "check that Postgres runs")
        .await;
}

#[tokio::test]
async fn a_server_that_never_answers_the_login_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://qk@{}/qk?connect_timeout=1", silent.local_addr().unwrap());
    let refusal = is_encrypted(&url).await;
    assert!(matches!(refusal, Err(SqlError::Unreachable { .. })), "{refusal:?}");
}

#[test]
fn a_schemas_name_is_plain_short_and_not_that_of_postgres_or_of_leases() {
    let (longest, too_long) = ("a".repeat(40), "a".repeat(41));
    assert_eq!(longest.parse::<Schema>().unwrap().as_str(), longest);
    for name in [too_long.as_str(), "", "1a", "Qk", "q\"k", "public", "pg_temp", "qk_leases"] {
        assert_eq!(name.parse::<Schema>(), Err(SqlError::BadSchema(name.to_owned())));
    }
}
