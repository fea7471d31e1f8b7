-- A stand-in for what an application sees of HAF 1.28.4: the same names, types, ranges and errors, over a simpler model.
-- It knows only non-forking contexts, and sleeps a tenth as long as HAF does.

CREATE SCHEMA hive;
CREATE SCHEMA hafd;

-- Blocks ------------------------------------------------------------------------------------------------------------

CREATE DOMAIN hafd.interest_rate AS int;
CREATE DOMAIN hafd.hive_amount AS numeric;
CREATE DOMAIN hafd.vest_amount AS numeric;
CREATE DOMAIN hafd.hbd_amount AS numeric;
-- JSON text, where HAF has Hive's binary form. Either way `body` is decoded at each use.
CREATE DOMAIN hafd.operation AS bytea;

CREATE TABLE hafd.state (is_ready bool, sync_state text, final_block int);
INSERT INTO hafd.state VALUES (false, 'START', 0);

CREATE TABLE hafd.blocks (
    num int PRIMARY KEY, hash bytea, prev bytea, created_at timestamp, producer_account_id int,
    transaction_merkle_root bytea, extensions jsonb, witness_signature bytea, signing_key text,
    hbd_interest_rate hafd.interest_rate, total_vesting_fund_hive hafd.hive_amount,
    total_vesting_shares hafd.vest_amount, total_reward_fund_hive hafd.hive_amount, virtual_supply hafd.hive_amount,
    current_supply hafd.hive_amount, current_hbd_supply hafd.hbd_amount, dhf_interval_ledger hafd.hbd_amount
);
CREATE TABLE hafd.operations (
    id bigint PRIMARY KEY, block_num int, trx_in_block smallint, op_pos int, op_type_id int, body_binary hafd.operation
);
CREATE INDEX ON hafd.operations (op_type_id, block_num);
CREATE INDEX ON hafd.operations (block_num, id);
CREATE TABLE hafd.transactions (
    block_num int, trx_in_block smallint, trx_hash bytea, ref_block_num int, ref_block_prefix bigint,
    expiration timestamp, signature bytea, PRIMARY KEY (block_num, trx_in_block)
);

-- A pushed block replaces the one of its number, and abandoned ones above it stay.
CREATE TABLE hafd.tail_blocks (LIKE hafd.blocks);
CREATE INDEX ON hafd.tail_blocks (num);
CREATE TABLE hafd.tail_operations (LIKE hafd.operations);
CREATE TABLE hafd.tail_transactions (LIKE hafd.transactions);
CREATE TABLE hafd.pushes (num int);

-- Hive carries bytes that SQL cannot write, and HAF hands them out unchecked. Here U+F8FF stands for a NUL and garbage.
CREATE CAST (jsonb AS bytea) WITHOUT FUNCTION;
CREATE CAST (bytea AS jsonb) WITHOUT FUNCTION;
CREATE FUNCTION hafd.garbled(body bytea) RETURNS jsonb IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN
    WHILE position('\xefa3bf' IN body) > 0 LOOP
        body := overlay(body PLACING '\x00fffe' FROM position('\xefa3bf' IN body));
    END LOOP;
    RETURN body::jsonb;
END $$;
CREATE FUNCTION hafd.decoded(body bytea) RETURNS jsonb STABLE PARALLEL SAFE RETURN
    CASE WHEN position('\xefa3bf' IN body) = 0 THEN convert_from(body, 'UTF8')::jsonb
         ELSE hafd.garbled(convert_from(body, 'UTF8')::jsonb::bytea) END;

CREATE VIEW hive.irreversible_blocks_view AS TABLE hafd.blocks;
CREATE VIEW hive.irreversible_transactions_view AS TABLE hafd.transactions;
CREATE VIEW hive.irreversible_operations_view AS SELECT *, hafd.decoded(body_binary) AS body FROM hafd.operations;
CREATE VIEW hive.blocks_view AS TABLE hafd.blocks UNION ALL TABLE hafd.tail_blocks;
CREATE VIEW hive.transactions_view AS TABLE hafd.transactions UNION ALL TABLE hafd.tail_transactions;
CREATE VIEW hive.operations_view AS
    SELECT *, hafd.decoded(body_binary) AS body FROM (TABLE hafd.operations UNION ALL TABLE hafd.tail_operations) o;
-- It repeats a reversible operation for each block that was pushed at its height.
CREATE VIEW hive.operations_view_extended AS
    SELECT id, block_num, trx_in_block, op_pos, op_type_id, created_at AS "timestamp", body_binary, body
    FROM hive.operations_view JOIN hive.blocks_view b ON b.num = block_num LEFT JOIN hafd.pushes USING (num);

CREATE FUNCTION hive.is_instance_ready() RETURNS bool STABLE RETURN (SELECT is_ready FROM hafd.state);
CREATE FUNCTION hive.get_sync_state() RETURNS text STABLE RETURN (SELECT sync_state FROM hafd.state);
CREATE FUNCTION hive.app_get_irreversible_block() RETURNS int STABLE RETURN (SELECT final_block FROM hafd.state);
CREATE FUNCTION hive.app_get_irreversible_block(_context text) RETURNS int STABLE
    RETURN (SELECT coalesce(max(num), 0) FROM hafd.blocks);

-- Contexts ----------------------------------------------------------------------------------------------------------

CREATE TYPE hive.blocks_range AS (first_block int, last_block int);
CREATE TYPE hafd.application_stage AS (name text, distance int, batch int);
CREATE FUNCTION hive.stage(_name text, _distance int, _batch int) RETURNS hafd.application_stage
    RETURN ROW(_name, _distance, _batch)::hafd.application_stage;
CREATE FUNCTION hafd.live_stage() RETURNS hafd.application_stage RETURN hive.stage('live', 0, 1);

CREATE TABLE hafd.contexts (
    name text PRIMARY KEY, schema text, stages hafd.application_stage[], owner name DEFAULT current_user,
    current_block_num int DEFAULT 0, is_attached bool DEFAULT false, last_active_at timestamp DEFAULT now(),
    -- A stage is chosen for all the blocks that are final at that moment, and these are handed out before it looks again.
    stage hafd.application_stage, handed_out int DEFAULT 0, stage_end int DEFAULT 0
);
ALTER TABLE hafd.contexts ENABLE ROW LEVEL SECURITY;
CREATE POLICY anyone_reads_and_owners_write ON hafd.contexts USING (true) WITH CHECK (pg_has_role(owner, 'MEMBER'));

CREATE FUNCTION hafd.context(_name text) RETURNS hafd.contexts STABLE LANGUAGE plpgsql AS $$
DECLARE
    context hafd.contexts := (SELECT c FROM hafd.contexts c WHERE name = _name);
BEGIN
    IF context IS NULL THEN RAISE 'there is no context %', _name; END IF;
    RETURN context;
END $$;
CREATE FUNCTION hive.app_context_exists(_name text) RETURNS bool STABLE
    RETURN EXISTS (SELECT FROM hafd.contexts WHERE name = _name);
CREATE FUNCTION hive.app_get_current_block_num(_name text) RETURNS int STABLE RETURN (hafd.context(_name)).current_block_num;
CREATE FUNCTION hive.app_context_is_attached(_name text) RETURNS bool STABLE RETURN (hafd.context(_name)).is_attached;
CREATE FUNCTION hive.get_current_stage_name(_name text) RETURNS text STABLE RETURN (hafd.context(_name)).stage.name;
CREATE FUNCTION hive.is_app_in_sync(_name text) RETURNS bool STABLE RETURN
    hive.app_context_is_attached(_name) AND hive.app_get_irreversible_block() <= hive.app_get_current_block_num(_name) + 1;

CREATE FUNCTION hive.app_create_context(_name text, _schema text, _stages hafd.application_stage[], _is_forking bool = true)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- While detached, the views run past the cursor.
    make text := 'CREATE VIEW %1$I.%3$s AS SELECT * FROM hive.irreversible_%3$s WHERE %4$s <=
        (SELECT CASE WHEN is_attached THEN current_block_num ELSE 2147483647 END FROM hafd.contexts WHERE name = %2$L)';
BEGIN
    ASSERT NOT _is_forking, 'the stand-in has no forking contexts';
    EXECUTE format(make, _schema, _name, 'blocks_view', 'num');
    EXECUTE format(make, _schema, _name, 'operations_view', 'block_num');
    EXECUTE format(make, _schema, _name, 'transactions_view', 'block_num');
    INSERT INTO hafd.contexts (name, schema, stages) VALUES (_name, _schema, _stages);
END $$;

CREATE FUNCTION hive.app_remove_context(_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DROP VIEW %1$I.blocks_view, %1$I.operations_view, %1$I.transactions_view', (hafd.context(_name)).schema);
    DELETE FROM hafd.contexts WHERE name = _name;
END $$;

CREATE FUNCTION hive.app_set_current_block_num(_name text, _block int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF hive.app_context_is_attached(_name) THEN RAISE 'the context % is attached', _name; END IF;
    UPDATE hafd.contexts SET current_block_num = _block WHERE name = _name;
END $$;

CREATE PROCEDURE hive.app_next_iteration(
    _name text, OUT _blocks_range hive.blocks_range, _max_batch int = NULL, _limit int = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    context hafd.contexts := hafd.context(_name);
    final_block int := hive.app_get_irreversible_block();
    next_block int := context.handed_out + 1;
    head int;
BEGIN
    IF pg_current_xact_id_if_assigned() IS NOT NULL THEN COMMIT; END IF;
    UPDATE hafd.contexts SET last_active_at = now() WHERE name = _name;
    IF context.current_block_num >= _limit THEN RETURN; END IF;
    IF NOT hive.is_instance_ready() THEN
        UPDATE hafd.contexts SET stage = hive.stage('wait_for_haf', 0, 1) WHERE name = _name;
        PERFORM pg_sleep(0.05);
        RETURN;
    END IF;

    IF next_block > context.stage_end THEN
        IF context.current_block_num > final_block THEN RAISE 'the cursor of % is beyond the final block', _name; END IF;
        -- Pruned blocks are passed over without a word.
        next_block := (SELECT min(num) FROM hafd.blocks WHERE num > context.current_block_num AND num <= final_block);
        IF next_block IS NULL THEN
            UPDATE hafd.contexts SET is_attached = true WHERE name = _name;
            PERFORM pg_sleep(0.15);
            _blocks_range := ROW(NULL, NULL);
            RETURN;
        END IF;
        -- Until hived is live, the clock says where the chain's head must be.
        SELECT num + CASE hive.get_sync_state() WHEN 'LIVE' THEN 0 ELSE extract(epoch FROM localtimestamp - created_at) / 3 END
        INTO head FROM hafd.blocks WHERE num = final_block;
        context.stage := (SELECT s FROM unnest(context.stages) s WHERE distance <= greatest(head - next_block, 0)
                          ORDER BY distance DESC LIMIT 1);
        context.stage_end := final_block;
    END IF;

    _blocks_range :=
        ROW(next_block, least(next_block + coalesce(_max_batch, (context.stage).batch) - 1, context.stage_end, _limit));
    UPDATE hafd.contexts
    SET current_block_num = _blocks_range.last_block, handed_out = _blocks_range.last_block,
        stage = context.stage, stage_end = context.stage_end, is_attached = (context.stage).name = 'live'
    WHERE name = _name;
END $$;

GRANT USAGE ON SCHEMA hive, hafd TO hive_applications_group;
GRANT SELECT ON ALL TABLES IN SCHEMA hive, hafd TO hive_applications_group;
GRANT ALL ON hafd.contexts TO hive_applications_group;

-- What hived and HAF's maintenance do. Only the superuser can write these tables. -----------------------------------

CREATE FUNCTION hive.set_sync_state(_state text) RETURNS void LANGUAGE sql AS
    'UPDATE hafd.state SET sync_state = _state';
CREATE FUNCTION hive.end_massive_sync(_block int) RETURNS void LANGUAGE sql AS
    'UPDATE hafd.state SET final_block = _block';
CREATE FUNCTION hive.back_from_fork(_last_to_survive int) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION hive.set_irreversible(_block int) RETURNS void LANGUAGE sql AS $$
    WITH moved AS (DELETE FROM hafd.tail_blocks WHERE num <= _block RETURNING *) INSERT INTO hafd.blocks TABLE moved;
    WITH moved AS (DELETE FROM hafd.tail_operations WHERE block_num <= _block RETURNING *) INSERT INTO hafd.operations TABLE moved;
    WITH moved AS (DELETE FROM hafd.tail_transactions WHERE block_num <= _block RETURNING *) INSERT INTO hafd.transactions TABLE moved;
    DELETE FROM hafd.pushes WHERE num <= _block;
    UPDATE hafd.state SET final_block = _block;
$$;

CREATE SCHEMA hived;
CREATE FUNCTION hived.initialize() RETURNS void LANGUAGE sql AS
    $$ UPDATE hafd.state SET is_ready = true, sync_state = 'LIVE' $$;

-- Stores a block as reversible, or straight among the final ones as a replay does.
CREATE FUNCTION hived.store(_num int, _hash bytea, _prev bytea, _time timestamp, _operations jsonb, _is_reversible bool)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    prefix text := CASE WHEN _is_reversible THEN 'tail_' ELSE '' END;
BEGIN
    IF _is_reversible THEN
        DELETE FROM hafd.tail_blocks WHERE num = _num;
        DELETE FROM hafd.tail_operations WHERE block_num = _num;
        DELETE FROM hafd.tail_transactions WHERE block_num = _num;
        INSERT INTO hafd.pushes VALUES (_num);
    END IF;
    EXECUTE format($sql$
        WITH given AS (
            SELECT * FROM ROWS FROM (jsonb_to_recordset($5) AS (tag int, trx_in_block int, op_pos int, trx_hash text, body text))
            WITH ORDINALITY
        ), operations AS (
            INSERT INTO hafd.%1$soperations
            SELECT $1::bigint << 32 | ((ordinality - 1) << 8) | tag, $1, trx_in_block, op_pos, tag, convert_to(body, 'UTF8') FROM given
        ), transactions AS (
            INSERT INTO hafd.%1$stransactions SELECT DISTINCT $1, trx_in_block, decode(trx_hash, 'hex') FROM given WHERE trx_hash IS NOT NULL
        )
        INSERT INTO hafd.%1$sblocks VALUES ($1, $2, $3, $4)
    $sql$, prefix) USING _num, _hash, _prev, _time, _operations;
END $$;

CREATE FUNCTION hived.detach_idle_contexts() RETURNS void LANGUAGE sql AS 'UPDATE hafd.contexts SET is_attached = false';

CREATE FUNCTION hived.prune(_keep int) RETURNS void LANGUAGE sql AS $$
    DELETE FROM hafd.blocks
    WHERE num <= coalesce((SELECT min(current_block_num) FROM hafd.contexts), (SELECT max(num) FROM hafd.blocks)) - _keep;
    DELETE FROM hafd.operations WHERE block_num < (SELECT min(num) FROM hafd.blocks);
$$;
