"""Files, devices, processes and progress. Nothing here knows about translation."""
