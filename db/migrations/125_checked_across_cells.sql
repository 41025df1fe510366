-- Payments of earlier epochs have been looked for in every other cell.
ALTER TABLE connections ADD checked_elsewhere_epoch bigint NOT NULL DEFAULT 0;

-- The last comparison of orders lacked a cell's payments, so no payment may retire yet.
ALTER TABLE order_checks ADD is_partial boolean NOT NULL DEFAULT false;
UPDATE order_checks SET basis = NULL WHERE EXISTS (SELECT FROM cells);

-- When this cell first took its copies from the home cell, since its Postgres last started.
ALTER TABLE cells ADD copied_at timestamptz;
