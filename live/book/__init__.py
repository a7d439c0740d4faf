"""The book: many accounts' mandates, transactions and orders, in one SQLite file."""
