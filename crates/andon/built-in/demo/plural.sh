# Prints a count with its noun: `plural 3 file` gives "3 files".
plural() {
  if [ "$1" -gt 1 ]; then
    echo "$1 $2s"
  else
    echo "$1 $2"
  fi
}
