"""The HTTP interface: routes, schemas, metrics and the console."""
