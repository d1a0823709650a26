"""`report.html`, and its tables as TSV and LaTeX."""
