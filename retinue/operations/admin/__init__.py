"""Running an installation: backups, the doctor, metrics, and what the command line and the API show."""
