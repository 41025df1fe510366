-- Files of the bank's folder that this cell imported while another was down, and so still lacks.
CREATE TABLE bank_files_ahead (sha256 text NOT NULL, name text NOT NULL);
