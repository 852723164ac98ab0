"""The schema of team.yml, and the rules between its parts."""
