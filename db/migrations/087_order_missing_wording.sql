-- A finding whose detail changes counts as changed, and its resolution lapses. So stored ones take
-- the new wording too.
UPDATE findings SET detail = regexp_replace(
    detail, '^([^:]* was paid for no order: )none is (.*)$', '\1its reference \2 matches none'
) WHERE kind IN ('order_missing', 'in_flight') AND state <> 'closed'
    AND detail LIKE '% was paid for no order: none is %';
