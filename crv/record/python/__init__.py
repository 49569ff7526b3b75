"""Recording a Python program."""
