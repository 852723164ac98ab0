"""A Ticket's repository: its source, its commits, how it is prepared, and the proof of the work."""
