//! Making, upgrading and dropping a realm's schema.

use qkernel_charter::Visible;
use refinery::{Migration, Runner};
use tokio_postgres::Client;

use crate::{Schema, SqlError};

impl Schema {
    /// Makes the schema if it is missing, and runs the migrations that it lacks. Several callers may do so at once.
    #[doc(hidden)]
    pub async fn install(&self, client: &mut Client) -> Result<(), SqlError> {
        let lock = format!("qkernel install {self}");
        client.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", &[&lock]).await?;
        let outcome = self.migrate(client).await;
        client.execute("SELECT pg_advisory_unlock(hashtextextended($1, 0))", &[&lock]).await?;
        outcome
    }

    /// Lets `role` read the schema and nothing more. A role that does not exist is made, without a login.
    #[doc(hidden)]
    pub async fn admit_reader(&self, client: &Client, role: &str) -> Result<(), SqlError> {
        check_public_is_closed(client).await?;
        let role = ensure_role(client, role, "NOLOGIN").await?;
        let grant = format!(
            "GRANT USAGE ON SCHEMA {self} TO {role};
             GRANT SELECT ON ALL TABLES IN SCHEMA {self} TO {role};
             GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {self} TO {role};
             ALTER DEFAULT PRIVILEGES IN SCHEMA {self} GRANT SELECT ON TABLES TO {role};"
        );
        Ok(client.batch_execute(&grant).await?)
    }

    /// Drops the schema with all that it holds, and says whether there was one. A schema that is no mirror's is refused.
    #[doc(hidden)]
    pub async fn uninstall(&self, client: &Client) -> Result<bool, SqlError> {
        let exists = self.exists_as_ours(client).await?;
        if exists {
            client.batch_execute(&format!("DROP SCHEMA {self} CASCADE")).await?;
        }
        Ok(exists)
    }

    async fn migrate(&self, client: &mut Client) -> Result<(), SqlError> {
        check_server(client).await?;
        // `IF NOT EXISTS` would demand the right to make schemas even of an owner who was handed one.
        if !self.exists_as_ours(client).await? {
            client.batch_execute(&format!("CREATE SCHEMA {self}")).await?;
        }
        let migrations = MIGRATIONS
            .iter()
            .map(|(name, sql)| Migration::unapplied(name, &self.fill_in(sql)))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| self.migration_error(&error))?;
        let mut runner = Runner::new(&migrations).set_grouped(true);
        runner.set_migration_table_name(format!("{self}.{HISTORY}"));
        runner.run_async(client).await.map_err(|error| self.migration_error(&error))?;
        Ok(())
    }

    fn fill_in(&self, sql: &str) -> String {
        sql.replace("@qk@", &self.to_string())
    }

    /// Whether the schema exists. It is an error if it holds somebody else's objects.
    async fn exists_as_ours(&self, client: &Client) -> Result<bool, SqlError> {
        let sql = "SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = $2)
                       OR NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = n.tableoid AND refobjid = n.oid)
                   FROM pg_namespace n WHERE nspname = $1";
        match client.query_opt(sql, &[&self.as_str(), &HISTORY]).await? {
            None => Ok(false),
            Some(row) if row.try_get(0)? => Ok(true),
            Some(_) => Err(SqlError::Unsuitable(format!(
                "the schema {self} holds something other than a mirror, and was left alone\n  name another with --schema"
            ))),
        }
    }

    fn migration_error(&self, error: &refinery::Error) -> SqlError {
        let cause = match error.kind() {
            refinery::error::Kind::Connection(_, cause) => cause.downcast_ref(),
            _ => None,
        };
        cause.map_or_else(
            || {
                SqlError::Unsuitable(format!(
                    "the schema {self} was made by another release: {}\n  run that release or a later one, or uninstall the mirror and let it read the chain again",
                    Visible(&error.to_string())
                ))
            },
            SqlError::of_query,
        )
    }
}

/// Makes the role with these `options` if it is missing, and gives its name quoted.
pub async fn ensure_role(client: &Client, role: &str, options: &str) -> Result<String, SqlError> {
    let sql = "SELECT quote_ident($1), EXISTS (SELECT FROM pg_roles WHERE rolname = $1::name)";
    let found = client.query_one(sql, &[&role]).await?;
    let (quoted, exists): (String, bool) = (found.try_get(0)?, found.try_get(1)?);
    if !exists {
        client.batch_execute(&format!("CREATE ROLE {quoted} {options}")).await?;
    }
    Ok(quoted)
}

async fn check_server(client: &Client) -> Result<(), SqlError> {
    let sql =
        "SELECT current_setting('server_version_num')::int, current_setting('server_encoding')";
    let row = client.query_one(sql, &[]).await?;
    let (version, encoding): (i32, String) = (row.try_get(0)?, row.try_get(1)?);
    if version < 140_000 {
        let major = version / 10_000;
        return Err(SqlError::Unsuitable(format!("this is Postgres {major}; use 14 or later")));
    }
    if encoding != "UTF8" {
        return Err(SqlError::Unsuitable(format!(
            "the database's encoding is {encoding}, and entries are UTF-8\n  make one with `createdb --encoding=UTF8 --template=template0`"
        )));
    }
    Ok(())
}

/// A function in `public` can stand in for one of Postgres's own, and would then run with the rights of its caller.
async fn check_public_is_closed(client: &Client) -> Result<(), SqlError> {
    let sql = "SELECT EXISTS (SELECT FROM pg_namespace
               WHERE nspname = 'public' AND has_schema_privilege('public', oid, 'CREATE'))";
    let is_open: bool = client.query_one(sql, &[]).await?.try_get(0)?;
    if is_open {
        return Err(SqlError::Unsuitable(
            "every role may create functions in this database's schema public, so a reader could have the mirror run its code\n  as that schema's owner, run `REVOKE CREATE ON SCHEMA public FROM PUBLIC`".to_owned(),
        ));
    }
    Ok(())
}

pub(crate) const HISTORY: &str = "stored_migrations";

/// A released migration is never edited: refinery keeps its checksum. `@qk@` stands for the schema.
const MIGRATIONS: [(&str, &str); 3] = [
    ("V1__tables", include_str!("../migrations/V1__tables.sql")),
    ("V2__decision", include_str!("../migrations/V2__decision.sql")),
    ("V3__views", include_str!("../migrations/V3__views.sql")),
];
