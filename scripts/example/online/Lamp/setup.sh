#!/bin/sh
# Weaves the monitor into the program. This step is not timed.
set -e
{
  cat monitor.sh
  sed -E 's/^(on|off)\(\) \{/& observe \1;/' lamp.sh
  echo 'echo "STATUS: Satisfied"'
} >monitored.sh
