"""Users' files to blocks of records, and tables to rows."""
