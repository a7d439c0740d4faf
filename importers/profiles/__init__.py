"""The built-in profiles, a TOML file each."""
