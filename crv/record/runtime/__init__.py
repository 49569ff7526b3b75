"""The Java that runs inside a recorded JVM. It is compiled with the aspects."""
