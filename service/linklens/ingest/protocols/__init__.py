"""The wire formats of Prometheus and Telegraf become samples."""
