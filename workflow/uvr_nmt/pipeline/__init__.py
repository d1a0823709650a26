"""The workflow: its stages, the planner that makes jobs of them, and the runner of each job."""
