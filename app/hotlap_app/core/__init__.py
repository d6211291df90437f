"""Settings, errors and the database's connection, which every layer uses."""
