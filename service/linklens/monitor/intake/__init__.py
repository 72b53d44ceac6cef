"""How data enter a network: as windows, as samples or as imported history."""
