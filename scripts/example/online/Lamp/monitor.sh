# The property: `on` and `off` alternate.
last=off
observe() {
  if [ "$1" = "$last" ]; then
    echo "STATUS: Violated"
    exit
  fi
  last=$1
}
