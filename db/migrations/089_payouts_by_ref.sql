-- A payment's story names its payout. A platform has one for every seller and day.
CREATE INDEX report_rows_payouts_by_ref ON report_rows (coalesce(payout_ref, movement_ref))
    WHERE kind = 'payout';
