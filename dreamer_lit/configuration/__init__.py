"""From config files, presets and flags to one list of arguments for the parser."""
