-- +goose Up
-- Every statement here runs on both SQLite and PostgreSQL. Times are nanoseconds since 1970.

-- Counters only grow, so an id is never used twice.
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE transformers (
    id          BIGINT PRIMARY KEY,
    name        TEXT NOT NULL,
    description TEXT NOT NULL,
    version_id  BIGINT NOT NULL, -- the newest
    created_at  BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL
);

-- Versions outlive their transformer: an old job revision may still name one.
CREATE TABLE transformer_versions (
    id             BIGINT PRIMARY KEY,
    transformer_id BIGINT NOT NULL,
    version        BIGINT NOT NULL,
    dataset        TEXT NOT NULL,
    sha256         TEXT NOT NULL,
    created_at     BIGINT NOT NULL,
    UNIQUE (transformer_id, version)
);

-- Versions outlive their dataset, as a transformer's do.
CREATE TABLE dataset_versions (
    id       BIGINT PRIMARY KEY,
    resolved TEXT NOT NULL -- YAML that extends nothing
);

CREATE TABLE datasets (
    name       TEXT PRIMARY KEY,
    spec       TEXT NOT NULL, -- YAML, as it was written
    version_id BIGINT NOT NULL REFERENCES dataset_versions (id)
);

CREATE TABLE jobs (
    id               BIGINT PRIMARY KEY,
    dataset          TEXT NOT NULL,
    zone             TEXT NOT NULL,
    revision         BIGINT NOT NULL, -- the newest
    transformer_id   BIGINT REFERENCES transformers (id),
    state            TEXT NOT NULL,
    state_since      BIGINT NOT NULL,
    first_enabled_at BIGINT NOT NULL, -- 0: never
    paused_until     BIGINT NOT NULL DEFAULT 0, -- while an operator changes its runs from another process
    created_at       BIGINT NOT NULL
);
CREATE INDEX jobs_by_transformer ON jobs (transformer_id);

CREATE TABLE job_revisions (
    job_id     BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    revision   BIGINT NOT NULL,
    settings   TEXT NOT NULL, -- JSON, with destination_conf encrypted
    version_id BIGINT REFERENCES transformer_versions (id),
    dataset_version BIGINT REFERENCES dataset_versions (id), -- NULL: built in, or from a file
    created_at BIGINT NOT NULL,
    PRIMARY KEY (job_id, revision)
);

-- One row, which only the store's key opens.
CREATE TABLE key_check (
    id     BIGINT PRIMARY KEY,
    sealed TEXT NOT NULL
);

CREATE TABLE tokens (
    id         BIGINT PRIMARY KEY,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    dataset    TEXT NOT NULL,
    sha256     TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL
);

CREATE TABLE challenges (
    sha256     TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

CREATE TABLE audit (
    id     BIGINT PRIMARY KEY,
    at     BIGINT NOT NULL,
    object TEXT NOT NULL,
    entry  TEXT NOT NULL -- JSON
);
