"""Running processes under limits, their records, and scores. A monitor is only a process here."""
