-- Packing needs the encryption key, so migrate.py has emptied this table by now.
DROP TABLE rows_to_pack;
