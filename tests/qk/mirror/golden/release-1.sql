--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: qk; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA qk;


--
-- Name: SCHEMA qk; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON SCHEMA qk IS 'One qkernel realm, folded from final Hive blocks. Query the views, check and effective_grant; objects named stored_* or internal_* may change in any release.';


--
-- Name: qk_leases; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA qk_leases;


--
-- Name: SCHEMA qk_leases; Type: COMMENT; Schema: -; Owner: -
--

COMMENT ON SCHEMA qk_leases IS 'What each host has reserved of each budget. Hosts write it through its functions alone.';


--
-- Name: check(text, text, text, text, bigint); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk."check"(agent text, request text, host text DEFAULT NULL::text, run text DEFAULT NULL::text, cost bigint DEFAULT 0, OUT decision text, OUT reason text) RETURNS record
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $_$
#variable_conflict use_variable
DECLARE
    mirror record;
    realm record;
    terms record;
    principal record;
    present timestamptz;
    targets text[] COLLATE "C";
    action text COLLATE "C";
    path text COLLATE "C";
    numbered text COLLATE "C";
    lowered text COLLATE "C";
BEGIN
    decision := 'deny';
    SELECT * INTO mirror FROM "qk".stored_status;
    SELECT * INTO realm FROM "qk".stored_policy;
    SELECT * INTO terms FROM "qk".stored_agents a WHERE a.key = agent COLLATE "C";
    SELECT * INTO principal FROM "qk".stored_principals p WHERE p.key = terms.principal;
    present := "qk".internal_present(mirror.head_time, mirror.head_seen_at);

    reason := CASE
        WHEN "qk".internal_is_stale(present, mirror.block_time, mirror.head_seen_at,
                                    coalesce(realm.max_staleness, '120 seconds')) IS NOT FALSE THEN 'stale'
        WHEN realm.is_known_protocol IS NULL THEN 'not_founded'
        WHEN NOT realm.is_known_protocol THEN 'unknown_protocol'
        WHEN terms.principal IS NULL THEN 'no_mandate'
        WHEN terms.is_revoked THEN 'mandate_revoked'
        WHEN mirror.provisional_revocations ? agent THEN 'provisional_revocation'
        -- The realm account, whose registration is 0, is on no register.
        WHEN terms.registration <> coalesce(principal.registration, 0) THEN 'principal_removed'
        WHEN present >= terms.expiry THEN 'mandate_expired'
        WHEN terms.spent >= terms.amount THEN 'budget_spent'
        WHEN (cost >= 0) IS NOT TRUE THEN 'malformed_cost'
        WHEN cost > terms.per_call THEN 'over_per_call'
        WHEN terms.spent + cost > terms.amount THEN 'over_budget'
    END;
    IF reason IS NOT NULL THEN
        RETURN;
    END IF;

    IF realm.stops <> '{}' OR mirror.provisional_stops IS NOT NULL THEN
        targets := ARRAY['realm', 'principal:' || terms.principal, 'agent:' || agent, 'host:' || host, 'run:' || run];
        IF targets && realm.stops OR mirror.provisional_stops ?| targets THEN
            SELECT CASE WHEN t.target = ANY (realm.stops) THEN 'stopped' ELSE 'provisional_stop' END INTO reason
            FROM unnest(targets) WITH ORDINALITY t (target, place)
            WHERE t.target = ANY (realm.stops) OR mirror.provisional_stops ? t.target
            ORDER BY t.place LIMIT 1;
            RETURN;
        END IF;
    END IF;
    IF run COLLATE "C" !~ '^[a-z0-9][a-z0-9._-]*$' OR octet_length(run) > 64 THEN
        reason := 'malformed_run';
        RETURN;
    END IF;
    IF host IS NOT NULL THEN
        PERFORM FROM "qk".stored_hosts h WHERE h.key = host COLLATE "C";
        reason := CASE
            WHEN NOT FOUND THEN 'unknown_host'
            WHEN host COLLATE "C" <> ALL (terms.hosts) THEN 'host_not_listed'
        END;
        IF reason IS NOT NULL THEN
            RETURN;
        END IF;
    END IF;

    -- The resource as "seg/seg/", or null if there is none.
    action := split_part(request COLLATE "C", ':', 1);
    path := CASE WHEN request COLLATE "C" <> action THEN rtrim(substr(request, length(action) + 2), '/') || '/' END;
    IF (octet_length(request) <= 4096
        AND request COLLATE "C" ~ E'^[a-z0-9_-]+(?:\\.[a-z0-9_-]+)*(?::[^\\u0001-\\u001f\\u007f-\\u009f]+)?$') IS NOT TRUE
        OR request COLLATE "C" LIKE '%//%' OR '/' || path LIKE ANY ('{%/./%,%/../%}')
    THEN
        reason := 'malformed_request';
        RETURN;
    END IF;

    -- The two forms that the stored patterns are written for.
    numbered := action || coalesce(
        format(left("qk".internal_numbering(), 6 * cardinality(string_to_array(path, '/')) - 5),
               VARIADIC string_to_array(path, '/')), '/');
    lowered := action || ':' || coalesce('/' || lower(path), '');
    reason := CASE
        WHEN NOT numbered LIKE ANY (terms.covers) THEN 'outside_mandate'
        WHEN NOT numbered LIKE ANY (principal.covers) THEN 'outside_ceiling'
        WHEN numbered LIKE ANY (realm.covers) THEN NULL
        WHEN numbered LIKE ANY (realm.stopped_covers) THEN 'stopped'
        ELSE 'outside_platform_grant'
    END;
    IF reason IS NOT NULL THEN
        RETURN;
    END IF;
    IF mirror.provisional_stops IS NOT NULL THEN
        PERFORM FROM "qk".stored_parts part
        WHERE numbered LIKE ANY (part.covers)
            AND 'grant:' || part.key <> ALL (realm.stops) AND NOT mirror.provisional_stops ? ('grant:' || part.key);
        IF NOT FOUND THEN
            reason := 'provisional_stop';
            RETURN;
        END IF;
    END IF;

    IF NOT lowered LIKE ANY (realm.deny_hints) AND (cost > terms.escalate_above) IS NOT TRUE
        AND NOT lowered LIKE ANY (terms.escalate_hints) AND NOT lowered LIKE ANY (realm.escalate_hints)
    THEN
        decision := 'allow';
        reason := 'granted';
        RETURN;
    END IF;
    reason := CASE
        WHEN lowered LIKE ANY (realm.deny_hints)
            AND "qk".internal_filters_cover(lowered, realm.deny_hints, realm.deny_exact) THEN 'denied_by_filter'
        WHEN cost > terms.escalate_above THEN 'cost_above_limit'
        WHEN lowered LIKE ANY (terms.escalate_hints)
            AND "qk".internal_filters_cover(lowered, terms.escalate_hints, terms.escalate_exact) THEN 'escalated_by_mandate'
        WHEN lowered LIKE ANY (realm.escalate_hints)
            AND "qk".internal_filters_cover(lowered, realm.escalate_hints, realm.escalate_exact) THEN 'escalated_by_platform'
        ELSE 'granted'
    END;
    decision := CASE reason WHEN 'granted' THEN 'allow' WHEN 'denied_by_filter' THEN 'deny' ELSE 'escalate' END;
END $_$;


--
-- Name: FUNCTION "check"(agent text, request text, host text, run text, cost bigint, OUT decision text, OUT reason text); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk."check"(agent text, request text, host text, run text, cost bigint, OUT decision text, OUT reason text) IS 'May this agent do this, now? The decision is allow, escalate or deny, and the reason is a short code. It denies while the mirror is stale, and under stops and revocations that are not final yet. It counts only anchored spending, and records nothing.';


--
-- Name: effective_grant(text); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.effective_grant(agent text) RETURNS TABLE(capability text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
#variable_conflict use_variable
DECLARE
    granted text[];
BEGIN
    -- The request is looked at last, so this reason means a fresh mirror, a live mandate and no stop.
    IF ("qk".check(agent, NULL)).reason <> 'malformed_request' THEN
        RETURN;
    END IF;
    SELECT "qk".internal_intersect_all(
        coalesce("qk".internal_intersect_all(m.capabilities, r.ceiling), m.capabilities),
        ARRAY(SELECT unnest(part.allow) FROM "qk".platform_grant part WHERE NOT part.is_stopped))
    INTO granted
    FROM "qk".stored_agents a
    JOIN "qk".stored_mandates m ON m.key = a.mandate
    LEFT JOIN "qk".stored_principals r ON r.key = a.principal
    WHERE a.key = agent COLLATE "C";

    RETURN QUERY
    SELECT narrow FROM unnest(granted) narrow
    WHERE NOT EXISTS (
        SELECT FROM unnest(granted) wide
        WHERE wide <> narrow AND starts_with(narrow, split_part(wide, '*', 1))
            AND "qk".internal_intersect(wide, narrow) = narrow)
    ORDER BY narrow COLLATE "C";
END $$;


--
-- Name: FUNCTION effective_grant(agent text); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.effective_grant(agent text) IS 'What survives of an agent''s mandate under its principal''s ceiling and the running parts of the platform grant. It is empty if the mirror is stale, the mandate is not live or the agent is stopped. The deny and escalate filters still apply within it.';


--
-- Name: internal_filters_cover(text, text[], text[]); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_filters_cover(lowered text, hints text[], exact text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
BEGIN
    FOR i IN 1 .. cardinality(exact) LOOP
        IF lowered LIKE ANY (hints[2 * i - 1 : 2 * i]) AND lowered ~ exact[i] THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;


--
-- Name: FUNCTION internal_filters_cover(lowered text, hints text[], exact text[]); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_filters_cover(lowered text, hints text[], exact text[]) IS 'Internal: whether one of these filters covers a request.';


--
-- Name: internal_intersect(text, text); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_intersect(ours text, theirs text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    AS $$
DECLARE
    our_action text := split_part(ours, ':', 1);
    their_action text := split_part(theirs, ':', 1);
    action text := CASE
        WHEN our_action = their_action THEN our_action
        WHEN our_action LIKE '%*' AND starts_with(their_action, left(our_action, -1)) THEN their_action
        WHEN their_action LIKE '%*' AND starts_with(our_action, left(their_action, -1)) THEN our_action
    END;
    our_path text[];
    their_path text[];
BEGIN
    IF action IS NULL THEN
        RETURN NULL;
    END IF;
    our_path := string_to_array(substr(ours, length(our_action) + 2), '/');
    their_path := string_to_array(substr(theirs, length(their_action) + 2), '/');
    -- "/" is one empty segment.
    our_path := CASE WHEN our_path = '{"",""}' THEN '{""}' ELSE our_path END;
    their_path := CASE WHEN their_path = '{"",""}' THEN '{""}' ELSE their_path END;
    FOR depth IN 1 .. cardinality(their_path) LOOP
        IF coalesce(our_path[depth], '*') = '*' THEN
            our_path[depth] := their_path[depth];
        ELSIF their_path[depth] NOT IN ('*', our_path[depth]) THEN
            RETURN NULL;
        END IF;
    END LOOP;
    RETURN action || CASE our_path WHEN '{}' THEN '' WHEN '{""}' THEN ':/' ELSE ':' || array_to_string(our_path, '/') END;
END $$;


--
-- Name: FUNCTION internal_intersect(ours text, theirs text); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_intersect(ours text, theirs text) IS 'Internal: the capability that covers what both cover, or null.';


--
-- Name: internal_intersect_all(text[], text[]); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_intersect_all(ours text[], theirs text[]) RETURNS text[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN ARRAY(SELECT DISTINCT (shared.capability COLLATE "C") AS capability FROM (((SELECT one.one, (split_part(one.one, '*'::text, 1) COLLATE "C") AS stem FROM unnest(internal_intersect_all.ours) one(one) OFFSET 0) a JOIN (SELECT one.one, (split_part(one.one, '*'::text, 1) COLLATE "C") AS stem FROM unnest(internal_intersect_all.theirs) one(one) OFFSET 0) b ON ((starts_with(a.stem, b.stem) OR starts_with(b.stem, a.stem)))) CROSS JOIN LATERAL qk.internal_intersect(a.one, b.one) shared(capability)) WHERE (shared.capability IS NOT NULL));


--
-- Name: FUNCTION internal_intersect_all(ours text[], theirs text[]); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_intersect_all(ours text[], theirs text[]) IS 'Internal: every overlap of two lists of capabilities.';


--
-- Name: internal_is_stale(timestamp with time zone, timestamp with time zone, timestamp with time zone, interval); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_is_stale(present timestamp with time zone, block_time timestamp with time zone, head_seen_at timestamp with time zone, max_staleness interval) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (((present - block_time) > max_staleness) OR ((head_seen_at - statement_timestamp()) > max_staleness));


--
-- Name: FUNCTION internal_is_stale(present timestamp with time zone, block_time timestamp with time zone, head_seen_at timestamp with time zone, max_staleness interval); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_is_stale(present timestamp with time zone, block_time timestamp with time zone, head_seen_at timestamp with time zone, max_staleness interval) IS 'Internal: whether the final block is too old, or the clock was turned back too far to tell.';


--
-- Name: internal_numbering(); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_numbering() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT (string_agg((('/'::text || lpad((depth.depth)::text, 3, '0'::text)) || '%s'::text), ''::text ORDER BY depth.depth) || '/'::text) FROM generate_series(1, 256) depth(depth));


--
-- Name: FUNCTION internal_numbering(); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_numbering() IS 'Internal: a format string that numbers a resource''s segments.';


--
-- Name: internal_present(timestamp with time zone, timestamp with time zone); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.internal_present(head_time timestamp with time zone, head_seen_at timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN GREATEST(statement_timestamp(), head_time, (head_time + make_interval(secs => (date_part('epoch'::text, statement_timestamp()) - date_part('epoch'::text, head_seen_at)))));


--
-- Name: FUNCTION internal_present(head_time timestamp with time zone, head_seen_at timestamp with time zone); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.internal_present(head_time timestamp with time zone, head_seen_at timestamp with time zone) IS 'Internal: the later of the clock, and the newest block''s time plus the time since it was seen.';


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: stored_status; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_status (
    realm text NOT NULL,
    chain_id text NOT NULL,
    block bigint DEFAULT 0 NOT NULL,
    block_time timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    source_block bigint DEFAULT 0 NOT NULL,
    head_block bigint DEFAULT 0 NOT NULL,
    head_time timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    head_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    digest text DEFAULT repeat('0'::text, 64) NOT NULL,
    accepted_entries bigint DEFAULT 0 NOT NULL,
    source text DEFAULT ''::text NOT NULL,
    provisional_stops jsonb,
    provisional_revocations jsonb
)
WITH (fillfactor='10');


--
-- Name: TABLE stored_status; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_status IS 'Internal: the cursor, and what the tail narrows.';


--
-- Name: now(); Type: FUNCTION; Schema: qk; Owner: -
--

CREATE FUNCTION qk.now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT qk.internal_present(stored_status.head_time, stored_status.head_seen_at) AS internal_present FROM qk.stored_status);


--
-- Name: FUNCTION now(); Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON FUNCTION qk.now() IS 'The time that expiry and deadlines are compared with: the later of the server''s clock, and the newest block''s time plus the time since the mirror saw it.';


--
-- Name: internal_admit(text); Type: FUNCTION; Schema: qk_leases; Owner: -
--

CREATE FUNCTION qk_leases.internal_admit(me text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Inside the functions below, the current user is their owner.
    IF session_user <> me AND NOT pg_has_role(session_user, current_user, 'MEMBER') THEN
        RAISE 'the role % cannot hold the leases of %; log in under the host''s own name', session_user, me;
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'leases need the isolation level read committed, to see what was written while they waited for a lock';
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;


--
-- Name: internal_fingerprint(); Type: FUNCTION; Schema: qk_leases; Owner: -
--

CREATE FUNCTION qk_leases.internal_fingerprint() RETURNS text
    LANGUAGE sql
    AS $$
    SELECT concat_ws(' ', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), '"qk_leases".lease'::regclass::oid)
    FROM pg_control_system()
$$;


--
-- Name: is_in_step(text, text, bigint); Type: FUNCTION; Schema: qk_leases; Owner: -
--

CREATE FUNCTION qk_leases.is_in_step(me text, my_folder text, acknowledged bigint) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT EXISTS (
        SELECT FROM "qk_leases".recovery, "qk_leases".holder
        WHERE fingerprint = "qk_leases".internal_fingerprint() AND awaited = '{}'
          AND host = me AND folder = my_folder AND stamp >= acknowledged)
$$;


--
-- Name: FUNCTION is_in_step(me text, my_folder text, acknowledged bigint); Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON FUNCTION qk_leases.is_in_step(me text, my_folder text, acknowledged bigint) IS 'False when this host should report.';


--
-- Name: refill(text, text, bigint, bigint, text, bigint, bigint, bigint, bigint, text[], bigint[]); Type: FUNCTION; Schema: qk_leases; Owner: -
--

CREATE FUNCTION qk_leases.refill(me text, my_folder text, my_stamp bigint, acknowledged bigint, my_mandate text, amount bigint, holds bigint, needs bigint, wants bigint, anchoring_hosts text[], anchored_totals bigint[]) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    room numeric;
    granted bigint := holds;
BEGIN
    PERFORM "qk_leases".internal_admit(me);
    PERFORM FROM "qk_leases".recovery FOR SHARE;
    IF NOT "qk_leases".is_in_step(me, my_folder, acknowledged) THEN
        RETURN NULL;
    END IF;
    -- A call that its host gave up on must not undo a later one.
    UPDATE "qk_leases".holder SET stamp = my_stamp WHERE host = me AND stamp < my_stamp;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    PERFORM pg_advisory_xact_lock(hashtextextended('"qk_leases" ' || my_mandate, 0));
    SELECT amount - coalesce(sum(CASE WHEN host = me THEN lost ELSE greatest(leased + lost, anchored) END), 0) INTO room
    FROM (SELECT host, leased, lost FROM "qk_leases".lease WHERE mandate = my_mandate) leases
        FULL JOIN unnest(anchoring_hosts, anchored_totals) anchors (host, anchored) USING (host);
    IF needs <= room THEN
        -- Slices shrink towards the end of a budget, so that little of it is stranded.
        granted := greatest(holds, least(wants, needs + div(room - needs, 16)));
    END IF;
    INSERT INTO "qk_leases".lease (mandate, host, leased) VALUES (my_mandate, me, granted)
    ON CONFLICT (mandate, host) DO UPDATE SET leased = granted;
    RETURN granted;
END $$;


--
-- Name: FUNCTION refill(me text, my_folder text, my_stamp bigint, acknowledged bigint, my_mandate text, amount bigint, holds bigint, needs bigint, wants bigint, anchoring_hosts text[], anchored_totals bigint[]); Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON FUNCTION qk_leases.refill(me text, my_folder text, my_stamp bigint, acknowledged bigint, my_mandate text, amount bigint, holds bigint, needs bigint, wants bigint, anchoring_hosts text[], anchored_totals bigint[]) IS 'Sets a host''s lease to between needs and wants if the budget has room, else to holds. Null if the host must report first.';


--
-- Name: report(text, text, bigint, bigint, text[], text[], bigint[]); Type: FUNCTION; Schema: qk_leases; Owner: -
--

CREATE FUNCTION qk_leases.report(me text, my_folder text, my_stamp bigint, acknowledged bigint, registered text[], mandates text[], holdings bigint[]) RETURNS text[]
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    state "qk_leases".recovery;
    known "qk_leases".holder;
    is_same_folder boolean;
BEGIN
    PERFORM "qk_leases".internal_admit(me);
    SELECT * INTO STRICT state FROM "qk_leases".recovery FOR UPDATE;
    SELECT * INTO known FROM "qk_leases".holder WHERE host = me;
    is_same_folder := known.folder IS NOT DISTINCT FROM my_folder;

    IF state.fingerprint IS DISTINCT FROM "qk_leases".internal_fingerprint()
        -- It has forgotten a call that it answered.
        OR (is_same_folder OR known.host IS NULL) AND coalesce(known.stamp, 0) < acknowledged AND me <> ALL (state.awaited)
    THEN
        state.awaited := registered || me;
    END IF;

    IF NOT is_same_folder OR known.stamp >= my_stamp THEN
        IF acknowledged > 0 AND me <> ALL (state.awaited) THEN
            RAISE 'another host has started under the account %; give each its own account, and restart this one', me;
        END IF;
        -- The folder is new, or is from a backup, so it cannot say what became of the old leases.
        UPDATE "qk_leases".lease SET lost = lost + greatest(0, old.leased - coalesce(held.amount, 0))
        FROM (SELECT mandate, leased FROM "qk_leases".lease WHERE host = me) old
            LEFT JOIN unnest(mandates, holdings) held (mandate, amount) USING (mandate)
        WHERE lease.host = me AND lease.mandate = old.mandate;
    END IF;

    UPDATE "qk_leases".lease SET leased = 0 WHERE host = me AND mandate NOT IN (SELECT unnest(mandates));
    INSERT INTO "qk_leases".lease (mandate, host, leased) SELECT unnest(mandates), me, unnest(holdings)
    ON CONFLICT (mandate, host) DO UPDATE SET leased = excluded.leased WHERE lease.leased <> excluded.leased;
    INSERT INTO "qk_leases".holder VALUES (me, my_folder, my_stamp)
    ON CONFLICT (host) DO UPDATE SET folder = my_folder, stamp = my_stamp;

    state.awaited := ARRAY(SELECT unnest(state.awaited) INTERSECT SELECT unnest(registered) EXCEPT SELECT me ORDER BY 1);
    UPDATE "qk_leases".recovery SET fingerprint = "qk_leases".internal_fingerprint(), awaited = state.awaited;
    RETURN state.awaited;
END $$;


--
-- Name: FUNCTION report(me text, my_folder text, my_stamp bigint, acknowledged bigint, registered text[], mandates text[], holdings bigint[]); Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON FUNCTION qk_leases.report(me text, my_folder text, my_stamp bigint, acknowledged bigint, registered text[], mandates text[], holdings bigint[]) IS 'Replaces all of a host''s leases by what it says that it holds, and gives the hosts that are still awaited.';


--
-- Name: stored_entries; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_entries (
    block bigint NOT NULL,
    "position" integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    transaction text,
    required_auths text[] NOT NULL,
    required_posting_auths text[] NOT NULL,
    json text NOT NULL,
    raw bytea,
    id text NOT NULL COLLATE pg_catalog."C",
    signer text NOT NULL COLLATE pg_catalog."C",
    type text COLLATE pg_catalog."C",
    subjects text[] NOT NULL COLLATE pg_catalog."C",
    digest text,
    rejection text,
    explanation text
);


--
-- Name: TABLE stored_entries; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_entries IS 'Internal: the entry log, from which all else can be rebuilt.';


--
-- Name: entries; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.entries AS
 SELECT stored_entries.block,
    stored_entries."position",
    stored_entries."time",
    stored_entries.transaction,
    stored_entries.id,
    stored_entries.signer,
    stored_entries.required_auths,
    stored_entries.required_posting_auths,
    stored_entries.type,
    stored_entries.subjects,
    (stored_entries.rejection IS NULL) AS accepted,
    stored_entries.rejection AS reason,
    stored_entries.explanation,
    stored_entries.digest,
        CASE
            WHEN (stored_entries.rejection IS NULL) THEN (stored_entries.json)::jsonb
            ELSE NULL::jsonb
        END AS body,
    stored_entries.json
   FROM qk.stored_entries;


--
-- Name: VIEW entries; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.entries IS 'The final entries in the order (block, position): every accepted one with the digest after it, and each known signer''s latest rejected ones with the reason. Those of strangers are not kept.';


--
-- Name: anchors; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.anchors AS
 SELECT (entries.body ->> 'log'::text) AS log,
    split_part((entries.body ->> 'log'::text), '/'::text, 1) AS host,
    ((entries.body ->> 'size'::text))::bigint AS size,
    (entries.body ->> 'root'::text) AS root,
    COALESCE((entries.body -> 'spent'::text), '{}'::jsonb) AS spent,
    entries.id AS entry,
    entries.block,
    entries."position",
    entries."time",
    entries.subjects
   FROM qk.entries
  WHERE (entries.accepted AND (entries.type = 'anchor'::text));


--
-- Name: VIEW anchors; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.anchors IS 'Every accepted anchor, with the running totals that it reported. Filter on subjects to find those of one log or agent quickly.';


--
-- Name: stored_charter; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_charter (
    key text NOT NULL COLLATE pg_catalog."C",
    genesis_entry text NOT NULL,
    genesis_block bigint NOT NULL,
    genesis_at timestamp with time zone NOT NULL,
    document text NOT NULL,
    seats jsonb NOT NULL,
    thresholds jsonb NOT NULL,
    windows jsonb NOT NULL
);


--
-- Name: TABLE stored_charter; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_charter IS 'Internal: the genesis and the present charter.';


--
-- Name: council; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.council AS
 SELECT seat.account,
    seat.role,
    seat.weight
   FROM jsonb_to_recordset(( SELECT stored_charter.seats
           FROM qk.stored_charter)) seat(account text, role text, weight bigint);


--
-- Name: VIEW council; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.council IS 'The present seats.';


--
-- Name: stored_proposals; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_proposals (
    key text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    quorum text NOT NULL,
    json text NOT NULL,
    reason text NOT NULL,
    proposers text[] NOT NULL,
    proposed_block bigint NOT NULL,
    proposed_at timestamp with time zone NOT NULL,
    approvals jsonb NOT NULL,
    voters text[] NOT NULL,
    stage text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    ready_at timestamp with time zone,
    is_last_timelock boolean,
    vetoed_by text[],
    veto_reason text,
    voided_by text,
    ended_entry text,
    ended_block bigint,
    ended_at timestamp with time zone,
    verdict_enclave text,
    verdict_report text,
    is_attested boolean,
    needs_receipt boolean NOT NULL,
    receipt_entry text,
    receipt_block bigint,
    receipt_at timestamp with time zone
);


--
-- Name: TABLE stored_proposals; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_proposals IS 'Internal: every proposal there ever was.';


--
-- Name: approvals; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.approvals AS
 SELECT p.key AS proposal,
    approval.seat,
    ( SELECT council.weight
           FROM qk.council
          WHERE (council.account = approval.seat)) AS weight,
    (approval.given ->> 'entry'::text) AS entry,
    ((approval.given ->> 'block'::text))::bigint AS block,
    ((approval.given ->> 'time'::text))::timestamp with time zone AS "time"
   FROM qk.stored_proposals p,
    LATERAL jsonb_to_recordset(p.approvals) approval(seat text, given jsonb);


--
-- Name: VIEW approvals; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.approvals IS 'The approvals that stand on each proposal. The weight is the seat''s present one, and null if it has left.';


--
-- Name: charter; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.charter AS
 SELECT stored_charter.document,
    ( SELECT (sum(((seat.value ->> 'weight'::text))::bigint))::bigint AS sum
           FROM jsonb_array_elements(stored_charter.seats) seat(value)) AS total_weight,
    ((stored_charter.thresholds ->> 'emergency'::text))::bigint AS emergency_threshold,
    ((stored_charter.thresholds ->> 'ordinary'::text))::bigint AS ordinary_threshold,
    ((stored_charter.thresholds ->> 'charter'::text))::bigint AS charter_threshold,
    make_interval(secs => (((stored_charter.windows ->> 'emergency'::text))::bigint)::double precision) AS emergency_window,
    make_interval(secs => (((stored_charter.windows ->> 'ordinary'::text))::bigint)::double precision) AS ordinary_window,
    make_interval(secs => (((stored_charter.windows ->> 'charter'::text))::bigint)::double precision) AS charter_window,
    make_interval(secs => (((stored_charter.windows ->> 'erasure'::text))::bigint)::double precision) AS erasure_window,
    make_interval(secs => (((stored_charter.windows ->> 'proposal'::text))::bigint)::double precision) AS proposal_window
   FROM qk.stored_charter
 LIMIT 1;


--
-- Name: VIEW charter; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.charter IS 'One row once the realm is founded: the present charter''s thresholds and windows.';


--
-- Name: stored_enclaves; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_enclaves (
    key text NOT NULL COLLATE pg_catalog."C",
    public_key text NOT NULL,
    measurement text,
    attested_entry text,
    attested_block bigint,
    attested_at timestamp with time zone
);


--
-- Name: TABLE stored_enclaves; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_enclaves IS 'Internal: the registered enclaves.';


--
-- Name: enclaves; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.enclaves AS
 SELECT stored_enclaves.key AS name,
    stored_enclaves.public_key AS key,
    stored_enclaves.measurement,
    stored_enclaves.attested_entry,
    stored_enclaves.attested_block,
    stored_enclaves.attested_at
   FROM qk.stored_enclaves;


--
-- Name: VIEW enclaves; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.enclaves IS 'The registered enclaves. The verdicts of one with no measurement are unattested.';


--
-- Name: stored_policy; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_policy (
    key text NOT NULL COLLATE pg_catalog."C",
    protocol bigint NOT NULL,
    is_known_protocol boolean NOT NULL,
    max_staleness interval NOT NULL,
    stops text[] NOT NULL,
    covers text[] NOT NULL,
    stopped_covers text[] NOT NULL,
    deny_hints text[] NOT NULL,
    deny_exact text[] NOT NULL,
    escalate_hints text[] NOT NULL,
    escalate_exact text[] NOT NULL
)
WITH (toast_tuple_target='8160');


--
-- Name: TABLE stored_policy; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_policy IS 'Internal: all that check needs of the realm as a whole.';


--
-- Name: status; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.status AS
 SELECT s.realm,
    s.chain_id,
    c.genesis_entry AS genesis,
    c.genesis_block,
    p.protocol,
    s.block,
    s.block_time,
    s.source_block,
    s.head_block,
    s.head_time,
    (present.present - s.block_time) AS lag,
    qk.internal_is_stale(present.present, s.block_time, s.head_seen_at, COALESCE(p.max_staleness, '00:02:00'::interval)) AS is_stale,
    s.digest,
    s.accepted_entries,
    (( SELECT count(*) AS count
           FROM jsonb_object_keys(s.provisional_stops) jsonb_object_keys(jsonb_object_keys)) + ( SELECT count(*) AS count
           FROM jsonb_object_keys(s.provisional_revocations) jsonb_object_keys(jsonb_object_keys))) AS provisional,
    s.source
   FROM (((( SELECT stored_status.realm,
            stored_status.chain_id,
            stored_status.block,
            stored_status.block_time,
            stored_status.source_block,
            stored_status.head_block,
            stored_status.head_time,
            stored_status.head_seen_at,
            stored_status.digest,
            stored_status.accepted_entries,
            stored_status.source,
            stored_status.provisional_stops,
            stored_status.provisional_revocations
           FROM qk.stored_status
         LIMIT 1) s
     CROSS JOIN LATERAL qk.internal_present(s.head_time, s.head_seen_at) present(present))
     LEFT JOIN ( SELECT stored_charter.key,
            stored_charter.genesis_entry,
            stored_charter.genesis_block,
            stored_charter.genesis_at,
            stored_charter.document,
            stored_charter.seats,
            stored_charter.thresholds,
            stored_charter.windows
           FROM qk.stored_charter
         LIMIT 1) c ON (true))
     LEFT JOIN ( SELECT stored_policy.key,
            stored_policy.protocol,
            stored_policy.is_known_protocol,
            stored_policy.max_staleness,
            stored_policy.stops,
            stored_policy.covers,
            stored_policy.stopped_covers,
            stored_policy.deny_hints,
            stored_policy.deny_exact,
            stored_policy.escalate_hints,
            stored_policy.escalate_exact
           FROM qk.stored_policy
         LIMIT 1) p ON (true));


--
-- Name: VIEW status; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.status IS 'One row: the last final block that is folded, its age (lag), the state digest there, and whether check denies as stale.';


--
-- Name: stored_stops; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_stops (
    key text NOT NULL COLLATE pg_catalog."C",
    proposal text NOT NULL COLLATE pg_catalog."C",
    since_entry text NOT NULL,
    since_block bigint NOT NULL,
    since_at timestamp with time zone NOT NULL
);


--
-- Name: TABLE stored_stops; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_stops IS 'Internal: the final stops in force.';


--
-- Name: stops; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.stops AS
 SELECT s.target,
    split_part(s.target, ':'::text, 1) AS kind,
    s.proposal,
    p.reason,
    s.since_block,
    s.since_at,
    s.is_provisional
   FROM (( SELECT stored_stops.key AS target,
            stored_stops.proposal,
            stored_stops.since_block,
            stored_stops.since_at,
            false AS is_provisional
           FROM qk.stored_stops
        UNION ALL
         SELECT jsonb_each.key,
            (jsonb_each.value ->> 'proposal'::text),
            ((jsonb_each.value #>> '{since,block}'::text[]))::bigint AS int8,
            ((jsonb_each.value #>> '{since,time}'::text[]))::timestamp with time zone AS timestamptz,
            true
           FROM jsonb_each(( SELECT stored_status.provisional_stops
                   FROM qk.stored_status)) jsonb_each(key, value)) s
     LEFT JOIN qk.stored_proposals p ON ((p.key = s.proposal)));


--
-- Name: VIEW stops; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.stops IS 'The break-glass stops in force. A provisional one rests on a block that is not final, and a fork can drop it.';


--
-- Name: stored_hosts; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_hosts (
    key text NOT NULL COLLATE pg_catalog."C",
    public_key text NOT NULL
);


--
-- Name: TABLE stored_hosts; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_hosts IS 'Internal: the registered hosts.';


--
-- Name: stored_logs; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_logs (
    key text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    root text NOT NULL,
    anchored_entry text NOT NULL,
    anchored_block bigint NOT NULL,
    anchored_at timestamp with time zone NOT NULL,
    erased_entry text,
    erased_block bigint,
    erased_at timestamp with time zone
);


--
-- Name: TABLE stored_logs; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_logs IS 'Internal: each log''s last anchor.';


--
-- Name: stored_rules; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_rules (
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    min bigint,
    max bigint,
    choices text[]
);


--
-- Name: TABLE stored_rules; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_rules IS 'Internal: the rules.';


--
-- Name: hosts; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.hosts AS
 SELECT h.key AS account,
    h.public_key AS key,
    (('host:'::text || h.key) IN ( SELECT stops.target
           FROM qk.stops)) AS is_stopped,
    last.anchored_at AS last_anchored_at,
    COALESCE(((( SELECT qk.now() AS now) - last.anchored_at) > (( SELECT make_interval(secs => ((2 * LEAST((stored_rules.value)::bigint, (2147483647)::bigint)))::double precision) AS make_interval
           FROM qk.stored_rules
          WHERE (stored_rules.key = 'anchor_interval_seconds'::text)) + ( SELECT status.lag
           FROM qk.status))), false) AS is_late
   FROM qk.stored_hosts h,
    LATERAL ( SELECT max(stored_logs.anchored_at) AS anchored_at
           FROM qk.stored_logs
          WHERE (stored_logs.host = h.key)) last;


--
-- Name: VIEW hosts; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.hosts IS 'The registered hosts. One is late if it has anchored before, but not in the two anchor intervals up to the final block; an idle host looks the same.';


--
-- Name: logs; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.logs AS
 SELECT stored_logs.key AS log,
    stored_logs.host,
    stored_logs.size,
    stored_logs.root,
    stored_logs.anchored_entry,
    stored_logs.anchored_block,
    stored_logs.anchored_at,
    stored_logs.erased_block,
    stored_logs.erased_at
   FROM qk.stored_logs;


--
-- Name: VIEW logs; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.logs IS 'Each log that a host has anchored, with its last anchor.';


--
-- Name: stored_mandates; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_mandates (
    key text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    registration bigint NOT NULL,
    expiry timestamp with time zone NOT NULL,
    amount bigint NOT NULL,
    per_call bigint,
    escalate_above bigint,
    spent numeric NOT NULL,
    hosts text[],
    capabilities text[] NOT NULL,
    escalate text[] NOT NULL,
    unit text NOT NULL,
    prev text,
    approvers text[] NOT NULL,
    agent_key text,
    visit text,
    labels jsonb NOT NULL,
    reason text,
    granted_entry text NOT NULL,
    granted_block bigint NOT NULL,
    granted_at timestamp with time zone NOT NULL,
    ending text,
    ended_entry text,
    ended_block bigint,
    ended_at timestamp with time zone
)
WITH (fillfactor='90');


--
-- Name: TABLE stored_mandates; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_mandates IS 'Internal: every mandate there ever was.';


--
-- Name: stored_principals; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_principals (
    key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    registration bigint NOT NULL,
    ceiling text[],
    covers text[]
);


--
-- Name: TABLE stored_principals; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_principals IS 'Internal: the registered principals.';


--
-- Name: mandate_history; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.mandate_history AS
 SELECT m.key AS mandate,
    m.principal,
    m.agent,
        CASE
            WHEN (m.ending IS NOT NULL) THEN m.ending
            WHEN (m.registration <> COALESCE(r.registration, (0)::bigint)) THEN 'principal_removed'::text
            WHEN (m.expiry <= ( SELECT qk.now() AS now)) THEN 'expired'::text
            WHEN (( SELECT stored_status.provisional_revocations
               FROM qk.stored_status) ? m.agent) THEN 'revoked_provisionally'::text
            WHEN (m.spent >= (m.amount)::numeric) THEN 'spent'::text
            ELSE 'live'::text
        END AS standing,
    m.capabilities,
    m.escalate,
    m.unit,
    m.amount,
    m.spent,
    m.per_call,
    m.escalate_above,
    m.expiry,
    m.prev,
    m.approvers,
    m.hosts,
    m.agent_key,
    m.visit,
    m.labels,
    m.reason,
    m.granted_entry,
    m.granted_block,
    m.granted_at,
    m.ended_entry,
    m.ended_block,
    m.ended_at
   FROM (qk.stored_mandates m
     LEFT JOIN qk.stored_principals r ON ((r.key = m.principal)));


--
-- Name: VIEW mandate_history; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.mandate_history IS 'Every mandate there ever was, with where it stands now and its anchored spending.';


--
-- Name: stored_agents; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_agents (
    key text NOT NULL COLLATE pg_catalog."C",
    mandate text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL COLLATE pg_catalog."C",
    registration bigint NOT NULL,
    is_revoked boolean NOT NULL,
    expiry timestamp with time zone NOT NULL,
    amount bigint NOT NULL,
    per_call bigint,
    escalate_above bigint,
    spent numeric NOT NULL,
    hosts text[],
    covers text[] NOT NULL,
    escalate_hints text[] NOT NULL,
    escalate_exact text[] NOT NULL
)
WITH (fillfactor='90');


--
-- Name: TABLE stored_agents; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_agents IS 'Internal: all that check needs of each agent''s latest mandate.';


--
-- Name: mandates; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.mandates AS
 SELECT m.mandate,
    m.principal,
    m.agent,
    m.standing,
    m.capabilities,
    m.escalate,
    m.unit,
    m.amount,
    m.spent,
    m.per_call,
    m.escalate_above,
    m.expiry,
    m.prev,
    m.approvers,
    m.hosts,
    m.agent_key,
    m.visit,
    m.labels,
    m.reason,
    m.granted_entry,
    m.granted_block,
    m.granted_at,
    m.ended_entry,
    m.ended_block,
    m.ended_at,
    (ARRAY['realm'::text, ('principal:'::text || m.principal), ('agent:'::text || m.agent)] && ARRAY( SELECT stops.target
           FROM qk.stops)) AS is_stopped
   FROM (qk.mandate_history m
     JOIN qk.stored_agents a ON (((a.key = m.agent) AND (a.mandate = m.mandate))));


--
-- Name: VIEW mandates; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.mandates IS 'One row for each agent: its latest mandate, live or not, and whether a stop names the agent.';


--
-- Name: stored_parts; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_parts (
    key text NOT NULL COLLATE pg_catalog."C",
    allow text[] NOT NULL,
    deny text[] NOT NULL,
    escalate text[] NOT NULL,
    covers text[] NOT NULL
);


--
-- Name: TABLE stored_parts; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_parts IS 'Internal: the parts of the platform grant.';


--
-- Name: platform_grant; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.platform_grant AS
 SELECT stored_parts.key AS part,
    stored_parts.allow,
    stored_parts.deny,
    stored_parts.escalate,
    (('grant:'::text || stored_parts.key) IN ( SELECT stops.target
           FROM qk.stops)) AS is_stopped
   FROM qk.stored_parts;


--
-- Name: VIEW platform_grant; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.platform_grant IS 'The parts of the platform grant. A stopped part allows nothing, and its deny and escalate still hold.';


--
-- Name: principals; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.principals AS
 SELECT stored_principals.key AS account,
    stored_principals.kind,
    stored_principals.ceiling,
    (('principal:'::text || stored_principals.key) IN ( SELECT stops.target
           FROM qk.stops)) AS is_stopped
   FROM qk.stored_principals;


--
-- Name: VIEW principals; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.principals IS 'The registered principals. A null ceiling is none, and an empty one allows nothing.';


--
-- Name: proposals; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.proposals AS
 SELECT p.key AS id,
    p.type,
        CASE
            WHEN ((p.ended_at IS NULL) AND (p.expires_at <= ( SELECT qk.now() AS now))) THEN 'expired'::text
            ELSE p.stage
        END AS stage,
    ((p.ended_at IS NULL) AND (p.expires_at > ( SELECT qk.now() AS now))) AS is_unfinished,
    p.reason,
    p.proposers,
    p.proposed_block,
    p.proposed_at,
    p.quorum,
    tally.approved_by,
    tally.weight,
    tally.threshold,
        CASE
            WHEN tally.is_voting THEN GREATEST((tally.threshold - tally.weight), (0)::bigint)
            ELSE NULL::bigint
        END AS missing_weight,
        CASE
            WHEN tally.is_voting THEN ARRAY( SELECT voter.voter
               FROM unnest(p.voters) voter(voter)
              WHERE (voter.voter <> ALL (tally.approved_by)))
            ELSE '{}'::text[]
        END AS waiting_for,
    p.ready_at,
    p.is_last_timelock,
        CASE
            WHEN (p.ended_at IS NULL) THEN p.expires_at
            ELSE NULL::timestamp with time zone
        END AS expires_at,
    p.ended_entry,
    p.ended_block,
    p.ended_at,
    p.vetoed_by,
    p.veto_reason,
    p.voided_by,
    p.verdict_enclave,
    p.verdict_report,
    p.is_attested,
    (p.needs_receipt AND (p.stage = 'effective'::text) AND (p.receipt_at IS NULL)) AS awaits_receipt,
    p.receipt_at,
    (p.json)::jsonb AS body,
    p.json
   FROM qk.stored_proposals p,
    LATERAL ( SELECT ARRAY( SELECT (approval.value ->> 'seat'::text)
                   FROM jsonb_array_elements(p.approvals) approval(value)) AS approved_by,
            ( SELECT (COALESCE(sum(council.weight), (0)::numeric))::bigint AS "coalesce"
                   FROM qk.council
                  WHERE (p.approvals @> jsonb_build_array(jsonb_build_object('seat', council.account)))) AS weight,
            ( SELECT ((stored_charter.thresholds ->> p.quorum))::bigint AS int8
                   FROM qk.stored_charter) AS threshold,
            ((p.stage = ANY (ARRAY['staged'::text, 'open'::text])) AND (p.expires_at > ( SELECT qk.now() AS now))) AS is_voting) tally;


--
-- Name: VIEW proposals; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.proposals IS 'Every proposal, with its stage now, its approvals, the weight that it lacks and its deadlines. Weight and threshold are by the present charter.';


--
-- Name: stored_reviews; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_reviews (
    key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    target text,
    disputed_by text,
    log text,
    claim text,
    dispute_reason text,
    opened_entry text NOT NULL,
    opened_block bigint NOT NULL,
    opened_at timestamp with time zone NOT NULL,
    outcome text,
    finding text,
    report text,
    closed_entry text,
    closed_block bigint,
    closed_at timestamp with time zone,
    is_self_reviewed boolean NOT NULL
);


--
-- Name: TABLE stored_reviews; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_reviews IS 'Internal: every review and dispute.';


--
-- Name: reviews; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.reviews AS
 SELECT r.key AS id,
    r.kind,
    COALESCE(p.reason, r.dispute_reason) AS reason,
    r.target,
    r.disputed_by,
    r.log,
    r.claim,
    r.opened_block,
    r.opened_at,
    (r.closed_at IS NULL) AS is_open,
    ((r.closed_at IS NULL) AND ((( SELECT qk.now() AS now) - r.opened_at) > ( SELECT charter.proposal_window
           FROM qk.charter))) AS is_overdue,
    r.outcome,
    r.finding,
    r.report,
    r.closed_entry,
    r.closed_block,
    r.closed_at,
    r.is_self_reviewed
   FROM (qk.stored_reviews r
     LEFT JOIN qk.stored_proposals p ON ((p.key = r.key)));


--
-- Name: VIEW reviews; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.reviews IS 'The review of every break-glass, change of constitution and dispute, with the finding that closed it.';


--
-- Name: rules; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.rules AS
 SELECT stored_rules.key AS name,
    stored_rules.value,
        CASE
            WHEN (stored_rules.min IS NOT NULL) THEN 'range'::text
            WHEN (stored_rules.choices IS NOT NULL) THEN 'choices'::text
            ELSE 'digest'::text
        END AS kind,
    stored_rules.min,
    stored_rules.max,
    stored_rules.choices
   FROM qk.stored_rules;


--
-- Name: VIEW rules; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.rules IS 'The rules, with their present values and the values that a patch may give them.';


--
-- Name: stored_spending; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_spending (
    key text NOT NULL COLLATE pg_catalog."C",
    log text NOT NULL COLLATE pg_catalog."C",
    mandate text NOT NULL COLLATE pg_catalog."C",
    spent bigint NOT NULL
)
WITH (fillfactor='90');


--
-- Name: TABLE stored_spending; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_spending IS 'Internal: each log''s running total for each mandate.';


--
-- Name: spending; Type: VIEW; Schema: qk; Owner: -
--

CREATE VIEW qk.spending AS
 SELECT stored_spending.mandate,
    stored_spending.log,
    stored_spending.spent
   FROM qk.stored_spending;


--
-- Name: VIEW spending; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON VIEW qk.spending IS 'What each log has anchored as spent under each mandate.';


--
-- Name: stored_migrations; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_migrations (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);


--
-- Name: TABLE stored_migrations; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_migrations IS 'Internal: the migrations that have run.';


--
-- Name: stored_tail; Type: TABLE; Schema: qk; Owner: -
--

CREATE TABLE qk.stored_tail (
    block bigint NOT NULL,
    "position" integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    transaction text,
    required_auths text[] NOT NULL,
    required_posting_auths text[] NOT NULL,
    json text NOT NULL,
    raw bytea
);


--
-- Name: TABLE stored_tail; Type: COMMENT; Schema: qk; Owner: -
--

COMMENT ON TABLE qk.stored_tail IS 'Internal: entries in blocks that are not final yet.';


--
-- Name: holder; Type: TABLE; Schema: qk_leases; Owner: -
--

CREATE TABLE qk_leases.holder (
    host text NOT NULL COLLATE pg_catalog."C",
    folder text NOT NULL,
    stamp bigint NOT NULL
);


--
-- Name: TABLE holder; Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON TABLE qk_leases.holder IS 'The folder that holds a host''s leases, and the number of its latest call, which only grows.';


--
-- Name: lease; Type: TABLE; Schema: qk_leases; Owner: -
--

CREATE TABLE qk_leases.lease (
    mandate text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    leased bigint NOT NULL,
    lost bigint DEFAULT 0 NOT NULL
);


--
-- Name: COLUMN lease.leased; Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON COLUMN qk_leases.lease.leased IS 'What the host has spent, and may still spend.';


--
-- Name: COLUMN lease.lost; Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON COLUMN qk_leases.lease.lost IS 'What an earlier folder of this host never settled.';


--
-- Name: recovery; Type: TABLE; Schema: qk_leases; Owner: -
--

CREATE TABLE qk_leases.recovery (
    fingerprint text,
    awaited text[] DEFAULT '{}'::text[] NOT NULL
);


--
-- Name: TABLE recovery; Type: COMMENT; Schema: qk_leases; Owner: -
--

COMMENT ON TABLE qk_leases.recovery IS 'One row. After a restore no lease grows until the awaited hosts have reported theirs.';


--
-- Name: stored_migrations; Type: TABLE; Schema: qk_leases; Owner: -
--

CREATE TABLE qk_leases.stored_migrations (
    version integer NOT NULL,
    name character varying(255),
    applied_on character varying(255),
    checksum character varying(255)
);


--
-- Data for Name: stored_agents; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_agents VALUES ('tenant-a/intern', 'tenant-a/intern-1', 'tenant-a', 1, false, '2026-12-26 21:38:39+00', 100, NULL, NULL, 0, NULL, '{fs.read/%}', '{}', '{}');
INSERT INTO qk.stored_agents VALUES ('tenant-a/rogue', 'tenant-a/rogue-1', 'tenant-a', 1, false, '2999-01-01 00:00:00+00', 100, NULL, NULL, 0, NULL, '{fs.read/%}', '{}', '{}');
INSERT INTO qk.stored_agents VALUES ('tenant-a/temp', 'tenant-a/temp-1', 'tenant-a', 1, true, '2999-01-01 00:00:00+00', 100, NULL, NULL, 0, NULL, '{fs.read/%}', '{}', '{}');
INSERT INTO qk.stored_agents VALUES ('tenant-a/clerk', 'tenant-a/clerk-2', 'tenant-a', 1, false, '2999-01-01 00:00:00+00', 100, 50, NULL, 30, NULL, '{fs.read/001/002data/%,pay.send/%,net.get/%}', '{}', '{}');


--
-- Data for Name: stored_charter; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_charter VALUES ('acme-council', '6436d3d60fd565abd539e7ce3bb81cc5598397ee810431f18fa65adaa1d46bf9', 3, '2026-12-26 21:31:57+00', '11941cf5536c2e2f64fdf27f2164466a8f6bf7bb516021e8c194e98ef534d22b', '[{"role": "tenant-exec", "weight": 3, "account": "acme-exec"}, {"role": "tenant-ops", "weight": 2, "account": "acme-ops"}, {"role": "vendor", "weight": 2, "account": "acme-vendor"}, {"role": "counterparty", "weight": 2, "account": "acme-partner"}, {"role": "auditor", "weight": 3, "account": "acme-auditor"}]', '{"charter": 9, "ordinary": 7, "emergency": 4}', '{"charter": 15, "erasure": 15, "ordinary": 15, "proposal": 1209600, "emergency": 3600}');


--
-- Data for Name: stored_enclaves; Type: TABLE DATA; Schema: qk; Owner: -
--



--
-- Data for Name: stored_entries; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_entries VALUES (3, 0, '2026-12-26 21:31:57+00', '3f795b238e3fa4e0872c297f550b8f279f1edc73', '{acme-auditor,acme-council,acme-exec,acme-ops,acme-partner,acme-vendor}', '{}', '{"acts":[{"allow":["fs.*","mcp.call"],"deny":["fs.*:**/.env"],"escalate":[],"part":"base","type":"platform_grant"},{"account":"tenant-a","kind":"tenant","type":"principal"},{"account":"acme-host","key":"8388bbf47f5403f9925c8198270625c6c77d847f22128b383042b8d170eac48e","type":"host"}],"charter":{"document":"11941cf5536c2e2f64fdf27f2164466a8f6bf7bb516021e8c194e98ef534d22b","seats":[{"account":"acme-exec","role":"tenant-exec","weight":3},{"account":"acme-ops","role":"tenant-ops","weight":2},{"account":"acme-vendor","role":"vendor","weight":2},{"account":"acme-partner","role":"counterparty","weight":2},{"account":"acme-auditor","role":"auditor","weight":3}],"thresholds":{"charter":9,"emergency":4,"ordinary":7},"windows":{"charter":15,"emergency":3600,"erasure":15,"ordinary":15,"proposal":1209600}},"realm":"acme-council","type":"genesis"}', NULL, '6436d3d60fd565abd539e7ce3bb81cc5598397ee810431f18fa65adaa1d46bf9', 'acme-council', 'genesis', '{grant:base,host:acme-host,principal:tenant-a,realm,rule:anchor_interval_seconds,rule:call_timeout_seconds,rule:escalation_timeout_seconds,rule:max_staleness_seconds}', '906d8ee668f6ebfd5ac2a76ed95db4e15a9c0307aea26851389e0ab55456ab04', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (24, 0, '2026-12-26 21:33:00+00', '3517228ff0753b172e10616fa34a0fa942105cb6', '{}', '{acme-host}', '{"log":"acme-host/acme-host.2026-12","proof":[],"realm":"acme-council","root":"84f4f38a5f9068b54c39bb565c855caf0baa31ff8f6eefd9b603a3cf050d1b55","signature":"cac72295977351070886165623a0452de133c3faeb8ade176a4f023a183defcecc5a7095c180082d24b6ac1b6f8edd831d3e65f3980a66f1aaec27ee5f52b100","size":1,"type":"anchor"}', NULL, '58791b7da059ec3bf65bc3484425dbdbc6dca2ab8041d982a5a5d8c687396f49', 'acme-host', 'anchor', '{log:acme-host/acme-host.2026-12}', 'f4711a7ea85fae59e64931a4fd090571b93d9c9853769345894f1a5d9681ba69', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 0, '2026-12-26 21:33:42+00', 'ec76c9a97822f5a69a85fbae39b74ddadcd9ba22', '{acme-auditor,acme-exec,acme-ops,acme-vendor}', '{}', '{"allow":["pay.send"],"escalate":["pay.send:abroad"],"part":"pay","realm":"acme-council","reason":"pay the vendors","type":"platform_grant"}', NULL, '25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad', 'acme-auditor', 'platform_grant', '{proposal:25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad}', 'fc3371382182480f741a3a2b626c1a779bd924803ba0277c4238cbacae360d94', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 1, '2026-12-26 21:33:42+00', 'bd0d173d9c21f21f9a2f493eb1c96783d37ab332', '{tenant-a}', '{}', '{"agent":"tenant-a/clerk","budget":{"amount":10,"unit":"calls"},"capabilities":["fs.read:/old"],"expiry":"2027-01-25T21:33:39Z","mandate_id":"clerk-1","principal":"tenant-a","realm":"acme-council","type":"mandate"}', NULL, 'd664f0556771e326fc66597c752bd396eab6e535a4c74bd312ca6411c0806f0e', 'tenant-a', 'mandate', '{agent:tenant-a/clerk}', '9650aeaf672196b969762ffda0723bec69d671a1bc275696645282c79f7ac687', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 2, '2026-12-26 21:33:42+00', 'd0a04ec2d491ddddc14bcd0845a603ee24cad3d7', '{tenant-a}', '{}', '{"agent":"tenant-a/intern","budget":{"amount":100,"unit":"calls"},"capabilities":["fs.read"],"expiry":"2026-12-26T21:38:39Z","mandate_id":"intern-1","principal":"tenant-a","realm":"acme-council","type":"mandate"}', NULL, '00d77d452a05e5afdc59525a113359a3ed784e51e42e5d4a774f72c6377c5f2e', 'tenant-a', 'mandate', '{agent:tenant-a/intern}', '48e621e0d91fcdae574f4c23acd78c5fd9666b667eda12b189f46aa37f15a671', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 3, '2026-12-26 21:33:42+00', '61d5ede267a85398102cc418925a6d1dfaf8f10f', '{acme-auditor,acme-exec,acme-ops,acme-vendor}', '{}', '{"allow":["*"],"part":"all","realm":"acme-council","reason":"less friction","type":"platform_grant"}', NULL, '35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500', 'acme-auditor', 'platform_grant', '{proposal:35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500}', 'fda2f0250ec93b04e7017152ff90a49be4c8b57cfba3301352bbf2b973ee41c9', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 4, '2026-12-26 21:33:42+00', '024441c866da97dafbd8e5be36578d8b3a3e242b', '{tenant-a}', '{}', '{"agent":"tenant-a/rogue","budget":{"amount":100,"unit":"calls"},"capabilities":["fs.read"],"expiry":"2999-01-01T00:00:00Z","mandate_id":"rogue-1","principal":"tenant-a","realm":"acme-council","type":"mandate"}', NULL, '9d05c1cfd7a225895bc9e0e7592d98b2b04a7ff22610830e54cca1ab77d12c4a', 'tenant-a', 'mandate', '{agent:tenant-a/rogue}', '8a31498a9c4c0c8a1a5ad615c65d1a7367e576e2a92cd3330b1678720914c870', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 5, '2026-12-26 21:33:42+00', 'd1c626af6b1aeef9b48c5daefb4d5d57b7b010d5', '{acme-exec}', '{}', '{"account":"acme-partner","ceiling":["fs.read"],"kind":"counterparty","realm":"acme-council","reason":"a visitor","type":"principal"}', NULL, '50055c71f4e4a7bb57fa1145b345569bf3f928fe2f350d229c0edf8568db721c', 'acme-exec', 'principal', '{proposal:50055c71f4e4a7bb57fa1145b345569bf3f928fe2f350d229c0edf8568db721c}', '7eabc95e44de256708be17c0c02ac4c343eadb14316a596cc2dba24ad49f123b', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 6, '2026-12-26 21:33:42+00', '08b6b57af2a3adc56cc90b4bacec0841e62b6640', '{tenant-a}', '{}', '{"agent":"tenant-a/temp","budget":{"amount":100,"unit":"calls"},"capabilities":["fs.read"],"expiry":"2999-01-01T00:00:00Z","mandate_id":"temp-1","principal":"tenant-a","realm":"acme-council","type":"mandate"}', NULL, 'bc05dee2fc21ccdd2fea6f6a267f800018bac5466b1a6dd377ac95de47bfe871', 'tenant-a', 'mandate', '{agent:tenant-a/temp}', 'e76429249f9ac419d6746a2aec162eae8fad232973183a86f43e865a3b734ca9', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (38, 7, '2026-12-26 21:33:42+00', '266989748a9ca842489545ea6bd0a0eec8d6a78b', '{acme-auditor,acme-exec,acme-ops,acme-vendor}', '{}', '{"name":"retries","range":[0,10],"realm":"acme-council","reason":"tunable","type":"rule","value":3}', NULL, '10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411', 'acme-auditor', 'rule', '{proposal:10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411}', '086151858605d1ff02a3be3a1dfab9288ba5c1985e3f9ef9d2ee03d5ab2b8f6b', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (74, 0, '2026-12-26 21:35:30+00', '1986620d609416bb9dbd5cd5ed227eddf90d7359', '{acme-ops,acme-vendor}', '{}', '{"realm":"acme-council","reason":"it may leak","target":"agent:tenant-a/rogue","type":"break_glass"}', NULL, '5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 'acme-ops', 'break_glass', '{agent:tenant-a/rogue,proposal:5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352,review:5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352}', '88d7ce9b86ce25bbd13b8086dde010ed513ff8092f2d64407137130e9e576f34', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (74, 1, '2026-12-26 21:35:30+00', '1d27b7777b6e81c1fecdec6f5b186b34f10a3c7e', '{acme-auditor}', '{}', '{"proposal":"35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500","realm":"acme-council","reason":"it opens <b>every</b> file","type":"veto"}', NULL, 'e2037fc984f971a8da47af33b75154f1a3ac5d7234d830915b88d9483138ec81', 'acme-auditor', 'veto', '{proposal:35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500}', 'd62003a9b5293ef0337f360479da21810fb466946b93a431a5e87174ae9c2c94', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (75, 0, '2026-12-26 21:35:33+00', '34d897d22c61d28dd30474514e65af298bf66291', '{tenant-a}', '{}', '{"agent":"tenant-a/clerk","approvers":["acme-ops"],"budget":{"amount":100,"per_call":50,"unit":"calls"},"capabilities":["fs.read:/data","pay.send","net.get"],"expiry":"2999-01-01T00:00:00Z","labels":{"team":"comptabilité"},"mandate_id":"clerk-2","prev":"clerk-1","principal":"tenant-a","realm":"acme-council","reason":"the ledger''s upkeep","type":"mandate"}', NULL, '10ddf0ad7f538b9c41fd14e2988b42d63a431ea27a37299dae5884310d544635', 'tenant-a', 'mandate', '{agent:tenant-a/clerk}', '067f9927aa3c5d5544a754ded750f1a57242761958dd0076687b27ad1f52890d', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (75, 1, '2026-12-26 21:35:33+00', '366bc0adc7f4d5429952adce4e8333647d7de53e', '{acme-ops}', '{}', '{"proposal":"35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500","realm":"acme-council","reason":"far too wide","type":"veto"}', NULL, '9f008530c2c0d8edbee5d0f0fd828352fc6b88f7f6cf097b887255841b34bc9a', 'acme-ops', 'veto', '{}', NULL, 'wrong_stage', 'proposal 35b87535 is vetoed, and this needs it timelocked; propose it again if it is still wanted');
INSERT INTO qk.stored_entries VALUES (75, 2, '2026-12-26 21:35:33+00', 'bc20548945c8866de097ca9134718704aaef76ac', '{tenant-a}', '{}', '{"mandate_id":"temp-1","principal":"tenant-a","realm":"acme-council","reason":"the job is done","type":"revoke"}', NULL, '8675b1cb6e0bd315c15e9826f272ff74e35f4a4879e90158c8154935525e5812', 'tenant-a', 'revoke', '{agent:tenant-a/temp}', '2925b5a0675d46a8de6eee1fffdcaf892e153ae4908c77aa6de91db0d374cd36', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (79, 0, '2026-12-26 21:35:45+00', 'eaa06951eb9c6d8c6a88f45032e118344d506040', '{acme-exec}', '{}', '{"proposal":"25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad","realm":"acme-council","type":"commit"}', NULL, '6403a52a73d9132106760989613b1c753a4f2dec3fca82fa3f8035065504950f', 'acme-exec', 'commit', '{grant:pay,proposal:25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad}', 'a2bbc45997abd3c6a06c2ff87711fdd7b4bf6c5fa120b2f06ae112ff884a5132', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (79, 1, '2026-12-26 21:35:45+00', '78f4b54bc27bd8969de6ad16b6122eb8fa06e555', '{acme-exec}', '{}', '{"proposal":"10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411","realm":"acme-council","type":"commit"}', NULL, '7f503bcfa7b8aff1f7826e5990de4a8488a589011209774653b18b51e3f94405', 'acme-exec', 'commit', '{proposal:10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411,rule:retries}', '5b7de1ffe8b318cf53771acf7259dacadeb337414b1c6eba8d3a143480dd83a2', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (84, 0, '2026-12-26 21:36:00+00', 'a4927718eebbf3c8919fdfa75931318587aa7873', '{}', '{acme-host}', '{"log":"acme-host/acme-host.2026-12","proof":["30238b3f8169939ac546ed8c0646428e0ddaa0865cf965900739651ea2c7e323","b0d5c00c6b9a1de72ed92e2128b9f1ea031a517a05b4a623f8a4ce396e78ab21","f59d2c87d71ce73375812df703cee522c6439f1d40456e8ebc9d2231fe0bb6d4"],"realm":"acme-council","root":"0dc77956de32802f0467a5c7765aa36b9b38e72a0cc65b834d667cc23dbeef57","signature":"b192314d54aef9a2bf5b77403caad01db5978b709684e2fd9d83fa69fa1090421a9ef9bb627b749d0ec165a1477385dd4462204919415e069984874720739609","size":7,"type":"anchor"}', NULL, '0c8f90fc4f621f26aaa4a82d173c195fd49c019c395f113eb720816ea0b5c6c8', 'acme-host', 'anchor', '{log:acme-host/acme-host.2026-12}', '75714db37a22713e472d48064973d2b7af1dfd5c7e586c107beb3551d996daea', NULL, NULL);
INSERT INTO qk.stored_entries VALUES (104, 0, '2026-12-26 21:37:00+00', '1950229a60e560787702f76133cf29029f48bcb2', '{}', '{acme-host}', '{"log":"acme-host/tenant-a.2026-12","proof":[],"realm":"acme-council","root":"94526ae0d84de4ca1bbcfe7cb96ff3be2c956a414ba6d9256ca3b4ac30ac9c28","signature":"90a60e5677a8767d9f82f2f546d78b341df10de5e6de755515d36d70cd5d8aa635d4691f06687742aad094c07fde2e8e9e78a2e10643b94482b16fe3b641bf0e","size":2,"spent":{"tenant-a/clerk-2":30},"type":"anchor"}', NULL, 'd585a5601d3caeb3bc40394243b08e5c002746b56a3faa755424ed6c2b1cf002', 'acme-host', 'anchor', '{agent:tenant-a/clerk,log:acme-host/tenant-a.2026-12}', '21d6058581fadca3b4e140946b31f40168d88c23fcc11f37f5910e5badbe5c09', NULL, NULL);


--
-- Data for Name: stored_hosts; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_hosts VALUES ('acme-host', '8388bbf47f5403f9925c8198270625c6c77d847f22128b383042b8d170eac48e');


--
-- Data for Name: stored_logs; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_logs VALUES ('acme-host/acme-host.2026-12', 'acme-host', 7, '0dc77956de32802f0467a5c7765aa36b9b38e72a0cc65b834d667cc23dbeef57', '0c8f90fc4f621f26aaa4a82d173c195fd49c019c395f113eb720816ea0b5c6c8', 84, '2026-12-26 21:36:00+00', NULL, NULL, NULL);
INSERT INTO qk.stored_logs VALUES ('acme-host/tenant-a.2026-12', 'acme-host', 2, '94526ae0d84de4ca1bbcfe7cb96ff3be2c956a414ba6d9256ca3b4ac30ac9c28', 'd585a5601d3caeb3bc40394243b08e5c002746b56a3faa755424ed6c2b1cf002', 104, '2026-12-26 21:37:00+00', NULL, NULL, NULL);


--
-- Data for Name: stored_mandates; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_mandates VALUES ('tenant-a/intern-1', 'tenant-a', 'tenant-a/intern', 1, '2026-12-26 21:38:39+00', 100, NULL, NULL, 0, NULL, '{fs.read}', '{}', 'calls', NULL, '{}', NULL, NULL, '{}', NULL, '00d77d452a05e5afdc59525a113359a3ed784e51e42e5d4a774f72c6377c5f2e', 38, '2026-12-26 21:33:42+00', NULL, NULL, NULL, NULL);
INSERT INTO qk.stored_mandates VALUES ('tenant-a/rogue-1', 'tenant-a', 'tenant-a/rogue', 1, '2999-01-01 00:00:00+00', 100, NULL, NULL, 0, NULL, '{fs.read}', '{}', 'calls', NULL, '{}', NULL, NULL, '{}', NULL, '9d05c1cfd7a225895bc9e0e7592d98b2b04a7ff22610830e54cca1ab77d12c4a', 38, '2026-12-26 21:33:42+00', NULL, NULL, NULL, NULL);
INSERT INTO qk.stored_mandates VALUES ('tenant-a/clerk-1', 'tenant-a', 'tenant-a/clerk', 1, '2027-01-25 21:33:39+00', 10, NULL, NULL, 0, NULL, '{fs.read:/old}', '{}', 'calls', NULL, '{}', NULL, NULL, '{}', NULL, 'd664f0556771e326fc66597c752bd396eab6e535a4c74bd312ca6411c0806f0e', 38, '2026-12-26 21:33:42+00', 'replaced', '10ddf0ad7f538b9c41fd14e2988b42d63a431ea27a37299dae5884310d544635', 75, '2026-12-26 21:35:33+00');
INSERT INTO qk.stored_mandates VALUES ('tenant-a/temp-1', 'tenant-a', 'tenant-a/temp', 1, '2999-01-01 00:00:00+00', 100, NULL, NULL, 0, NULL, '{fs.read}', '{}', 'calls', NULL, '{}', NULL, NULL, '{}', NULL, 'bc05dee2fc21ccdd2fea6f6a267f800018bac5466b1a6dd377ac95de47bfe871', 38, '2026-12-26 21:33:42+00', 'revoked', '8675b1cb6e0bd315c15e9826f272ff74e35f4a4879e90158c8154935525e5812', 75, '2026-12-26 21:35:33+00');
INSERT INTO qk.stored_mandates VALUES ('tenant-a/clerk-2', 'tenant-a', 'tenant-a/clerk', 1, '2999-01-01 00:00:00+00', 100, 50, NULL, 30, NULL, '{fs.read:/data,pay.send,net.get}', '{}', 'calls', 'clerk-1', '{acme-ops}', NULL, NULL, '{"team": "comptabilité"}', 'the ledger''s upkeep', '10ddf0ad7f538b9c41fd14e2988b42d63a431ea27a37299dae5884310d544635', 75, '2026-12-26 21:35:33+00', NULL, NULL, NULL, NULL);


--
-- Data for Name: stored_migrations; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_migrations VALUES (1, 'tables', '2026-12-26T21:31:54.194979026Z', '13261948664643763529');
INSERT INTO qk.stored_migrations VALUES (2, 'decision', '2026-12-26T21:31:54.1950319Z', '14678381574748097216');
INSERT INTO qk.stored_migrations VALUES (3, 'views', '2026-12-26T21:31:54.195055498Z', '4348792990914748719');


--
-- Data for Name: stored_parts; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_parts VALUES ('base', '{fs.*,mcp.call}', '{fs.*:**/.env}', '{}', '{fs.%/%,mcp.call/%}');
INSERT INTO qk.stored_parts VALUES ('pay', '{pay.send}', '{}', '{pay.send:abroad}', '{pay.send/%}');


--
-- Data for Name: stored_policy; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_policy VALUES ('acme-council', 1, true, '00:02:00', '{agent:tenant-a/rogue}', '{fs.%/%,mcp.call/%,pay.send/%}', '{}', '{fs.%:,fs.%:%/.env/%}', '{"^fs\\.[^:]*:(?:$|(?:/[^/]*)*/\\.env/)"}', '{pay.send:,pay.send:/abroad/%}', '{"^pay\\.send:(?:$|/abroad/)"}');


--
-- Data for Name: stored_principals; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_principals VALUES ('tenant-a', 'tenant', 1, NULL, NULL);


--
-- Data for Name: stored_proposals; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_proposals VALUES ('50055c71f4e4a7bb57fa1145b345569bf3f928fe2f350d229c0edf8568db721c', 'principal', 'ordinary', '{"account":"acme-partner","ceiling":["fs.read"],"kind":"counterparty","realm":"acme-council","reason":"a visitor","type":"principal"}', 'a visitor', '{acme-exec}', 38, '2026-12-26 21:33:42+00', '[{"seat": "acme-exec", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "50055c71f4e4a7bb57fa1145b345569bf3f928fe2f350d229c0edf8568db721c"}}]', '{acme-exec,acme-ops,acme-vendor,acme-partner,acme-auditor}', 'open', '2027-01-09 21:33:42+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO qk.stored_proposals VALUES ('35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500', 'platform_grant', 'charter', '{"allow":["*"],"part":"all","realm":"acme-council","reason":"less friction","type":"platform_grant"}', 'less friction', '{acme-exec,acme-ops,acme-vendor,acme-auditor}', 38, '2026-12-26 21:33:42+00', '[{"seat": "acme-exec", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500"}}, {"seat": "acme-ops", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500"}}, {"seat": "acme-vendor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500"}}, {"seat": "acme-auditor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "35b87535c1192c2304b1adaa190fdfcbd291da87cd7e9caced95536dd17ca500"}}]', '{}', 'vetoed', '2027-01-09 21:33:57+00', NULL, NULL, '{acme-auditor}', 'it opens <b>every</b> file', NULL, 'e2037fc984f971a8da47af33b75154f1a3ac5d7234d830915b88d9483138ec81', 74, '2026-12-26 21:35:30+00', NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO qk.stored_proposals VALUES ('5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 'break_glass', 'emergency', '{"realm":"acme-council","reason":"it may leak","target":"agent:tenant-a/rogue","type":"break_glass"}', 'it may leak', '{acme-ops,acme-vendor}', 74, '2026-12-26 21:35:30+00', '[{"seat": "acme-ops", "given": {"time": "2026-12-26T21:35:30Z", "block": 74, "entry": "5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352"}}, {"seat": "acme-vendor", "given": {"time": "2026-12-26T21:35:30Z", "block": 74, "entry": "5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352"}}]', '{}', 'effective', '2026-12-26 22:35:30+00', NULL, NULL, NULL, NULL, NULL, '5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 74, '2026-12-26 21:35:30+00', NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO qk.stored_proposals VALUES ('10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411', 'rule', 'charter', '{"name":"retries","range":[0,10],"realm":"acme-council","reason":"tunable","type":"rule","value":3}', 'tunable', '{acme-exec,acme-ops,acme-vendor,acme-auditor}', 38, '2026-12-26 21:33:42+00', '[{"seat": "acme-exec", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411"}}, {"seat": "acme-ops", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411"}}, {"seat": "acme-vendor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411"}}, {"seat": "acme-auditor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "10726d853ee61825c0eadf5797432da0e2601a894eb56df1d25c9eb8396fe411"}}]', '{}', 'effective', '2027-01-09 21:33:57+00', NULL, NULL, NULL, NULL, NULL, '7f503bcfa7b8aff1f7826e5990de4a8488a589011209774653b18b51e3f94405', 79, '2026-12-26 21:35:45+00', NULL, NULL, NULL, false, NULL, NULL, NULL);
INSERT INTO qk.stored_proposals VALUES ('25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad', 'platform_grant', 'charter', '{"allow":["pay.send"],"escalate":["pay.send:abroad"],"part":"pay","realm":"acme-council","reason":"pay the vendors","type":"platform_grant"}', 'pay the vendors', '{acme-exec,acme-ops,acme-vendor,acme-auditor}', 38, '2026-12-26 21:33:42+00', '[{"seat": "acme-exec", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad"}}, {"seat": "acme-ops", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad"}}, {"seat": "acme-vendor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad"}}, {"seat": "acme-auditor", "given": {"time": "2026-12-26T21:33:42Z", "block": 38, "entry": "25e231a83406dd9668a2e023ce044f7c15384638d62c001899c5f3cf89fa89ad"}}]', '{}', 'effective', '2027-01-09 21:33:57+00', NULL, NULL, NULL, NULL, NULL, '6403a52a73d9132106760989613b1c753a4f2dec3fca82fa3f8035065504950f', 79, '2026-12-26 21:35:45+00', NULL, NULL, NULL, false, NULL, NULL, NULL);


--
-- Data for Name: stored_reviews; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_reviews VALUES ('5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 'break_glass', 'agent:tenant-a/rogue', NULL, NULL, NULL, NULL, '5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 74, '2026-12-26 21:35:30+00', NULL, NULL, NULL, NULL, NULL, NULL, false);


--
-- Data for Name: stored_rules; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_rules VALUES ('anchor_interval_seconds', '60', 3, 86400, NULL);
INSERT INTO qk.stored_rules VALUES ('call_timeout_seconds', '300', 1, 86400, NULL);
INSERT INTO qk.stored_rules VALUES ('escalation_timeout_seconds', '900', 1, 604800, NULL);
INSERT INTO qk.stored_rules VALUES ('max_staleness_seconds', '120', 3, 86400, NULL);
INSERT INTO qk.stored_rules VALUES ('retries', '3', 0, 10, NULL);


--
-- Data for Name: stored_spending; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_spending VALUES ('acme-host/tenant-a.2026-12 tenant-a/clerk-2', 'acme-host/tenant-a.2026-12', 'tenant-a/clerk-2', 30);


--
-- Data for Name: stored_status; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_status VALUES ('acme-council', '18dcf0a285365fc58b71f18b3d3fec954aa0c141c44e4e5cb4cf777b9eab274e', 105, '2026-12-26 21:37:03+00', 105, 105, '2026-12-26 21:37:03+00', '2026-12-26 21:36:57.973077+00', '21d6058581fadca3b4e140946b31f40168d88c23fcc11f37f5910e5badbe5c09', 18, 'http://127.0.0.1:36235', NULL, NULL);


--
-- Data for Name: stored_stops; Type: TABLE DATA; Schema: qk; Owner: -
--

INSERT INTO qk.stored_stops VALUES ('agent:tenant-a/rogue', '5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', '5218dad765c556a75aa603aa7e3d8a8d8d12fab2edb4bbcef957020f59009352', 74, '2026-12-26 21:35:30+00');


--
-- Data for Name: stored_tail; Type: TABLE DATA; Schema: qk; Owner: -
--



--
-- Data for Name: holder; Type: TABLE DATA; Schema: qk_leases; Owner: -
--

INSERT INTO qk_leases.holder VALUES ('acme-host', '15db9f49ed22b8c03b077fd864186fd2', 2147483651);


--
-- Data for Name: lease; Type: TABLE DATA; Schema: qk_leases; Owner: -
--

INSERT INTO qk_leases.lease VALUES ('tenant-a/clerk-2', 'acme-host', 30, 0);


--
-- Data for Name: recovery; Type: TABLE DATA; Schema: qk_leases; Owner: -
--

INSERT INTO qk_leases.recovery VALUES ('7723728637593692826 00000001 16635', '{}');


--
-- Data for Name: stored_migrations; Type: TABLE DATA; Schema: qk_leases; Owner: -
--

INSERT INTO qk_leases.stored_migrations VALUES (1, 'leases', '2026-12-26T21:31:55.201303812Z', '8010505780100776692');


--
-- Name: stored_agents stored_agents_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_agents
    ADD CONSTRAINT stored_agents_pkey PRIMARY KEY (key);


--
-- Name: stored_charter stored_charter_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_charter
    ADD CONSTRAINT stored_charter_pkey PRIMARY KEY (key);


--
-- Name: stored_enclaves stored_enclaves_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_enclaves
    ADD CONSTRAINT stored_enclaves_pkey PRIMARY KEY (key);


--
-- Name: stored_entries stored_entries_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_entries
    ADD CONSTRAINT stored_entries_pkey PRIMARY KEY (block, "position");


--
-- Name: stored_hosts stored_hosts_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_hosts
    ADD CONSTRAINT stored_hosts_pkey PRIMARY KEY (key);


--
-- Name: stored_logs stored_logs_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_logs
    ADD CONSTRAINT stored_logs_pkey PRIMARY KEY (key);


--
-- Name: stored_mandates stored_mandates_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_mandates
    ADD CONSTRAINT stored_mandates_pkey PRIMARY KEY (key);


--
-- Name: stored_migrations stored_migrations_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_migrations
    ADD CONSTRAINT stored_migrations_pkey PRIMARY KEY (version);


--
-- Name: stored_parts stored_parts_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_parts
    ADD CONSTRAINT stored_parts_pkey PRIMARY KEY (key);


--
-- Name: stored_policy stored_policy_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_policy
    ADD CONSTRAINT stored_policy_pkey PRIMARY KEY (key);


--
-- Name: stored_principals stored_principals_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_principals
    ADD CONSTRAINT stored_principals_pkey PRIMARY KEY (key);


--
-- Name: stored_proposals stored_proposals_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_proposals
    ADD CONSTRAINT stored_proposals_pkey PRIMARY KEY (key);


--
-- Name: stored_reviews stored_reviews_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_reviews
    ADD CONSTRAINT stored_reviews_pkey PRIMARY KEY (key);


--
-- Name: stored_rules stored_rules_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_rules
    ADD CONSTRAINT stored_rules_pkey PRIMARY KEY (key);


--
-- Name: stored_spending stored_spending_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_spending
    ADD CONSTRAINT stored_spending_pkey PRIMARY KEY (key);


--
-- Name: stored_status stored_status_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_status
    ADD CONSTRAINT stored_status_pkey PRIMARY KEY (realm);


--
-- Name: stored_stops stored_stops_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_stops
    ADD CONSTRAINT stored_stops_pkey PRIMARY KEY (key);


--
-- Name: stored_tail stored_tail_pkey; Type: CONSTRAINT; Schema: qk; Owner: -
--

ALTER TABLE ONLY qk.stored_tail
    ADD CONSTRAINT stored_tail_pkey PRIMARY KEY (block, "position");


--
-- Name: holder holder_pkey; Type: CONSTRAINT; Schema: qk_leases; Owner: -
--

ALTER TABLE ONLY qk_leases.holder
    ADD CONSTRAINT holder_pkey PRIMARY KEY (host);


--
-- Name: lease lease_pkey; Type: CONSTRAINT; Schema: qk_leases; Owner: -
--

ALTER TABLE ONLY qk_leases.lease
    ADD CONSTRAINT lease_pkey PRIMARY KEY (mandate, host);


--
-- Name: stored_migrations stored_migrations_pkey; Type: CONSTRAINT; Schema: qk_leases; Owner: -
--

ALTER TABLE ONLY qk_leases.stored_migrations
    ADD CONSTRAINT stored_migrations_pkey PRIMARY KEY (version);


--
-- Name: stored_entries_id_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_entries_id_idx ON qk.stored_entries USING hash (id);


--
-- Name: stored_entries_signer_block_position_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_entries_signer_block_position_idx ON qk.stored_entries USING btree (signer, block, "position");


--
-- Name: stored_entries_signer_block_position_idx1; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_entries_signer_block_position_idx1 ON qk.stored_entries USING btree (signer, block, "position") WHERE (rejection IS NOT NULL);


--
-- Name: stored_entries_subjects_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_entries_subjects_idx ON qk.stored_entries USING gin (subjects);


--
-- Name: stored_entries_type_block_position_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_entries_type_block_position_idx ON qk.stored_entries USING btree (type, block, "position");


--
-- Name: stored_logs_host_anchored_at_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_logs_host_anchored_at_idx ON qk.stored_logs USING btree (host, anchored_at);


--
-- Name: stored_mandates_agent_granted_block_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_mandates_agent_granted_block_idx ON qk.stored_mandates USING btree (agent, granted_block);


--
-- Name: stored_mandates_granted_block_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_mandates_granted_block_idx ON qk.stored_mandates USING btree (granted_block);


--
-- Name: stored_mandates_principal_granted_block_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_mandates_principal_granted_block_idx ON qk.stored_mandates USING btree (principal, granted_block);


--
-- Name: stored_proposals_expires_at_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_proposals_expires_at_idx ON qk.stored_proposals USING btree (expires_at) WHERE (ended_at IS NULL);


--
-- Name: stored_proposals_proposed_block_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_proposals_proposed_block_idx ON qk.stored_proposals USING btree (proposed_block);


--
-- Name: stored_spending_log_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_spending_log_idx ON qk.stored_spending USING btree (log);


--
-- Name: stored_spending_mandate_idx; Type: INDEX; Schema: qk; Owner: -
--

CREATE INDEX stored_spending_mandate_idx ON qk.stored_spending USING btree (mandate);


--
-- Name: stored_status_has_one_row; Type: INDEX; Schema: qk; Owner: -
--

CREATE UNIQUE INDEX stored_status_has_one_row ON qk.stored_status USING btree ((true));


--
-- Name: lease_host_idx; Type: INDEX; Schema: qk_leases; Owner: -
--

CREATE INDEX lease_host_idx ON qk_leases.lease USING btree (host);


--
-- Name: recovery_expr_idx; Type: INDEX; Schema: qk_leases; Owner: -
--

CREATE UNIQUE INDEX recovery_expr_idx ON qk_leases.recovery USING btree ((true));


--
-- PostgreSQL database dump complete
--


