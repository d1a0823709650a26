"""Every stage, with its function. Slow imports wait until it runs, so that planning is quick."""
