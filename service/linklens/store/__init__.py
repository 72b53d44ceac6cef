"""Tables, migrations and transactions, for SQLite and PostgreSQL."""
