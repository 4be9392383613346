//! The example that reads and writes a database, run as a user would run it.

use std::env;

use postgres::{Client, NoTls};

use crate::common::example::{Running, example, failure, stdout, wait_until};

const MASTERS: &[&str] = &[
    "local[1]",
    #[cfg(feature = "cluster")]
    "local-cluster[2,1]",
];

/// Makes the writes of some tasks fail halfway, and one lose its connection.
const SCHEMA: &str = "
    DROP SCHEMA public CASCADE; CREATE SCHEMA public;
    CREATE TABLE documents (id bigint PRIMARY KEY, body text);
    INSERT INTO documents SELECT n * n * n, repeat('word ', abs(n % 7)::int) FROM generate_series(-2500::bigint, 2500) n;
    INSERT INTO documents VALUES (9223372036854775807, 'the last'), (-9223372036854775808, NULL);
    CREATE TABLE word_counts (id bigint PRIMARY KEY, words bigint NOT NULL);
    INSERT INTO word_counts VALUES (2, 99), (8, 99);
    CREATE SEQUENCE written;
    CREATE FUNCTION stumble() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        CASE nextval('written')
            WHEN 700, 4000 THEN RAISE 'the disk is full';
            WHEN 6000 THEN PERFORM pg_terminate_backend(pg_backend_pid());
            ELSE
        END CASE;
        RETURN NEW;
    END $$;
    CREATE TRIGGER stumble BEFORE INSERT ON word_counts FOR EACH ROW EXECUTE FUNCTION stumble()";

#[test]
#[ignore = "needs the server that `scripts/test postgres` starts"]
fn the_table_gets_each_row_of_one_snapshot_once_under_retries() -> Result<(), postgres::Error> {
    let database = env::var("RDD_TEST_POSTGRES").unwrap();
    let mut client = Client::connect(&database, NoTls)?;
    let job = |master: &str, ranges: &str| {
        let mut job = example("postgres_ranges");
        job.args([&database, "--ranges", ranges]).env("RDD_MASTER", master);
        job.env("RDD_MAX_TASK_ATTEMPTS", "4");
        job
    };
    let rows = |client: &mut Client, query: &str| -> Vec<(i64, i64)> {
        client.query(query, &[]).unwrap().iter().map(|row| (row.get(0), row.get(1))).collect()
    };
    let written = "SELECT id, words FROM word_counts ORDER BY id";
    let wanted =
        r"SELECT id, coalesce(regexp_count(body, '\S+'), 0)::bigint FROM documents ORDER BY id";

    for master in MASTERS {
        client.batch_execute(SCHEMA)?;
        let before = rows(&mut client, wanted);
        // The first range waits for this lock while the table changes.
        client.execute("SELECT pg_advisory_lock($1)", &[&i64::MIN])?;
        let mut running = Running(job(master, "3").spawn().unwrap());
        wait_until(|| {
            !client.query("SELECT FROM pg_locks WHERE NOT granted", &[]).unwrap().is_empty()
        });
        client.batch_execute(
            "UPDATE documents SET body = 'new' WHERE id % 2 = 0; DELETE FROM documents WHERE id % 5 = 0;
             SELECT pg_advisory_unlock_all()",
        )?;
        assert!(running.0.wait().unwrap().success());
        assert!(rows(&mut client, written) == before && before.len() == 5003, "{master}");
        assert!(client.query_one("SELECT last_value FROM written", &[])?.get::<_, i64>(0) > 6000);

        stdout(&mut job(master, "7"));
        assert!(rows(&mut client, written) == rows(&mut client, wanted), "{master}");
    }
    client.batch_execute("TRUNCATE documents")?;
    stdout(&mut job("local[2]", "4"));
    assert_eq!(rows(&mut client, written), []);
    client.batch_execute("DROP TABLE documents")?;
    assert!(failure(&mut job("local[2]", "4")).contains("\"documents\" does not exist"));
    Ok(())
}
