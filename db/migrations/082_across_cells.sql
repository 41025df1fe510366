-- Each other cell's open breaks when it was last asked, which stand while it is down.
CREATE TABLE breaks_elsewhere (
    cell text PRIMARY KEY,
    open_breaks bigint NOT NULL
);

-- Which cell took each recent Idempotency-Key of the house merchant, who is in all of them.
CREATE TABLE house_keys (
    idempotency_key bytea PRIMARY KEY,
    cell text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON house_keys (at);

-- What events gave to name a merchant that this cell lacks. A run keeps those that another has.
CREATE TABLE unknown_routes (
    connection text NOT NULL,
    route text NOT NULL,
    ref text NOT NULL
);
CREATE UNIQUE INDEX ON unknown_routes (connection, md5(route), ref);
