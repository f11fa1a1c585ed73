"""Destinations for records: standard output, files and MQTT brokers."""
