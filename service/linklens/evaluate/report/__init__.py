"""The backtest report: one HTML file that needs no network. `page.write_report` puts it together."""
