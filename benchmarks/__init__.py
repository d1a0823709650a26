"""This project beside the tools that users have today. docs/performance.md has the method."""
