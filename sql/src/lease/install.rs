//! The leases' own schema, and the roles of hosts.

use qkernel_charter::{Account, Visible};
use refinery::{Migration, Runner};
use tokio_postgres::Client;

use crate::install::HISTORY;
use crate::{Schema, SqlError};

impl Schema {
    /// Makes or upgrades `<schema>_leases`, which rebuilding or dropping the mirror leaves alone.
    pub(super) async fn install_leases(&self, client: &mut Client) -> Result<(), SqlError> {
        let lock = format!("qkernel install {}", self.of_leases());
        client.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", &[&lock]).await?;
        let outcome = self.migrate_leases(client).await;
        client.execute("SELECT pg_advisory_unlock(hashtextextended($1, 0))", &[&lock]).await?;
        outcome
    }

    /// Lets the role that is named after `host` read the mirror and hold that host's leases, and
    /// no other's. A role that does not exist is made, without a login.
    #[doc(hidden)]
    pub async fn admit_host(&self, client: &mut Client, host: &Account) -> Result<(), SqlError> {
        self.install_leases(client).await?;
        self.admit_reader(client, host.as_str()).await?;
        // An account's name holds no quote.
        let leases = self.of_leases();
        let grant = format!(
            r#"GRANT USAGE ON SCHEMA {leases} TO "{host}";
               GRANT EXECUTE ON FUNCTION {leases}.is_in_step, {leases}.report, {leases}.refill TO "{host}";"#
        );
        Ok(client.batch_execute(&grant).await?)
    }

    /// Quoted, ready to stand in a statement.
    pub(super) fn of_leases(&self) -> String {
        format!("\"{}_leases\"", self.as_str())
    }

    pub(super) async fn has_leases(&self, client: &Client) -> Result<bool, SqlError> {
        let sql = "SELECT EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace($1))";
        Ok(client.query_one(sql, &[&self.of_leases()]).await?.try_get(0)?)
    }

    async fn migrate_leases(&self, client: &mut Client) -> Result<(), SqlError> {
        let leases = self.of_leases();
        // `IF NOT EXISTS` would demand the right to make schemas even of an owner who was handed one.
        if client.query_one("SELECT to_regnamespace($1) IS NULL", &[&leases]).await?.try_get(0)? {
            client.batch_execute(&format!("CREATE SCHEMA {leases}")).await?;
        }
        let failed = |error: refinery::Error| {
            SqlError::Unsuitable(format!(
                "the schema {leases} cannot be made or upgraded: {}\n  if a later release made it, run that release; do not drop it, since leases cannot be read from the chain",
                Visible(&error.to_string())
            ))
        };
        let fill_in = |(name, sql): &(&str, &str)| {
            Migration::unapplied(name, &sql.replace("@leases@", &leases))
        };
        let migrations: Result<Vec<_>, _> = MIGRATIONS.iter().map(fill_in).collect();
        let mut runner = Runner::new(&migrations.map_err(failed)?).set_grouped(true);
        runner.set_migration_table_name(format!("{leases}.{HISTORY}"));
        runner.run_async(client).await.map(drop).map_err(failed)
    }
}

/// A released migration is never edited: refinery keeps its checksum.
const MIGRATIONS: [(&str, &str); 1] =
    [("V1__leases", include_str!("../../migrations/leases/V1__leases.sql"))];
