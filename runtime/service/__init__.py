"""Unattended operation: the status file, the systemd watchdog and the persistent message log."""
