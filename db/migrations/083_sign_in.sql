ALTER TABLE operators
    ADD issuer text,  -- with `subject`, who they are at an OpenID Connect provider
    ADD subject text,
    ADD role_checked_at timestamptz,  -- when the provider last gave them a role; null once it gave none
    ADD totp_secret bytea,  -- encrypted
    ADD totp_step bigint NOT NULL DEFAULT 0,  -- the time step of the last code that was accepted
    ADD UNIQUE (issuer, subject),
    ADD CHECK ((issuer IS NULL) = (subject IS NULL) AND (issuer IS NULL OR password IS NULL));

ALTER TABLE operator_sessions
    ADD stepped_up_at timestamptz,  -- the provider's auth_time, or when a form last had a right code
    ADD new_totp_secret bytea;  -- encrypted; shown for enrolment, and not yet confirmed

-- Browsers that have been sent to the provider, and have not come back.
CREATE TABLE oidc_flows (
    digest bytea PRIMARY KEY,  -- of the state and the browser's cookie
    flow bytea NOT NULL,  -- encrypted
    began_at timestamptz NOT NULL DEFAULT now()
);
