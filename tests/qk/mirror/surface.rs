//! What readers and hosts may rely on in SQL, as the catalogue of an installed schema has it.

use qkernel_sql::{PrivatePostgres, Schema};
use tokio_postgres::Client;

use crate::console::rig::connect;
use crate::harness::{Home, project_file};
use crate::surface::hold_to_listing;

#[tokio::test]
async fn the_views_functions_and_channels_are_the_listed_ones() {
    let (_postgres, sql) = installed().await;
    let mut listing = String::new();
    for query in [RELATIONS, FUNCTIONS] {
        listing.extend(sql.query(query, &[]).await.unwrap().iter().map(|it| it.get::<_, &str>(0)));
    }
    // No catalogue holds channels. The mirror's own tests listen on both.
    let schema = Schema::default();
    for channel in [schema.as_str().to_owned(), schema.progress_channel()] {
        listing += &format!("channel {channel}\n");
    }
    hold_to_listing("sql.txt", &listing);
}

#[tokio::test]
async fn every_object_has_a_comment_and_the_manual_names_every_public_one() {
    let (_postgres, sql) = installed().await;
    let objects = "
        SELECT relname::text, obj_description(oid, 'pg_class') FROM pg_class
        WHERE relnamespace = 'qk'::regnamespace AND relkind IN ('r', 'v')
        UNION ALL SELECT proname::text, obj_description(oid, 'pg_proc') FROM pg_proc WHERE pronamespace = 'qk'::regnamespace";
    let manual = std::fs::read_to_string(project_file("docs/sql.md")).unwrap();
    let objects = sql.query(objects, &[]).await.unwrap();
    assert!(objects.len() > 30);
    for object in &objects {
        let (name, comment): (&str, Option<&str>) = (object.get(0), object.get(1));
        let is_internal = name.starts_with("stored_") || name.starts_with("internal_");
        assert_eq!(comment.map(|it| it.starts_with("Internal:")), Some(is_internal), "{name}");
        assert!(is_internal || manual.contains(&format!("`qk.{name}")), "{name}");
    }
    for example in manual.split("```sql\n").skip(1) {
        sql.batch_execute(example.split_once("```").unwrap().0).await.unwrap();
    }
}

async fn installed() -> (PrivatePostgres, Client) {
    let (home, postgres) = (Home::new(), PrivatePostgres::temporary().unwrap());
    let url = postgres.url();
    home.qk(&format!("mirror install --realm acme --host acme-host --database {url}")).exits(0);
    (postgres, connect(&url).await)
}

/// The views, and the one table that the manual has an owner write after a restore.
const RELATIONS: &str = r#"
    SELECT CASE relkind WHEN 'v' THEN 'view ' ELSE 'table ' END || c.oid::regclass || E'\n'
           || string_agg('  ' || attname || ' ' || format_type(atttypid, atttypmod) || E'\n', '' ORDER BY attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relnamespace = 'qk'::regnamespace AND relkind = 'v' AND relname !~ '^(stored|internal)_'
       OR c.oid = 'qk_leases.recovery'::regclass
    GROUP BY c.oid, relkind ORDER BY c.oid::regclass::text COLLATE "C""#;

const FUNCTIONS: &str = r#"
    SELECT format(E'function %s.%s(%s) returns %s\n',
                  nspname, proname, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid))
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname IN ('qk', 'qk_leases') AND proname !~ '^internal_'
    ORDER BY nspname, proname, pg_get_function_arguments(p.oid) COLLATE "C""#;
