#!/bin/sh
# Builds the sample and runs its tests, with Debian's JUnit 4 unless JUNIT names other jars.
set -e
junit=${JUNIT:-/usr/share/java/junit4.jar}
classes=$(mktemp -d)
trap 'rm -r "$classes"' EXIT
cd "$(dirname "$0")"
javac -cp "$junit" -d "$classes" src/main/java/shop/*.java src/test/java/shop/*.java
java -cp "$classes:$junit" org.junit.runner.JUnitCore shop.BasketTest
