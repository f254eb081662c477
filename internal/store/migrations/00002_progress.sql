-- +goose Up
-- Every statement here runs on both SQLite and PostgreSQL. Times are nanoseconds since 1970.

-- One row for each partition of a run. Run 0 is the job itself; others are replays and redrives.
CREATE TABLE runs (
    job_id           BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    run              BIGINT NOT NULL,
    partition_id     BIGINT NOT NULL,
    kind             TEXT NOT NULL,
    scope            TEXT NOT NULL, -- JSON: what the run reads
    created_at       BIGINT NOT NULL,
    finished_at      BIGINT NOT NULL DEFAULT 0,
    writes           BIGINT NOT NULL DEFAULT 0, -- advanced first by every change, to lock the row

    at_offset        BIGINT NOT NULL,
    at_index         BIGINT NOT NULL,
    at_records       BIGINT NOT NULL,
    at_bytes         BIGINT NOT NULL,

    records_read     BIGINT NOT NULL DEFAULT 0,
    delivered        BIGINT NOT NULL DEFAULT 0,
    filtered         BIGINT NOT NULL DEFAULT 0,
    held             BIGINT NOT NULL DEFAULT 0,
    discarded        BIGINT NOT NULL DEFAULT 0,
    lost             BIGINT NOT NULL DEFAULT 0,
    bytes_in         BIGINT NOT NULL DEFAULT 0,
    bytes_out        BIGINT NOT NULL DEFAULT 0,
    rows_out         BIGINT NOT NULL DEFAULT 0,
    filtered_by_null BIGINT NOT NULL DEFAULT 0,
    undeclared_keys  BIGINT NOT NULL DEFAULT 0,
    invalid_utf8     BIGINT NOT NULL DEFAULT 0,

    last_complete    BIGINT NOT NULL DEFAULT 0,
    last_error       BIGINT NOT NULL DEFAULT 0,
    failing_since    BIGINT NOT NULL DEFAULT 0,
    error_message    TEXT NOT NULL DEFAULT '',

    PRIMARY KEY (job_id, run, partition_id),
    CONSTRAINT ledger_balances CHECK (records_read = delivered + filtered + held + discarded + lost AND held >= 0)
);

CREATE TABLE causes (
    job_id  BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    run     BIGINT NOT NULL,
    fate    TEXT NOT NULL, -- 'discarded' or 'lost'
    cause   TEXT NOT NULL,
    records BIGINT NOT NULL,
    PRIMARY KEY (job_id, run, fate, cause)
);

-- Slices past a run's position: those that may have been sent, and finished ones that wait their turn.
CREATE TABLE slices (
    job_id       BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    run          BIGINT NOT NULL,
    partition_id BIGINT NOT NULL,
    start_offset BIGINT NOT NULL,
    start_index  BIGINT NOT NULL,
    end_offset   BIGINT NOT NULL,
    end_index    BIGINT NOT NULL,
    token        BIGINT NOT NULL,
    finished     BIGINT NOT NULL, -- 0 or 1
    slice        TEXT NOT NULL,   -- JSON
    PRIMARY KEY (job_id, run, partition_id, start_offset, start_index)
);

CREATE TABLE receipts (
    job_id       BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    id           BIGINT NOT NULL,
    delivered_at BIGINT NOT NULL,
    receipt      TEXT NOT NULL, -- JSON
    PRIMARY KEY (job_id, id)
);

-- Every key that may exist in the bucket of held records. It is listed before the object is
-- written and until after it is deleted, so that no crash leaves raw records behind.
CREATE TABLE held_objects (
    object_key TEXT PRIMARY KEY,
    job_id     BIGINT REFERENCES jobs (id) ON DELETE SET NULL,
    expires_at BIGINT -- NULL while its records are held
);
CREATE INDEX held_objects_by_job ON held_objects (job_id);
CREATE INDEX held_objects_by_expiry ON held_objects (expires_at);

CREATE TABLE held_index (
    job_id       BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    first_id     BIGINT NOT NULL, -- the job's held records are numbered from 1
    records      BIGINT NOT NULL,
    redriven     BIGINT NOT NULL, -- how many at the front are no longer held
    bytes        BIGINT NOT NULL,
    oversize     BIGINT NOT NULL, -- 0 or 1
    run          BIGINT NOT NULL, -- whose ledger counts them as held
    partition_id BIGINT NOT NULL,
    object_key   TEXT NOT NULL,
    held_at      BIGINT NOT NULL,
    PRIMARY KEY (job_id, first_id)
);

CREATE TABLE held_totals (
    job_id  BIGINT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    last_id BIGINT NOT NULL,
    bytes   BIGINT NOT NULL
);

CREATE TABLE health (
    job_id            BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    minute            BIGINT NOT NULL, -- since 1970
    uploads           BIGINT NOT NULL,
    uploads_failed    BIGINT NOT NULL,
    upload_nanos      BIGINT NOT NULL,
    transforms        BIGINT NOT NULL,
    transforms_failed BIGINT NOT NULL,
    transform_nanos   BIGINT NOT NULL,
    delivered         BIGINT NOT NULL,
    filtered          BIGINT NOT NULL,
    held              BIGINT NOT NULL,
    bytes_in          BIGINT NOT NULL,
    bytes_out         BIGINT NOT NULL,
    bytes_sent        BIGINT NOT NULL,
    slices            BIGINT NOT NULL,
    lag_millis        BIGINT NOT NULL,
    PRIMARY KEY (job_id, minute)
);

-- The rest is the index of logs in Kafka, and stays empty on a single server. Zones are in hexadecimal.

CREATE TABLE logs (
    id           TEXT PRIMARY KEY, -- the topic's
    dataset      TEXT NOT NULL,
    home         TEXT NOT NULL, -- the Kafka cluster's id and the installation's prefix
    topic        TEXT NOT NULL,
    records_path TEXT NOT NULL, -- fixed, since a message must always give the same records
    retired      BIGINT NOT NULL -- 1 once another has taken its place
);

CREATE TABLE log_heads (
    log_id       TEXT NOT NULL REFERENCES logs (id),
    partition_id BIGINT NOT NULL,
    next_offset  BIGINT NOT NULL,
    watermark    BIGINT NOT NULL, -- no later frame arrives before it
    PRIMARY KEY (log_id, partition_id)
);

CREATE TABLE log_totals (
    log_id       TEXT NOT NULL,
    partition_id BIGINT NOT NULL,
    zone         TEXT NOT NULL, -- empty for the whole log
    records      BIGINT NOT NULL,
    bytes        BIGINT NOT NULL,
    expired      BIGINT NOT NULL DEFAULT 0, -- the arrival of the newest frame that was trimmed
    PRIMARY KEY (log_id, partition_id, zone)
);

-- A frame has a row for the whole log, and one for its zone if it has any.
CREATE TABLE log_frames (
    log_id         TEXT NOT NULL,
    partition_id   BIGINT NOT NULL,
    zone           TEXT NOT NULL,
    start_offset   BIGINT NOT NULL,
    next_offset    BIGINT NOT NULL,
    arrival        BIGINT NOT NULL,
    records_before BIGINT NOT NULL,
    bytes_before   BIGINT NOT NULL,
    records        BIGINT NOT NULL,
    bytes          BIGINT NOT NULL,
    stored         BIGINT NOT NULL,
    encoding       BIGINT NOT NULL, -- 0: deleted before it was read
    oversize       BIGINT NOT NULL, -- 0 or 1
    PRIMARY KEY (log_id, partition_id, zone, start_offset)
);
CREATE INDEX log_frames_by_arrival ON log_frames (log_id, partition_id, zone, arrival, start_offset);
