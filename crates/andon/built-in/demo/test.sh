. ./plural.sh

expect() {
  got=$(plural "$1" file)
  [ "$got" = "$2" ] || { echo "plural $1: expected '$2', got '$got'"; exit 1; }
  echo "ok: $2"
}

expect 1 "1 file"
expect 3 "3 files"
