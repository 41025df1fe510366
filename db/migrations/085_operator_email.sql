-- The address that the provider last gave for them. It opens nothing, but two accounts that share one are one person.
ALTER TABLE operators ADD email text;
