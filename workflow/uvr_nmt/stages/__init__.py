"""What each rule runs: a function of the rule's name, from paths and settings to files in `out`."""
