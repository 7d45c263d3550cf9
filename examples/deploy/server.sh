# Stands in for real servers. Each is a folder under TARGET, whose link `current` points to a release.
set -eo pipefail
mkdir -p -- "$TARGET"
CDPATH= cd -- "$TARGET"

build() {
  mkdir -p "releases/$1"
  echo "<h1>Version $1</h1>" > "releases/$1/index.html"
}

# Like a real server, it is still starting when the command that released it returns.
release() {
  local state=healthy
  [[ $BREAK_IN != "$1" ]] || state=broken
  mkdir -p "$1"
  ln -sfn "../releases/$2" "$1/current"
  rm -f "$1/health"
  (sleep 0.5; echo "$state" > "$1/health") > /dev/null 2>&1 &
}

restore() {
  if [[ $2 ]]; then BREAK_IN=nowhere release "$@"; wait; else rm -f "$1/current" "$1/health"; fi
}

health() {
  if [[ -s $1/health ]]; then cat "$1/health"; else echo starting; fi
}

version() {
  if [[ -L $1/current ]]; then basename "$(readlink "$1/current")"; fi
}

"$@"
