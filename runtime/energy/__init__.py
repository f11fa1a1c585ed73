"""Energy measurement: meter drivers, power traces and benchmark statistics."""
