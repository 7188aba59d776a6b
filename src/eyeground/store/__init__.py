"""The SQLite store of a result folder, from which all else in it is made. No SQL lives outside."""
