"""Sends the events of the outbox to webhooks, PagerDuty, chat and mail."""
