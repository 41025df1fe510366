-- Lists a merchant's newest payments. The house is left out, so that a business with no other
-- merchant pays nothing for it.
CREATE INDEX payments_by_merchant ON payments (merchant, id) WHERE merchant <> 'default';
