"""Arguments to calls. Only this package prints or exits."""
