//! Installing the mirror as HAF's applications are installed: by the administrator, for an owner of its own.

use qkernel_sql::ensure_role;
use tokio_postgres::Client;

use super::context::{HafContext, OWNERS, require_haf, require_owner};
use crate::{MirrorError, Origin};

impl HafContext {
    /// Makes or upgrades the mirror's schema, lets `readers` read it, and makes the context if there is none.
    ///
    /// It gives the role that owns them. A superuser installs for `owner`, by default `qk_owner`, and makes the roles that
    /// are missing. Anybody else installs for itself, or for an `owner` that it may act as.
    pub async fn install(
        &self,
        mut client: Client,
        origin: &Origin,
        genesis_block: u32,
        owner: Option<&str>,
        readers: &[String],
    ) -> Result<String, MirrorError> {
        require_haf(&client).await?;
        let sql = "SELECT current_user::text, current_setting('is_superuser')::bool";
        let me = client.query_one(sql, &[]).await?;
        let is_admin = me.try_get(1)?;
        let owner = owner.unwrap_or(if is_admin { DEFAULT_OWNER } else { me.try_get(0)? });
        if is_admin {
            let owner = ensure_role(&client, owner, "LOGIN").await?;
            client.batch_execute(&format!("GRANT {OWNERS} TO {owner}")).await?;
            for reader in readers {
                ensure_role(&client, reader, "NOLOGIN").await?;
            }
        }

        client.execute("SELECT set_config('role', $1, false)", &[&owner]).await?;
        require_owner(&client).await?;
        origin.install(&mut client, &self.mirror).await?;
        for reader in readers {
            self.mirror.admit_reader(&client, reader).await?;
        }
        if self.cursor(&client).await?.is_none() {
            self.create_at(&client, genesis_block.saturating_sub(1)).await?;
        }
        Ok(owner.to_owned())
    }
}

const DEFAULT_OWNER: &str = "qk_owner";
