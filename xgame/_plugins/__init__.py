"""Finding plugins, reading their names, and starting a new one."""
